//! One symbol in one run, and its code.

use std::sync::Arc;

use super::shape::{self, Token, hash};
use crate::analysis::{Disassembly, Weights};
use crate::code::Content;
use crate::isa::Syntax;
use crate::model::{FunctionId, Object, Symbol, SymbolId};
use crate::query::{View, Weight};

/// Whether two functions have the same instructions, apart from addresses and padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sameness {
    Same,
    Changed,
}

impl Sameness {
    pub(super) fn of(is_same: bool) -> Self {
        if is_same { Self::Same } else { Self::Changed }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
        }
    }
}

/// One symbol in one run. A row of the comparison has a member for each run that has the symbol.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub view: &'a Arc<View>,
    pub id: SymbolId,
}

/// A decoded function, with the tokens by which it is compared.
pub(super) struct Decoded {
    pub code: Disassembly,
    pub tokens: Vec<Token>,
}

impl<'a> Member<'a> {
    pub fn symbol(self) -> &'a Symbol {
        &self.view.profile().symbols[self.id]
    }

    pub fn name(self) -> &'a str {
        &self.symbol().name
    }

    pub fn object(self) -> &'a Object {
        self.view.profile().object_of(self.id)
    }

    pub fn weight(self) -> Weight {
        self.view.self_time().symbols[self.id]
    }

    /// The compilation that represents the symbol: the hottest, or without samples the last.
    pub fn function(self) -> FunctionId {
        let functions = self.view.functions_of(self.id).iter().copied();
        let hottest = functions.max_by_key(|&id| self.view.self_time().functions[id]);
        hottest.expect("a symbol has a function")
    }

    pub fn size(self) -> u32 {
        self.view.profile().functions[self.function()].size
    }

    /// Returns `None` if there is no code, and `Some(None)` if the code is known only as text.
    pub(super) fn hash_of_bytes(self, function: FunctionId) -> Option<Option<u64>> {
        let recording = self.view.recording();
        match recording.body(&recording.function_ref(function)).ok()?.content {
            Content::Bytes(bytes) if bytes.is_empty() => None,
            Content::Bytes(bytes) => Some(Some(hash(bytes))),
            Content::Instructions(_) => Some(None),
        }
    }

    pub(super) fn decode(self, function: FunctionId) -> Option<Decoded> {
        let recording = self.view.recording();
        let code = Disassembly::new(self.view, recording.function_ref(function), Syntax::Att);
        let tokens = shape::tokens(&code, recording);
        (!tokens.is_empty()).then_some(Decoded { code, tokens })
    }
}

impl Decoded {
    pub fn fingerprint(&self) -> u64 {
        shape::fingerprint(&self.code, &self.tokens)
    }

    /// Each instruction's share of the samples. A block's samples are spread evenly over it,
    /// because samples skid.
    pub fn heat(&self, view: &View) -> Vec<f32> {
        let weights = Weights::new(view, &self.code, false, false);
        let of_block = |(id, block): (_, &std::ops::Range<usize>)| {
            let share = weights.blocks[id].percent_of(weights.function) as f32 / 100.0;
            std::iter::repeat_n(share / block.len() as f32, block.len())
        };
        self.code.graph.blocks.iter().flat_map(of_block).collect()
    }
}
