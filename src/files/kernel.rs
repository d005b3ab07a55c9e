//! Finds the kernel's image, its list of symbols and its modules.

use std::path::{Path, PathBuf};

use super::archive::RECORDING;
use super::finder::{DEBUG_ROOT, SYMFS};
use super::ledger::{Kind, Packed, rooted};
use super::selection::{Need, Selection};
use super::{BuildId, Finder, Opened, Wanted};
use crate::model::Diagnostic;
use crate::words::base_name;

/// A real kallsyms has about 15 MB.
const MAX_KALLSYMS_SIZE: u64 = 1 << 30;

impl Finder {
    /// The image that `--vmlinux` names, if the flag was given.
    pub fn given_vmlinux(&self, kernel: &Wanted) -> Option<Result<Opened, Diagnostic>> {
        let path = self.search.vmlinux.as_ref()?;
        let mut selection = Selection::new(kernel, Need::Code);
        let Some(found) = selection.first([path.clone()]) else {
            let refusal =
                selection.refusal.unwrap_or_else(|| format!("{} is not a file", path.display()));
            let remedy = match &kernel.build_id {
                Some(id) => format!("pass the uncompressed vmlinux with the build id {id}"),
                None => "pass the uncompressed vmlinux of the recorded kernel".into(),
            };
            return Some(Err(Diagnostic::new(format!("--vmlinux {refusal}")).with_remedy(remedy)));
        };
        self.note_elf(Kind::Kernel, "vmlinux".into(), kernel, &found);
        Some(Ok(found))
    }

    /// The image of `kernel`, whose `uname -r` is `release`, if this machine has it.
    pub fn vmlinux(&self, kernel: &Wanted, release: Option<&str>) -> Result<Opened, Diagnostic> {
        let id = kernel.build_id.as_ref();
        let mut installed = vec![PathBuf::from("/boot/vmlinux")];
        if let Some(release) = release {
            installed.extend([
                format!("/boot/vmlinux-{release}").into(),
                format!("{DEBUG_ROOT}/boot/vmlinux-{release}").into(),
                format!("{DEBUG_ROOT}/lib/modules/{release}/vmlinux").into(),
                format!("/lib/modules/{release}/build/vmlinux").into(),
                format!("/lib/modules/{release}/vmlinux").into(),
            ]);
        }
        let mut selection = Selection::new(kernel, Need::Code);
        let mut brought = self.brought_along("vmlinux".as_ref());
        brought.extend(installed.iter().flat_map(|path| self.brought_along(path)));
        let found = selection
            .first(brought)
            .or_else(|| self.indexed(&mut selection, id?, "elf"))
            .or_else(|| {
                installed.push(Path::new(DEBUG_ROOT).join(id?.link(".debug")));
                // The host's kernels are expected to differ, so a mismatch here is not reported.
                Selection::new(kernel, Need::Code)
                    .first(installed.iter().filter_map(|path| self.host.path(path)))
            })
            .or_else(|| self.renamed_copy(kernel));
        let Some(found) = found else {
            let remedy = "pass --vmlinux FILE, install the kernel's debug package, or set \
                          DEBUGINFOD_URLS";
            return Err(self.miss(Kind::Kernel, kernel, selection.refusal, remedy));
        };
        self.note_elf(Kind::Kernel, "vmlinux".into(), kernel, &found);
        Ok(found)
    }

    /// Downloads the image of `kernel` from debuginfod. It can be a gigabyte, so callers should not
    /// fetch it only for names that kallsyms has too.
    pub fn download_vmlinux(&self, kernel: &Wanted) -> Option<Opened> {
        // Servers offer vmlinux as a debug file, but it has the code too.
        let found = self.debuginfod.binary(kernel.build_id.as_ref()?, Need::Debug)?;
        self.note_elf(Kind::Kernel, "vmlinux".into(), kernel, &found);
        Some(found)
    }

    /// The list that `--kallsyms` names, if the flag was given. It may be `/proc/kallsyms`.
    pub fn given_kallsyms(&self) -> Option<Result<Opened, Diagnostic>> {
        let path = self.search.kallsyms.as_ref()?;
        Some(Opened::read(path, MAX_KALLSYMS_SIZE).map_err(|error| {
            Diagnostic::new(format!("--kallsyms {} cannot be read: {error}", path.display()))
        }))
    }

    /// The kallsyms files that may belong to the kernel with the build id `id`, the likeliest
    /// first. Each is read only when the iterator reaches it.
    pub fn kallsyms<'a>(&'a self, id: Option<&'a BuildId>) -> impl Iterator<Item = Opened> + 'a {
        let mut paths = self.brought_along("/proc/kallsyms".as_ref());
        // `--symfs /` must not bring in the host's symbols.
        paths.retain(|path| path != Path::new("/proc/kallsyms"));
        // `perf record --kcore` saves a copy here.
        paths.push(self.recording.join("kcore_dir/kallsyms"));
        paths.extend(id.into_iter().flat_map(|id| self.cache.paths(id, "kallsyms")));
        let running = move || {
            let running = self.host.kernel_build_id()?;
            id?.matches(&running).then(|| self.host.kallsyms())?
        };
        let packed = std::iter::once_with(move || self.cache.packed(id?, "kallsyms"));
        let opened = paths.into_iter().map(|path| Opened::open(path).ok());
        let opened =
            opened.map(|list| list.filter(|it| it.bytes.len() as u64 <= MAX_KALLSYMS_SIZE));
        opened.chain(packed).chain(std::iter::once_with(running)).flatten()
    }

    /// The kernel's code as it was in memory, which `perf record --kcore` puts into the recording.
    pub fn kcore(&self) -> Option<Opened> {
        const PATH: &str = "kcore_dir/kcore";
        let found = Opened::open(self.recording.join(PATH)).ok()?;
        self.note(
            Kind::Kernel,
            Path::new(RECORDING).join(PATH),
            "kcore",
            Packed::Read(found.clone()),
        );
        Some(found)
    }

    /// Records which kallsyms was used, so that an archive can include it.
    pub fn note_kallsyms(&self, list: &Opened) {
        self.note(Kind::Kernel, "kallsyms".into(), "kallsyms", Packed::Read(list.clone()));
    }

    /// A kernel module, decompressed. It may be recorded by its path, or only as `[name]`.
    pub fn module(&self, module: &Wanted) -> Result<Opened, Diagnostic> {
        let id = module.build_id.as_ref();
        let plain = match module.path.rfind(".ko") {
            Some(end) => format!("{}.ko", &module.path[..end]),
            None => format!("{}.ko", module_name(&module.path)),
        };
        let forms = ["", ".xz", ".zst", ".gz"].map(|end| PathBuf::from(format!("{plain}{end}")));
        let mut selection = Selection::new(module, Need::Code);
        let found = selection
            .first(forms.iter().flat_map(|form| self.brought_along(form)))
            .or_else(|| self.indexed(&mut selection, id?, "elf"))
            .or_else(|| {
                selection.first(forms.iter().filter_map(|form| id.and(self.host.path(form))))
            })
            .or_else(|| self.renamed_copy(module))
            .or_else(|| self.debuginfod.binary(id?, Need::Code));
        let Some(found) = found else {
            let remedy = "copy the .ko file beside the recording, or pass --symfs DIR";
            return Err(self.miss(Kind::Kernel, module, selection.refusal, remedy));
        };
        self.note_elf(Kind::Kernel, rooted(SYMFS, plain), module, &found);
        Ok(found)
    }
}

/// The kernel's name for a module, given its path or its name in `[brackets]`.
pub fn module_name(path: &str) -> String {
    let name = base_name(path).trim_matches(['[', ']']);
    name.rfind(".ko").map_or(name, |end| &name[..end]).replace('-', "_")
}
