//! Adds comments that say why a call was not inlined, and what an uncommon trap checks for.

use rustc_hash::FxHashMap;

use super::comments::{self, Remark};
use super::compile_log::{Bytecodes, Task};
use super::deopts::{MethodDeopts, Trap};
use super::line;
use super::listing::Listing;
use crate::code::Body;
use crate::isa::{Flow, Instruction};
use crate::model::Offset;
use crate::store::SharedSort;
use crate::words::plural;

/// The first of the JVM's trap reasons, in the order of their numbers since JDK 17.
const REASONS: &str = "none null_check null_assert range_check class_check array_check intrinsic \
    bimorphic profile_predicate unloaded uninitialized initialized unreached unhandled constraint \
    div0_check age predicate loop_limit_check";
/// This many of the reasons had the same numbers before JDK 17.
const STABLE_REASONS: usize = 8;
/// The trap request is loaded at most this many instructions before the call. Registers may be
/// saved in between.
const MAX_REQUEST_DISTANCE: usize = 24;

pub struct Reasons<'a> {
    pub task: Task,
    pub deopts: Option<&'a MethodDeopts>,
    pub java_version: Option<u32>,
}

/// A call instruction, with the remarks on it.
struct Call<'a> {
    index: usize,
    remarks: &'a [Remark],
}

impl Call<'_> {
    fn says(&self, text: &str) -> bool {
        self.remarks.iter().any(|remark| remark.text.contains(text))
    }

    fn site(&self) -> Bytecodes {
        let frames = self.remarks.iter().filter_map(|remark| comments::bytecode(&remark.text));
        frames.map(String::from).collect()
    }
}

fn calls(listing: &Listing) -> impl Iterator<Item = Call<'_>> {
    listing.remarks.chunk_by(|a, b| a.offset == b.offset).filter_map(|remarks| {
        let index = listing.instructions.partition_point(|it| it.offset < remarks[0].offset);
        (listing.instructions.get(index)?.flow == Flow::Call).then_some(Call { index, remarks })
    })
}

impl Reasons<'_> {
    /// The code of `listing`, with our comments before the JVM's own.
    pub fn explain(&self, listing: Listing) -> Body {
        let end = self.deopts.and_then(|deopts| deopts.end.clone());
        let mut comments = Vec::from_iter(end.map(|end| (Offset(0), end)));
        let traps = self.traps(&listing);
        for call in calls(&listing) {
            if !call.says("UncommonTrap")
                && !call.says("runtime_call")
                && let Some(why) = self.task.refusals.get(&call.site())
            {
                comments.push((call.remarks[0].offset, format!("not inlined: {why}")));
            }
        }
        let mut copies = FxHashMap::<_, u64>::default();
        traps.iter().for_each(|(_, trap)| *copies.entry(trap).or_default() += 1);
        comments.extend(
            traps.iter().map(|(offset, trap)| (*offset, self.describe(trap, copies[trap]))),
        );
        let mut body = listing.into_body();
        body.comments.splice(..0, comments);
        body.comments.shared_sort_by_key(|&(offset, _)| offset);
        let traps = traps.into_iter().map(|(offset, trap)| (offset, trap.reason)).collect();
        Body { traps, ..body }
    }

    /// The calls in `listing` that are uncommon traps.
    pub fn traps(&self, listing: &Listing) -> Vec<(Offset, Trap)> {
        let trap = |call: Call| {
            let site = call.site();
            let reason = self.reason(&site, request(&listing.instructions[..call.index]))?;
            Some((call.remarks[0].offset, Trap { reason, site }))
        };
        calls(listing).filter(|call| call.says("UncommonTrap")).filter_map(trap).collect()
    }

    /// The reason of the trap at `site`. The log may list several reasons for one bytecode, and the
    /// `number` in the code selects among them.
    fn reason(&self, site: &Bytecodes, number: Option<usize>) -> Option<String> {
        let known = if self.java_version >= Some(17) { usize::MAX } else { STABLE_REASONS };
        let numbered = || REASONS.split(' ').take(known);
        // A JVM with JVMCI has longer names for some reasons, such as `null_assert_or_unreached0`.
        let is = |reason: &str, name: &str| {
            reason
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("_or_"))
        };
        let name = number.and_then(|number| numbered().nth(number));
        let Some(planned) = self.task.traps.get(site) else { return name.map(String::from) };
        let fits = |reason: &&str| match name {
            Some(name) => is(reason, name),
            None => number.is_some() && !numbered().any(|name| is(reason, name)),
        };
        let all = Vec::from_iter(planned.iter().map(String::as_str));
        let fitting = Vec::from_iter(all.iter().copied().filter(fits));
        Some(if fitting.is_empty() { all } else { fitting }.join(" or "))
    }

    /// The comment for a trap. If the code has several `copies` of it, the log does not say which
    /// one was taken.
    fn describe(&self, trap: &Trap, copies: u64) -> String {
        let taken = self.deopts.and_then(|deopts| deopts.traps.get(trap)).map(|&count| {
            let which = if copies > 1 {
                format!(" here or at {}", plural(copies - 1, "twin"))
            } else {
                String::new()
            };
            format!(", taken {}{which}", plural(count, "time"))
        });
        format!("uncommon trap: {}{}", trap.reason, taken.unwrap_or_default())
    }
}

/// The reason number that the code `before` a trap's call loads. The request is the complement of a
/// byte, which has the action in its low three bits and the reason above them.
fn request(before: &[Instruction]) -> Option<usize> {
    let block =
        before.iter().rev().take(MAX_REQUEST_DISTANCE).take_while(|it| it.flow == Flow::Next);
    let immediates = block.filter(|it| !it.text.as_str().contains(['(', '['])).flat_map(|it| {
        it.text.as_str().split([' ', '\t', ',', '$', '#']).filter_map(|word| {
            let magnitude = |digits: &str| line::hex(digits).or_else(|| digits.parse().ok());
            let negated = || Some(magnitude(word.strip_prefix('-')?)?.wrapping_neg());
            negated().or_else(|| magnitude(word))
        })
    });
    let byte = immediates.filter_map(|value| u8::try_from(!(value as u32)).ok()).next()?;
    Some(usize::from(byte >> 3))
}
