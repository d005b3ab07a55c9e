//! Which instructions of two functions stand for each other, in time that grows with their length.
//!
//! Stretches that are short enough get the best alignment there is. Longer ones are first cut at
//! blocks and runs of instructions that each side has just once, and what is then still too long is
//! searched only near its diagonal.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Sides;
use super::shape::{Token, hash};

/// The cells of the search, all stretches together, unless that leaves less than the least reach.
const CELLS: usize = 8 << 20;
/// How far from the diagonal an instruction's partner may be.
const LEAST_REACH: usize = 48;

/// What a stretch is cut at, from the surest down.
#[derive(Clone, Copy)]
enum Landmark {
    Block(fn(&Token) -> u64),
    Run(usize, fn(&Token) -> u64),
}

const LANDMARKS: [Landmark; 5] = [
    Landmark::Block(|token| token.whole),
    Landmark::Run(8, |token| token.whole),
    Landmark::Block(|token| token.opcode),
    Landmark::Run(16, |token| token.opcode),
    Landmark::Run(4, |token| token.meaning),
];

type Stretch = Sides<Range<usize>>;

/// The positions of the partners, in order. Partners have one opcode.
pub fn align(tokens: Sides<&[Token]>) -> Vec<Sides<usize>> {
    let reach = LEAST_REACH.max(CELLS / (tokens.before.len() + tokens.after.len()).max(1));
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
    fn align(&mut self, stretch: Stretch, landmarks: &[Landmark]) {
        let Sides { before, after } = stretch;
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
            Some((&landmark, lesser)) if middle.iter().all(|it| it.len() > self.reach) => {
                let mut start = middle.as_ref().map(|range| range.start);
                for cut in self.cuts(&middle, landmark).into_iter().chain([end]) {
                    self.align(Sides::new(|side| start[side]..cut[side]), lesser);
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

    /// The most places, in one order on both sides, at which a landmark starts that each has once.
    fn cuts(&self, stretch: &Stretch, landmark: Landmark) -> Vec<Sides<usize>> {
        let mut places = FxHashMap::<u64, Sides<Option<Option<usize>>>>::default();
        for side in super::Side::BOTH {
            let (start, tokens) = (stretch[side].start, &self.tokens[side][stretch[side].clone()]);
            let mut note = |at: usize, tokens: &[Token], key: fn(&Token) -> u64| {
                let key = tokens.iter().fold(0, |sum, token| hash((sum, key(token))));
                let place = &mut places.entry(key).or_default()[side];
                *place = Some(place.is_none().then_some(start + at));
            };
            match landmark {
                Landmark::Run(len, key) => {
                    tokens.windows(len).enumerate().for_each(|(at, run)| note(at, run, key));
                }
                Landmark::Block(key) => {
                    let mut at = 0;
                    for block in tokens.chunk_by(|_, next| !next.starts_block) {
                        // Short blocks are the same by chance.
                        if block.len() >= 4 {
                            note(at, block, key);
                        }
                        at += block.len();
                    }
                }
            }
        }
        let mut places: Vec<_> =
            places.into_values().filter_map(|it| it.map(Option::flatten).both()).collect();
        places.sort_unstable_by_key(|place| place.before);
        longest_rising(&places)
    }

    /// Finds the alignment with the highest score among those within reach of the diagonal.
    fn search(&mut self, stretch: Stretch) {
        const FROM_PAIR: u8 = 1;
        const FROM_ABOVE: u8 = 2;
        const AFTER_PAIR: u8 = 4;
        let Sides { before, after } = Sides::new(|side| &self.tokens[side][stretch[side].clone()]);
        let reach = if before.len() <= self.reach { after.len() } else { self.reach };
        let band = |row: usize| {
            let diagonal = |row| row * after.len() / before.len();
            diagonal(row).saturating_sub(reach)..after.len().min(diagonal(row + 1) + reach)
        };
        // For the instructions up to each of `after`: the best score, and the best that ends in a pair.
        let mut scores = vec![(0u32, 0u32); after.len() + 1];
        let (mut steps, mut starts, mut reached) = (Vec::new(), Vec::new(), 0);
        for (row, ours) in before.iter().enumerate() {
            let band = band(row);
            let last = (scores[reached].0, 0);
            scores[reached + 1..=band.end].fill(last);
            reached = band.end;
            starts.push(steps.len());
            let (mut corner, mut left) = (scores[band.start], scores[band.start].0);
            scores[band.start].1 = 0;
            let cells = scores[band.start + 1..=band.end].iter_mut().zip(&after[band]);
            steps.extend(cells.map(|(cell, theirs)| {
                // Of equal alignments, the one with the fewest gaps wins.
                let goes_on = corner.1 > 0 && corner.1 + 1 > corner.0;
                let start = if goes_on { corner.1 + 1 } else { corner.0 };
                let paired =
                    if ours.opcode == theirs.opcode { start + worth(ours, theirs) } else { 0 };
                let best = paired.max(cell.0).max(left);
                let step = (u8::from(paired == best && paired > 0) * FROM_PAIR)
                    | (u8::from(cell.0 == best) * FROM_ABOVE)
                    | (u8::from(goes_on) * AFTER_PAIR);
                (corner, left) = (std::mem::replace(cell, (best, paired)), best);
                step
            }));
        }
        let (first, mut must_pair) = (self.pairs.len(), false);
        let (mut rows, mut columns) = (before.len(), after.len());
        while rows > 0 && columns > 0 {
            let band = band(rows - 1);
            columns = columns.min(band.end);
            let step = (columns - 1)
                .checked_sub(band.start)
                .map_or(FROM_ABOVE, |at| steps[starts[rows - 1] + at]);
            if must_pair || step & FROM_PAIR != 0 {
                (rows, columns, must_pair) = (rows - 1, columns - 1, step & AFTER_PAIR != 0);
                self.pairs.push(Sides {
                    before: stretch.before.start + rows,
                    after: stretch.after.start + columns,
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

/// Of a pair with one opcode. Two pairs are worth more than one, and loops more than other code.
fn worth(a: &Token, b: &Token) -> u32 {
    let points = |points: u32, holds: bool| points * u32::from(holds);
    let worth = 12
        + points(3, a.whole == b.whole)
        + points(3, a.meaning == b.meaning)
        + points(2, a.memory == b.memory)
        + points(1, a.starts_block == b.starts_block);
    worth + points(worth / 2, a.in_loop && b.in_loop)
}

/// Of `places`, which rise before, the most that also rise after.
fn longest_rising(places: &[Sides<usize>]) -> Vec<Sides<usize>> {
    // The last place of the lowest chain of each length, and the place before each place.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (index, place) in places.iter().enumerate() {
        let len = ends.partition_point(|&end| places[end].after < place.after);
        previous.push(len.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(len) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut chain: Vec<_> = chain.map(|index| places[index]).collect();
    chain.reverse();
    chain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(opcode: u64, operands: u64) -> Token {
        Token { opcode, meaning: opcode, whole: hash((opcode, operands)), ..Token::default() }
    }

    /// A letter is an opcode, and its case stands for the operands. What has no partner becomes a dot.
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
    fn finds_long_code_again_behind_a_long_insertion_and_with_other_registers() {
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
