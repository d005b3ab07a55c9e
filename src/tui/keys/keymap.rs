//! The tables of keys, as the user's preferences have changed them.

use super::{Action, Keystroke, Offer, Section};
use crate::tui::cursor::Motion;

/// The keys that the vi preset adds.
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
    pub offer: &'static Offer,
    pub keys: Vec<Keystroke>,
}

fn key(name: &str) -> Keystroke {
    name.parse().expect("the tables name only real keys")
}

impl Keymap {
    pub fn new(preset: Preset) -> Self {
        let added = VI.into_iter().filter(|_| preset == Preset::Vi);
        Self { changes: added.map(|(name, motion)| (key(name), motion.into())).collect() }
    }

    /// Makes `key` the first key of `action` wherever that exists. Another action on the same
    /// screen loses the key and, if it has no other, gets it with Alt.
    pub fn bind(&mut self, key: Keystroke, action: Action) {
        self.changes.push((key, action));
    }

    /// A key belongs to the first of the sections that has it.
    pub(in crate::tui) fn of(&self, sections: impl IntoIterator<Item = Section>) -> Bindings {
        let mut bindings = Bindings::default();
        for offer in sections.into_iter().flatten() {
            let keys = offer.keys.split(' ').map(key).filter(|&key| bindings.find(key).is_none());
            bindings.0.push(Binding { offer, keys: keys.collect() });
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
            binding.keys.retain(|&own| own != key);
            if binding.offer.action == action {
                binding.keys.insert(0, key);
            } else if binding.keys.is_empty() {
                binding.keys.push(Keystroke { alt: true, ..key });
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Binding> {
        self.0.iter()
    }

    pub fn find(&self, key: Keystroke) -> Option<&'static Offer> {
        self.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.offer)
    }

    pub fn of(&self, action: impl Into<Action>) -> Option<&Binding> {
        let action = action.into();
        self.iter().find(|binding| binding.offer.action == action)
    }
}

impl Binding {
    /// The key to name in a message.
    pub fn key(&self) -> String {
        self.keys.first().map(Keystroke::to_string).unwrap_or_default()
    }

    /// All its keys, as help writes them.
    pub fn describe(&self) -> String {
        let names: Vec<_> = self.keys.iter().map(Keystroke::to_string).collect();
        names.join(" ").replace("0 1 2 3 4 5 6 7 8 9", "0-9")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::live;
    use crate::tui::screens::{self, everywhere, list, pane};

    fn bindings(keymap: &Keymap, screen: &[Section]) -> Bindings {
        keymap.of(screen.iter().chain(live::KEYS).chain(everywhere::KEYS).copied())
    }

    fn meaning(keymap: &Keymap, screen: &[Section], name: &str) -> String {
        bindings(keymap, screen).find(key(name)).unwrap().action.to_string()
    }

    #[test]
    fn every_action_has_its_first_key_on_every_screen() {
        for screen in screens::KEYS {
            for binding in bindings(&Keymap::default(), screen).iter() {
                assert_eq!(binding.offer.keys.split(' ').next(), Some(&*binding.key()));
            }
            let vi = Keymap::new(Preset::Vi);
            for binding in bindings(&vi, screen).iter() {
                assert_eq!(meaning(&vi, screen, &binding.key()), binding.offer.action.to_string());
            }
        }
    }

    #[test]
    fn the_vi_preset_moves_what_it_displaces_to_alt() {
        let keymap = Keymap::new(Preset::Vi);
        assert_eq!(
            ["j", "Down", "Alt-j", "g", ":"].map(|name| meaning(&keymap, pane::KEYS, name)),
            ["down", "down", "edges", "top", "go-to"]
        );
        assert_eq!(meaning(&keymap, list::KEYS, "Alt-k"), "zoom-kernel");
    }

    #[test]
    fn a_key_is_only_taken_from_the_screens_of_its_new_action() {
        let mut keymap = Keymap::default();
        keymap.bind(key("t"), Action::named("hottest").unwrap());
        assert_eq!(meaning(&keymap, pane::KEYS, "t"), "hottest");
        assert_eq!(meaning(&keymap, list::KEYS, "t"), "zoom-thread");
    }

    #[test]
    fn the_names_of_the_first_release_stay_valid() {
        let names = "up down page-up page-down half-page-up half-page-down top bottom left right \
            help back undo quit suspend choose search save annotate menu next-event \
            previous-event nth-event all-events zoom-thread zoom-process zoom-object \
            zoom-cpu zoom-kernel relative limit header diagnostics flame timeline \
            regions inlined reverse expand expand-entry expand-all collapse-all sort \
            group titles verbose zoom-in zoom-out far-left far-right mark cut-before \
            cut-after threads-up threads-down follow retrace hottest next-hot \
            previous-hot next-loop loop-head incoming callers search-backward next-match \
            previous-match go-to next-symbol previous-symbol next-compilation \
            previous-compilation compilations fold fold-all edges jump-counts raw \
            offsets addresses bytes syntax counts global hits blocks cycles fusion core \
            register inputs comments source line-numbers locations source-view \
            inlined-functions copy";
        for name in names.split_whitespace() {
            assert!(Action::named(name).is_some(), "{name}");
        }
    }

    /// `UPDATE_DOCS=1 cargo test` writes the page again.
    #[test]
    fn the_manual_lists_these_keys() {
        let mut page = String::from(
            "# Keys\n\n`h` shows these on every screen; there `/` searches them, and Enter runs one. The names are for [rebinding](preferences.md#keys).\n",
        );
        page += "The mouse wheel scrolls, a click selects, and a second click opens. In the timeline, a drag selects a range.\n";
        let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
        for Offer { group, keys, help, action, .. } in screens::offers() {
            let row = format!("| `{}` | {help} | `{action}` |\n", keys.replace(' ', "` `"));
            match groups.iter_mut().find(|(title, _)| title == group) {
                Some((_, rows)) if rows.contains(&row) => {}
                Some((_, rows)) => rows.push(row),
                None => groups.push((group, vec![row])),
            }
        }
        for (title, rows) in groups {
            page += &format!("\n## {title}\n\n| Keys | What they do | Name |\n|---|---|---|\n");
            page.extend(rows);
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
