//! Interns the instructions that are decoded in one function, so that equal ones are stored once.

use crate::isa::decoder::{Decoded, Rarity, ValueOp};
use crate::isa::{Facts, Instruction, Text};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

/// A decoded instruction, which becomes a row if its bytes turn out to be code.
pub struct Candidate {
    /// The fields that depend on the position are not set: `offset`, `table`, `reference` and
    /// `on_stack`.
    pub instruction: Instruction,
    pub rarity: Rarity,
    pub value_ops: Vec<ValueOp>,
}

impl Candidate {
    pub fn new(decoded: Decoded, share: impl FnOnce(Facts) -> Arc<Facts>) -> Self {
        Self::with_text(decoded, share, Arc::new)
    }

    fn with_text(
        decoded: Decoded,
        share: impl FnOnce(Facts) -> Arc<Facts>,
        store: impl FnOnce(Text) -> Arc<Text>,
    ) -> Self {
        let Decoded { size, flow, falls_through, target, facts, text, rarity, value_ops } = decoded;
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
            text: store(text),
        };
        Self { instruction, rarity, value_ops }
    }

    fn is(&self, decoded: &Decoded) -> bool {
        let Instruction { size, flow, falls_through, target, facts, text, .. } = &self.instruction;
        (*size, *flow, *falls_through, *target, self.rarity)
            == (decoded.size, decoded.flow, decoded.falls_through, decoded.target, decoded.rarity)
            && (&**text, &**facts, &self.value_ops)
                == (&decoded.text, &decoded.facts, &decoded.value_ops)
    }
}

#[derive(Clone, Copy)]
pub struct CandidateId(u32);

#[derive(Default)]
pub struct Candidates {
    all: Vec<Candidate>,
    /// The latest candidate with each text. Candidates with the same text can still differ, for
    /// example in the address of a `(%rip)` operand.
    by_text: HashTable<CandidateId>,
    facts: FxHashSet<Arc<Facts>>,
    /// The text of all candidates whose text was omitted.
    no_text: Arc<Text>,
}

impl Candidates {
    pub fn with_capacity(count: usize) -> Self {
        Self { all: Vec::with_capacity(count), ..Self::default() }
    }

    pub fn add(&mut self, decoded: Decoded) -> CandidateId {
        let Self { all, by_text, facts: known, no_text } = self;
        let new = CandidateId(all.len() as u32);
        let share = |facts: Facts| {
            known.get(&facts).cloned().unwrap_or_else(|| {
                let facts = Arc::new(facts);
                known.insert(facts.clone());
                facts
            })
        };
        if decoded.text.as_str().is_empty() {
            all.push(Candidate::with_text(decoded, share, |_| no_text.clone()));
            return new;
        }
        let text = |id: &CandidateId| all[id.0 as usize].instruction.text.as_str();
        let entry = by_text.entry(
            FxBuildHasher.hash_one(decoded.text.as_str()),
            |id| text(id) == decoded.text.as_str(),
            |id| FxBuildHasher.hash_one(text(id)),
        );
        let id = entry.or_insert(new).into_mut();
        if all.get(id.0 as usize).is_none_or(|latest| !latest.is(&decoded)) {
            *id = new;
            all.push(Candidate::new(decoded, share));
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
