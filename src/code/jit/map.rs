//! Perf maps: a line of `ADDRESS SIZE NAME` for each piece of code, the numbers in hex.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::Path;

use super::loads::{Load, Loads, code_size};
use super::read_line;
use crate::files::JitFileName;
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

/// Parses the hex number at the start of `text`. Also returns the rest, without leading spaces.
fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let (field, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = field.strip_prefix(b"0x").or(field.strip_prefix(b"0X")).unwrap_or(field);
    let number = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((number, rest.trim_ascii_start()))
}

/// Whether at least half of the first lines are entries.
pub(super) fn is_map(head: &[u8]) -> bool {
    let lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let (entries, others): (Vec<_>, Vec<_>) =
        lines.take(16).partition(|line| Entry::parse(line).is_some());
    !entries.is_empty() && entries.len() >= others.len()
}

/// How far a map has been read.
#[derive(Clone, Default)]
pub(super) struct Index {
    /// The end of the last whole line.
    position: u64,
    lines: u64,
    skipped: u64,
    first_skipped: Option<u64>,
}

impl Index {
    /// Continues reading where the last call stopped. A last line without a newline may be half
    /// written. It is used only if the file is `finished`, and even then it is read again the next
    /// time.
    pub fn read(
        &mut self,
        reader: &mut BufReader<&File>,
        path: &Path,
        loads: &mut Loads,
        finished: bool,
    ) -> io::Result<Vec<Diagnostic>> {
        // The JVM rewrites its whole map each time.
        if reader.get_ref().metadata()?.len() < self.position {
            *self = Self::default();
        }
        reader.seek(SeekFrom::Start(self.position))?;
        let pid = JitFileName::pid_of_map(path).unwrap_or_default();
        let mut line = Vec::new();
        let mut shown = loop {
            let length = read_line(reader, &mut line)?;
            if !line.ends_with(b"\n") && length == line.len() as u64 {
                break self.clone();
            }
            self.position += length;
            self.add(&line, pid, loads);
        };
        if finished {
            shown.add(&line, pid, loads);
        }
        let diagnostic = shown.first_skipped.map(|first| {
            let path = path.display();
            let more = shown.skipped - 1;
            let others = if more > 0 { format!(" and {more} more") } else { String::new() };
            Diagnostic::new(format!(
                "{path}: skipped line {first}{others}, not `ADDRESS SIZE NAME`"
            ))
        });
        Ok(diagnostic.into_iter().collect())
    }

    fn add(&mut self, line: &[u8], pid: Pid, loads: &mut Loads) {
        self.lines += 1;
        match Entry::parse(line) {
            Some(Entry { size: 0, .. }) => {}
            Some(Entry { address, size, name }) => {
                loads.push_or_join(Load { address, size, pid, time: 0 }, &name);
            }
            None if line.trim_ascii().is_empty() => {}
            None => {
                self.skipped += 1;
                self.first_skipped.get_or_insert(self.lines);
            }
        }
    }
}
