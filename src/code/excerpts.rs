//! Makes the excerpts that `archive --small` stores: of each file, only the parts that the
//! recording needs.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::jit::JitFile;
use super::{Elf, kernel};
use crate::files::Finder;
use crate::files::archive::Excerpts;
use crate::model::Diagnostic;
use crate::work::parallel;

/// `generated` has the address ranges of the JIT functions whose code is to be kept.
pub fn excerpts(finder: &Arc<Finder>, generated: &[Range<u64>]) -> Result<Excerpts, Diagnostic> {
    let parts = finder.used_parts();
    let files = parts.iter().flat_map(|parts| parts.files.iter().map(move |file| (parts, file)));
    let mut files = Vec::from_iter(files);
    // Each core takes the next file when it is free, so the largest should not come last.
    files.sort_by_key(|(_, (_, file))| Reverse(file.bytes.len()));
    let excerpts = parallel::map(&files, |&(parts, (path, file))| {
        if file.bytes.starts_with(&object::elf::ELFMAG) {
            Elf::excerpts(finder, path, file, parts)
        } else {
            Ok(vec![(file.path.clone(), kernel::lines_around(file, parts).into())])
        }
    });
    let excerpts = excerpts.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut excerpts = Excerpts::from_iter(excerpts.into_iter().flatten());
    let generated = generated.iter().map(|range| (range.clone(), ())).collect();
    let named = finder.named_jit_code().into_iter();
    let named = named.map(|start| (start.0..start.0.saturating_add(1), ())).collect();
    for path in finder.used_jit_files() {
        // A file that cannot be read may hold anything, so nothing of it is packed.
        let excerpt = JitFile::open(&path).ok().and_then(|file| file.excerpt(&generated, &named));
        excerpts.insert(path, excerpt.unwrap_or_default().into());
    }
    Ok(excerpts)
}

/// The message for a function whose code was left out of a small archive.
pub(super) fn left_out(name: &str) -> Diagnostic {
    Diagnostic::new(format!("this archive has no code of {name}, which was not sampled"))
        .with_remedy("make one without --small")
}
