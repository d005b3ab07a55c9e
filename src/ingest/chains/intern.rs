//! From a sample's callers to their stack, with one lookup for a chain that was seen before.

use rustc_hash::FxHashMap;

use crate::ingest::history::Span;
use crate::ingest::sites::{Frame, Sites, SpanId};
use crate::model::{Id, SiteId, StackId, Stacks, Time};

/// Stands for a chain. With 128 bits, two of 10^9 chains agree once in 10^20 recordings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint(u64, u64);

impl Fingerprint {
    #[inline]
    fn of(frames: &[Frame]) -> Self {
        // The fractions of the square roots of 2, 3, 5 and 7.
        const SEEDS: Fingerprint = Fingerprint(0x6a09_e667_f3bc_c909, 0xbb67_ae85_84ca_a73b);
        const FACTORS: [u64; 2] = [0x3c6e_f372_fe94_f82b, 0xa54f_f53a_5f1d_36f1];
        let mix = |state: u64, frame: &Frame, factor: u64| {
            let factor = factor ^ u64::from(frame.space.0) << 1;
            let product = u128::from(state ^ frame.address.0) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        frames.iter().fold(SEEDS, |Self(a, b), frame| {
            Self(mix(a, frame, FACTORS[0]), mix(b, frame, FACTORS[1]))
        })
    }
}

#[derive(Default)]
pub struct StackTable {
    pub stacks: Stacks,
    /// The last answer for each chain, and when it holds.
    known: FxHashMap<Fingerprint, (StackId, SpanId)>,
    /// The stacks that do not directly follow their parent. A new chain adds its stacks one after
    /// the other, so this has at most one entry for each chain.
    forks: FxHashMap<(StackId, SiteId), StackId>,
}

impl StackTable {
    /// `callers` has the innermost first.
    #[inline]
    pub fn stack(&mut self, callers: &[Frame], time: Time, sites: &mut Sites) -> StackId {
        if callers.is_empty() {
            return Stacks::EMPTY;
        }
        let fingerprint = Fingerprint::of(callers);
        match self.known.get(&fingerprint) {
            Some(&(stack, span)) if sites.spans.all[span].contains(time) => stack,
            _ => {
                let (mut stack, mut span) = (Stacks::EMPTY, Span::ALWAYS);
                for &frame in callers.iter().rev() {
                    let (site, lasts) = sites.lasting(frame, time);
                    span.narrow(lasts);
                    stack = self.child(stack, site);
                }
                self.known.insert(fingerprint, (stack, sites.spans.id(span)));
                stack
            }
        }
    }

    fn child(&mut self, parent: StackId, site: SiteId) -> StackId {
        let next = StackId(parent.0 + 1);
        if next.index() == self.stacks.len() {
            self.stacks.push(parent, site)
        } else if self.stacks.split(next) == Some((parent, site)) {
            next
        } else {
            *self.forks.entry((parent, site)).or_insert_with(|| self.stacks.push(parent, site))
        }
    }
}
