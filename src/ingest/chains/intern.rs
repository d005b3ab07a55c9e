//! From a sample's callers to their stack, with one lookup for a chain that was seen before.

use std::ops::Range;

use crate::ingest::history::Span;
use crate::ingest::sites::{Frame, Sites};
use crate::model::{SiteId, StackId, Stacks, Time};
use crate::store::{KeyHash, RowIndex, Table, Trie, ids};

ids!(ChainId);

/// Stands for a chain. With 128 bits, two of 10^9 chains agree once in 10^20 recordings.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fingerprint(u64, u64);

impl Fingerprint {
    /// Of the chain without frames: the fractions of the square roots of 2 and 3.
    const EMPTY: Self = Self(0x6a09_e667_f3bc_c909, 0xbb67_ae85_84ca_a73b);

    #[inline]
    fn add(&mut self, frame: Frame) {
        // The fractions of the square roots of 5 and 7.
        const FACTORS: [u64; 2] = [0x3c6e_f372_fe94_f82b, 0xa54f_f53a_5f1d_36f1];
        let mix = |state: u64, factor: u64| {
            let factor = factor ^ u64::from(frame.space.0) << 1;
            let product = u128::from(state ^ frame.address.0) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        *self = Self(mix(self.0, FACTORS[0]), mix(self.1, FACTORS[1]));
    }

    #[inline]
    fn hash(self) -> KeyHash {
        KeyHash::of(self.0)
    }
}

/// A sample's callers, the innermost first.
pub struct Chain {
    fingerprint: Fingerprint,
    /// Where they are among the frames of their batch.
    frames: Range<u32>,
}

impl Chain {
    /// Adds `callers` to `frames`.
    #[inline]
    pub fn new(callers: &[Frame], frames: &mut Vec<Frame>) -> Self {
        let (start, mut fingerprint) = (frames.len(), Fingerprint::EMPTY);
        frames.extend(callers.iter().map(|&frame| {
            fingerprint.add(frame);
            frame
        }));
        Self { fingerprint, frames: start as u32..frames.len() as u32 }
    }
}

/// The last answer for a chain, and when it holds.
struct Known {
    fingerprint: Fingerprint,
    stack: StackId,
    span: Span,
}

#[derive(Default)]
pub struct StackTable {
    pub stacks: Trie<StackId, SiteId>,
    known: Table<ChainId, Known>,
    index: RowIndex<ChainId>,
}

impl StackTable {
    /// Adds the stack of each of `chains`, at its time, to `stacks`.
    pub fn resolve(
        &mut self,
        chains: &[Chain],
        times: impl Iterator<Item = Time>,
        frames: &[Frame],
        stacks: &mut Vec<StackId>,
        sites: &mut Sites,
    ) {
        let (mut misses, mut paths, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (chain, time)) in chains.iter().zip(times).enumerate() {
            self.index.look_ahead(&self.known, |n| Some(chains.get(at + n)?.fingerprint.hash()));
            let id = self.id(chain.fingerprint);
            if !self.known[id].span.contains(time) {
                let start = calls.len();
                let outermost_first =
                    frames[chain.frames.start as usize..chain.frames.end as usize].iter().rev();
                calls.extend(outermost_first.map(|&frame| (frame, time)));
                paths.push((Stacks::EMPTY, start..calls.len()));
                misses.push((stacks.len(), id, start..calls.len()));
            }
            stacks.push(self.known[id].stack);
        }
        let calls = sites.all_lasting(&calls);
        self.stacks.follow(&mut paths, &Vec::from_iter(calls.iter().map(|&(site, _)| site)));
        for ((at, id, range), (stack, _)) in misses.into_iter().zip(paths) {
            let mut span = Span::ALWAYS;
            calls[range].iter().for_each(|&(_, lasts)| span.narrow(lasts));
            (stacks[at], self.known[id].stack, self.known[id].span) = (stack, stack, span);
        }
    }

    #[inline]
    fn id(&mut self, fingerprint: Fingerprint) -> ChainId {
        let known = &mut self.known;
        let matches = |id| known[id].fingerprint == fingerprint;
        let id = self.index.find_or(fingerprint.hash(), matches, known.next_id());
        known.put(id, || Known { fingerprint, stack: Stacks::EMPTY, span: Span::NEVER });
        id
    }

    pub fn finish(self) -> Stacks {
        self.stacks.into()
    }
}
