//! The tables of keys, as the user's preferences have changed them.

use super::{Action, ActionSpec, Keystroke, Section};
use crate::tui::cursor::Motion;

const VI: [(&str, Motion); 4] =
    [("j", Motion::Down), ("k", Motion::Up), ("g", Motion::Top), ("G", Motion::Bottom)];

#[derive(Clone, Debug, Default)]
pub struct Keymap {
    changes: Vec<(Keystroke, Action)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    #[default]
    Perf,
    Vi,
}

/// The actions of one screen. No key has two meanings.
#[derive(Clone, Debug, Default)]
pub struct Bindings(Vec<Binding>);

#[derive(Clone, Debug)]
pub struct Binding {
    pub spec: &'static ActionSpec,
    pub keys: Vec<Keystroke>,
}

pub(super) fn key(name: &str) -> Keystroke {
    name.parse().expect("the tables name only real keys")
}

impl Keymap {
    pub fn new(preset: Preset) -> Self {
        let added = if preset == Preset::Vi { &VI[..] } else { &[] };
        Self { changes: added.iter().map(|&(name, motion)| (key(name), motion.into())).collect() }
    }

    /// Makes `key` the first key of `action` wherever that exists. Another action on the same
    /// screen loses the key and, if it has no other, gets it with Alt.
    pub fn bind(&mut self, key: Keystroke, action: Action) {
        self.changes.push((key, action));
    }

    /// A key belongs to the first of the sections that has it.
    pub(in crate::tui) fn of(&self, sections: impl IntoIterator<Item = Section>) -> Bindings {
        let mut bindings = Bindings::default();
        for spec in sections.into_iter().flatten() {
            let keys =
                spec.keys.split_whitespace().map(key).filter(|&key| bindings.find(key).is_none());
            bindings.0.push(Binding { spec, keys: keys.collect() });
        }
        self.changes.iter().for_each(|&(key, action)| bindings.bind(key, action));
        bindings
    }
}

impl Bindings {
    fn bind(&mut self, key: Keystroke, action: Action) {
        if self.of(action).is_none() {
            return;
        }
        for binding in &mut self.0 {
            let had_no_other = binding.keys == [key];
            binding.keys.retain(|&own| own != key);
            if binding.spec.action == action {
                binding.keys.insert(0, key);
            } else if had_no_other {
                binding.keys.push(Keystroke { alt: true, ..key });
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Binding> {
        self.0.iter()
    }

    pub fn find(&self, key: Keystroke) -> Option<&'static ActionSpec> {
        self.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.spec)
    }

    pub fn of(&self, action: impl Into<Action>) -> Option<&Binding> {
        let action = action.into();
        self.iter().find(|binding| binding.spec.action == action)
    }
}

impl Binding {
    /// The key to name in a message, if the action has one.
    pub fn key(&self) -> Option<String> {
        self.keys.first().map(Keystroke::to_string)
    }

    /// All keys of the action, as help writes them.
    pub fn describe(&self) -> String {
        let names: Vec<_> = self.keys.iter().map(Keystroke::to_string).collect();
        names.join(" ").replace("0 1 2 3 4 5 6 7 8 9", "0-9")
    }
}
