//! The table of keys, as the user's preferences have changed it.

use super::bindings::{Context, Screen, TABLE, VI};
use super::{Action, Key};

#[derive(Clone, Debug)]
pub struct Keymap {
    bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub context: Context,
    pub keys: Vec<Key>,
    pub action: Action,
    pub help: &'static str,
    pub hint: Option<(u8, &'static str)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    #[default]
    Perf,
    Vi,
}

fn key(name: &str) -> Key {
    name.parse().expect("the table names only real keys")
}

impl Keymap {
    pub fn new(preset: Preset) -> Self {
        let rows =
            TABLE.iter().flat_map(|&(context, rows)| rows.iter().map(move |row| (context, row)));
        let bindings = rows.map(|(context, &(keys, action, help, hint))| Binding {
            context,
            keys: keys.split(' ').map(key).collect(),
            action,
            help,
            hint,
        });
        let mut keymap = Self { bindings: bindings.collect() };
        if preset == Preset::Vi {
            VI.into_iter().for_each(|(name, action)| keymap.bind(key(name), action));
        }
        keymap
    }

    /// Makes `key` the first key of `action` wherever that exists. Another action on the same
    /// screen loses the key and, if it has no other, gets it with Alt.
    pub fn bind(&mut self, key: Key, action: Action) {
        let has_action = |screen: &Screen| self.of(*screen).any(|binding| binding.action == action);
        let contexts: Vec<_> =
            Screen::ALL.into_iter().filter(has_action).flat_map(Screen::contexts).collect();
        for binding in
            self.bindings.iter_mut().filter(|binding| contexts.contains(&&binding.context))
        {
            binding.keys.retain(|&own| own != key);
            if binding.action == action {
                binding.keys.insert(0, key);
            } else if binding.keys.is_empty() {
                binding.keys.push(Key { alt: true, ..key });
            }
        }
    }

    pub(super) fn in_context(&self, context: Context) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| binding.context == context)
    }

    pub(super) fn of(&self, screen: Screen) -> impl Iterator<Item = &Binding> {
        screen.contexts().iter().flat_map(|&context| self.in_context(context))
    }

    pub(super) fn action(&self, screen: Screen, key: Key) -> Option<Action> {
        self.of(screen).find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
    }

    /// The keys of `binding` that no earlier binding of the screen takes, as help writes them.
    pub(super) fn describe(&self, screen: Screen, binding: &Binding) -> String {
        let live =
            binding.keys.iter().filter(|&&key| self.action(screen, key) == Some(binding.action));
        live.map(Key::to_string).collect::<Vec<_>>().join(" ").replace("0 1 2 3 4 5 6 7 8 9", "0-9")
    }

    /// The key to name in a message.
    pub(super) fn key_for(&self, screen: Screen, action: Action) -> String {
        let binding = self.of(screen).find(|binding| binding.action == action);
        binding.and_then(|binding| binding.keys.first()).map(Key::to_string).unwrap_or_default()
    }
}

impl Default for Keymap {
    fn default() -> Self {
        Self::new(Preset::Perf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_binding_has_a_key_of_its_own_on_every_screen() {
        for keymap in [Preset::Perf, Preset::Vi].map(Keymap::new) {
            for screen in Screen::ALL {
                for binding in keymap.of(screen) {
                    let rivals = keymap
                        .in_context(binding.context)
                        .filter(|other| other.action != binding.action);
                    assert!(
                        rivals.flat_map(|other| &other.keys).all(|key| !binding.keys.contains(key)),
                        "{binding:?}"
                    );
                    assert_eq!(
                        keymap.action(screen, binding.keys[0]),
                        Some(binding.action),
                        "{screen:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_vi_preset_moves_what_it_displaces_to_alt() {
        let keymap = Keymap::new(Preset::Vi);
        let in_pane = |name| keymap.action(Screen::Pane, key(name));
        assert_eq!(
            ["j", "Down", "Alt-j", "g", ":"].map(in_pane),
            [Action::Down, Action::Down, Action::Edges, Action::Top, Action::GoTo].map(Some)
        );
        assert_eq!(keymap.action(Screen::Symbols, key("Alt-k")), Some(Action::ZoomKernel));
    }

    #[test]
    fn a_key_is_only_taken_from_the_screens_of_its_new_action() {
        let mut keymap = Keymap::default();
        keymap.bind(key("t"), Action::Hottest);
        assert_eq!(keymap.action(Screen::Pane, key("t")), Some(Action::Hottest));
        assert_eq!(keymap.action(Screen::Symbols, key("t")), Some(Action::ZoomThread));
    }

    /// `UPDATE_DOCS=1 cargo test` writes the page again.
    #[test]
    fn the_manual_lists_these_keys() {
        let mut page = String::from(
            "# Keys\n\n`h` shows these on every screen. The names are for [rebinding](preferences.md#keys).\n",
        );
        page += "The mouse wheel scrolls, a click selects, and a second click opens. In the timeline, a drag selects a range.\n";
        for (context, rows) in TABLE {
            page += &format!(
                "\n## {}\n\n| Keys | What they do | Name |\n|---|---|---|\n",
                context.title()
            );
            for (keys, action, help, _) in rows {
                let name = serde_json::to_value(action).unwrap();
                page += &format!(
                    "| `{}` | {help} | `{}` |\n",
                    keys.replace(' ', "` `"),
                    name.as_str().unwrap()
                );
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert_eq!(
            std::fs::read_to_string(path).unwrap(),
            page,
            "run the tests with UPDATE_DOCS=1"
        );
    }
}
