//! The colours of the roles.

use ratatui::style::{Color, Style};

use super::canvas::Emphasis;
use crate::listing::{Heat, Role};
use crate::model::ObjectKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    /// Middle tones, which can be read on a dark and on a light background.
    #[default]
    Auto,
    Dark,
    Light,
    /// Bold, faint, underlined and reversed text only.
    None,
}

/// Indices into the 256-colour palette for `Auto`, `Dark` and `Light`.
type Tones = [u8; 3];
const RED: Tones = [196, 203, 160];
const ORANGE: Tones = [166, 215, 130];
const GREEN: Tones = [34, 114, 28];
const TEAL: Tones = [37, 80, 30];
const BLUE: Tones = [33, 75, 26];
const PURPLE: Tones = [134, 176, 91];
const GREY: Tones = [244, 245, 243];

impl Theme {
    fn tone(self, tones: Tones) -> Option<Color> {
        tones.get(self as usize).copied().map(Color::Indexed)
    }

    fn ink(self, tones: Tones) -> Style {
        self.tone(tones).map_or_else(Style::new, |colour| Style::new().fg(colour))
    }

    fn role(self, role: Role) -> Style {
        match role {
            Role::Faint | Role::ColdEdge | Role::Object(ObjectKind::Unknown)
                if self == Self::None =>
            {
                Style::new().dim()
            }
            Role::Faint | Role::ColdEdge | Role::Object(ObjectKind::Unknown) => self.ink(GREY),
            Role::Plain
            | Role::Mnemonic
            | Role::Register
            | Role::Edge
            | Role::Heat(Heat::Cool)
            | Role::Object(ObjectKind::Native) => Style::new(),
            Role::Title => Style::new().bold(),
            Role::Heat(Heat::Hot) | Role::Warning | Role::More => self.ink(RED).bold(),
            Role::Heat(Heat::Warm) => self.ink(ORANGE),
            Role::Object(ObjectKind::Jit) | Role::Fused => self.ink(GREEN),
            Role::Object(ObjectKind::Kernel) | Role::Loop => self.ink(PURPLE),
            Role::ActiveEdge | Role::Key | Role::Less => self.ink(BLUE).bold(),
            Role::Label | Role::Name => self.ink(BLUE),
            Role::Number => self.ink(TEAL),
            Role::Source => self.ink(GREEN).italic(),
            Role::Match => self.ink(ORANGE).bold().underlined(),
        }
    }

    /// If the background is unknown, no shade is sure to be visible, so the cursor's row is
    /// reversed.
    pub(super) fn style(self, role: Role, emphasis: Emphasis) -> Style {
        let shade = |dark, light| Color::Indexed(if self == Self::Dark { dark } else { light });
        match (emphasis, self) {
            (Emphasis::None, _) => self.role(role),
            (Emphasis::Related, Self::Dark | Self::Light) => self.role(role).bg(shade(236, 255)),
            (Emphasis::Cursor, Self::Dark | Self::Light) => self.role(role).bg(shade(239, 252)),
            (Emphasis::Related, _) => self.role(role).bold(),
            (Emphasis::Cursor, _) if role == Role::Match => {
                Style::new().reversed().bold().underlined()
            }
            (Emphasis::Cursor, _) => Style::new().reversed(),
        }
    }

    /// A frame of the flame graph. Neighbours differ in `shade`.
    pub(super) fn flame(self, kind: ObjectKind, inlined: bool, shade: bool) -> Style {
        let shades = match kind {
            _ if self == Self::None => return Style::new(),
            _ if inlined => [116, 152],
            ObjectKind::Native => [215, 222],
            ObjectKind::Jit => [114, 150],
            ObjectKind::Kernel => [176, 182],
            ObjectKind::Unknown => [248, 251],
        };
        Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(shades[usize::from(shade)]))
    }

    pub(super) fn flame_match(self) -> Style {
        let marked = Style::new().bold().underlined();
        if self == Self::None {
            marked
        } else {
            marked.fg(Color::Indexed(231)).bg(Color::Indexed(26))
        }
    }
}
