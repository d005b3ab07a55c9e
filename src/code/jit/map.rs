//! Perf maps: a line of `ADDRESS SIZE NAME` for each piece of code, the numbers in hex.

use std::borrow::Cow;
use std::io::BufRead;
use std::path::Path;

use super::loads::{Load, Loads, code_size};
use super::{Clock, Index, JitFile, read_line};
use crate::model::{Address, Diagnostic, Pid};

#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub address: Address,
    /// Some JITs announce labels, of size 0.
    pub size: u32,
    pub name: Cow<'a, str>,
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (address, rest) = hex_field(line.trim_ascii())?;
        let (size, name) = hex_field(rest)?;
        let size = if size == 0 { 0 } else { code_size(address, size)? };
        Some(Self { address: Address(address), size, name: String::from_utf8_lossy(name) })
    }
}

/// The number at the start of `text`, and what follows the blanks behind it.
fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let (field, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = field.strip_prefix(b"0x").or(field.strip_prefix(b"0X")).unwrap_or(field);
    let number = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((number, rest.trim_ascii_start()))
}

/// The pid in a name such as `perf-123.map`.
pub fn pid_in_name(path: &Path) -> Option<Pid> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let pid: u32 = name.strip_prefix("perf-")?.strip_suffix(".map")?.parse().ok()?;
    pid.try_into().ok().map(Pid)
}

/// Whether at least half of the first lines are entries.
pub(super) fn is_map(head: &[u8]) -> bool {
    let lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let (entries, others): (Vec<_>, Vec<_>) =
        lines.take(16).partition(|line| Entry::parse(line).is_some());
    !entries.is_empty() && entries.len() >= others.len()
}

pub(super) fn read(path: &Path, mut reader: impl BufRead) -> anyhow::Result<JitFile> {
    let pid = pid_in_name(path);
    let mut loads = Loads::default();
    let (mut skipped, mut first_skipped) = (0u64, None);
    let mut line = Vec::new();
    for number in 1u64.. {
        if read_line(&mut reader, &mut line)? == 0 {
            break;
        }
        match Entry::parse(&line) {
            Some(Entry { size: 0, .. }) => {}
            Some(Entry { address, size, name }) => {
                loads.push(Load { address, size, pid: pid.unwrap_or_default(), time: 0 }, &name);
            }
            None if line.trim_ascii().is_empty() => {}
            None => {
                skipped += 1;
                first_skipped.get_or_insert(number);
            }
        }
    }
    let diagnostic = first_skipped.map(|first| {
        let others = if skipped > 1 { format!(" and {} more", skipped - 1) } else { String::new() };
        let path = path.display();
        Diagnostic::new(format!("{path}: skipped line {first}{others}, not `ADDRESS SIZE NAME`"))
    });
    Ok(JitFile {
        path: path.into(),
        machine: None,
        pid,
        clock: Clock::None,
        copied: false,
        diagnostics: diagnostic.into_iter().collect(),
        loads,
        index: Index::Map,
    })
}
