//! x86 text as GNU objdump writes it: iced-x86's formatters, corrected where they differ.

use super::register;
use crate::isa::{Role, Syntax, Text};
use iced_x86::{
    Code, CodeSize, FormatMnemonicOptions, Formatter, FormatterOutput, FormatterTextKind,
    GasFormatter, Instruction, IntelFormatter, MemorySizeOptions, Mnemonic, NumberKind, OpKind,
    Register,
};

pub struct Printer {
    syntax: Syntax,
    formatter: Box<dyn Formatter>,
}

impl Printer {
    pub fn new(syntax: Syntax) -> Self {
        let mut formatter: Box<dyn Formatter> = match syntax {
            Syntax::Att => Box::new(GasFormatter::new()),
            Syntax::Intel => Box::new(IntelFormatter::new()),
        };
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        options.set_show_zero_displacements(true);
        options.set_show_branch_size(false);
        if syntax == Syntax::Intel {
            options.set_hex_prefix("0x");
            options.set_hex_suffix("");
            options.set_uppercase_keywords(true);
            options.set_always_show_scale(true);
            options.set_memory_size_options(MemorySizeOptions::Always);
        }
        Self { syntax, formatter }
    }

    pub fn text(&mut self, instruction: &Instruction, bytes: &[u8]) -> Text {
        let mut mnemonic = idle_prefixes(instruction, bytes);
        self.mnemonic(instruction, &mut mnemonic);
        let mut output = Output {
            text: Text::starting(&mnemonic),
            writes_scale: self.syntax == Syntax::Att
                && instruction.memory_index().size() > 2
                && instruction.memory_index_scale() == 1,
        };
        let mut printed = *instruction;
        if instruction.mnemonic() == Mnemonic::Nop {
            printed.set_segment_prefix(Register::None);
        }
        let options = self.formatter.options_mut();
        options.set_always_show_segment_register(instruction.is_string_instruction());
        for (position, operand) in self.operands(instruction).enumerate() {
            output.separate(position);
            self.formatter
                .format_operand(&printed, &mut output, operand)
                .expect("the operand is one of those that the formatter counted");
        }
        if output.text.as_str() == mnemonic {
            self.implied_stack_operands(instruction, &mut output);
        }
        output.text
    }

    /// Adds the x87 operands that the formatters leave out: they shorten `faddp %st,%st(1)` to
    /// `faddp`.
    fn implied_stack_operands(&self, instruction: &Instruction, output: &mut Output) {
        let names: &[(&str, Register)] =
            match (instruction.op0_register(), instruction.op1_register(), self.syntax) {
                (Register::ST1, Register::ST0, Syntax::Att) => {
                    &[("%st", Register::ST0), ("%st(1)", Register::ST1)]
                }
                (Register::ST1, Register::ST0, Syntax::Intel) => {
                    &[("st(1)", Register::ST1), ("st", Register::ST0)]
                }
                (Register::ST0, Register::ST1, Syntax::Att) => &[("%st(1)", Register::ST1)],
                (Register::ST0, Register::ST1, Syntax::Intel) => &[("st(1)", Register::ST1)],
                _ => &[],
            };
        for (position, &(name, register)) in names.iter().enumerate() {
            output.separate(position);
            output.write_register(instruction, 0, None, name, register);
        }
    }

    fn mnemonic(&mut self, instruction: &Instruction, text: &mut String) {
        self.formatter.format_mnemonic_options(instruction, text, FormatMnemonicOptions::NONE);
        if instruction.has_repe_prefix() || instruction.has_repne_prefix() {
            *text = text
                .replace("repe ", "repz ")
                .replace("repne ", "repnz ")
                .replace("rep ret", "repz ret");
        }
        let suffix = match instruction.mnemonic() {
            Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Push | Mnemonic::Pop => {
                if instruction.code_size() == CodeSize::Code64 { "q" } else { "l" }
            }
            _ => "",
        };
        if self.syntax == Syntax::Att && !text.ends_with("call") || text.ends_with("calll") {
            text.truncate(text.strip_suffix(suffix).unwrap_or(text).len());
        }
    }

    /// The formatter's indices of the operands that objdump shows.
    fn operands(&mut self, instruction: &Instruction) -> impl Iterator<Item = u32> + use<> {
        let count = self.formatter.operand_count(instruction);
        let att = self.syntax == Syntax::Att;
        let skipped = u32::from(att && shifts_by_implied_one(instruction));
        // The formatter leaves out the source of `imul $3,%eax,%eax`.
        let shortened = instruction.mnemonic() == Mnemonic::Imul && instruction.op_count() > count;
        let repeated = shortened.then_some(u32::from(att));
        (skipped..count).flat_map(move |operand| {
            std::iter::repeat_n(operand, 1 + usize::from(repeated == Some(operand)))
        })
    }
}

#[rustfmt::skip]
fn shifts_by_implied_one(instruction: &Instruction) -> bool {
    use Code::*;
    matches!(
        instruction.code(),
        Shl_rm8_1 | Shl_rm16_1 | Shl_rm32_1 | Shl_rm64_1 | Shr_rm8_1 | Shr_rm16_1 | Shr_rm32_1 | Shr_rm64_1
        | Sar_rm8_1 | Sar_rm16_1 | Sar_rm32_1 | Sar_rm64_1
        | Rol_rm8_1 | Rol_rm16_1 | Rol_rm32_1 | Rol_rm64_1 | Ror_rm8_1 | Ror_rm16_1 | Ror_rm32_1 | Ror_rm64_1
        | Rcl_rm8_1 | Rcl_rm16_1 | Rcl_rm32_1 | Rcl_rm64_1 | Rcr_rm8_1 | Rcr_rm16_1 | Rcr_rm32_1 | Rcr_rm64_1
    )
}

/// The prefixes that only pad an instruction, which the formatters leave out.
fn idle_prefixes(instruction: &Instruction, bytes: &[u8]) -> String {
    let operand_size = bytes.iter().take_while(|&&byte| byte == 0x66).count();
    let wide = bytes.get(operand_size).is_some_and(|rex| rex & 0xf8 == 0x48)
        && instruction.code_size() == CodeSize::Code64;
    let overruled =
        wide && matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Call | Mnemonic::Mov);
    let mut text = "data16 ".repeat(operand_size.saturating_sub(usize::from(!overruled)));
    text += match (instruction.mnemonic(), &bytes[operand_size..]) {
        (Mnemonic::Nop, [0x2e, ..]) => "cs ",
        (Mnemonic::Call, [0x48, ..]) if overruled => "rex.W ",
        (Mnemonic::Call | Mnemonic::Jmp, [0x67, ..])
            if instruction.op0_kind() == OpKind::NearBranch64 =>
        {
            "addr32 "
        }
        _ => "",
    };
    text
}

struct Output {
    text: Text,
    /// Whether to add the scale `,1`, which objdump prints and the formatter leaves out.
    writes_scale: bool,
}

impl Output {
    fn separate(&mut self, position: usize) {
        self.text.push(Role::Other, if position == 0 { " " } else { "," });
    }
}

impl FormatterOutput for Output {
    fn write(&mut self, text: &str, kind: FormatterTextKind) {
        if text == ")" && self.writes_scale {
            self.text.push(Role::Other, ",");
            self.text.push(Role::Number, "1");
        }
        let number = kind == FormatterTextKind::Number || text == "$";
        self.text.push(if number { Role::Number } else { Role::Other }, text);
    }

    fn write_number(
        &mut self,
        _: &Instruction,
        _: u32,
        _: Option<u32>,
        text: &str,
        value: u64,
        _: NumberKind,
        kind: FormatterTextKind,
    ) {
        match kind {
            FormatterTextKind::LabelAddress | FormatterTextKind::FunctionAddress => {
                self.text.push(Role::Target, &format!("{value:x}"));
            }
            _ => self.text.push(Role::Number, text),
        }
    }

    fn write_register(
        &mut self,
        _: &Instruction,
        _: u32,
        _: Option<u32>,
        text: &str,
        found: Register,
    ) {
        self.text.push(register(found).map_or(Role::Other, Role::Register), text);
    }
}
