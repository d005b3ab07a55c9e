//! The methods by which a frame can be unwound. They are worked out once for each site.

use rustc_hash::FxHashMap;

use crate::ingest::chains::site_code::{FunctionBytes, SiteCode};
use crate::ingest::chains::tables::{Tables, own_rules};
use crate::ingest::owners::CodeRef;
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, FrameState, FrameStates, FrameUse, KernelWalk, Rules};
use crate::model::SiteId;

/// Where the rules for a frame come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Tables,
    /// The function's code shows what it has done to the stack so far.
    Code,
    /// The code that follows the site shows what is left to undo. That is a guess, since the code
    /// may jump on within a frame, so the return address must follow a call.
    Exit,
    FramePointer,
    /// The frame pointer is followed although the function keeps none, so it leads past the caller.
    CallersFramePointer,
}

/// How to unwind the frame at one site.
#[derive(Default)]
pub struct SiteRules {
    /// The rules in the order in which they are tried.
    pub attempts: Vec<(Rules, Method)>,
    /// Whether a stack is whole if it ends here.
    pub is_outermost: bool,
    /// The instruction that comes next, in a frame that was interrupted.
    pub next_instruction: Option<FrameUse>,
}

#[derive(Default)]
pub struct RuleCache {
    /// The key is the site, whether it is a call, and the size of a word.
    sites: FxHashMap<(SiteId, bool, u8), SiteRules>,
    sources: Sources,
}

#[derive(Default)]
struct Sources {
    tables: Tables,
    bytes: FxHashMap<CodeRef, Option<FunctionBytes>>,
    states: FxHashMap<CodeRef, FrameStates>,
}

impl RuleCache {
    #[inline]
    pub fn at(&mut self, site: SiteId, is_call: bool, abi: &Abi, sites: &Sites) -> &SiteRules {
        let rules = self.sites.entry((site, is_call, abi.word));
        rules.or_insert_with(|| self.sources.rules(&SiteCode::of(site, sites), is_call, abi))
    }
}

impl Sources {
    #[inline(never)]
    fn rules(&mut self, code: &SiteCode, is_call: bool, abi: &Abi) -> SiteRules {
        let mut rules = SiteRules::default();
        if !is_call {
            rules.next_instruction = self.bytes(code).and_then(|it| it.frame_use(code.offset));
        }
        let entry = FrameState::entry(abi);
        // The tables of older compilers do not describe epilogues.
        if rules.next_instruction.is_some_and(|next| next.only_returns()) {
            rules.add(entry.rules(abi), Method::Code);
        }
        // A compiler's tables are trusted. A JIT's tables often describe only the usual frame.
        let by_tables = code.signal_rules(is_call, abi).or_else(|| self.tables.rules(code, abi));
        let is_settled = by_tables.is_some() && code.file.is_some();
        rules.add(by_tables, Method::Tables);
        if is_settled {
            return rules;
        }
        let states = self.states(code);
        rules.is_outermost = code.is_outermost(states);
        if rules.is_outermost {
            return rules;
        }
        let may_be_stub = !is_call && !states.links_frame(abi);
        let state = match states.at(code.offset) {
            None if !is_call && code.is_frameless_stub() => Some(entry),
            state => state,
        };
        let by_code = state.and_then(|state| state.rules(abi));
        match own_rules(code, abi) {
            Some(own) if is_call || own.is_signal || by_code.is_none() => {
                rules.add(Some(own), Method::Tables);
            }
            _ => rules.add(by_code, Method::Code),
        }
        if state.is_none() && may_be_stub {
            let by_exit = self.bytes(code).and_then(|bytes| bytes.state_by_exit(code.offset));
            rules.add(by_exit.and_then(|state| state.rules(abi)), Method::Exit);
        }
        let skips_caller = abi.kernel_walk == KernelWalk::FramePointers
            && state.is_some_and(|state| !state.has_record());
        let method = if skips_caller { Method::CallersFramePointer } else { Method::FramePointer };
        rules.add(abi.usual_rules.map(|usual| usual(abi)), method);
        rules
    }

    fn bytes(&mut self, code: &SiteCode) -> Option<&FunctionBytes> {
        self.bytes.entry(code.function).or_insert_with(|| code.bytes()).as_ref()
    }

    fn states(&mut self, code: &SiteCode) -> &FrameStates {
        let states = || code.bytes().map(|bytes| bytes.states()).unwrap_or_default();
        self.states.entry(code.function).or_insert_with(states)
    }
}

impl SiteRules {
    fn add(&mut self, rules: Option<Rules>, method: Method) {
        self.attempts.extend(rules.map(|rules| (rules, method)));
    }
}
