//! Makes the excerpts that `archive --small` stores: of each file, only the parts that the
//! recording needs.

use std::cmp::Reverse;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::jit::{JitFile, JitKind};
use super::ranges::Ranges;
use super::{Elf, kernel};
use crate::files::archive::Excerpts;
use crate::files::{self, Finder};
use crate::model::Diagnostic;
use crate::store::SharedSort;
use crate::work::parallel;

/// `generated` has the address ranges of the JIT functions whose code is to be kept.
pub fn excerpts(finder: &Arc<Finder>, generated: &[Range<u64>]) -> Result<Excerpts, Diagnostic> {
    let parts = finder.used_parts();
    let files = parts.iter().flat_map(|parts| parts.files.iter().map(move |file| (parts, file)));
    let mut files = Vec::from_iter(files);
    // Each core takes the next file when it is free, so the largest should not come last.
    files.shared_sort_by_key(|(_, (_, file))| Reverse(file.bytes.len()));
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

/// Makes an archive of any size leave out the text of the scripts in V8's logs.
pub fn withhold_scripts(finder: &Finder) {
    for path in finder.used_jit_files() {
        let mut head = Vec::new();
        _ = files::open_regular(&path).and_then(|file| file.take(64).read_to_end(&mut head));
        if JitKind::of(&head) == Some(JitKind::V8Log) {
            let nothing = Ranges::from_iter([]);
            let excerpt = JitFile::open(&path).ok().and_then(|log| log.excerpt(&nothing, &nothing));
            finder.pack_instead(&path, excerpt.unwrap_or_default().into());
        }
    }
}

/// The message for a function whose code was left out of a small archive.
pub(super) fn left_out(name: &str) -> Diagnostic {
    Diagnostic::new(format!("this archive has no code of {name}, which was not sampled"))
        .with_remedy("make one without --small")
}
