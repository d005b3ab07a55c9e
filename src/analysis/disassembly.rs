//! A function's instructions, blocks and loops. They are decoded once, and do not depend on the
//! event or the filter.

use rustc_hash::FxHashMap;

use super::operands::{self, Operand};
use super::{Exit, Graph, LoopBody, LoopId, Loops, containing, exits};
use crate::code::{Body, Content};
use crate::ingest::FunctionRef;
use crate::isa::{self, Flow, Instruction, MachineCode, Reference, Syntax};
use crate::model::{Address, Diagnostic, Machine, Offset};
use crate::query::View;
use crate::store::Table;

pub struct Disassembly {
    pub function_ref: FunctionRef,
    pub machine: Option<Machine>,
    pub syntax: Syntax,
    /// Why there are no instructions, or why they may be wrong.
    pub problems: Vec<Diagnostic>,
    pub compiler: Option<String>,
    pub instructions: Vec<Instruction>,
    /// The machine code. Empty for a HotSpot log that has only the disassembled text.
    pub bytes: Vec<u8>,
    pub graph: Graph,
    pub loops: Loops,
    pub bodies: Table<LoopId, LoopBody>,
    /// What the address in an instruction refers to, by instruction.
    pub operands: FxHashMap<usize, Operand>,
    /// The exits that guards lead to, by their first instruction.
    pub exits: FxHashMap<usize, Exit>,
    /// The reason of each call that is one of HotSpot's uncommon traps.
    pub traps: FxHashMap<usize, String>,
    /// The compiler's comments, each with its instruction, in order of instruction.
    comments: Vec<(usize, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Listing,
    ControlFlow,
    Instructions,
}

impl Disassembly {
    /// The event and the filter of `view` do not matter: a sample of any event shows that the bytes
    /// at its address are code.
    pub fn new(view: &View, function_ref: FunctionRef, syntax: Syntax) -> Self {
        Self::with_detail(view, function_ref, syntax, Detail::Listing)
    }

    /// Like [`Self::new`], but only with what it takes to find and weigh loops. The instructions
    /// may have no text, and `operands` and `exits` are empty.
    pub fn of_control_flow(view: &View, function_ref: FunctionRef) -> Self {
        Self::with_detail(view, function_ref, Syntax::default(), Detail::ControlFlow)
    }

    /// The addresses outside the function that a listing of it would name. This reads all that
    /// [`Self::new`] reads of the code, in a fraction of the time.
    pub fn references(view: &View, function_ref: FunctionRef) -> Vec<Address> {
        let code = Self::with_detail(view, function_ref, Syntax::default(), Detail::Instructions);
        let addresses = code.instructions.iter().filter_map(|instruction| {
            instruction.target.or(instruction.reference.map(Reference::address))
        });
        let mut outside = Vec::from_iter(addresses.filter(|&it| code.offset_of(it).is_none()));
        outside.sort_unstable();
        outside.dedup();
        outside
    }

    fn with_detail(view: &View, function_ref: FunctionRef, syntax: Syntax, detail: Detail) -> Self {
        let mut code = Self {
            function_ref,
            machine: view.profile().header.machine,
            syntax,
            problems: Vec::new(),
            compiler: None,
            instructions: Vec::new(),
            bytes: Vec::new(),
            graph: Graph::default(),
            loops: Loops::default(),
            bodies: Table::default(),
            operands: FxHashMap::default(),
            exits: FxHashMap::default(),
            traps: FxHashMap::default(),
            comments: Vec::new(),
        };
        match view.recording().body(&code.function_ref) {
            Ok(body) => code.decode(view, body, detail),
            Err(problem) => code.problems.push(problem),
        }
        code
    }

    fn decode(&mut self, view: &View, body: Body, detail: Detail) {
        let mut executed: Vec<_> = self.executed(view).collect();
        executed.sort_unstable();
        self.machine = Some(body.machine);
        match body.content {
            Content::Instructions(instructions) => self.instructions = instructions,
            Content::Bytes(bytes) => {
                let code = MachineCode {
                    machine: body.machine,
                    address: self.function_ref.address,
                    bytes: &bytes,
                    modes: &body.modes,
                    executed: &executed,
                    read: &|address, len| view.recording().read(&self.function_ref, address, len),
                };
                self.instructions = match detail {
                    Detail::Listing => isa::disassemble(&code, self.syntax),
                    _ => isa::disassemble_without_text(&code),
                };
                if !isa::decodes(body.machine) {
                    let name = isa::name(body.machine);
                    self.problems.push(Diagnostic::new(format!(
                        "there is no decoder for {name}, so the code is shown as bytes"
                    )));
                }
                self.bytes = bytes;
            }
        }
        if detail == Detail::Instructions {
            return;
        }
        self.graph = Graph::new(&self.instructions, self.function_ref.address);
        let executed: Vec<_> = executed.into_iter().filter_map(|offset| self.at(offset)).collect();
        self.loops = Loops::new(&self.graph, &self.instructions, &executed);
        self.bodies = LoopBody::of_each_loop(self);
        let comments = body.comments.into_iter();
        self.comments =
            comments.filter_map(|(offset, text)| Some((self.at(offset)?, text))).collect();
        let traps = body.traps.into_iter();
        self.traps =
            traps.filter_map(|(offset, reason)| Some((self.at(offset)?, reason))).collect();
        self.compiler = body.compiler;
        self.problems.extend(body.caveat.map(Diagnostic::new));
        if detail == Detail::Listing {
            self.operands = operands::explain(self, view.recording());
            self.exits = exits::find(self);
        }
    }

    fn executed(&self, view: &View) -> impl Iterator<Item = Offset> {
        // A sample that was charged to a call lies inside that instruction, so only recorded ones count.
        let recorded = view.with_own_code(None);
        let sites =
            self.function_ref.function.into_iter().flat_map(|id| recorded.sampled_sites(id));
        let offsets: Vec<_> = sites.map(|&site| view.profile().sites[site].offset).collect();
        offsets.into_iter()
    }

    /// Whether this disassembly is still right for a later snapshot of a growing recording. It is
    /// if the code was found, and every sample lies at the start of an instruction.
    pub(super) fn is_valid_for(&self, view: &View) -> bool {
        let starts_code = |offset| {
            let row = self.at(offset).map(|index| &self.instructions[index]);
            row.is_some_and(|row| row.offset == offset && row.flow != Flow::Data)
        };
        self.problems.is_empty() && self.executed(view).all(starts_code)
    }

    /// The instruction that holds the byte at `offset`.
    pub fn at(&self, offset: Offset) -> Option<usize> {
        containing(&self.instructions, offset)
    }

    /// `address` as an offset, if it lies in the function's code.
    pub fn offset_of(&self, address: Address) -> Option<Offset> {
        let last = self.instructions.last()?;
        address.within(self.function_ref.address, last.offset.0.saturating_add(last.size))
    }

    pub fn bytes_of(&self, index: usize) -> &[u8] {
        let Instruction { offset, size, .. } = self.instructions[index];
        let rest = self.bytes.get(offset.0 as usize..).unwrap_or_default();
        &rest[..rest.len().min(size as usize)]
    }

    /// The loops around the instruction, from the innermost outwards.
    pub fn loops_around(&self, index: usize) -> impl Iterator<Item = LoopId> {
        self.loops.around(self.graph.block_of(index))
    }

    /// The loop that `index` is the head of.
    pub fn loop_at(&self, index: usize) -> Option<LoopId> {
        self.loops_around(index).next().filter(|&id| self.loops.all[id].head == index)
    }

    /// The compiler's comments on the instruction, one per line.
    pub fn comments_at(&self, index: usize) -> impl ExactSizeIterator<Item = &str> {
        let first = |index| self.comments.partition_point(|&(at, _)| at < index);
        self.comments[first(index)..first(index + 1)].iter().map(|(_, text)| text.as_str())
    }

    pub fn has_comments(&self) -> bool {
        !self.comments.is_empty()
    }
}
