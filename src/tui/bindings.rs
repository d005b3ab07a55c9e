//! The one table of keys. Dispatch, the footer, help and the manual's list all come from it.
//!
//! perf's keys do what they do in perf. Everything else takes keys that perf leaves free there.

use super::Action::{self, *};

/// A part of the interface that has keys of its own. A screen has several; see [`Screen::contexts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Pane,
    PaneDisplay,
    List,
    FlameGraph,
    Time,
    /// Whatever shows the whole profile.
    Profile,
    Popup,
    Everywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Symbols,
    Timeline,
    Flame,
    Regions,
    Pane,
    Popup,
}

impl Screen {
    pub const ALL: [Self; 6] =
        [Self::Symbols, Self::Timeline, Self::Flame, Self::Regions, Self::Pane, Self::Popup];

    /// Where a key is looked up, in this order.
    pub fn contexts(self) -> &'static [Context] {
        use Context::*;
        match self {
            Self::Symbols => &[List, Profile, Everywhere],
            Self::Timeline => &[Time, List, Profile, Everywhere],
            Self::Flame => &[FlameGraph, Profile, Everywhere],
            Self::Regions => &[Profile, Everywhere],
            Self::Pane => &[Pane, PaneDisplay, Everywhere],
            Self::Popup => &[Popup, Everywhere],
        }
    }
}

impl Context {
    pub fn title(self) -> &'static str {
        match self {
            Self::Pane => "Annotation: moving",
            Self::PaneDisplay => "Annotation: showing",
            Self::List => "Symbol list",
            Self::FlameGraph => "Flame graph",
            Self::Time => "Timeline",
            Self::Profile => "Symbol list, flame graph, timeline and hot regions",
            Self::Popup => "Menus and pages",
            Self::Everywhere => "Everywhere",
        }
    }
}

/// The keys, the action, what it does, and its word in the footer if it has one. In the footer, a
/// lower number keeps its place longer as the terminal gets narrower.
pub type Row = (&'static str, Action, &'static str, Option<(u8, &'static str)>);

#[rustfmt::skip]
pub const TABLE: [(Context, &[Row]); 8] = [
    (Context::List, &[
        ("/",           Search,       "filter the names as you type", Some((1, "filter"))),
        ("+",           Expand,       "open or close the row's compilations and callers", Some((2, "expand"))),
        ("e",           ExpandEntry,  "open or close all of the row's call paths", None),
        ("E",           ExpandAll,    "open the call paths of all hot rows", None),
        ("C",           CollapseAll,  "close all rows", None),
        ("u",           Reverse,      "show callees in place of callers, or back", None),
        ("o",           Sort,         "order by self time, total time, name or object", Some((5, "order"))),
        ("b",           Group,        "group by symbol, object, process, thread, command or CPU", None),
        ("A",           AllEvents,    "show all events side by side", None),
        ("L",           Limit,        "hide the rows below a percentage", None),
        ("H",           Titles,       "show or hide the column titles", None),
        ("V",           Verbose,      "show the objects' paths, and the periods", None),
        ("P",           Save,         "save the list to perf.hist.N", None),
    ]),
    (Context::FlameGraph, &[
        ("Left",        Left,         "the frame to the left", None),
        ("Right",       Right,        "the frame to the right", None),
        ("z Space +",   ZoomIn,       "zoom into the frame", Some((1, "zoom"))),
        ("Backspace -", ZoomOut,      "zoom out again", Some((3, "out"))),
        ("u",           Reverse,      "invert: start from the sampled functions", Some((2, "invert"))),
        ("/",           Search,       "mark the frames whose name contains a text", Some((1, "search"))),
        ("n",           NextMatch,    "the next marked frame", None),
    ]),
    (Context::Time, &[
        ("Left",        Left,         "one slice earlier", None),
        ("Right",       Right,        "one slice later", None),
        (",",           FarLeft,      "ten slices earlier", None),
        (".",           FarRight,     "ten slices later", None),
        ("v Space",     Mark,         "start a range here; again to filter every view by it", Some((0, "range"))),
        ("[",           CutBefore,    "cut off what comes before this slice", Some((1, "cut before"))),
        ("]",           CutAfter,     "cut off what comes after this slice", Some((1, "cut after"))),
        ("z",           ZoomIn,       "stretch the range over the whole width, or back", Some((4, "stretch"))),
        ("{",           ThreadsUp,    "scroll the threads up", None),
        ("}",           ThreadsDown,  "scroll the threads down", None),
    ]),
    (Context::Profile, &[
        ("Enter a",     Annotate,     "annotate", Some((0, "annotate"))),
        ("m",           Menu,         "a menu of what can be done with the selection", None),
        ("f",           Flame,        "the flame graph", Some((3, "flame"))),
        ("T",           Timeline,     "the timeline", Some((3, "timeline"))),
        ("R",           Regions,      "the hot regions", Some((4, "regions"))),
        ("Tab",         NextEvent,    "the next event", Some((1, "event"))),
        ("Shift-Tab",   PreviousEvent, "the previous event", None),
        ("0 1 2 3 4 5 6 7 8 9", NthEvent, "the event with that number", None),
        ("t",           ZoomThread,   "zoom into one of the symbol's threads, or out", Some((5, "thread"))),
        ("p",           ZoomProcess,  "zoom into one of its processes, or out", None),
        ("c",           ZoomCpu,      "zoom into one of its CPUs, or out", None),
        ("d",           ZoomObject,   "zoom into its object, or out", None),
        ("k",           ZoomKernel,   "zoom into the kernel, or out", None),
        ("Esc",         Undo,         "undo the last zoom or filter", None),
        ("F",           Relative,     "percentages of what is zoomed into, or of everything", None),
        ("I",           Inlined,      "show inlined functions as frames", None),
        ("i",           Header,       "the recording's header", Some((6, "header"))),
        ("!",           Diagnostics,  "what could not be resolved, and the remedies", None),
        ("?",           Help,         "help", None),
    ]),
    (Context::Pane, &[
        ("Enter Right", Follow,       "follow the jump or call; on a return, go to the caller", Some((0, "follow"))),
        ("Backspace",   Retrace,      "retrace the last move, across functions too", Some((0, "back"))),
        ("Left",        Back,         "leave the function", None),
        ("H",           Hottest,      "the hottest instruction", None),
        ("Tab",         NextHot,      "the next hottest instruction", Some((1, "next hot"))),
        ("Shift-Tab",   PreviousHot,  "the next hotter instruction", None),
        ("L",           NextLoop,     "the head of the next hottest loop", Some((3, "loops"))),
        ("u",           LoopHead,     "up to the head of the enclosing loop", None),
        ("i",           Incoming,     "list the jumps that lead here", None),
        ("C",           Callers,      "list the function's callers, to go to a call site", Some((6, "callers"))),
        ("/",           Search,       "search forward", Some((2, "search"))),
        ("?",           SearchBackward, "search backward", None),
        ("n",           NextMatch,    "search again", None),
        ("N",           PreviousMatch, "search again in the other direction", None),
        (": g",         GoTo,         "go to an offset or a run-time address", None),
        (">",           NextSymbol,   "the next symbol of the list", None),
        ("<",           PreviousSymbol, "the previous symbol of the list", None),
        ("]",           NextCompilation, "the next compilation of this name", None),
        ("[",           PreviousCompilation, "the previous compilation of this name", None),
        ("V",           Compilations, "list the compilations of this name", None),
        ("v",           Mark,         "start or drop a selection", None),
        ("y",           Copy,         "copy the selection or the loop to the clipboard", None),
        ("P",           Save,         "save the function to NAME.annotation", None),
    ]),
    (Context::PaneDisplay, &[
        ("z",           Fold,         "fold or unfold the cold code here", None),
        ("Z",           FoldAll,      "fold or unfold all cold code", Some((7, "fold"))),
        ("s",           Source,       "source lines between the instructions", Some((4, "source"))),
        ("k",           LineNumbers,  "line numbers of the source", None),
        ("l",           Locations,    "file and line beside the instructions", None),
        ("S",           SourceView,   "the source with samples per line, in step with the code", None),
        ("I",           InlinedFunctions, "list the inlined functions by weight", None),
        (";",           Comments,     "the compiler's comments: first lines, all or none", None),
        ("F",           Fusion,       "marks on fused pairs", Some((5, "fusion"))),
        ("m",           Core,         "choose the core whose fusion rules apply", None),
        ("R",           Register,     "mark the uses of each of this instruction's registers in turn", None),
        ("w",           Inputs,       "mark what last wrote this instruction's inputs", None),
        ("j",           Edges,        "jump edges", None),
        ("J",           JumpCounts,   "the number of jumps to each label", None),
        ("#",           Blocks,       "the share of each basic block", None),
        ("t",           Counts,       "percent, period or number of samples", None),
        ("p",           Global,       "percent of the function, or of the event", None),
        ("b",           Hits,         "percent of the period, or of the samples", None),
        ("c",           Cycles,       "least and most cycles, from branch records", None),
        ("A",           AllEvents,    "all events side by side", None),
        ("e",           NextEvent,    "the next event", None),
        ("o",           Raw,          "the disassembler's own text", None),
        ("O",           Offsets,      "offsets on targets, on calls too, or everywhere", None),
        ("f",           Addresses,    "offsets or run-time addresses", None),
        ("x",           Bytes,        "instruction bytes", None),
        ("M",           Syntax,       "AT&T or Intel syntax", None),
    ]),
    (Context::Popup, &[
        ("Enter Right", Choose,       "choose", Some((0, "choose"))),
        ("Left",        Back,         "close", None),
    ]),
    (Context::Everywhere, &[
        ("Up",          Up,           "up", None),
        ("Down",        Down,         "down", None),
        ("PgUp",        PageUp,       "a page up", None),
        ("PgDn Space",  PageDown,     "a page down", None),
        ("Ctrl-U",      HalfPageUp,   "half a page up", None),
        ("Ctrl-D",      HalfPageDown, "half a page down", None),
        ("Home",        Top,          "to the top", None),
        ("End",         Bottom,       "to the bottom", None),
        ("h F1",        Help,         "help", Some((0, "help"))),
        ("q Esc Ctrl-C", Back,        "leave this screen, or quit from the symbol list", Some((0, "leave"))),
        ("Q",           Quit,         "quit", None),
        ("Ctrl-Z",      Suspend,      "suspend", None),
    ]),
];

/// The keys that the vi preset adds.
pub const VI: [(&str, Action); 4] = [("j", Down), ("k", Up), ("g", Top), ("G", Bottom)];
