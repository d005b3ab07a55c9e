//! Filtering names as the user types.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

/// Scoring costs microseconds a name, so matches beyond this many keep the order of the list.
const SCORED: usize = 4000;

/// Where `text` first contains `wanted`, in bytes. Letter case counts only if `wanted` has capitals.
pub fn contains(text: &str, wanted: &str) -> Option<usize> {
    let Some(&first) = wanted.as_bytes().first() else { return Some(0) };
    if wanted.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return text.find(wanted);
    }
    let starts_here = |&at: &usize| {
        text.get(at..at + wanted.len()).is_some_and(|part| part.eq_ignore_ascii_case(wanted))
    };
    memchr::memchr2_iter(first, first.to_ascii_uppercase(), text.as_bytes()).find(starts_here)
}

pub struct Pattern<'a> {
    text: &'a str,
    matcher: SkimMatcherV2,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        // Past the limit, the matcher takes a simpler way that needs no matrix.
        Self { text, matcher: SkimMatcherV2::default().smart_case().element_limit(1 << 16) }
    }

    /// The indices of the `names` that match. Those that contain the pattern come first, and keep
    /// their order, which is by heat; the others follow by score. Gives up once `stale` is set.
    pub fn filter<'n>(
        &self,
        names: impl Iterator<Item = &'n str>,
        stale: &AtomicBool,
    ) -> Vec<usize> {
        let (mut whole, mut scattered) = (Vec::new(), Vec::new());
        for (index, name) in names.enumerate().take_while(|_| !stale.load(Relaxed)) {
            if !self.is_subsequence_of(name) {
                continue;
            }
            if contains(name, self.text).is_some() {
                whole.push(index);
            } else {
                let score =
                    (scattered.len() < SCORED).then(|| self.matcher.fuzzy_match(name, self.text));
                scattered.push((std::cmp::Reverse(score.flatten()), index));
            }
        }
        scattered.sort();
        whole.extend(scattered.into_iter().map(|(_, index)| index));
        whole
    }

    fn is_subsequence_of(&self, name: &str) -> bool {
        let exact = self.text.bytes().any(|byte| byte.is_ascii_uppercase());
        let step = |rest: &'_ [u8], byte: u8| {
            memchr::memchr2(byte, if exact { byte } else { byte.to_ascii_uppercase() }, rest)
        };
        self.text
            .bytes()
            .try_fold(name.as_bytes(), |rest, byte| Some(&rest[step(rest, byte)? + 1..]))
            .is_some()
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
        let found = Pattern::new(pattern).filter(names.into_iter(), &AtomicBool::new(false));
        found.into_iter().map(|index| names[index]).collect()
    }

    #[test]
    fn names_that_contain_the_pattern_come_first_and_in_their_order() {
        assert_eq!(filter("run"), ["Machine::run", "rerun", "normal_unit"]);
        assert_eq!(filter("mrun"), ["Machine::run"]);
    }

    #[test]
    fn a_capital_makes_letter_case_count() {
        assert_eq!(filter("Ma"), ["Machine::run"]);
    }

    #[test]
    fn positions_count_characters() {
        assert_eq!(Pattern::new("ss").positions("größe_ss"), [6, 7]);
        assert_eq!(Pattern::new("mr").positions("Machine::run"), [0, 9]);
    }
}
