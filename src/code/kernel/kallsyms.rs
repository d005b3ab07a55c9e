//! A list of kernel symbols, as `/proc/kallsyms` and `System.map` have it: `ADDRESS TYPE NAME [MODULE]`.

use std::ops::Range;
use std::sync::Arc;

use crate::files::{Opened, Parts, Usage};
use crate::model::{Address, Diagnostic};
use crate::work::parallel;

pub const PAGE: u64 = 4096;
const TYPICAL_LINE_LENGTH: usize = 40;
const MIN_BYTES_PER_THREAD: usize = 1 << 20;

pub struct Kallsyms {
    file: Opened,
    /// The symbols, in order of address. Symbols at one address are in the file's order.
    entries: Vec<KallsymsLine>,
    /// Whether the list is from a boot in which the kernel was at another address, and nothing shows
    /// that it was the same kernel.
    is_doubtful: bool,
    /// Collects the symbols that are used, while a small archive is being made.
    usage: Option<Arc<Usage>>,
}

/// Few of the 100,000 and more lines are ever needed, so the rest of a line is read on demand.
struct KallsymsLine {
    address: u64,
    /// The offset of the name in the file.
    name: u32,
    is_code: bool,
}

impl KallsymsLine {
    fn name<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        self.fields(text).next().unwrap_or_default()
    }

    /// The module's name. It is empty for the kernel itself, and `bpf` for a BPF program.
    fn module<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let field = self.fields(text).nth(1);
        field.and_then(|field| field.strip_prefix(b"[")?.strip_suffix(b"]")).unwrap_or_default()
    }

    /// The fields from the name on.
    fn fields<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let rest = text.get(self.name as usize..).unwrap_or_default();
        let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
    }
}

/// A symbol, with its estimated size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KallsymsSymbol<'a> {
    pub address: Address,
    pub size: u32,
    pub name: &'a [u8],
    pub module: &'a [u8],
    pub is_code: bool,
}

impl Kallsyms {
    /// `reference` is a symbol and the address that it had in the recorded boot. `end` is where the
    /// kernel's mapping ended then.
    pub fn parse(
        file: Opened,
        reference: Option<(&str, Address)>,
        end: Option<Address>,
    ) -> Result<Self, Diagnostic> {
        let text = &file.bytes[..file.bytes.len().min(u32::MAX as usize)];
        let append = |all: &mut Vec<_>, more| all.extend(more);
        let entries =
            parallel::fold(text.len(), MIN_BYTES_PER_THREAD, |part| entries(text, part), append);
        let mut list = Self { file, entries, is_doubtful: false, usage: None };
        list.check(reference, end).map_err(|(problem, remedy)| {
            Diagnostic::new(format!("{} {problem}", list.file.path.display())).with_remedy(remedy)
        })?;
        list.entries.sort_by_key(|entry| entry.address);
        Ok(list)
    }

    /// Moves the symbols to where they were in the recorded boot, or says why the list is useless.
    fn check(
        &mut self,
        reference: Option<(&str, Address)>,
        end: Option<Address>,
    ) -> Result<(), (&'static str, &'static str)> {
        const COPY: &str = "pass --kallsyms a copy of the recorded machine's /proc/kallsyms";
        if self.entries.is_empty() {
            return Err(("is not a list of kernel symbols", COPY));
        }
        if self.entries.iter().all(|entry| entry.address == 0) {
            let remedy = "copy it with `sudo cat /proc/kallsyms > kallsyms`, or set the sysctls \
                          kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1";
            return Err(("has only zeros for addresses, because the kernel hid them", remedy));
        }
        let slide = reference
            .and_then(|(name, recorded)| Some(recorded.0.wrapping_sub(self.find(name)?.address)));
        match slide {
            None | Some(0) => {}
            Some(slide) => {
                let has_end = end.and_then(|end| self.ends_at(end.0.wrapping_sub(slide)));
                if slide % PAGE != 0 || has_end == Some(false) {
                    return Err(("is from another kernel", COPY));
                }
                // Some kernels pad their code, so that many builds have the same size.
                self.is_doubtful = has_end.is_none() || end.is_some_and(|end| end.0 % PAGE == 0);
                // Between boots the kernel moves as a whole, but each module may go anywhere.
                self.entries.retain(|entry| entry.module(&self.file.bytes).is_empty());
                for entry in &mut self.entries {
                    entry.address = entry.address.wrapping_add(slide);
                }
            }
        }
        Ok(())
    }

    /// Whether perf would have ended the kernel's mapping at `address`, going by this list. It takes
    /// the end of the code, or in newer versions that of the data.
    fn ends_at(&self, address: u64) -> Option<bool> {
        let is_end = |entry: &KallsymsLine| matches!(self.name(entry), b"_etext" | b"_edata");
        if self.entries.iter().filter(|entry| entry.address == address).any(is_end) {
            return Some(true);
        }
        self.find("_etext").map(|_| false)
    }

    /// Starts to record which symbols are used. The `reference` and the last symbol are always
    /// kept.
    pub fn note_in(&mut self, usage: Arc<Usage>, reference: Option<&str>) {
        self.usage = Some(usage);
        let reference = reference.and_then(|name| self.find(name));
        self.note(reference.into_iter().chain(self.entries.last()));
    }

    fn note<'a>(&self, entries: impl Iterator<Item = &'a KallsymsLine>) {
        if let Some(usage) = &self.usage {
            let starts = entries.map(|entry| u64::from(entry.name));
            usage.parts().read.extend(starts.map(|start| (start, start + 1)));
        }
    }

    pub fn caveat(&self) -> Option<Diagnostic> {
        let cause = format!(
            "{} is from another boot, so its names are wrong if that boot ran another kernel",
            self.file.path.display()
        );
        self.is_doubtful.then(|| {
            Diagnostic::new(cause)
                .with_remedy("pass --vmlinux FILE, or --kallsyms a copy made in the recorded boot")
        })
    }

    pub fn file(&self) -> &Opened {
        &self.file
    }

    /// The symbol that holds `address`. A symbol runs to the next one. As in perf, the last symbol
    /// of the kernel or of a module runs to the end of the page after its start.
    pub fn at(&self, Address(address): Address) -> Option<KallsymsSymbol<'_>> {
        let (before, after) =
            self.entries.split_at(self.entries.partition_point(|entry| entry.address <= address));
        let start = before.last()?.address;
        let aliases = before.iter().rev().take_while(|entry| entry.address == start);
        self.note(aliases.clone().chain(after.first()));
        // perf takes the last name at an address, even if it only marks a section. We prefer a
        // function's name.
        let entry = aliases.min_by_key(|entry| (!entry.is_code, is_mark(self.name(entry))))?;
        let name = self.name(entry);
        let module = entry.module(&self.file.bytes);
        let mut end = after.first().map_or(u64::MAX, |next| next.address);
        // BPF programs are allocated one by one, so the next one may be far away.
        let is_last = after.first().is_none_or(|next| next.module(&self.file.bytes) != module);
        if is_last || module == b"bpf" && end - start > 256 * PAGE {
            end = end.min(start.saturating_add(2 * PAGE - 1) & !(PAGE - 1));
        }
        let size = u32::try_from(end.checked_sub(start)?).ok()?;
        let listed =
            KallsymsSymbol { address: Address(start), size, name, module, is_code: entry.is_code };
        (address < end && !matches!(name, b"_etext" | b"_einittext" | b"_end")).then_some(listed)
    }

    pub fn symbols(&self) -> impl Iterator<Item = (&[u8], Address)> {
        self.entries.iter().map(|entry| (self.name(entry), Address(entry.address)))
    }

    fn find(&self, name: &str) -> Option<&KallsymsLine> {
        self.entries.iter().find(|entry| self.name(entry) == name.as_bytes())
    }

    fn name(&self, entry: &KallsymsLine) -> &[u8] {
        entry.name(&self.file.bytes)
    }
}

/// The lines of the kallsyms `file` whose symbols were used. `parts` has the first byte of each
/// name.
pub fn lines_around(file: &Opened, parts: &Parts) -> Vec<u8> {
    let mut end = 0;
    let lines = file.bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| {
        end += line.len() as u64;
        parts.read.range((end - line.len() as u64, 0)..(end, 0)).next().is_some()
    });
    lines.flatten().copied().collect()
}

/// Parses the lines of `text` that start in `part`.
fn entries(text: &[u8], part: Range<usize>) -> Vec<KallsymsLine> {
    let line_ends = |from: usize| {
        memchr::memchr2_iter(b'\n', b'\r', &text[from..])
            .map(move |end| from + end)
            .chain([text.len()])
    };
    let mut ends = line_ends(part.start.saturating_sub(1));
    let mut start = if part.start == 0 { 0 } else { ends.next().map_or(text.len(), |end| end + 1) };
    let after_bom = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut entries = Vec::with_capacity(part.len() / TYPICAL_LINE_LENGTH);
    while start < part.end
        && let Some(end) = ends.next()
    {
        entries.extend(entry(text, start.max(after_bom)..end));
        start = end + 1;
    }
    entries
}

/// Parses the start of the line that lies at `line` in `text`.
#[inline(always)]
fn entry(text: &[u8], line: Range<usize>) -> Option<KallsymsLine> {
    let rest = text.get(line.clone())?.trim_ascii_start();
    let (address, rest) = leading_hex(rest.strip_prefix(b"0x").unwrap_or(rest))?;
    let (&kind, rest) = after_space(rest)?.split_first()?;
    let name = after_space(rest)?;
    // Absolute symbols are not addresses. ARM's mapping symbols and local labels are not names.
    if matches!(kind, b'a' | b'A' | b'U') || matches!(name, [] | [b'$', ..] | [b'.', b'L', ..]) {
        return None;
    }
    let is_code = matches!(kind, b't' | b'T' | b'w' | b'W');
    Some(KallsymsLine { address, name: (line.end - name.len()) as u32, is_code })
}

/// The number of up to 16 hex digits at the start of `text`, and the text after it.
#[inline]
fn leading_hex(text: &[u8]) -> Option<(u64, &[u8])> {
    /// The value of each byte as a digit. A table has no branches to mispredict.
    const DIGITS: [u8; 256] = {
        let mut digits = [u8::MAX; 256];
        let mut value = 0;
        while value < 16 {
            digits[b"0123456789abcdef"[value] as usize] = value as u8;
            digits[b"0123456789ABCDEF"[value] as usize] = value as u8;
            value += 1;
        }
        digits
    };
    // On x86-64 all addresses start alike, and this halves the work.
    let known = if text.starts_with(b"ffffffff") { 8 } else { 0 };
    let digits = text.iter().take(16).skip(known).map(|&byte| DIGITS[usize::from(byte)]);
    let append = |(number, len), digit| (number << 4 | u64::from(digit), len + 1);
    let (number, len) =
        digits.take_while(|&digit| digit < 16).fold(((1 << (4 * known)) - 1, known), append);
    (len > 0).then(|| (number, &text[len..]))
}

/// `text` without its leading white space, if it has any.
#[inline]
fn after_space(text: &[u8]) -> Option<&[u8]> {
    Some(text.trim_ascii_start()).filter(|rest| rest.len() < text.len())
}

/// Whether the linker script made `name` to mark where a section starts or ends.
fn is_mark(name: &[u8]) -> bool {
    const ENDINGS: [&[u8]; 4] = [b"_text_start", b"_text_end", b"_thunk_start", b"_thunk_end"];
    matches!(name, b"_text" | b"_stext" | b"_etext" | b"_sinittext" | b"_einittext")
        || name.starts_with(b"__") && ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_read_once_wherever_the_text_is_split() {
        let text = "\u{feff}10 T a\r\nffffffff00000020 t b\t[m]\n\n0x30 D c".as_bytes();
        for cut in 1..=text.len() {
            let lines = [0..cut, cut..text.len()].into_iter().flat_map(|part| entries(text, part));
            let read = Vec::from_iter(lines.map(|it| (it.address, it.name(text), it.module(text))));
            let whole: [(_, &[u8], &[u8]); 3] =
                [(0x10, b"a", b""), (0xffff_ffff_0000_0020, b"b", b"m"), (0x30, b"c", b"")];
            assert_eq!(read, whole, "{cut}");
        }
    }
}
