//! The aborted traces that `jittui record --jit-log` notes for LuaJIT.
//!
//! After its first line, the log has a line for each abort, with tabs between the fields: `abort`,
//! where the trace started, the file and the line where it was given up, and the reason.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Seek, SeekFrom};

use super::history::{CompileFailure, position};
use super::read_line;

pub const MAGIC: &[u8] = b"luajit-log\t";

#[derive(Clone, Default)]
pub struct LuaJitLog {
    /// How far the file has been read.
    position: u64,
    /// How often each line occurs.
    aborts: BTreeMap<String, u64>,
}

impl LuaJitLog {
    /// Reads the lines that are new and whole.
    pub fn read(&mut self, reader: &mut (impl BufRead + Seek)) -> io::Result<()> {
        reader.seek(SeekFrom::Start(self.position))?;
        let mut line = Vec::new();
        while let length @ 1.. = read_line(reader, &mut line)?
            && (line.ends_with(b"\n") || length > line.len() as u64)
        {
            self.position += length;
            if let Some(abort) = line.trim_ascii_end().strip_prefix(b"abort\t") {
                *self.aborts.entry(String::from_utf8_lossy(abort).into()).or_default() += 1;
            }
        }
        Ok(())
    }

    pub fn failures(&self) -> Vec<CompileFailure> {
        let failure = |(abort, &count): (&String, _)| {
            let mut fields = abort.split('\t');
            let function = format!("trace from {}", fields.next()?);
            let file = fields.next()?;
            let source = fields.next()?.parse().ok().map(|line| position(file, line, None));
            Some(CompileFailure { reason: fields.next()?.into(), function, source, count })
        };
        self.aborts.iter().filter_map(failure).collect()
    }
}
