//! Help and the menu. Both list the actions of the screen under them, and run the one that is chosen.
//!
//! Help opens with one page: the most useful keys and the screen's signs. The menu has every action
//! that works here and now, and the value of each setting.

use ratatui::layout::{Position, Rect};

use super::everywhere::{self, ScreenAction};
use super::popup::{Popup, PopupAction};
use crate::listing::{Line, Role};
use crate::tui::Keystroke;
use crate::tui::app::App;
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::fuzzy::contains;
use crate::tui::keys::{ActionSpec, Binding, Section, State, actions};
use crate::tui::screen::{Cover, Screen, Target};
use crate::tui::shared::Shared;

/// The number of keys and signs on the first page of help, which must fit 80 by 24 cells.
const FIRST_PAGE: usize = 17;
const KEYS_WIDTH: usize = 14;
const HELP_WIDTH: usize = 44;
const MOUSE: &str = "The wheel scrolls, a click selects, and a second click opens.";

actions! {
    pub enum HelpAction => ActionList::search;
    "Menus and pages" {
        Search  "/"  "in help and the menu, search the actions"  [1 "search"]
    }
}

pub const KEYS: &[Section] = &[HelpAction::ALL, PopupAction::ALL];

struct ActionList {
    is_help: bool,
    actions: Vec<(Binding, State)>,
    /// What is listed while nothing is searched for.
    start: Vec<Row>,
    popup: Popup,
    choices: Vec<Option<Choice>>,
}

#[derive(Clone, Copy)]
enum Choice {
    Run(&'static ActionSpec),
    ListAll,
}

type Row = (Line, Option<Choice>);

pub fn toggle_help(app: &mut App) {
    if ActionList::of(&*app.top().screen).is_some_and(|list| list.is_help) {
        return app.close();
    }
    let mut list = ActionList::new(app, true);
    let signs = app.top().screen.signs();
    let is_hinted =
        |it: &&(Binding, State)| it.0.spec.hint.is_some() && !matches!(it.1, State::Refused(_));
    let mut hinted = Vec::from_iter(list.actions.iter().filter(is_hinted));
    hinted.retain(|it| it.0.spec.action != everywhere::CommonAction::Help.into());
    hinted.sort_by_key(|it| it.0.spec.hint.map(|hint| hint.0));
    hinted.truncate(FIRST_PAGE - signs.len());
    hinted.sort_by_key(|it| it.0.spec.hint.map(|hint| hint.0) == Some(0));
    let mut rows = Vec::from_iter(hinted.into_iter().map(|it| row(&it.0, &State::Ready)));
    rows.push((explained(Role::Key, "…", "all keys of this screen"), Some(Choice::ListAll)));
    rows.extend(signs.first().map(|_| Row::default()));
    rows.extend(signs.iter().map(|(sign, meaning)| (explained(Role::Loop, sign, meaning), None)));
    list.start = rows;
    list.open(app);
}

pub fn open_menu(app: &mut App) {
    let mut list = ActionList::new(app, false);
    let is_common = |spec: &ActionSpec| {
        everywhere::KEYS.iter().copied().flatten().any(|it| it.action == spec.action)
    };
    list.actions.retain(|(binding, state)| {
        !matches!(state, State::Refused(_))
            && !is_common(binding.spec)
            && binding.spec.action != ScreenAction::Menu.into()
    });
    list.start = list.by_group();
    list.open(app);
}

/// If help or the menu is open and lists `key`, closes it and runs that action.
pub fn run_listed_key(app: &mut App, key: Keystroke) -> bool {
    let Some(list) = ActionList::of(&*app.top().screen) else { return false };
    if !list.is_help
        && app.shared.bindings.find(key).is_some_and(|it| it.action == ScreenAction::Menu.into())
    {
        app.close();
        return true;
    }
    let listed = list.actions.iter().find(|(binding, _)| binding.keys.contains(&key));
    listed.map(|(binding, _)| binding.spec).inspect(|spec| run(app, spec)).is_some()
}

fn run(app: &mut App, spec: &'static ActionSpec) {
    app.close();
    app.top_mut().prompt = None;
    app.run(spec);
}

fn explained(role: Role, keys: &str, meaning: &str) -> Line {
    let mut line = Line::of(role, format!(" {keys} "));
    line.pad_to(KEYS_WIDTH).push(Role::Plain, meaning);
    line
}

fn row(binding: &Binding, state: &State) -> Row {
    let mut line = explained(Role::Key, &binding.describe(), binding.spec.help);
    match state {
        State::Value(value) => {
            _ = line.pad_to(KEYS_WIDTH + HELP_WIDTH).space(1).push(Role::Number, value)
        }
        State::Refused(_) => line = line.mark(Role::Faint, |_| true),
        State::Ready | State::Idle => {}
    }
    (line, Some(Choice::Run(binding.spec)))
}

impl ActionList {
    fn new(app: &App, is_help: bool) -> Self {
        let actions = app.top().bindings.iter().map(|it| (it.clone(), (it.spec.state)(app)));
        let popup = Popup::new(if is_help { "Keys" } else { "Menu" });
        Self { is_help, actions: actions.collect(), start: Vec::new(), popup, choices: Vec::new() }
    }

    fn open(mut self, app: &mut App) {
        self.show(self.start.clone());
        app.open(Box::new(self));
    }

    fn show(&mut self, rows: Vec<Row>) {
        let lines;
        (lines, self.choices) = rows.into_iter().unzip();
        let first = self.choices.iter().position(Option::is_some).unwrap_or(0);
        self.popup.show(lines, first, first);
    }

    fn by_group(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for group in self.actions.chunk_by(|a, b| a.0.spec.group == b.0.spec.group) {
            rows.push((Line::of(Role::Title, group[0].0.spec.group), None));
            rows.extend(group.iter().map(|(binding, state)| row(binding, state)));
        }
        rows
    }

    fn search(&mut self, HelpAction::Search: HelpAction, shared: &mut Shared) {
        let preview = |list: &mut Self, _: &mut Shared, text: &str| list.show(list.matching(text));
        shared.ask_as_typed("Search: ", String::new(), preview, |list, shared, _| {
            list.choose(shared)
        });
    }

    /// The actions that have all the words of `text`. Those that match by their name come first.
    fn matching(&self, text: &str) -> Vec<Row> {
        let has_all = |words: &str| text.split(' ').all(|word| contains(words, word).is_some());
        let ranked = |(binding, state): &(Binding, State)| {
            let ActionSpec { action, help, group, .. } = binding.spec;
            let wider = [action.to_string(), format!("{action} {help}"), format!("{help} {group}")];
            Some((wider.iter().position(|words| has_all(words))?, row(binding, state)))
        };
        let mut found = Vec::from_iter(self.actions.iter().filter_map(ranked));
        found.sort_by_key(|&(rank, _)| rank);
        match found.is_empty() {
            _ if text.trim().is_empty() => self.start.clone(),
            true => {
                vec![(Line::of(Role::Warning, "No action of this screen has these words"), None)]
            }
            false => found.into_iter().map(|(_, row)| row).collect(),
        }
    }
}

impl Screen for ActionList {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn cover(&self) -> Cover {
        Cover::Floating
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        // The last row is left for the search prompt.
        self.popup.fit(Rect { height: room.height.saturating_sub(1), ..room });
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        self.popup.draw(canvas, Emphasis::Cursor);
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        let cursor = &mut self.popup.cursor;
        cursor.step(motion);
        // In the menu, the cursor passes over the headings.
        if !self.is_help && self.choices[cursor.row()].is_none() {
            cursor.step(if motion == Motion::Up && cursor.row() > 0 {
                motion
            } else {
                Motion::Down
            });
        }
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        let before = self.popup.cursor.row();
        if self.popup.mouse(gesture, at, shared)
            && (!self.is_help || self.popup.cursor.row() == before)
        {
            self.choose(shared);
        }
    }

    fn choose(&mut self, shared: &mut Shared) {
        match self.choices[self.popup.cursor.row()] {
            Some(Choice::Run(spec)) => shared.defer(move |app| run(app, spec)),
            Some(Choice::ListAll) => {
                self.start = self.by_group();
                self.start.push((Line::of(Role::Faint, MOUSE), None));
                self.show(self.start.clone());
            }
            None => {}
        }
    }
}
