//! Makes the excerpts that `archive --small` stores: of each file, only the parts that the
//! recording needs.

use std::ops::Range;
use std::sync::Arc;

use super::jit::JitFile;
use super::{Elf, kernel};
use crate::files::Finder;
use crate::files::archive::Excerpts;
use crate::model::Diagnostic;

/// `generated` has the address ranges of the JIT functions whose code is to be kept.
pub fn excerpts(finder: &Arc<Finder>, generated: &[Range<u64>]) -> Result<Excerpts, Diagnostic> {
    let mut excerpts = Excerpts::default();
    for parts in finder.used_parts() {
        for (path, file) in &parts.files {
            if file.bytes.starts_with(&object::elf::ELFMAG) {
                excerpts.extend(Elf::excerpts(finder, path, file, &parts)?);
            } else {
                excerpts.insert(file.path.clone(), kernel::lines_around(file, &parts).into());
            }
        }
    }
    let generated = generated.iter().map(|range| (range.clone(), ())).collect();
    for path in finder.used_jit_files() {
        // A file that cannot be read is packed whole, so the archive gives the same message.
        let excerpt = JitFile::open(&path).ok().and_then(|file| file.excerpt(&generated));
        excerpts.extend(excerpt.map(|bytes| (path, bytes.into())));
    }
    Ok(excerpts)
}

/// The message for a function whose code was left out of a small archive.
pub(super) fn left_out(name: &str) -> Diagnostic {
    Diagnostic::new(format!("this archive has no code of {name}, which was not sampled"))
        .with_remedy("make one without --small")
}
