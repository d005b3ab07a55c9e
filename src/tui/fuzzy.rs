//! Filters names as the user types.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use crate::store::SharedSort;
use crate::work::parallel;

/// Scoring costs microseconds a name, so matches beyond this many keep the order of the list.
const MAX_SCORED: usize = 1000;

fn has_capitals(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}

/// Where `text` first contains `wanted`, in bytes. Letter case counts only if `wanted` has capitals.
pub fn contains(text: &str, wanted: &str) -> Option<usize> {
    let Some(&first) = wanted.as_bytes().first() else { return Some(0) };
    if has_capitals(wanted) {
        return text.find(wanted);
    }
    let starts_here = |&at: &usize| {
        text.get(at..at + wanted.len()).is_some_and(|part| part.eq_ignore_ascii_case(wanted))
    };
    memchr::memchr2_iter(first, first.to_ascii_uppercase(), text.as_bytes()).find(starts_here)
}

/// Whether a name has the pattern's characters in order, and whether they are adjacent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fit {
    None,
    Scattered,
    Whole,
}

pub struct Pattern<'a> {
    text: &'a str,
    /// For each byte value, a bit for each position of `text` that it matches. The bits beyond the end
    /// of `text` are all set.
    masks: [u64; 256],
    matcher: SkimMatcherV2,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let exact = has_capitals(text);
        let mut masks = [u64::MAX.unbounded_shl(text.len().min(64) as u32); 256];
        for (byte, position) in text.bytes().zip(0..u64::BITS) {
            for matching in [byte, if exact { byte } else { byte.to_ascii_uppercase() }] {
                masks[usize::from(matching)] |= 1 << position;
            }
        }
        // For a name above the limit, the matcher uses a simpler algorithm that needs no matrix.
        Self { text, masks, matcher: SkimMatcherV2::default().smart_case().element_limit(1 << 16) }
    }

    /// The indices below `count` whose `name` matches. Names that contain the pattern come first,
    /// and keep their order, which is by heat; the others follow by score. Gives up once `stale` is set.
    pub fn filter<'n>(
        &self,
        count: usize,
        name: impl Fn(usize) -> &'n str + Sync,
        stale: &AtomicBool,
    ) -> Vec<usize> {
        if self.text.is_empty() {
            return (0..count).collect();
        }
        let fit = |index| if stale.load(Relaxed) { Fit::None } else { self.fit(name(index)) };
        let fits = parallel::tabulate(count, fit);
        let mut whole = Vec::new();
        let mut scored = Vec::new();
        let mut rest = Vec::new();
        for (position, fit) in fits.into_iter().enumerate() {
            match fit {
                Fit::None => {}
                Fit::Whole => whole.push(position),
                Fit::Scattered if scored.len() < MAX_SCORED => {
                    scored.push((position, name(position)))
                }
                Fit::Scattered => rest.push(position),
            }
        }
        scored.shared_sort_by_key(|(_, name)| Reverse(self.matcher.fuzzy_match(name, self.text)));
        whole.extend(scored.into_iter().map(|(position, _)| position).chain(rest));
        whole
    }

    /// Whether `name` contains the pattern or, with `allow_gaps`, its characters in order.
    pub fn is_in(&self, name: &str, allow_gaps: bool) -> bool {
        match self.fit(name) {
            Fit::None => false,
            Fit::Scattered => allow_gaps,
            Fit::Whole => true,
        }
    }

    /// The Shift-And algorithm of Baeza-Yates and Gonnet, and beside it a search that allows gaps.
    #[inline]
    fn fit(&self, name: &str) -> Fit {
        let len = match self.text.len() {
            0 => return Fit::Whole,
            len @ ..=56 => len,
            _ => return self.fit_slowly(name),
        };
        // Bit `n` of `run` is set if the last bytes matched the first `n + 1` positions, so a whole
        // match stays in it for 8 more bytes. The one bit of `wanted` is at the first position
        // that has not been found.
        let step = |(run, wanted): (u64, u64), &byte: &u8| {
            let masks = self.masks[usize::from(byte)];
            ((run << 1 | 1) & masks, wanted.wrapping_add(wanted & masks))
        };
        let (words, rest) = name.as_bytes().as_chunks::<8>();
        let mut state = (0, 1);
        for word in words {
            state = word.iter().fold(state, step);
            if state.0 >> (len - 1) != 0 {
                return Fit::Whole;
            }
        }
        let (run, wanted) = rest.iter().fold(state, step);
        match (run >> (len - 1), wanted << (64 - len)) {
            (1.., _) => Fit::Whole,
            (_, 0) => Fit::Scattered,
            _ => Fit::None,
        }
    }

    fn fit_slowly(&self, name: &str) -> Fit {
        let exact = has_capitals(self.text);
        let mut rest =
            name.bytes().map(|byte| if exact { byte } else { byte.to_ascii_lowercase() });
        if name.len() < self.text.len() || !self.text.bytes().all(|byte| rest.any(|b| b == byte)) {
            Fit::None
        } else if contains(name, self.text).is_some() {
            Fit::Whole
        } else {
            Fit::Scattered
        }
    }

    /// The positions of the characters of `name` that match.
    pub fn positions(&self, name: &str) -> Vec<usize> {
        match contains(name, self.text) {
            Some(at) => (name[..at].chars().count()..).take(self.text.chars().count()).collect(),
            None => {
                self.matcher.fuzzy_indices(name, self.text).map(|(_, at)| at).unwrap_or_default()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(pattern: &str) -> Vec<&'static str> {
        let names = ["normal_unit", "Machine::run", "main", "rerun"];
        let found = Pattern::new(pattern).filter(4, |index| names[index], &AtomicBool::new(false));
        found.into_iter().map(|index| names[index]).collect()
    }

    #[test]
    fn names_that_contain_the_pattern_come_first_and_in_their_order() {
        assert_eq!(filter("run"), ["Machine::run", "rerun", "normal_unit"]);
        assert_eq!(filter("mrun"), ["Machine::run"]);
    }

    #[test]
    fn scattered_matches_go_by_score_and_then_by_their_order() {
        let names = ["xaxxxxb", "none", "a_b", "xaxxxxb", "a_b", "ab"];
        let found = Pattern::new("ab").filter(6, |at| names[at], &AtomicBool::new(false));
        assert_eq!(found, [5, 2, 4, 0, 3]);
    }

    #[test]
    fn a_capital_makes_letter_case_count() {
        assert_eq!(filter("Ma"), ["Machine::run"]);
    }

    #[test]
    fn patterns_of_any_length_fit_alike() {
        for len in 2..70 {
            let start = "a".repeat(len - 1);
            let text = "a".repeat(len - 1) + "b";
            let names =
                [format!("xa{start}B{start}"), format!("{start}xb{start}"), format!("b{start}a")];
            let fits = names.map(|name| Pattern::new(&text).fit(&name));
            assert_eq!(fits, [Fit::Whole, Fit::Scattered, Fit::None], "{len}");
        }
    }

    #[test]
    fn positions_count_characters() {
        assert_eq!(Pattern::new("ss").positions("größe_ss"), [6, 7]);
        assert_eq!(Pattern::new("mr").positions("Machine::run"), [0, 9]);
    }
}
