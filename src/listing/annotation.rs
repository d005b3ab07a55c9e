//! Everything that is known about one function, gathered once so that drawing a row is cheap.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::branch_counts::BranchCounts;
use super::operands::{self, Operand};
use super::source::Sources;
use super::{Options, View, percent, plural};
use crate::analysis::{self, BlockId, Edge, Graph, LoopId, Loops};
use crate::code::{Body, Content};
use crate::ingest::Routine;
use crate::isa::fusion::{Core, Pair, Verdict};
use crate::isa::{self, Code, Instruction, Syntax};
use crate::model::{Diagnostic, EventId, FunctionId, Machine, Offset};
use crate::query::{Call, Calls, Weight};
use crate::store::Table;

/// The choices that an annotation has to be made again for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    pub syntax: Syntax,
    /// Names a core in place of the recorded one.
    pub cpuid: Option<Arc<str>>,
    pub lines: bool,
    /// Whether to weigh the calls in and out, which takes a pass over all samples.
    pub calls: bool,
    pub all_events: bool,
    /// Global percentages are shares of what passes the filter.
    pub relative: bool,
}

pub struct Annotation {
    pub view: Arc<View>,
    pub routine: Routine,
    pub recipe: Recipe,
    pub machine: Option<Machine>,
    pub core: Option<&'static Core>,
    /// Why there are no instructions, or why they are in doubt.
    pub problems: Vec<Diagnostic>,
    pub compiler: Option<String>,
    pub instructions: Vec<Instruction>,
    pub(super) bytes: Vec<u8>,
    pub graph: Graph,
    pub loops: Loops,
    /// The view's event comes first.
    pub columns: Vec<Column>,
    /// The instructions that have samples, the hottest first. A function that only makes calls
    /// has those instead, by the time beneath them.
    pub by_heat: Vec<usize>,
    /// The functions of this name, itself included, in the order in which they were loaded.
    pub siblings: Vec<FunctionId>,
    pub block_weights: Table<BlockId, Weight>,
    pub loop_weights: Table<LoopId, Weight>,
    pub calls: Calls,
    pub branches: Option<BranchCounts>,
    pub sources: Option<Sources>,
    /// The rest is by instruction, and sorted where it is no map.
    pub(super) beneath: FxHashMap<usize, Weight>,
    pub(super) operands: FxHashMap<usize, Operand>,
    pub(super) comments: Vec<(usize, String)>,
    pairs: Vec<Pair>,
    erratum_jumps: Vec<usize>,
}

/// One event's samples in the function.
pub struct Column {
    pub event: EventId,
    /// By instruction.
    pub weights: Vec<Weight>,
    pub peak: Weight,
    pub function: Weight,
    pub whole: Weight,
}

impl Column {
    /// `weight` as a percentage of the function or of the event, as `options` have it.
    pub fn share(&self, weight: Weight, options: &Options) -> f64 {
        weight.percent_by(options.measure, if options.global { self.whole } else { self.function })
    }
}

impl Annotation {
    pub fn new(view: Arc<View>, routine: Routine, recipe: Recipe) -> Self {
        let mut annotation = Self {
            machine: view.profile().header.machine,
            core: None,
            problems: Vec::new(),
            compiler: None,
            instructions: Vec::new(),
            bytes: Vec::new(),
            graph: Graph::default(),
            loops: Loops::default(),
            columns: Vec::new(),
            by_heat: Vec::new(),
            siblings: Vec::new(),
            block_weights: Table::default(),
            loop_weights: Table::default(),
            calls: Calls::default(),
            branches: None,
            sources: None,
            beneath: FxHashMap::default(),
            operands: FxHashMap::default(),
            comments: Vec::new(),
            pairs: Vec::new(),
            erratum_jumps: Vec::new(),
            view,
            routine,
            recipe,
        };
        match annotation.view.recording().body(&annotation.routine) {
            Ok(body) => annotation.decode(body),
            Err(problem) => annotation.problems.push(problem),
        }
        annotation.weigh();
        annotation.by_heat = annotation.rank();
        annotation.operands = operands::explain(&annotation);
        annotation.sources = annotation.recipe.lines.then(|| Sources::new(&annotation));
        annotation
    }

    /// The offsets at which `event` has samples that pass the filter, and their weights.
    pub fn sampled_offsets(&self, event: EventId) -> impl Iterator<Item = (Offset, Weight)> {
        let view = &self.view;
        let sites = self.routine.function.into_iter().flat_map(|id| view.sampled_sites(id));
        sites
            .map(move |&site| (view.profile().sites[site].offset, view.tally_of(event).sites[site]))
    }

    fn decode(&mut self, body: Body) {
        // Without regard to the filter, so that it cannot change how the code is read.
        let mut executed: Vec<_> =
            self.sampled_offsets(self.view.event).map(|site| site.0).collect();
        executed.sort_unstable();
        let ids = [self.recipe.cpuid.as_deref(), self.view.profile().header.cpuid.as_deref()];
        let mut cores =
            ids.into_iter().filter_map(|id| Core::identify(id?, self.view.event_name()));
        self.core = cores.find(|core| core.runs(body.machine));
        self.machine = Some(body.machine);
        match body.content {
            Content::Instructions(instructions) => self.instructions = instructions,
            Content::Bytes(bytes) => {
                let code = Code {
                    machine: body.machine,
                    address: self.routine.address,
                    bytes: &bytes,
                    modes: &body.modes,
                    executed: &executed,
                    read: &|address, len| self.view.recording().read(&self.routine, address, len),
                };
                self.instructions = isa::disassemble(&code, self.recipe.syntax);
                if let Some(core) = self.core {
                    self.pairs = core.pairs(&code, &self.instructions);
                    self.pairs.sort_by_key(|pair| (pair.first, pair.verdict == Verdict::No));
                    self.erratum_jumps = core.erratum_jumps(&code, &self.instructions);
                }
                if !isa::decodes(body.machine) {
                    let name = isa::name(body.machine);
                    self.problems.push(Diagnostic::new(format!(
                        "there is no decoder for {name}, so its bytes are shown"
                    )));
                }
                self.bytes = bytes;
            }
        }
        self.graph = Graph::new(&self.instructions, self.routine.address);
        let executed: Vec<_> = executed.into_iter().filter_map(|offset| self.at(offset)).collect();
        self.loops = Loops::new(&self.graph, &self.instructions, &executed);
        let comments = body.comments.into_iter();
        self.comments =
            comments.filter_map(|(offset, text)| Some((self.at(offset)?, text))).collect();
        self.compiler = body.compiler;
        self.problems.extend(body.caveat.map(Diagnostic::new));
    }

    fn weigh(&mut self) {
        let events = self.view.events_side_by_side(self.recipe.all_events);
        self.columns = events.into_iter().map(|event| self.column(event)).collect();
        let placed: Weight = self.weights().iter().copied().sum();
        let stray = self.columns[0].function.samples - placed.samples;
        if stray > 0 && !self.instructions.is_empty() {
            let cause =
                format!("the code of {} ends before {} of its samples", self.routine.name, stray);
            self.problems.push(Diagnostic::new(cause).affecting(stray));
        }

        let blocks = self.graph.blocks.values();
        self.block_weights =
            blocks.map(|block| self.weights()[block.clone()].iter().copied().sum()).collect();
        self.loop_weights = self.loops.sum(&self.block_weights);

        let Some(function) = self.routine.function else { return };
        self.siblings = self.view.functions_of(self.view.profile().functions[function].symbol);
        if self.recipe.calls {
            self.calls = Calls::of(&self.view.scope_of_calls(), function);
        }
        for &(offset, weight) in &self.calls.beneath {
            if let Some(index) = self.at(offset) {
                *self.beneath.entry(index).or_default() += weight;
            }
        }
        let branches = self.view.branches(function);
        self.branches =
            branches.map(|branches| BranchCounts::new(branches, function, &self.instructions));
    }

    fn column(&self, event: EventId) -> Column {
        let mut weights = vec![Weight::default(); self.instructions.len()];
        let mut function = Weight::default();
        for (offset, weight) in self.sampled_offsets(event) {
            function += weight;
            if let Some(index) = self.at(offset) {
                weights[index] += weight;
            }
        }
        let peak = weights.iter().copied().max().unwrap_or_default();
        Column {
            event,
            weights,
            peak,
            function,
            whole: self.view.whole(event, self.recipe.relative),
        }
    }

    /// The instruction that holds the byte at `offset`.
    pub fn at(&self, offset: Offset) -> Option<usize> {
        analysis::containing(&self.instructions, offset)
    }

    /// The weight of each instruction in the view's event.
    pub fn weights(&self) -> &[Weight] {
        &self.columns[0].weights
    }

    fn rank(&self) -> Vec<usize> {
        let own =
            self.weights().iter().copied().enumerate().filter(|(_, weight)| !weight.is_zero());
        let mut hot: Vec<_> = own.collect();
        if hot.is_empty() {
            hot.extend(self.beneath.iter().map(|(&index, &weight)| (index, weight)));
        }
        hot.sort_unstable_by_key(|&(index, weight)| (std::cmp::Reverse(weight), index));
        hot.into_iter().map(|(index, _)| index).collect()
    }

    /// The loops that have samples, by those outside their inner loops; or, if none has any, all
    /// loops in order.
    pub fn loops_by_heat(&self) -> Vec<LoopId> {
        let mut own = Table::filled(Weight::default(), self.loops.all.len());
        for (block, &weight) in self.block_weights.iter() {
            self.loops.around(block).take(1).for_each(|id| own[id] += weight);
        }
        let any_sampled = own.values().any(|weight| !weight.is_zero());
        let mut loops: Vec<_> =
            own.ids().filter(|&id| !any_sampled || !self.loop_weights[id].is_zero()).collect();
        loops.sort_by_key(|&id| (std::cmp::Reverse(own[id]), self.loops.all[id].head));
        loops
    }

    pub fn position_among_siblings(&self) -> usize {
        self.siblings
            .iter()
            .position(|&function| Some(function) == self.routine.function)
            .unwrap_or(0)
    }

    /// What the call chains show beneath the instruction, the heaviest first.
    pub fn callees_at(&self, index: usize) -> Vec<Call> {
        self.calls
            .outgoing
            .iter()
            .copied()
            .filter(|call| self.at(call.site.offset) == Some(index))
            .collect()
    }

    /// The loop that `index` is the head of.
    pub fn loop_at(&self, index: usize) -> Option<LoopId> {
        let innermost = self.loops.around(self.graph.block_of(index)).next();
        innermost.filter(|&id| self.loops.all[id].head == index)
    }

    /// How hot an edge is, as a number to compare with other edges of the function. Branch records
    /// count it. Without them, an edge is as hot as the loop that it closes, or as its colder end.
    pub fn edge_heat(&self, edge: Edge) -> u64 {
        if let Some(branches) = &self.branches {
            return branches.times_taken(edge);
        }
        let (from, to) = (self.graph.block_of(edge.from), self.graph.block_of(edge.to));
        match self.loop_at(edge.to).filter(|&id| self.loops.around(from).any(|other| other == id)) {
            Some(closed) => self.loop_weights[closed].samples,
            None => {
                // Short blocks often go unsampled, so an edge within a hot loop is never quite cold.
                let outermost = self
                    .loops
                    .around(from)
                    .last()
                    .filter(|&id| self.loops.around(to).last() == Some(id));
                let in_hot_loop = outermost.is_some_and(|id| !self.loop_weights[id].is_zero());
                self.block_weights[from]
                    .samples
                    .min(self.block_weights[to].samples)
                    .max(in_hot_loop.into())
            }
        }
    }

    /// The pair that starts at `first`, whether it fuses or not.
    pub fn pair_at(&self, first: usize) -> Option<Pair> {
        let pair = self.pairs.get(self.pairs.partition_point(|pair| pair.first < first));
        pair.copied().filter(|pair| pair.first == first)
    }

    /// `Yes` or `Likely`, if the instruction is the first of a pair that fuses.
    pub fn fusion_at(&self, first: usize) -> Option<Verdict> {
        self.pair_at(first).map(|pair| pair.verdict).filter(|&verdict| verdict != Verdict::No)
    }

    pub fn is_hit_by_erratum(&self, index: usize) -> bool {
        self.erratum_jumps.binary_search(&index).is_ok()
    }

    /// What the compiler said about the instruction, a line each.
    pub fn comments_at(&self, index: usize) -> impl ExactSizeIterator<Item = &str> {
        let first = |index| self.comments.partition_point(|&(at, _)| at < index);
        self.comments[first(index)..first(index + 1)].iter().map(|(_, text)| text.as_str())
    }

    pub fn has_comments(&self) -> bool {
        !self.comments.is_empty()
    }

    /// What a title says after the name, the most important first.
    pub fn facts(&self) -> Vec<String> {
        let Column { function, whole, .. } = self.columns[0];
        let mut facts = Vec::new();
        if !self.view.is_code_only() {
            facts.push(format!(
                "{} of {}",
                percent(function.percent_of(whole)),
                self.view.event_name()
            ));
            facts.push(plural(function.samples, "sample"));
        }
        facts.extend(self.compiler.clone());
        facts.extend(self.core.map(|core| core.name.to_owned()));
        facts.extend(self.machine.map(isa::name));
        facts.extend(self.branches.as_ref().and_then(BranchCounts::summary));
        facts
    }
}
