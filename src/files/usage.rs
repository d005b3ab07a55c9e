//! Notes which parts of a file a recording has needed. A small archive holds only those.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::ledger::Kind;
use super::{Finder, Opened, Wanted};
use crate::model::Address;

/// The used parts of one build. All readers of that build share it.
#[derive(Debug, Default)]
pub struct Usage(Mutex<Parts>);

/// Ranges are pairs of a start and an end, in link addresses or, in a list of symbols, in bytes.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// Each copy of the build, with its path as recorded.
    pub files: Vec<(String, Opened)>,
    /// The ranges whose bytes were read.
    pub read: BTreeSet<(u64, u64)>,
    /// The addresses whose symbols were asked for.
    pub named: BTreeSet<u64>,
    /// The starts of functions that were recognised by the padding before them.
    pub function_starts: BTreeSet<u64>,
    /// The functions whose source lines were asked for.
    pub lines: BTreeSet<(u64, u64)>,
    /// The addresses whose inlined functions were asked for.
    pub inlined: BTreeSet<u64>,
    pub sections: BTreeSet<String>,
}

impl Usage {
    pub fn parts(&self) -> MutexGuard<'_, Parts> {
        self.0.lock().expect("noting a part does not panic")
    }
}

impl Finder {
    /// Where to note which parts of `file` are used. `None` unless a small archive is being made.
    pub fn usage(&self, wanted: &Wanted, file: &Opened) -> Option<Arc<Usage>> {
        if !self.search.notes_usage {
            return None;
        }
        let key =
            wanted.build_id.as_ref().map_or(file.path.display().to_string(), |id| id.to_string());
        let usage = self.ledger().usages.entry(key).or_default().clone();
        usage.parts().files.push((wanted.path.clone(), file.clone()));
        Some(usage)
    }

    /// Whether the files come from a small archive, and so lack what the recording did not need.
    pub fn has_excerpts(&self) -> bool {
        self.search.has_excerpts
    }

    pub fn used_parts(&self) -> Vec<Parts> {
        self.ledger().usages.values().map(|usage| usage.parts().clone()).collect()
    }

    /// Notes that an answer has named the generated code that starts at `start`.
    pub fn note_jit_name(&self, start: Address) {
        if self.search.notes_usage {
            self.ledger().named_jit_code.insert(start);
        }
    }

    pub fn named_jit_code(&self) -> BTreeSet<Address> {
        self.ledger().named_jit_code.clone()
    }

    /// The jitdumps, maps and logs that belong to the recording.
    pub fn used_jit_files(&self) -> Vec<PathBuf> {
        let ledger = self.ledger();
        let jit =
            ledger.used.values().filter(|used| matches!(used.kind, Kind::Jit | Kind::GivenJit));
        jit.map(|used| used.content.path().into()).collect()
    }
}
