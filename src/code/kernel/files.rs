//! Finds the vmlinux, kallsyms and kcore that match a recording.

use super::kallsyms::{self, Kallsyms};
use super::{Kernel, MappedElf};
use crate::code::Elf;
use crate::files::{Opened, Wanted};
use crate::model::{Address, Diagnostic};

/// The result of looking for a file in several places.
pub struct SearchResult<T> {
    pub found: Option<T>,
    /// Why the file that a flag names was not used.
    pub refused: Option<Diagnostic>,
    /// Why no other file was used.
    pub missed: Option<Diagnostic>,
}

impl Kernel {
    pub(super) fn reference(&self) -> Option<(&str, Address)> {
        let (name, address) = self.image.reference.as_ref()?;
        (address.0 != 0).then_some((name, *address))
    }

    /// The address of the symbol at which perf ended the kernel's mapping, if kallsyms must have it.
    fn end_symbol(&self) -> Option<Address> {
        /// Without such a symbol, perf extends the mapping to the first module or to the end of memory.
        const MAX_KERNEL_SIZE: u64 = 256 << 20;
        let end = self.image.end?;
        let is_extended = end.0.wrapping_sub(self.reference()?.1.0) > MAX_KERNEL_SIZE
            || self.modules.iter().any(|module| module.mapping.start == end);
        (!is_extended && !self.finder.has_excerpts()).then_some(end)
    }

    fn wanted(&self) -> Wanted {
        Wanted {
            path: "vmlinux".into(),
            build_id: self.image.build_id.clone(),
            machine: self.image.machine,
            inode: None,
        }
    }

    pub(super) fn vmlinux(&self) -> &SearchResult<MappedElf> {
        self.vmlinux.get_or_init(|| {
            let wanted = self.wanted();
            let release = self.image.release.as_deref();
            let others = std::iter::once_with(|| self.finder.vmlinux(&wanted, release));
            let given = self.finder.given_vmlinux(&wanted);
            let given_path = given.iter().flatten().next().map(|file| file.path.clone());
            search(given, others, |found| {
                let is_given = given_path.as_ref() == Some(&found.path);
                self.relocate(found, is_given)
            })
        })
    }

    /// The vmlinux on this machine, or else one from debuginfod.
    pub(super) fn any_vmlinux(&self) -> Option<&MappedElf> {
        let download = || self.relocate(self.finder.download_vmlinux(&self.wanted())?, false).ok();
        self.vmlinux().found.as_ref().or_else(|| self.downloaded.get_or_init(download).as_ref())
    }

    /// The copy of the kernel's memory that `perf record --kcore` makes.
    pub(super) fn kcore(&self) -> Option<&Elf> {
        let open = || Elf::of_kernel(&self.finder, "kcore", self.finder.kcore()?).ok();
        self.kcore.get_or_init(open).as_ref()
    }

    /// `is_given` says that the user has named the file with `--vmlinux`.
    fn relocate(&self, vmlinux: Opened, is_given: bool) -> Result<MappedElf, Diagnostic> {
        /// A kernel that has one of these symbols can be loaded at a random address.
        const KASLR_SYMBOLS: [&str; 4] =
            ["kaslr_get_random_long", "kaslr_early_init", "kaslr_init", "__kaslr_offset"];
        let path = vmlinux.path.clone();
        let elf = Elf::of_kernel(&self.finder, "vmlinux", vmlinux)?;
        let unusable = |problem: String| {
            let remedy = "pass --vmlinux the unstripped image of the recorded kernel";
            Diagnostic::new(format!("{} {problem}", path.display())).with_remedy(remedy)
        };
        let Some((name, recorded)) = self.reference() else {
            if !is_given && KASLR_SYMBOLS.iter().any(|name| elf.address_of(name).is_some()) {
                let cause = format!(
                    "{} is not used, since the recording does not say where KASLR put the kernel",
                    path.display()
                );
                let remedy =
                    "record as root, or pass it with --vmlinux if the kernel ran with nokaslr";
                return Err(Diagnostic::new(cause).with_remedy(remedy));
            }
            return Ok(MappedElf { elf, slide: 0 });
        };
        let linked =
            elf.address_of(name).ok_or_else(|| unusable(format!("has no symbol {name}")))?;
        let slide = recorded.0.wrapping_sub(linked.0);
        if slide % kallsyms::PAGE != 0 {
            return Err(unusable("is from another kernel".into()));
        }
        Ok(MappedElf { elf, slide })
    }

    pub(super) fn kallsyms(&self) -> &SearchResult<Kallsyms> {
        self.kallsyms.get_or_init(|| {
            let others = self.finder.kallsyms(self.image.build_id.as_ref()).map(Ok);
            let mut result = search(self.finder.given_kallsyms(), others, |found| {
                Kallsyms::parse(found, self.reference(), self.end_symbol())
            });
            if let Some(kallsyms) = &mut result.found {
                self.finder.note_kallsyms(kallsyms.file());
                if let Some(usage) = self.finder.usage(&Wanted::default(), kallsyms.file()) {
                    kallsyms.note_in(usage, self.reference().map(|(name, _)| name));
                }
            }
            result
        })
    }
}

/// Returns the first file that `read` accepts. It tries the file that a flag has `given`, and then
/// the `others`.
fn search<T>(
    given: Option<Result<Opened, Diagnostic>>,
    others: impl Iterator<Item = Result<Opened, Diagnostic>>,
    read: impl Fn(Opened) -> Result<T, Diagnostic>,
) -> SearchResult<T> {
    let refused = match given.map(|given| given.and_then(&read)) {
        Some(Ok(found)) => return SearchResult { found: Some(found), refused: None, missed: None },
        refused => refused.and_then(Result::err),
    };
    let mut missed = None;
    for other in others {
        match other.and_then(&read) {
            Ok(found) => return SearchResult { found: Some(found), refused, missed: None },
            Err(why) => _ = missed.get_or_insert(why),
        }
    }
    SearchResult { found: None, refused, missed }
}
