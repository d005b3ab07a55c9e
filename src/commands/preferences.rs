//! The optional preferences file. A mistake in it affects only that one setting.

use std::path::PathBuf;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::arguments::Style;
use crate::store::SharedSort;
use crate::tui::{Action, Keymap, Keystroke, Preset, Settings};

type Value<'a> = Spanned<DeValue<'a>>;

/// `$XDG_CONFIG_HOME/jittui/config.toml`
fn path() -> Option<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = named("XDG_CONFIG_HOME").or_else(|| Some(named("HOME")?.join(".config")))?;
    Some(folder.join("jittui/config.toml"))
}

/// The user's settings, and a message for each mistake.
pub fn load() -> (Settings, Vec<String>) {
    let Some(path) = path().filter(|path| path.is_file()) else { return Default::default() };
    match std::fs::read(&path) {
        Ok(bytes) => {
            let (settings, mistakes) = parse(&String::from_utf8_lossy(&bytes));
            let message = |(line, what)| {
                format!("{}:{line}: {what}; that setting is ignored", path.display())
            };
            (settings, mistakes.into_iter().map(message).collect())
        }
        Err(error) => (
            Settings::default(),
            vec![format!("cannot read {}: {error}; it is ignored", path.display())],
        ),
    }
}

/// The settings, and the line and message of each mistake.
fn parse(text: &str) -> (Settings, Vec<(usize, String)>) {
    let (table, errors) = DeTable::parse_recoverable(text);
    let mut parser = Parser::default();
    for error in errors {
        parser.mistakes.push((error.span().map_or(0, |span| span.start), error.message().into()));
    }
    parser.each(table.into_inner(), Parser::top_level);

    let Parser { mut settings, preset, keys, mut mistakes } = parser;
    settings.keymap = Keymap::new(preset);
    keys.into_iter().for_each(|(key, action)| settings.keymap.bind(key, action));
    for (at, _) in &mut mistakes {
        *at = 1 + text.bytes().take(*at).filter(|&byte| byte == b'\n').count();
    }
    mistakes.shared_sort_by_key(|&(line, _)| line);
    mistakes.dedup_by_key(|&mut (line, _)| line);
    (settings, mistakes)
}

#[derive(Default)]
struct Parser {
    settings: Settings,
    preset: Preset,
    keys: Vec<(Keystroke, Action)>,
    /// The byte offset and the message of each mistake.
    mistakes: Vec<(usize, String)>,
}

type Outcome = Result<(), toml::de::Error>;

fn read<T: DeserializeOwned>(value: Value) -> Result<T, toml::de::Error> {
    T::deserialize(value.into_deserializer())
}

/// Reads one of an enum's names, in any letter case.
fn word<T: DeserializeOwned>(word: &str) -> Result<T, toml::de::Error> {
    T::deserialize(word.to_lowercase().into_deserializer())
}

impl Parser {
    fn each(&mut self, table: DeTable, set: fn(&mut Self, &str, Value) -> Outcome) {
        for (name, value) in table {
            if let Err(error) = set(self, &name.get_ref().to_lowercase().replace('_', "-"), value) {
                self.mistakes.push((name.span().start, error.message().to_owned()));
            }
        }
    }

    fn top_level(&mut self, name: &str, value: Value) -> Outcome {
        match (name, value.get_ref()) {
            ("syntax", _) => {
                self.settings.analysis.syntax = word::<Style>(&read::<String>(value)?)?.into()
            }
            ("theme", _) => self.settings.theme = word(&read::<String>(value)?)?,
            ("ascii", _) => self.settings.ascii = read(value)?,
            ("keymap", _) => self.preset = word(&read::<String>(value)?)?,
            ("show", DeValue::Table(table)) => self.each(table.clone(), Self::show),
            ("own-code", DeValue::Table(table)) => self.each(table.clone(), Self::own_code),
            ("keys", DeValue::Table(table)) => self.each(table.clone(), Self::key),
            _ => {
                let known =
                    &["syntax", "theme", "ascii", "keymap", "[show]", "[own-code]", "[keys]"];
                return Err(Error::unknown_field(name, known));
            }
        }
        Ok(())
    }

    fn own_code(&mut self, name: &str, value: Value) -> Outcome {
        let rule = Arc::make_mut(&mut self.settings.own_code);
        match name {
            "own" => rule.own = read(value)?,
            "foreign" => rule.foreign = read(value)?,
            _ => return Err(Error::unknown_field(name, &["own", "foreign"])),
        }
        Ok(())
    }

    fn show(&mut self, name: &str, value: Value) -> Outcome {
        let options = &mut self.settings.options;
        let toggles = [
            ("edges", &mut options.edges),
            ("fusion", &mut options.fusion),
            ("source", &mut options.source),
            ("line-numbers", &mut options.line_numbers),
            ("locations", &mut options.locations),
            ("jump-counts", &mut options.jump_counts),
            ("blocks", &mut options.blocks),
            ("addresses", &mut options.addresses),
            ("bytes", &mut options.bytes),
            ("global", &mut options.global),
            ("fold", &mut options.fold),
        ];
        let names = toggles.each_ref().map(|toggle| toggle.0).join(", ");
        let toggle = toggles.into_iter().find(|toggle| toggle.0 == name);
        *toggle.ok_or_else(|| Error::custom(format!("[show] has no `{name}`, only {names}")))?.1 =
            read(value)?;
        Ok(())
    }

    fn key(&mut self, name: &str, value: Value) -> Outcome {
        let action = Action::named(name).ok_or_else(|| {
            Error::custom(format!("no action is called `{name}`; docs/keys.md lists them"))
        })?;
        let keys: Vec<Keystroke> =
            if value.get_ref().is_array() { read(value)? } else { vec![read(value)?] };
        self.keys.extend(keys.into_iter().rev().map(|key| (key, action)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::isa::Syntax;
    use crate::tui::Theme;

    #[test]
    fn reads_a_file_as_an_editor_on_windows_saves_it() {
        let (settings, mistakes) =
            parse("\u{feff}Syntax = \"Intel\"\r\n\r\n[show]\r\njump_counts = true\r\n");
        assert_eq!(mistakes, []);
        assert_eq!((settings.analysis.syntax, settings.options.jump_counts), (Syntax::Intel, true));
    }

    #[test]
    fn each_mistake_names_its_line_and_the_rest_is_kept() {
        let text = "theme = \"light\"\nsyntax = \"masm\"\nascii = yes\n[show]\nfusoin = false\nedges = false\n[keys]\nhottest = \"Hyper-X\"\nfly = \"x\"\n";
        let (settings, mistakes) = parse(text);
        assert_eq!(mistakes.iter().map(|mistake| mistake.0).collect::<Vec<_>>(), [2, 3, 5, 8, 9]);
        assert_eq!(mistakes[0].1, "unknown variant `masm`, expected `att` or `intel`");
        assert_eq!(
            (settings.theme, settings.ascii, settings.options.edges),
            (Theme::Light, false, false)
        );
    }

    #[test]
    fn the_example_in_the_manual_has_no_mistake() {
        let example = include_str!("../../docs/preferences.md").split("```toml").nth(1).unwrap();
        let (settings, mistakes) = parse(example.split("```").next().unwrap());
        assert_eq!((mistakes, settings.analysis.syntax), (vec![], Syntax::Intel));
    }
}
