//! The log that HotSpot writes with `-XX:+LogCompilation` and `-XX:+PrintAssembly`, as for JMH.
//!
//! It is XML whose `<nmethod>` elements say where each compiled method lies, and whose text holds
//! a listing of each method that was printed: hex bytes, or a disassembly if the JVM has hsdis.

mod comments;
mod compile_log;
mod deopts;
mod disassembly;
mod element;
mod line;
mod listing;
mod patches;
mod privacy;
mod reasons;
mod scan;

pub(super) use scan::read;

use std::ops::Range;

use anyhow::Context;

pub use patches::patch_calls;

use super::{CompileFailure, CompileInfo, Deopt, JitFile};
use crate::code::{Body, Lines};
use crate::model::Diagnostic;
use compile_log::CompileLog;
use deopts::{Deopts, Trap};
use listing::Listing;
use reasons::Reasons;

#[derive(Clone)]
pub(super) struct Index {
    /// There is one method for each load.
    methods: Vec<Method>,
    deopts: Deopts,
    compile_log: CompileLog,
    java_version: Option<u32>,
}

#[derive(Clone, Default)]
struct Method {
    /// The number of the compilation.
    id: Option<u32>,
    compiler: Option<String>,
    tier: Option<String>,
    is_osr: bool,
    listing: Option<LogRange>,
}

/// Some lines of the log. The checksum shows whether the file has changed since it was scanned.
#[derive(Clone)]
struct LogRange {
    bytes: Range<u64>,
    checksum: u32,
}

impl LogRange {
    fn read(&self, log: &JitFile) -> Result<String, Diagnostic> {
        let mut bytes = Vec::new();
        log.reread(self.bytes.clone(), &mut bytes, usize::MAX, self.checksum)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

impl Index {
    pub fn has_code(&self, load: usize) -> bool {
        self.methods[load].listing.is_some()
    }

    pub fn retain(&mut self, keep: &[bool]) {
        super::loads::retain(&mut self.methods, keep);
    }

    pub fn body(&self, log: &JitFile, load: usize) -> Result<Body, Diagnostic> {
        let Method { id, compiler, .. } = &self.methods[load];
        // The listing is read last, as it tells whether the log is still the same.
        let task = if self.has_code(load) {
            id.and_then(|id| self.compile_log.task(log, id))
        } else {
            None
        };
        let Some(listing) = self.listing(log, load)? else {
            let name = log.name(load);
            let path = log.path.display();
            return Err(Diagnostic::new(format!("{path} names {name} but does not hold its code"))
                .with_remedy("run the JVM with -XX:+PrintAssembly, or under `jittui record`"));
        };
        let deopts = id.and_then(|id| self.deopts.of(id));
        let reasons =
            Reasons { task: task.unwrap_or_default(), deopts, java_version: self.java_version };
        Ok(Body { compiler: compiler.clone(), ..reasons.explain(listing) })
    }

    pub fn compile_info(&self, load: usize) -> CompileInfo {
        let Method { id, ref tier, is_osr, .. } = self.methods[load];
        CompileInfo { id, tier: tier.clone(), is_osr }
    }

    /// Each time is in nanoseconds after the load.
    pub fn deopts(&self, log: &JitFile, load: usize) -> Vec<Deopt<u64>> {
        let Some(deopts) = self.methods[load].id.and_then(|id| self.deopts.of(id)) else {
            return Vec::new();
        };
        let listing = self.listing(log, load).ok().flatten();
        let id = self.methods[load].id;
        let reasons = listing.as_ref().map(|_| Reasons {
            task: id.and_then(|id| self.compile_log.task(log, id)).unwrap_or_default(),
            deopts: Some(deopts),
            java_version: self.java_version,
        });
        let exits = listing.as_ref().zip(reasons).map(|(it, reasons)| reasons.traps(it));
        let deopt = |((time, trap), count): &((u64, Trap), u64)| {
            let mut exits = exits.iter().flatten().filter(|(_, exit)| exit == trap);
            // Several copies of one trap cannot be told apart.
            let first = exits.next();
            let exit = if exits.next().is_none() { first } else { None };
            let remarks = listing.as_ref().map_or(&[][..], |listing| &listing.remarks);
            Deopt {
                time: time.saturating_sub(log.loads()[load].time),
                reason: trap.reason.as_str().into(),
                source: trap
                    .site
                    .first()
                    .and_then(|bytecode| comments::source_of(bytecode, remarks)),
                exit: exit.map(|&(offset, _)| offset),
                count: *count,
            }
        };
        deopts.events.iter().map(deopt).collect()
    }

    pub fn failures(&self, log: &JitFile) -> Vec<CompileFailure> {
        self.compile_log.failures(log)
    }

    pub fn lines(&self, log: &JitFile, load: usize) -> Result<Lines, Diagnostic> {
        Ok(self.listing(log, load)?.map(|listing| listing.lines()).unwrap_or_default())
    }

    pub fn listing(&self, log: &JitFile, load: usize) -> Result<Option<Listing>, Diagnostic> {
        let Some(range) = &self.methods[load].listing else { return Ok(None) };
        let text = range.read(log)?;
        let machine = log.machine.context("the log does not say which processor it is for");
        let listing = machine.and_then(|machine| Listing::parse(&text, machine, log.loads()[load]));
        listing.map(Some).map_err(|error| {
            let name = log.name(load);
            let path = log.path.display();
            Diagnostic::new(format!("cannot read {name} from {path}: {error}"))
        })
    }
}
