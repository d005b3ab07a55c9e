//! The calls that were inlined into one function.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::dies::{self, DieRef};
use super::line_program::FileLine;
use super::names::Callees;

/// No compiler inlines this deeply. The limit keeps a damaged file from taking quadratic time.
const MAX_DEPTH: usize = 1024;

pub struct InlinedCalls {
    /// The first call stands for the function itself.
    calls: Vec<InlinedCall>,
    /// The names of the callees.
    names: Vec<Option<Arc<str>>>,
    /// The innermost call, by the address from which it applies.
    innermost: BTreeMap<u64, usize>,
}

struct InlinedCall {
    callee: usize,
    /// The call that this one is nested in.
    outer: Option<usize>,
    site: FileLine,
}

impl InlinedCalls {
    pub fn parse(function: DieRef) -> gimli::Result<Self> {
        let unit = function.unit;
        let mut callees = Callees::default();
        let own =
            InlinedCall { callee: callees.add(function), outer: None, site: FileLine::default() };
        let mut all = Self { calls: vec![own], names: Vec::new(), innermost: [(0, 0)].into() };
        // The DIEs that enclose the next one, each with its depth and its call. A nested function
        // has no call, and its contents are skipped.
        let mut around = vec![(0, Some(0))];
        let mut raw = unit.entries_raw(Some(function.offset))?;
        while !raw.is_empty() && (raw.next_depth() > 0 || raw.next_offset() == function.offset) {
            let offset = raw.next_offset();
            let depth = raw.next_depth();
            let Some(abbreviation) = raw.read_abbreviation()? else { continue };
            raw.skip_attributes(abbreviation.attributes())?;
            while around.pop_if(|&mut (other, _)| other >= depth && other > 0).is_some() {}
            let outer = if depth > 0 { around.last().and_then(|&(_, call)| call) } else { None };
            match abbreviation.tag() {
                _ if outer.is_none() => {}
                gimli::DW_TAG_subprogram => around.push((depth, None)),
                gimli::DW_TAG_inlined_subroutine if around.len() < MAX_DEPTH => {
                    let entry = unit.entry(offset)?;
                    let index = all.calls.len();
                    let number = |name| entry.attr(name).and_then(gimli::Attribute::udata_value);
                    let [file, line, column] =
                        [gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column]
                            .map(|name| number(name).unwrap_or(0) as u32);
                    let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
                    let origin = origin.and_then(|origin| function.follow(origin));
                    let callee = callees.add(origin.unwrap_or(DieRef { offset, ..function }));
                    all.calls.push(InlinedCall {
                        callee,
                        outer,
                        site: FileLine { file, line, column },
                    });
                    dies::ranges(unit, &entry)?.into_iter().for_each(|it| all.cover(it, index));
                    around.push((depth, Some(index)));
                }
                _ => {}
            }
        }
        Ok(Self { names: callees.into_names(), ..all })
    }

    /// Each function at `address` with its call site, the innermost first. Also returns the address
    /// at which that stack changes.
    pub fn at(&self, address: u64) -> (impl Iterator<Item = (Option<Arc<str>>, FileLine)>, u64) {
        let innermost = &self.calls[self.call_at(address)];
        let stack = std::iter::successors(Some(innermost), |call| Some(&self.calls[call.outer?]));
        let next = self.innermost.range(address.saturating_add(1)..).next();
        let end = next.map_or(u64::MAX, |(&start, _)| start);
        (stack.map(|call| (self.names[call.callee].clone(), call.site)), end)
    }

    fn call_at(&self, address: u64) -> usize {
        self.innermost.range(..=address).next_back().map_or(0, |(_, &call)| call)
    }

    /// Makes `call` the innermost one in `range`. An inner call is added after the call that it is
    /// in.
    fn cover(&mut self, range: Range<u64>, call: usize) {
        if !range.is_empty() {
            let after = self.call_at(range.end);
            self.innermost.extract_if(range.clone(), |_, _| true).for_each(drop);
            self.innermost.extend([(range.start, call), (range.end, after)]);
        }
    }
}
