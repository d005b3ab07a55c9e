//! One method's listing, as code with the JVM's comments on the right instructions.

use anyhow::{Context, ensure};

use super::comments::{self, Remark};
use super::privacy::HeapValues;
use super::{disassembly, line};
use crate::code::jit::Load;
use crate::code::{Body, Content, Lines};
use crate::isa::{self, Instruction, MachineCode, Mode, Syntax};
use crate::model::{Machine, Offset};
use crate::store::SharedSort;

/// The JVM leaves out no more than this of a method's bytes, as alignment.
pub(super) const MAX_GAP: u32 = 64;

pub struct Listing {
    machine: Machine,
    /// `None` if the listing is a disassembly.
    bytes: Option<HexCode>,
    pub(super) instructions: Vec<Instruction>,
    /// The remarks in order of offset, each at the start of its instruction.
    pub(super) remarks: Vec<Remark>,
}

#[derive(Default)]
struct HexCode {
    bytes: Vec<u8>,
    modes: Vec<(Offset, Mode)>,
}

impl Listing {
    pub fn parse(text: &str, machine: Machine, load: Load) -> anyhow::Result<Self> {
        let (rows, mut remarks) = rows(text, load);
        let (bytes, instructions) = if text.trim_start().starts_with("[MachCode]") {
            let bytes = HexCode::parse(&rows, load.size)?;
            let instructions = bytes.decode(machine, load);
            comments::align(&mut remarks, &instructions);
            (Some(bytes), instructions)
        } else {
            (None, disassembly::instructions(&rows, machine, load)?)
        };
        remarks.shared_sort_by_key(|remark| remark.offset);
        Ok(Self { machine, bytes, instructions, remarks })
    }

    pub fn lines(&self) -> Lines {
        comments::lines(&self.remarks, &self.instructions)
    }

    pub fn into_body(self) -> Body {
        let (content, modes) = match self.bytes {
            Some(HexCode { bytes, modes }) => (Content::Bytes(bytes), modes),
            None => (Content::Instructions(self.instructions), Vec::new()),
        };
        let comments =
            self.remarks.into_iter().map(|remark| (remark.offset, remark.text)).collect();
        Body { content, modes, comments, ..Body::new(self.machine, Vec::new()) }
    }
}

/// The code on each line that lies in `load`, and everything else that is said about it.
fn rows(text: &str, load: Load) -> (Vec<(Offset, String)>, Vec<Remark>) {
    let mut rows = Vec::new();
    let mut remarks = Vec::new();
    let mut headings = Vec::new();
    let mut current = None;
    let mut values = HeapValues::default();
    for text in text
        .lines()
        .skip_while(|text| text.contains("[MachCode]") || text.contains("[Disassembly]"))
    {
        let text = line::unescape(line::split(text).0);
        let text = values.remove(&text);
        let mut comment = None;
        if let Some((address, rest)) = line::addressed(&text) {
            current = crate::model::Address(address).within(load.address, load.size);
            let Some(offset) = current else { continue };
            remarks.extend(headings.drain(..).map(|text| Remark::heading(offset, text)));
            let (code, rest) = rest.split_once(';').unwrap_or((rest, ""));
            if !code.is_empty() {
                rows.push((offset, code.trim_end().to_owned()));
            }
            comment = Some(rest);
        } else if let Some(heading) = text.strip_prefix(";;").or(text.strip_prefix('#')) {
            headings.push(comments::tidy(heading));
        } else if text.starts_with('[') && !text.starts_with("[Constant") {
            headings.push(comments::tidy(&text));
        } else if let (true, Some(last)) = (text.starts_with('='), headings.last_mut()) {
            // A parameter's type goes on a line of its own if its register has a long name.
            *last = format!("{last} {text}");
        } else if let Some(rest) = text.strip_prefix(';') {
            comment = Some(rest);
        }
        if let (Some(offset), Some(comment)) = (current, comment) {
            remarks.extend(Remark::comment(offset, comment));
        }
    }
    (rows, remarks)
}

impl HexCode {
    /// Each row is bytes in the order of memory: `8984 2400 | c0fe ff55`.
    fn parse(rows: &[(Offset, String)], size: u32) -> anyhow::Result<Self> {
        let mut code = Self::default();
        for (offset, row) in rows {
            code.fill_to(*offset)?;
            let digits = row.chars().filter(|&c| c != '|' && !c.is_whitespace());
            let digits: Option<Vec<u32>> = digits.map(|c| c.to_digit(16)).collect();
            let digits =
                digits.with_context(|| format!("its bytes at {:#x} are not hex", offset.0))?;
            code.bytes
                .extend(digits.as_chunks().0.iter().map(|[high, low]| (high << 4 | low) as u8));
        }
        code.bytes.truncate(size as usize);
        code.fill_to(Offset(size))?;
        Ok(code)
    }

    fn fill_to(&mut self, offset: Offset) -> anyhow::Result<()> {
        let end = self.bytes.len() as u32;
        let gap = offset.0.checked_sub(end);
        ensure!(gap.is_some_and(|gap| gap <= MAX_GAP), "its listing breaks off at {end:#x}");
        if offset.0 > end {
            self.modes.extend([(Offset(end), Mode::Data), (offset, Mode::Code)]);
            self.bytes.resize(offset.0 as usize, 0);
        }
        Ok(())
    }

    fn decode(&self, machine: Machine, load: Load) -> Vec<Instruction> {
        let address = load.address;
        let bytes = &self.bytes;
        let modes = &self.modes;
        let code =
            MachineCode { machine, address, bytes, modes, executed: &[], read: &|_, _| None };
        isa::disassemble(&code, Syntax::Att)
    }
}
