//! What a small archive holds of each file: the parts that the recording has needed.

use std::ops::Range;
use std::sync::Arc;

use super::jit::JitFile;
use super::{Elf, kernel};
use crate::files::Finder;
use crate::files::archive::Excerpts;
use crate::model::Diagnostic;

/// `generated` has the addresses of the JITs' functions that are to keep their code.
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
        // What cannot be read is packed as it is, and gets the same message on opening.
        let excerpt = JitFile::open(&path).ok().and_then(|file| file.excerpt(&generated));
        excerpts.extend(excerpt.map(|bytes| (path, bytes.into())));
    }
    Ok(excerpts)
}

/// Why the function `name` has no code.
pub(super) fn left_out(name: &str) -> Diagnostic {
    Diagnostic::new(format!("this archive has no code of {name}, which was not sampled"))
        .with_remedy("make one without --small")
}
