//! Help and the menu. Both list the actions of the screen under them, and run the one that is chosen.
//!
//! Help opens with one page: the most useful keys and the screen's signs. The menu has every action
//! that works here and now, and the value of each setting.

use std::rc::Rc;

use super::everywhere::{self, CommonAction, ScreenAction};
use super::popup::{Item, Popup};
use crate::store::SharedSort;
use crate::tui::keys::Binding;
use crate::tui::prelude::*;

pub const MENU_TITLE: &str = "Menu";
const HELP_TITLE: &str = "Keys";
/// The number of keys and signs on the first page of help, which must fit 80 by 24 cells.
const FIRST_PAGE: usize = 17;
const KEYS_WIDTH: usize = 14;
const VALUE_COLUMN: usize = 58;
const MOUSE: &str = "The wheel scrolls, a click selects, and a second click opens.";

pub fn toggle_help(app: &mut App) {
    if Popup::of(&*app.top().screen).is_some_and(|popup| popup.title == HELP_TITLE) {
        return app.close();
    }
    let signs = app.top().screen.signs();
    let is_useful = |it: &&Binding| {
        it.spec.action != CommonAction::Help.into()
            && !matches!((it.spec.state)(app), State::Refused(_))
    };
    let ranked =
        app.top().bindings.iter().filter(is_useful).filter_map(|it| Some((it.spec.hint?.0, it)));
    let mut ranked = Vec::from_iter(ranked);
    ranked.shared_sort_by_key(|it| it.0);
    ranked.truncate(FIRST_PAGE - signs.len());
    ranked.shared_sort_by_key(|it| it.0 == 0);
    let mut items = Vec::from_iter(ranked.into_iter().map(|it| item(it.1, State::Ready)));
    let list_all = |app: &mut App| {
        let mouse = (Line::of(Role::Faint, MOUSE), None);
        open(app, HELP_TITLE, [by_group(app, |_, _| true), vec![mouse]].concat());
    };
    items.push((explained(Role::Key, "…", "all keys of this screen"), Some(Rc::new(list_all))));
    items.extend(signs.first().map(|_| Item::default()));
    items.extend(signs.iter().map(|(sign, meaning)| (explained(Role::Loop, sign, meaning), None)));
    open(app, HELP_TITLE, items);
}

pub fn open_menu(app: &mut App) {
    let is_offered = |spec: &ActionSpec, state: State| {
        let is_common =
            everywhere::KEYS.iter().copied().flatten().any(|it| it.action == spec.action);
        !is_common
            && spec.action != ScreenAction::Menu.into()
            && !matches!(state, State::Refused(_))
    };
    open(app, MENU_TITLE, by_group(app, is_offered));
}

fn open(app: &mut App, title: &str, items: Vec<Item>) {
    let mut popup = Popup::list(title, items);
    let all = app.top().bindings.iter().map(|it| item(it, (it.spec.state)(app)));
    popup.searched = Some(all.collect());
    popup.passes_keys = true;
    app.open(Box::new(popup));
}

/// The actions that are `wanted`, under the headings of their groups.
fn by_group(app: &App, wanted: impl Fn(&ActionSpec, State) -> bool) -> Vec<Item> {
    let mut items = Vec::new();
    let mut group = "";
    for binding in app.top().bindings.iter() {
        let state = (binding.spec.state)(app);
        if wanted(binding.spec, state) {
            if std::mem::replace(&mut group, binding.spec.group) != group {
                items.push((Line::of(Role::Title, group), None));
            }
            items.push(item(binding, state));
        }
    }
    items
}

fn explained(role: Role, keys: &str, meaning: &str) -> Line {
    Line::of(role, format!(" {keys:0$} ", KEYS_WIDTH - 2)).with(Role::Plain, meaning)
}

fn item(binding: &Binding, state: State) -> Item {
    let spec = binding.spec;
    let mut line = explained(Role::Key, &binding.describe(), spec.help);
    match state {
        State::Value(value) => _ = line.space(1).pad_to(VALUE_COLUMN).push(Role::Number, value),
        State::Refused(_) => line = line.mark(Role::Faint, |_| true),
        State::Ready | State::Idle => {}
    }
    let run = move |app: &mut App| {
        app.top_mut().prompt = None;
        app.run(spec);
    };
    (line, Some(Rc::new(run)))
}
