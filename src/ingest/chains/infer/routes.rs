//! The ways by which one call can lead to other functions without leaving a trace in a call chain.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ingest::lookup::ObjectKey;
use crate::ingest::owners::{CodeRef, Hit};
use crate::model::Offset;

/// A frame that the kernel's walk skips.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub function: Hit,
    /// The last byte of the call that the function is making, unless several calls are possible.
    pub call: Option<Offset>,
}

/// Skipped frames, the outermost first. Only the outermost has a frame record.
pub type Route = SmallVec<[Frame; 2]>;

#[derive(Default)]
pub struct Routes {
    /// The route to each function. It is `None` if there are routes through different functions.
    known: FxHashMap<CodeRef, Option<Route>>,
    /// The outermost frame of each route whose end is not known, as with an indirect call.
    open_ended: Vec<Frame>,
    /// The objects in which such a route goes through a second skipped frame.
    obscured: Vec<ObjectKey>,
}

impl Routes {
    /// Whether [`Self::to`] has no answer for `function`, whatever else is added.
    pub fn rules_out(&self, function: CodeRef) -> bool {
        self.obscured.contains(&function.home()) || self.known.get(&function) == Some(&None)
    }

    pub fn add(&mut self, function: CodeRef, route: &[Frame]) {
        let known = self.known.entry(function).or_insert_with(|| Some(route.into()));
        known.take_if(|known| !functions(known).eq(functions(route)));
        for (known, other) in known.iter_mut().flatten().zip(route) {
            known.call.take_if(|call| other.call != Some(*call));
        }
    }

    /// Notes that `function` may be reached in a way that says nothing about its caller.
    pub fn rule_out(&mut self, function: CodeRef) {
        self.known.insert(function, None);
    }

    /// Notes that `route` may lead anywhere.
    pub fn add_open_ended(&mut self, route: &[Frame]) {
        if self.open_ended.last() != route.first() {
            self.open_ended.extend(route.first());
        }
        for frame in route.iter().skip(1) {
            if !self.obscured.contains(&frame.function.code.home()) {
                self.obscured.push(frame.function.code.home());
            }
        }
    }

    /// The frames between the call and `function`, if the code shows which they are.
    ///
    /// An indirect call may go to `function` as well. From the same caller, that only leaves the
    /// call site in doubt. From a frameless function, it is believed to stay within its own object.
    pub fn to(&self, function: CodeRef) -> Option<Route> {
        let mut route = self.known.get(&function)?.clone()?;
        if self.obscured.contains(&function.home()) {
            return None;
        }
        let caller = route.first_mut()?;
        for other in &self.open_ended {
            if other.function.code != caller.function.code {
                return None;
            }
            caller.call.take_if(|call| other.call != Some(*call));
        }
        Some(route)
    }
}

pub fn functions(route: &[Frame]) -> impl Iterator<Item = CodeRef> {
    route.iter().map(|frame| frame.function.code)
}
