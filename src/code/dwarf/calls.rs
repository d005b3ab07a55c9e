//! The calls that were inlined into one function.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::entries::{self, Position};
use super::line_program::Point;
use super::names::Callees;

/// Deeper than any compiler inlines. It keeps a damaged file from taking quadratic time.
const DEEPEST: usize = 1024;

pub struct Calls {
    /// The first stands for the function itself.
    calls: Vec<Call>,
    /// Of the callees.
    names: Vec<Option<Arc<str>>>,
    /// From each address on, the innermost call.
    innermost: BTreeMap<u64, usize>,
}

struct Call {
    callee: usize,
    /// The call that it is made in.
    outer: Option<usize>,
    site: Point,
}

impl Calls {
    pub fn parse(function: Position) -> gimli::Result<Self> {
        let (unit, mut callees) = (function.unit, Callees::default());
        let own = Call { callee: callees.add(function), outer: None, site: Point::default() };
        let mut all = Self { calls: vec![own], names: Vec::new(), innermost: [(0, 0)].into() };
        // The entries around the next one, with their calls; `None` in a function of its own.
        let mut around = vec![(0, Some(0))];
        let mut raw = unit.entries_raw(Some(function.offset))?;
        while !raw.is_empty() && (raw.next_depth() > 0 || raw.next_offset() == function.offset) {
            let (offset, depth) = (raw.next_offset(), raw.next_depth());
            let Some(abbreviation) = raw.read_abbreviation()? else { continue };
            raw.skip_attributes(abbreviation.attributes())?;
            while around.pop_if(|&mut (other, _)| other >= depth && other > 0).is_some() {}
            let outer = around.last().and_then(|&(_, call)| call).filter(|_| depth > 0);
            match abbreviation.tag() {
                _ if outer.is_none() => {}
                gimli::DW_TAG_subprogram => around.push((depth, None)),
                gimli::DW_TAG_inlined_subroutine if around.len() < DEEPEST => {
                    let (entry, index) = (unit.entry(offset)?, all.calls.len());
                    let number = |name| entry.attr(name).and_then(gimli::Attribute::udata_value);
                    let [file, line, column] =
                        [gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column]
                            .map(|name| number(name).unwrap_or(0) as u32);
                    let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
                    let origin = origin.and_then(|origin| function.follow(origin));
                    let callee = callees.add(origin.unwrap_or(Position { offset, ..function }));
                    all.calls.push(Call { callee, outer, site: Point { file, line, column } });
                    entries::ranges(unit, &entry)?.into_iter().for_each(|it| all.cover(it, index));
                    around.push((depth, Some(index)));
                }
                _ => {}
            }
        }
        Ok(Self { names: callees.into_names(), ..all })
    }

    /// Each function at `address` with the place that it was called from, the innermost first, and
    /// how far that holds.
    pub fn at(&self, address: u64) -> (impl Iterator<Item = (Option<Arc<str>>, Point)>, u64) {
        let innermost = &self.calls[self.call_at(address)];
        let stack = std::iter::successors(Some(innermost), |call| Some(&self.calls[call.outer?]));
        let next = self.innermost.range(address.saturating_add(1)..).next();
        let end = next.map_or(u64::MAX, |(&start, _)| start);
        (stack.map(|call| (self.names[call.callee].clone(), call.site)), end)
    }

    fn call_at(&self, address: u64) -> usize {
        self.innermost.range(..=address).next_back().map_or(0, |(_, &call)| call)
    }

    /// An inner call comes later than the one that it is in.
    fn cover(&mut self, range: Range<u64>, call: usize) {
        if !range.is_empty() {
            let behind = self.call_at(range.end);
            self.innermost.extract_if(range.clone(), |_, _| true).for_each(drop);
            self.innermost.extend([(range.start, call), (range.end, behind)]);
        }
    }
}
