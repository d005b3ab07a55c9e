//! The pane: the instructions of one function, or of two that are compared. All its keys work on both.

mod code;
mod copying;
mod draw;
mod menus;
mod navigating;
mod opening;
mod position;
mod searching;
mod source_panel;
mod status;
mod toggles;

use std::sync::Weak;

use ratatui::layout::{Constraint, Layout};

pub use self::opening::{
    Landing, open, open_at_guard, open_change, open_compilations, open_symbol,
};

use self::code::{Code, Rows, Shape};
use self::copying::CopyAction;
use self::navigating::MoveAction;
use self::position::Stop;
use self::source_panel::SourcePanel;
use self::toggles::ShowAction;
use crate::analysis::{Annotation, Disassembly};
use crate::ingest::Completeness;
use crate::isa::Register;
use crate::listing::{self, Folds, InlineChains, Options};
use crate::model::{FunctionId, ObjectKind, Profile};
use crate::tui::prelude::*;

pub const KEYS: &[Section] = &[ShowAction::ALL, MoveAction::ALL, CopyAction::ALL];

/// From this width on, the source stands beside the code and not above it.
const MIN_WIDTH_FOR_SOURCE: u16 = 150;
/// From this width on, two listings stand side by side.
const MIN_WIDTH_FOR_PAIR: u16 = 130;

const SIGNS: [(&str, &str); 8] = [
    ("↑ ↓ → ←", "a jump up; a jump down; a call; a return"),
    ("↘", "a guard: a jump to a cold exit"),
    ("╭╰ ┆┆", "a pair that the core fuses; one that it likely fuses"),
    ("loop 57%", "the head of a loop, and its share with its inner loops"),
    ("% func", "a share of this function; `of run` is of the whole run"),
    ("░▒▓█", "where the samples are, along the scroll bar"),
    ("⋯", "folded code, which has no samples and did not change"),
    ("+ - ~", "an instruction added; removed; with other operands"),
];

pub struct Pane {
    pub(super) code: Arc<Code>,
    rows: Rows,
    cursor: Cursor,
    folds: Folds,
    /// The options and the shape that the rows were laid out for.
    options: Options,
    shape: Shape,
    /// Whether the user wants two listings in one column, whatever the width.
    is_merged: Option<bool>,
    /// For each cell of the scroll bar, the share of its rows and the hottest of them.
    heat_strip: Vec<(f64, usize)>,
    source: Option<SourcePanel>,
    /// The text of the last search, and whether it went backward.
    search: Option<(String, bool)>,
    register: Option<Register>,
    marks_inputs: bool,
    /// The step at which the selection starts.
    anchor: Option<usize>,
    /// The step that the cursor goes to as soon as the room is known.
    arrival: Option<usize>,
    history: Vec<Stop>,
    /// The call that was followed into this function.
    caller: Option<Arc<Stop>>,
    /// Keeps the code of the history alive, for as long as it is up to date.
    visited: Vec<Arc<Code>>,
    /// What a running JIT has compiled in place of the function since it was opened.
    successor: Option<FunctionId>,
    /// The line table of that code, which is read in the background. It is `None` until it has been read.
    chains: (Weak<Disassembly>, Option<InlineChains>),
    captions: Rect,
    titles: Rect,
}

impl Pane {
    fn new(code: Arc<Code>, options: Options, landing: Landing) -> Self {
        Self {
            rows: Rows::One(listing::Layout::default()),
            cursor: Cursor::default(),
            folds: code.folds(&options),
            options,
            shape: Shape::default(),
            is_merged: None,
            heat_strip: Vec::new(),
            source: None,
            search: None,
            register: None,
            marks_inputs: false,
            anchor: None,
            arrival: Some(landing.step_in(&code)),
            history: Vec::new(),
            caller: None,
            visited: Vec::new(),
            successor: None,
            chains: Default::default(),
            captions: Rect::default(),
            titles: Rect::default(),
            code,
        }
    }

    /// Whether the pane shows one function of the recording that the tabs show.
    fn follows_tabs(&self, shared: &Shared) -> bool {
        self.code.pair().is_none() && shared.comparison.is_none()
    }

    /// The source panel, if it has the keyboard focus.
    fn focused_source(&mut self) -> Option<&mut SourcePanel> {
        self.source.as_mut().filter(|source| source.focused)
    }

    /// Goes to the code of the line that the source's cursor has moved to.
    fn follow_source(&mut self) {
        if let Some(index) = self.source.as_mut().and_then(SourcePanel::lead) {
            self.point_at(self.code.step_of(self.code.latest_side(), index));
        }
    }
}

impl Screen for Pane {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn signs(&self) -> Signs {
        if self.code.pair().is_some() { &SIGNS } else { &SIGNS[..SIGNS.len() - 1] }
    }

    fn fit(&mut self, room: Rect, shared: &Shared) {
        let split = |length| [Constraint::Length(length), Constraint::Fill(1)];
        let [beside, own] = match self.source {
            None => [Rect::default(), room],
            Some(_) if room.width >= MIN_WIDTH_FOR_SOURCE => {
                Layout::horizontal(split(room.width / 2)).spacing(1).areas(room)
            }
            Some(_) => Layout::vertical(split(room.height / 2)).areas(room),
        };
        let is_pair = self.code.pair().is_some();
        let is_merged = is_pair && self.is_merged.unwrap_or(own.width < MIN_WIDTH_FOR_PAIR);
        let captions = (u16::from(is_pair) + u16::from(is_merged)).min(own.height / 2);
        let [captions, rest] = Layout::vertical(split(captions)).areas(own);
        let [titles, body] = titled(rest);
        let shape = Shape { lanes: usize::from(body.width / 10).clamp(2, 16), is_merged };
        let options = shared.settings.options;
        let has_changed =
            shape != self.shape || !listing::Layout::is_alike(&options, &self.options);
        (self.captions, self.titles, self.shape, self.options) = (captions, titles, shape, options);
        self.cursor.fit(body);
        match self.arrival.take() {
            Some(step) => self.arrive(step),
            None if has_changed => self.refold(),
            None => {}
        }
        if self.heat_strip.len() != usize::from(body.height) {
            self.map_heat(body.height.into());
        }
        let index = self.spot_of(self.code.latest_side()).map(|spot| spot.index);
        if let Some(source) = &mut self.source {
            source.fit(beside);
            index.into_iter().for_each(|index| source.follow(self.code.latest(), index));
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        self.draw_listing(canvas, shared);
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        match self.focused_source() {
            Some(source) => {
                source.cursor.step(motion);
                self.follow_source();
            }
            None => self.cursor.step(motion),
        }
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        let body = self.cursor.area();
        let is_click = gesture == Gesture::Click;
        if let Some(source) = self.source.as_mut().filter(|it| it.cursor.area().contains(at)) {
            source.focused |= is_click;
            source.cursor.mouse(gesture, at);
            return self.follow_source();
        }
        if is_click && body.contains(at) {
            if at.x + 2 >= body.right() && self.cursor.len() > self.heat_strip.len() {
                return self.cursor.jump(self.heat_strip[usize::from(at.y - body.y)].1);
            }
            self.source.iter_mut().for_each(|source| source.focused = false);
        }
        if self.cursor.mouse(gesture, at) {
            self.follow(shared);
        }
    }

    fn trail(&self) -> Vec<String> {
        let callers = std::iter::successors(self.caller.as_deref(), |stop| stop.caller.as_deref());
        let mut names = Vec::from_iter(callers.map(|stop| stop.name.clone()));
        names.reverse();
        names.push(self.code.latest().code.function_ref.label().into());
        names
    }

    fn title(&self, _: &Shared, width: usize) -> Line {
        self.describe_function(width)
    }

    fn status(&self, shared: &Shared) -> Line {
        self.describe_cursor(shared)
    }

    fn selected(&self) -> Option<Selected> {
        match &self.code.subject {
            code::Subject::Change(_, row, _) => Some(Selected::Change(*row)),
            _ => self.code.latest().code.function_ref.function.map(Selected::Function),
        }
    }

    /// Drops the selection or the source panel, or else leaves the function, as perf does.
    fn leave(&mut self, shared: &mut Shared) {
        if self.focused_source().is_none() && self.anchor.take().is_some()
            || self.source.take().is_some()
        {
            return;
        }
        match self.caller.clone() {
            Some(call) => {
                self.history.truncate(call.depth);
                self.return_to(Arc::unwrap_or_clone(call), shared);
            }
            None => shared.close(),
        }
    }

    fn catch_up(&mut self, shared: &mut Shared) {
        let code = self.code.clone();
        let wanted = Arc::downgrade(&code.latest().code);
        if self.chains.0.ptr_eq(&wanted) {
            return;
        }
        self.chains = (wanted.clone(), None);
        shared.run_aside(
            move || InlineChains::new(code.latest()),
            move |app, chains| {
                app.reach(|pane: &mut Self, _| {
                    if pane.chains.0.ptr_eq(&wanted) {
                        pane.chains.1 = Some(chains);
                    }
                });
            },
        );
    }

    fn refresh(&self, next: &Inputs, shared: &Shared) -> Option<Refresh> {
        let old = self.code.clone();
        let options = next.analysis.clone();
        let view = if self.follows_tabs(shared) { &next.view } else { &old.latest().view }.clone();
        if Arc::ptr_eq(&view, &old.latest().view) && options == shared.analysis {
            return None;
        }
        let successor = self.successor;
        let work = move |_: &_| {
            if old.pair().is_some() {
                return (None, old.subject.clone().load(view, options));
            }
            let old = old.latest();
            let kept =
                successor.and_then(|id| IdMapper { from: &old.view, to: &view }.function(id));
            (newly_compiled(old, &view).or(kept), Code::of(old.again(view, options)))
        };
        Some(Refresh::new(work, |pane: &mut Self, (successor, code)| {
            pane.successor = successor;
            pane.replace(Arc::new(code));
        }))
    }
}

/// The last compilation of the function in any tier, if it is later than `old` and new in `view`.
fn newly_compiled(old: &Annotation, view: &View) -> Option<FunctionId> {
    let is_growing = matches!(old.view.recording().completeness, Completeness::Growing { .. });
    let own = &old.code.function_ref;
    if !is_growing || own.object.kind != ObjectKind::Jit {
        return None;
    }
    // The function itself may have left the window, so it is found by its name.
    let Profile { symbols, functions, .. } = view.profile();
    let (symbol, _) = symbols.iter().find(|(_, it)| *it.name == *own.name)?;
    let loaded = own.function.and_then(|id| old.view.profile().functions[id].loaded);
    let tiers = view.tiers_of(symbol).iter().copied().chain([symbol]);
    let is_new = |&id: &FunctionId| IdMapper { from: view, to: &old.view }.function(id).is_none();
    let new = tiers.flat_map(|tier| view.functions_of(tier)).copied().filter(is_new);
    new.max_by_key(|&id| functions[id].loaded).filter(|&id| functions[id].loaded >= loaded)
}
