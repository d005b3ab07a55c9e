//! A key with its modifiers, and its name in help and in the preferences file.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Keystroke {
    pub(in crate::tui) code: KeyCode,
    pub(in crate::tui) control: bool,
    pub(in crate::tui) alt: bool,
}

const NAMES: [(&str, KeyCode); 16] = [
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Backspace", KeyCode::Backspace),
    ("Delete", KeyCode::Delete),
    ("Insert", KeyCode::Insert),
    ("Tab", KeyCode::Tab),
    ("Shift-Tab", KeyCode::BackTab),
    ("Space", KeyCode::Char(' ')),
];

impl Keystroke {
    /// The character that the key types.
    pub(in crate::tui) fn typed(self) -> Option<char> {
        if self.control || self.alt { None } else { self.code.as_char() }
    }
}

impl From<KeyEvent> for Keystroke {
    fn from(event: KeyEvent) -> Self {
        let held = |modifier| event.modifiers.contains(modifier);
        match (event.code, held(KeyModifiers::CONTROL)) {
            // Many terminals send Ctrl-H for Backspace.
            (KeyCode::Char('h'), true) => {
                Self { code: KeyCode::Backspace, control: false, alt: false }
            }
            (code, control) => Self { code, control, alt: held(KeyModifiers::ALT) },
        }
    }
}

impl FromStr for Keystroke {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let after = |prefix: &str| {
            let (start, rest) = name.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then(|| rest.parse::<Self>())
        };
        if let Some(key) = after("Ctrl-") {
            let lower = |code: KeyCode| {
                code.as_char().map_or(code, |c| KeyCode::Char(c.to_ascii_lowercase()))
            };
            return key.map(|key| Self { code: lower(key.code), control: true, ..key });
        }
        if let Some(key) = after("Alt-") {
            return key.map(|key| Self { alt: true, ..key });
        }
        let named =
            NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, code)| code);
        let function = || name.strip_prefix(['F', 'f'])?.parse().ok().map(KeyCode::F);
        let code = name.parse().ok().map(KeyCode::Char).or(named).or_else(function);
        let unknown = || {
            format!("{name} is not a key; write a character, or a name such as Enter, F2 or Ctrl-D")
        };
        code.map(|code| Self { code, control: false, alt: false }).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Keystroke {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.control { "Ctrl-" } else { "" })?;
        f.write_str(if self.alt { "Alt-" } else { "" })?;
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (_, KeyCode::Char(c)) if self.control => write!(f, "{}", c.to_ascii_uppercase()),
            (_, code) => write!(f, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_in_any_letter_case() {
        let shown = |name: &str| name.parse::<Keystroke>().map(|key| key.to_string()).ok();
        let cases = [
            ("g", "g"),
            ("G", "G"),
            ("F", "F"),
            ("f1", "F1"),
            ("ctrl-d", "Ctrl-D"),
            ("Alt--", "Alt--"),
            ("SPACE", "Space"),
        ];
        for (name, expected) in cases {
            assert_eq!(shown(name).as_deref(), Some(expected));
        }
        assert_eq!([shown(""), shown("Ctrl-"), shown("gg")], [None, None, None]);
    }
}
