//! Aligns the instructions of two functions, in time that is roughly linear in their length.
//!
//! Short ranges get the best alignment, by dynamic programming. Longer ones are first split at
//! landmarks: blocks and runs of instructions that occur exactly once on each side. A range that is
//! still too long is searched only near its diagonal.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Sides;
use super::shape::{Token, hash};

/// The budget of dynamic-programming cells for all ranges together.
const MAX_CELLS: usize = 8 << 20;
/// An instruction's partner is searched at least this far from the diagonal, even over budget.
const MIN_REACH: usize = 48;

/// A kind of landmark, with the hash by which its instructions are compared.
#[derive(Clone, Copy)]
enum Landmark {
    Block(fn(&Token) -> u64),
    Run(usize, fn(&Token) -> u64),
}

/// The landmarks to split at, the most reliable first.
const LANDMARKS: [Landmark; 5] = [
    Landmark::Block(|token| token.whole),
    Landmark::Run(8, |token| token.whole),
    Landmark::Block(|token| token.opcode),
    Landmark::Run(16, |token| token.opcode),
    Landmark::Run(4, |token| token.meaning),
];

type RangePair = Sides<Range<usize>>;

/// The indices of the paired instructions, in order. Only instructions with the same opcode are
/// paired.
pub fn align(tokens: Sides<&[Token]>) -> Vec<Sides<usize>> {
    let reach = MIN_REACH.max(MAX_CELLS / (tokens.before.len() + tokens.after.len()).max(1));
    let mut aligner = Aligner { tokens, reach, pairs: Vec::new() };
    aligner.align(tokens.map(|tokens| 0..tokens.len()), &LANDMARKS);
    aligner.pairs
}

struct Aligner<'a> {
    tokens: Sides<&'a [Token]>,
    reach: usize,
    pairs: Vec<Sides<usize>>,
}

impl Aligner<'_> {
    fn align(&mut self, ranges: RangePair, landmarks: &[Landmark]) {
        let Sides { before, after } = ranges;
        let is_same = |(a, b): &(usize, usize)| self.tokens.before[*a] == self.tokens.after[*b];
        let head = before.clone().zip(after.clone()).take_while(is_same).count();
        let ends =
            (before.start + head..before.end).rev().zip((after.start + head..after.end).rev());
        let tail = ends.take_while(is_same).count();
        self.pair_off(Sides { before: before.start, after: after.start }, head);
        let middle = Sides { before, after }.map(|range| range.start + head..range.end - tail);
        let end = middle.as_ref().map(|range| range.end);
        match landmarks.split_first() {
            _ if middle.iter().any(Range::is_empty) => {}
            Some((&landmark, weaker)) if middle.iter().all(|it| it.len() > self.reach) => {
                let mut start = middle.as_ref().map(|range| range.start);
                for cut in self.cuts(&middle, landmark).into_iter().chain([end]) {
                    self.align(Sides::new(|side| start[side]..cut[side]), weaker);
                    start = cut;
                }
            }
            _ => self.search(middle),
        }
        self.pair_off(end, tail);
    }

    fn pair_off(&mut self, start: Sides<usize>, count: usize) {
        self.pairs.extend((0..count).map(|n| start.map(|start| start + n)));
    }

    /// Where to split: the longest sequence of landmarks that occur once on each side, and in the
    /// same order on both.
    fn cuts(&self, ranges: &RangePair, landmark: Landmark) -> Vec<Sides<usize>> {
        let mut positions = FxHashMap::<u64, Sides<Option<Option<usize>>>>::default();
        for side in super::Side::BOTH {
            let start = ranges[side].start;
            let tokens = &self.tokens[side][ranges[side].clone()];
            let mut note = |at: usize, tokens: &[Token], key: fn(&Token) -> u64| {
                let key = tokens.iter().fold(0, |sum, token| hash((sum, key(token))));
                let position = &mut positions.entry(key).or_default()[side];
                *position = Some(position.is_none().then_some(start + at));
            };
            match landmark {
                Landmark::Run(len, key) => {
                    tokens.windows(len).enumerate().for_each(|(at, run)| note(at, run, key));
                }
                Landmark::Block(key) => {
                    let mut at = 0;
                    for block in tokens.chunk_by(|_, next| !next.starts_block) {
                        // Short blocks can be equal by chance.
                        if block.len() >= 4 {
                            note(at, block, key);
                        }
                        at += block.len();
                    }
                }
            }
        }
        let mut positions: Vec<_> =
            positions.into_values().filter_map(|it| it.map(Option::flatten).both()).collect();
        positions.sort_unstable_by_key(|position| position.before);
        longest_rising(&positions)
    }

    /// Finds the alignment with the highest score among those within reach of the diagonal.
    fn search(&mut self, ranges: RangePair) {
        const FROM_PAIR: u8 = 1;
        const FROM_ABOVE: u8 = 2;
        const AFTER_PAIR: u8 = 4;
        let Sides { before, after } = Sides::new(|side| &self.tokens[side][ranges[side].clone()]);
        let reach = if before.len() <= self.reach { after.len() } else { self.reach };
        let band = |row: usize| {
            let diagonal = |row| row * after.len() / before.len();
            diagonal(row).saturating_sub(reach)..after.len().min(diagonal(row + 1) + reach)
        };
        // For each prefix of `after`: the best score, and the best score that ends in a pair.
        let mut scores = vec![(0u32, 0u32); after.len() + 1];
        let mut steps = Vec::new();
        let mut starts = Vec::new();
        let mut reached = 0;
        for (row, ours) in before.iter().enumerate() {
            let band = band(row);
            let last = (scores[reached].0, 0);
            scores[reached + 1..=band.end].fill(last);
            reached = band.end;
            starts.push(steps.len());
            let mut corner = scores[band.start];
            let mut left = scores[band.start].0;
            scores[band.start].1 = 0;
            let cells = scores[band.start + 1..=band.end].iter_mut().zip(&after[band]);
            steps.extend(cells.map(|(cell, theirs)| {
                // Among equal alignments, the one with the fewest gaps wins.
                let goes_on = corner.1 > 0 && corner.1 + 1 > corner.0;
                let start = if goes_on { corner.1 + 1 } else { corner.0 };
                let paired =
                    if ours.opcode == theirs.opcode { start + pair_score(ours, theirs) } else { 0 };
                let best = paired.max(cell.0).max(left);
                let step = (u8::from(paired == best && paired > 0) * FROM_PAIR)
                    | (u8::from(cell.0 == best) * FROM_ABOVE)
                    | (u8::from(goes_on) * AFTER_PAIR);
                corner = std::mem::replace(cell, (best, paired));
                left = best;
                step
            }));
        }
        let first = self.pairs.len();
        let mut must_pair = false;
        let (mut rows, mut columns) = (before.len(), after.len());
        while rows > 0 && columns > 0 {
            let band = band(rows - 1);
            columns = columns.min(band.end);
            let step = (columns - 1)
                .checked_sub(band.start)
                .map_or(FROM_ABOVE, |at| steps[starts[rows - 1] + at]);
            if must_pair || step & FROM_PAIR != 0 {
                rows -= 1;
                columns -= 1;
                must_pair = step & AFTER_PAIR != 0;
                self.pairs.push(Sides {
                    before: ranges.before.start + rows,
                    after: ranges.after.start + columns,
                });
            } else if step & FROM_ABOVE != 0 {
                rows -= 1;
            } else {
                columns -= 1;
            }
        }
        self.pairs[first..].reverse();
    }
}

/// The score of pairing two instructions with the same opcode. The base is high, so that two pairs
/// beat one. Pairs in loops score half as much again.
fn pair_score(a: &Token, b: &Token) -> u32 {
    let points = |points: u32, holds: bool| points * u32::from(holds);
    let score = 12
        + points(3, a.whole == b.whole)
        + points(3, a.meaning == b.meaning)
        + points(2, a.memory == b.memory)
        + points(1, a.starts_block == b.starts_block);
    score + points(score / 2, a.in_loop && b.in_loop)
}

/// The longest increasing subsequence of `positions` by `after`. They are already sorted by
/// `before`.
fn longest_rising(positions: &[Sides<usize>]) -> Vec<Sides<usize>> {
    // For each length, the last element of the chain that ends lowest; and the predecessor of each
    // element.
    let mut ends = Vec::<usize>::new();
    let mut previous = Vec::new();
    for (index, position) in positions.iter().enumerate() {
        let len = ends.partition_point(|&end| positions[end].after < position.after);
        previous.push(len.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(len) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut chain: Vec<_> = chain.map(|index| positions[index]).collect();
    chain.reverse();
    chain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(opcode: u64, operands: u64) -> Token {
        Token { opcode, meaning: opcode, whole: hash((opcode, operands)), ..Token::default() }
    }

    /// A letter is an opcode, and its case stands for the operands. An unpaired letter is shown as
    /// a dot.
    fn shown(before: &str, after: &str) -> [String; 2] {
        let read = |byte: u8| token(byte.to_ascii_lowercase().into(), byte.into());
        let texts = Sides { before, after };
        let pairs = checked(texts.map(|text| text.bytes().map(read).collect()));
        super::super::Side::BOTH.map(|side| {
            let show = |(at, c)| if pairs.iter().any(|pair| pair[side] == at) { c } else { '.' };
            texts[side].char_indices().map(show).collect()
        })
    }

    fn checked(tokens: Sides<Vec<Token>>) -> Vec<Sides<usize>> {
        let pairs = align(tokens.as_ref().map(Vec::as_slice));
        assert!(pairs.is_sorted_by(|a, b| a.before < b.before && a.after < b.after));
        assert!(
            pairs.iter().all(|it| tokens.before[it.before].opcode == tokens.after[it.after].opcode)
        );
        pairs
    }

    fn random(len: usize, opcodes: u64, seed: u64) -> Vec<Token> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..len).map(|_| token(random.u64(..opcodes), random.u64(..4))).collect()
    }

    #[test]
    fn pairs_the_most_and_prefers_equal_operands_and_few_gaps() {
        assert_eq!(shown("abcd", "abxcd"), ["abcd", "ab.cd"]);
        assert_eq!(shown("xaAy", "zAw"), ["..A.", ".A."]);
        assert_eq!(shown("aAaA", "AaAa"), ["aAaA", "AaAa"]);
        assert_eq!(shown("xaby", "zaqbqabw"), [".ab.", ".....ab."]);
        assert_eq!([shown("", "ab"), shown("ab", "cd")], [["", ".."], ["..", ".."]]);
    }

    #[test]
    fn finds_long_code_again_after_a_long_insertion_and_with_other_registers() {
        let before = random(30_000, 20, 1);
        let mut after: Vec<_> = before.iter().map(|it| token(it.opcode, 9)).collect();
        after.splice(9000..9000, (0..5000).map(|_| token(99, 0)));
        after.drain(25_000..27_000);
        assert!(checked(Sides { before, after }).len() >= 27_990);
    }

    #[test]
    fn unlike_code_of_any_lengths_is_aligned_in_order() {
        for (before, after) in
            [(20_000, 20_000), (300, 40_000), (40_000, 300), (1, 9000), (9000, 1)]
        {
            let pairs = checked(Sides { before: random(before, 6, 1), after: random(after, 6, 2) });
            assert!(pairs.len() > before.min(after) / 2, "{before} {after}");
        }
    }
}
