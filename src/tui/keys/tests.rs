use super::keymap::key;
use super::*;
use crate::tui::live;
use crate::tui::screens::{self, everywhere, list, pane};

/// The keys of perf's report browser, and of its annotate browser, that we have too.
const PERF_REPORT: &str = "Enter=annotate Enter=follow Enter=choose a=annotate ?=help Esc=undo \
    Tab=next-event Shift-Tab=previous-event +=expand e=expand-entry E=expand-all C=collapse-all \
    d=zoom-object t=zoom-thread k=zoom-kernel /=search F=relative L=limit H=titles i=header P=save \
    V=verbose m=menu Left=left Right=right Left=back Right=follow Right=choose Esc=back";
const PERF_ANNOTATE: &str = "Enter=follow Right=follow Left=back Esc=back H=hottest Tab=next-hot \
    Shift-Tab=previous-hot j=edges J=jump-counts /=search ?=search-backward n=next-match o=raw \
    O=offsets f=addresses s=source k=line-numbers l=locations t=counts p=global b=hits c=cycles \
    P=save <=previous-symbol >=next-symbol";

fn bindings(keymap: &Keymap, screen: &[Section]) -> Bindings {
    let common = [everywhere::SCREEN_KEYS, live::KEYS, everywhere::KEYS].concat();
    keymap.of(screen.iter().copied().chain(common))
}

fn meaning(keymap: &Keymap, screen: &[Section], name: &str) -> String {
    bindings(keymap, screen).find(key(name)).unwrap().action.to_string()
}

/// The keys that break the rule: on each screen, a key has the meaning that it has in perf's
/// browser of that kind, or else the only meaning that it has anywhere.
fn keys_with_two_meanings(keymap: &Keymap) -> Vec<String> {
    let mut uses = Vec::new();
    for &screen in screens::KEYS {
        let is_listing = screen[0][0].group.starts_with("Annotation");
        let perf = if is_listing { PERF_ANNOTATE } else { PERF_REPORT };
        for binding in bindings(keymap, screen).iter() {
            for key in &binding.keys {
                let action = binding.spec.action;
                let is_perfs = perf.split(' ').any(|it| it == format!("{key}={action}"));
                uses.push((key.to_string(), action, is_perfs));
            }
        }
    }
    let mut clashes = Vec::new();
    for (key, action, _) in uses.iter().filter(|(.., is_perfs)| !is_perfs) {
        if uses.iter().any(|other| other.0 == *key && other.1 != *action) {
            clashes.push(format!("{key}={action}"));
        }
    }
    clashes.dedup();
    clashes
}

#[test]
fn a_key_of_ours_has_one_meaning() {
    assert_eq!(keys_with_two_meanings(&Keymap::default()), [""; 0]);
    for (name, action) in [("F", "fusion"), ("z", "fold-all"), ("o", "sort")] {
        let mut keymap = Keymap::default();
        keymap.bind(key(name), Action::named(action).unwrap());
        assert!(keys_with_two_meanings(&keymap).contains(&format!("{name}={action}")));
    }
}

#[test]
fn no_action_loses_its_first_key_to_another_on_its_screen() {
    for screen in screens::KEYS {
        for binding in bindings(&Keymap::default(), screen).iter() {
            assert_eq!(binding.spec.keys.split_whitespace().next(), binding.key().as_deref());
        }
    }
}

#[test]
fn the_vi_preset_moves_what_it_displaces_to_alt() {
    let keymap = Keymap::new(Preset::Vi);
    assert_eq!(
        ["j", "Down", "Alt-j", "g"].map(|name| meaning(&keymap, pane::KEYS, name)),
        ["down", "down", "edges", "top"]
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
fn the_names_in_stored_preferences_stay_valid() {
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
        inlined-functions copy annotate-before clear columns compare data freeze \
        join-tiers loops mark-count model next-change only-changed other-side output \
        previous-change save-page save-window shares";
    for name in names.split_whitespace() {
        assert!(Action::named(name).is_some(), "{name}");
    }
}

/// `UPDATE_DOCS=1 cargo test` writes the tables again.
#[test]
fn the_manual_lists_these_keys() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    let stored = std::fs::read_to_string(path).unwrap();
    let mut page = stored.split("\n## ").next().unwrap().to_owned();
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    for ActionSpec { group, keys, help, action, .. } in screens::all_actions() {
        let keys =
            format!("`{}`", keys.replace(' ', "` `").replace('|', "\\|")).replace("``", "menu");
        let row = format!("| {keys} | {help} | `{action}` |\n");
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
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, &page).unwrap(),
        None => assert_eq!(stored, page, "run the tests with UPDATE_DOCS=1"),
    }
}
