//! The log that HotSpot writes with `-XX:+LogCompilation` and `-XX:+PrintAssembly`, as for JMH.
//!
//! It is XML whose `<nmethod>` elements say where each compiled method lies, and whose text holds
//! a listing of each method that was printed: hex bytes, or a disassembly if the JVM has hsdis.

mod comments;
mod disassembly;
mod line;
mod listing;
mod patches;
mod scan;

pub(super) use scan::read;

use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};

pub use patches::patch_calls;

use super::JitFile;
use crate::code::{Body, Lines};
use crate::files::open_regular;
use crate::model::Diagnostic;
use listing::Listing;

pub(super) struct Index {
    /// One for each load.
    methods: Vec<Method>,
}

#[derive(Default)]
struct Method {
    compiler: Option<String>,
    /// Where in the file its listing is.
    listing: Option<Range<u64>>,
}

impl Index {
    pub fn has_code(&self, load: usize) -> bool {
        self.methods[load].listing.is_some()
    }

    pub fn body(&self, log: &JitFile, load: usize) -> Result<Body, Diagnostic> {
        let (name, path) = (log.name(load), log.path.display());
        match self.listing(log, load) {
            Ok(Some(listing)) => {
                Ok(Body { compiler: self.methods[load].compiler.clone(), ..listing.into_body() })
            }
            Ok(None) => {
                Err(Diagnostic::new(format!("{path} names {name} but does not hold its code"))
                    .with_remedy("run the JVM with -XX:+PrintAssembly, or under `jittui record`"))
            }
            Err(error) => Err(Diagnostic::new(format!("cannot read {name} from {path}: {error}"))),
        }
    }

    pub fn lines(&self, log: &JitFile, load: usize) -> anyhow::Result<Lines> {
        Ok(self.listing(log, load)?.map(|listing| listing.lines()).unwrap_or_default())
    }

    fn listing(&self, log: &JitFile, load: usize) -> anyhow::Result<Option<Listing>> {
        let Some(range) = &self.methods[load].listing else { return Ok(None) };
        let file = open_regular(&log.path)?;
        ensure!(range.end <= file.metadata()?.len(), "the file has shrunk since it was opened");
        let mut bytes = vec![0; usize::try_from(range.end - range.start)?];
        file.read_exact_at(&mut bytes, range.start)?;
        let machine = log.machine.context("the log does not say which processor it is for")?;
        Listing::parse(&String::from_utf8_lossy(&bytes), machine, log.loads()[load]).map(Some)
    }
}
