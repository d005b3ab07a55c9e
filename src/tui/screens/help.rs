//! The actions of a screen: first those that matter most, then all by group. It can be searched,
//! and runs the action that is chosen.

use std::rc::Rc;

use ratatui::layout::{Position, Rect};

use super::everywhere::CommonAction;
use super::popup::{Popup, PopupAction};
use crate::listing::{Line, Role};
use crate::tui::app::App;
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::fuzzy::contains;
use crate::tui::keys::{Binding, Bindings, Offer, Section, actions};
use crate::tui::screen::{Cover, Screen};
use crate::tui::shared::Shared;

/// How many actions stand before the groups.
const FOREMOST: usize = 10;
const KEYS_WIDTH: usize = 15;
const MOUSE: &str = "The wheel scrolls, a click selects, and a second click opens.";

actions! {
    pub enum HelpAction => Help::act;
    "Help" {
        Search  "/"  "search the actions as you type"  [0 "search"]
    }
}

pub const KEYS: &[Section] = &[HelpAction::ALL, PopupAction::ALL];

struct Help {
    bindings: Rc<Bindings>,
    signs: &'static [(&'static str, &'static str)],
    popup: Popup,
    /// For each row, unless it is a heading or the like.
    offers: Vec<Option<&'static Offer>>,
}

type Entry = (Line, Option<&'static Offer>);

pub fn toggle(app: &mut App) {
    let screen = &*app.top().screen;
    if screen.is::<Help>() {
        return app.close();
    }
    let (bindings, signs) = (app.top().bindings.clone(), screen.signs());
    let mut help = Help { bindings, signs, popup: Popup::new("Keys"), offers: Vec::new() };
    help.search("");
    app.open(Box::new(help));
}

fn explained(keys: &str, meaning: &str) -> Line {
    let mut line = Line::of(Role::Key, format!(" {keys} "));
    line.pad_to(KEYS_WIDTH).push(Role::Plain, meaning);
    line
}

fn entry(binding: &Binding) -> Entry {
    (explained(&binding.describe(), binding.offer.help), Some(binding.offer))
}

/// Nothing, if there are no entries.
fn group(title: &str, entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let heading = [(Line::of(Role::Title, title), None)];
    let rows: Vec<_> = heading.into_iter().chain(entries).chain([Entry::default()]).collect();
    if rows.len() > 2 { rows } else { Vec::new() }
}

impl Help {
    fn act(&mut self, HelpAction::Search: HelpAction, shared: &mut Shared) {
        let preview = |help: &mut Self, _: &mut Shared, text: &str| help.search(text);
        shared.ask_as_typed("Search: ", String::new(), preview, |help, shared, _| {
            help.choose(shared);
        });
    }

    /// Lists the actions that have all the words of `text`, or the whole help if it has none.
    fn search(&mut self, text: &str) {
        let mut entries = if text.trim().is_empty() { self.all() } else { self.matching(text) };
        if entries.is_empty() {
            entries
                .push((Line::of(Role::Warning, "No action of this screen has these words"), None));
        }
        let lines;
        (lines, self.offers) = entries.into_iter().unzip();
        let first = self.offers.iter().position(Option::is_some).unwrap_or(0);
        self.popup.show(lines, first, first);
    }

    fn all(&self) -> Vec<Entry> {
        let is_own = |binding: &&Binding| binding.offer.action != CommonAction::Help.into();
        let mut hinted: Vec<_> =
            self.bindings.iter().filter(|it| it.offer.hint.is_some()).collect();
        hinted.retain(is_own);
        hinted.sort_by_key(|it| {
            (it.offer.action == CommonAction::Back.into(), it.offer.hint.map(|hint| hint.0))
        });
        hinted.truncate(FOREMOST);
        let mut entries = group("Most used", hinted.iter().copied().map(entry));
        let is_left = |it: &&Binding| !hinted.iter().any(|other| std::ptr::eq(*it, *other));
        let rest: Vec<_> = self.bindings.iter().filter(is_left).collect();
        for alike in rest.chunk_by(|a, b| a.offer.group == b.offer.group) {
            entries.extend(group(alike[0].offer.group, alike.iter().copied().map(entry)));
        }
        let signs = self.signs.iter().map(|(sign, meaning)| (explained(sign, meaning), None));
        entries.extend(group("Signs", signs));
        entries.push((Line::of(Role::Faint, MOUSE), None));
        entries
    }

    /// Those that match by their own words come before those that match by their group's.
    fn matching(&self, text: &str) -> Vec<Entry> {
        let has_all = |words: &str| text.split(' ').all(|word| contains(words, word).is_some());
        let rank = |binding: &Binding| {
            let Offer { action, help, group, .. } = binding.offer;
            let wider = [action.to_string(), format!("{action} {help}"), format!("{help} {group}")];
            Some((wider.iter().position(|words| has_all(words))?, entry(binding)))
        };
        let mut found: Vec<_> = self.bindings.iter().filter_map(rank).collect();
        found.sort_by_key(|&(rank, _)| rank);
        found.into_iter().map(|(_, entry)| entry).collect()
    }
}

impl Screen for Help {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn cover(&self) -> Cover {
        Cover::Floating
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        // The last row is left to the search.
        self.popup.fit(Rect { height: room.height.saturating_sub(1), ..room });
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        self.popup.draw(canvas, Emphasis::Cursor);
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.popup.cursor.step(motion);
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        let before = self.popup.cursor.row();
        if self.popup.mouse(gesture, at, shared) && self.popup.cursor.row() == before {
            self.choose(shared);
        }
    }

    fn choose(&mut self, shared: &mut Shared) {
        let Some(offer) = self.offers[self.popup.cursor.row()] else { return };
        shared.close();
        shared.errand(|app| {
            app.top_mut().prompt = None;
            (offer.run)(app);
        });
    }
}
