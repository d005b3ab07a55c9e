//! The instructions that have been decoded in one function, each kept once however often it occurs.

use crate::isa::decoder::{Decoded, Look, Step};
use crate::isa::{Facts, Instruction};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

/// What may become a row.
pub struct Candidate {
    /// Without what depends on its place: `offset`, `table`, `reference` and `on_stack`.
    pub instruction: Instruction,
    pub look: Look,
    pub steps: Vec<Step>,
}

impl Candidate {
    pub fn new(decoded: Decoded, share: impl FnOnce(Facts) -> Arc<Facts>) -> Self {
        let Decoded { size, flow, falls_through, target, facts, text, look, steps } = decoded;
        let instruction = Instruction {
            offset: Default::default(),
            size,
            flow,
            falls_through,
            target,
            table: Default::default(),
            reference: None,
            on_stack: false,
            facts: share(facts),
            text: text.into(),
        };
        Self { instruction, look, steps }
    }

    fn is(&self, decoded: &Decoded) -> bool {
        let Instruction { size, flow, falls_through, target, facts, text, .. } = &self.instruction;
        (*size, *flow, *falls_through, *target, self.look)
            == (decoded.size, decoded.flow, decoded.falls_through, decoded.target, decoded.look)
            && (&**text, &**facts, &self.steps) == (&decoded.text, &decoded.facts, &decoded.steps)
    }
}

#[derive(Clone, Copy)]
pub struct CandidateId(u32);

#[derive(Default)]
pub struct Candidates {
    all: Vec<Candidate>,
    /// The latest with each text. Many that differ may have one text, if it names no address.
    by_text: HashTable<CandidateId>,
    facts: FxHashSet<Arc<Facts>>,
}

impl Candidates {
    pub fn add(&mut self, decoded: Decoded) -> CandidateId {
        let Self { all, by_text, facts: known } = self;
        let text = |id: &CandidateId| all[id.0 as usize].instruction.text.as_str();
        let entry = by_text.entry(
            FxBuildHasher.hash_one(decoded.text.as_str()),
            |id| text(id) == decoded.text.as_str(),
            |id| FxBuildHasher.hash_one(text(id)),
        );
        let new = CandidateId(all.len() as u32);
        let id = entry.or_insert(new).into_mut();
        if all.get(id.0 as usize).is_none_or(|latest| !latest.is(&decoded)) {
            *id = new;
            all.push(Candidate::new(decoded, |facts| {
                known.get(&facts).cloned().unwrap_or_else(|| {
                    let facts = Arc::new(facts);
                    known.insert(facts.clone());
                    facts
                })
            }));
        }
        *id
    }
}

impl std::ops::Index<CandidateId> for Candidates {
    type Output = Candidate;

    fn index(&self, id: CandidateId) -> &Candidate {
        &self.all[id.0 as usize]
    }
}
