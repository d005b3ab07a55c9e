//! The kernel's code by run-time address, from vmlinux, the modules' files, kallsyms and kcore.
//!
//! A file is searched for only when an address needs it.

mod bpf;
mod files;
mod kallsyms;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use self::files::SearchResult;
pub(super) use self::kallsyms::lines_around;
use self::kallsyms::{Kallsyms, KallsymsSymbol};
use super::demangle::demangle;
use super::{Body, Elf, Extent, Lines, Name, Occupant};
use crate::files::{BuildId, Finder, Wanted, module_name};
use crate::model::{Address, Diagnostic, Endian, LinkAddress, Machine};
use crate::store::SharedSort;

/// What a recording says about its kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelImage {
    pub build_id: Option<BuildId>,
    /// A symbol such as `_text`, and its address in the recorded boot. The address is 0 if the
    /// kernel hid it from perf.
    pub reference: Option<(String, Address)>,
    /// The end of the kernel's mapping.
    pub end: Option<Address>,
    /// `uname -r`.
    pub release: Option<String>,
    pub machine: Option<Machine>,
}

#[derive(Clone, Debug)]
pub struct KernelModule {
    pub file: Wanted,
    pub start: Address,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelFunction {
    pub address: Address,
    pub size: u32,
    /// Its extent in vmlinux or in its module. `None` if its name comes from kallsyms.
    extent: Option<Extent>,
}

pub struct Kernel {
    finder: Arc<Finder>,
    image: KernelImage,
    vmlinux: OnceLock<SearchResult<MappedElf>>,
    downloaded: OnceLock<Option<MappedElf>>,
    kallsyms: OnceLock<SearchResult<Kallsyms>>,
    kcore: OnceLock<Option<Elf>>,
    /// The code of each function of the BPF programs that the recording has.
    bpf: FxHashMap<Address, Arc<[u8]>>,
    /// In order of address.
    modules: Vec<Module>,
    /// The addresses of the symbols that modules can refer to, by the hash of their names.
    exports: OnceLock<FxHashMap<u64, Address>>,
}

struct Module {
    mapping: KernelModule,
    name: String,
    file: OnceLock<Result<MappedElf, Diagnostic>>,
}

/// A file, and the offset from its link addresses to its run-time addresses.
struct MappedElf {
    elf: Elf,
    slide: u64,
}

impl MappedElf {
    fn link(&self, address: Address) -> LinkAddress {
        LinkAddress(address.0.wrapping_sub(self.slide))
    }

    fn function(&self, extent: Extent) -> KernelFunction {
        let address = Address(extent.start.0.wrapping_add(self.slide));
        KernelFunction { address, size: extent.size, extent: Some(extent) }
    }
}

impl Kernel {
    pub fn new(finder: &Arc<Finder>, image: KernelImage, mut modules: Vec<KernelModule>) -> Self {
        modules.shared_sort_by_key(|module| module.start);
        let modules = modules.into_iter().map(|mapping| Module {
            name: module_name(&mapping.file.path),
            mapping,
            file: OnceLock::new(),
        });
        Self {
            finder: finder.clone(),
            image,
            vmlinux: OnceLock::new(),
            downloaded: OnceLock::new(),
            kallsyms: OnceLock::new(),
            kcore: OnceLock::new(),
            bpf: FxHashMap::default(),
            modules: modules.collect(),
            exports: OnceLock::new(),
        }
    }

    /// `programs` is the content of the recording's `BPF_PROG_INFO` feature.
    pub fn set_bpf_programs(&mut self, programs: &[u8], endian: Endian) {
        self.bpf = bpf::functions(programs, endian).into_iter().collect();
    }

    /// The code of a function as it was in memory, if the recording has it as a BPF program or in
    /// kcore.
    pub fn generated_body(&self, address: Address, size: u32) -> Option<Body> {
        let of_bpf = || Some(Body::new(self.image.machine?, self.bpf.get(&address)?.to_vec()));
        of_bpf().or_else(|| {
            let kcore = self.kcore()?;
            let bytes = kcore.read(LinkAddress(address.0), size as usize)?;
            // perf copies one range for all modules, with zeros where nothing was loaded yet.
            bytes.iter().any(|&byte| byte != 0).then(|| Body::new(kcore.machine(), bytes.to_vec()))
        })
    }

    pub fn function_at(&self, address: Address) -> Option<KernelFunction> {
        self.first_answer(
            address,
            |file| file.elf.function_at(file.link(address)).map(|extent| file.function(extent)),
            |listed| listed_function(&listed),
        )
    }

    /// The function or variable that holds `address`.
    pub fn locate(&self, address: Address) -> Option<Occupant<KernelFunction>> {
        let in_file = |file: &MappedElf| {
            let Occupant { name, distance, function } = file.elf.locate(file.link(address))?;
            let function = function.map(|extent| file.function(extent));
            Some(Occupant { name, distance, function })
        };
        self.first_answer(address, in_file, |listed| {
            let distance = address.0 - listed.address.0;
            let function = listed_function(&listed);
            Some(Occupant { name: listed_name(&listed), distance, function })
        })
    }

    pub fn name(&self, function: KernelFunction) -> String {
        self.full_name(function).plain
    }

    pub fn full_name(&self, function: KernelFunction) -> Name {
        let name = match function.extent {
            Some(extent) => self.file_at(function.address).ok().map(|it| it.elf.full_name(extent)),
            None => (self.listed_at(function.address))
                .map(|listed| Name::of(&String::from_utf8_lossy(listed.name))),
        };
        name.unwrap_or_else(|| function.address.to_string().into())
    }

    /// Why [`Self::body`] will fail, if that is known without waiting for a download.
    pub fn why_no_code(&self, function: KernelFunction) -> Option<Diagnostic> {
        if self.generated_body(function.address, function.size).is_some() {
            return None;
        }
        let needs_vmlinux =
            self.module_at(function.address).is_none() && self.vmlinux().found.is_none();
        if needs_vmlinux && self.image.build_id.is_some() && self.finder.waits_for_downloads() {
            return None;
        }
        self.code(function).err()
    }

    pub fn body(&self, function: KernelFunction) -> Result<Body, Diagnostic> {
        if let Some(body) = self.generated_body(function.address, function.size) {
            return Ok(body);
        }
        let (elf, extent) = self.code(function)?;
        let body = elf.body_at(extent, function.address, |name, _| self.export(name))?;
        let caveat =
            "the kernel patches its code as it runs, and this is the unpatched code from its file";
        Ok(Body { caveat: Some(caveat.into()), ..body })
    }

    pub fn lines(&self, function: KernelFunction) -> Lines {
        self.code(function).map(|(elf, extent)| elf.lines(extent)).unwrap_or_default()
    }

    /// The functions inlined at `address`, the outermost first. The function that contains them is
    /// left out.
    pub fn inlined_at(&self, address: Address) -> Vec<Arc<str>> {
        let inlined = || {
            let function = self.function_at(address)?;
            let (elf, extent) = self.code(function).ok()?;
            let distance = address.0.wrapping_sub(function.address.0);
            Some(elf.inlined_at(LinkAddress(extent.start.0.wrapping_add(distance))))
        };
        inlined().unwrap_or_default()
    }

    /// Reads from kcore or vmlinux. A module's data cannot be read from its file, because its
    /// address is not recorded.
    pub fn read(&self, address: Address, len: usize) -> Option<Vec<u8>> {
        if let Some(bytes) = self.kcore().and_then(|kcore| kcore.read(LinkAddress(address.0), len))
        {
            return Some(bytes.to_vec());
        }
        let file = self.module_at(address).is_none().then(|| self.any_vmlinux())??;
        file.elf.read(file.link(address), len).map(<[u8]>::to_vec)
    }

    /// Why [`Self::function_at`] has no answer for `address`.
    pub fn why_unnamed(&self, address: Address) -> Diagnostic {
        if let Some(Err(missing)) = self.module_at(address).map(|module| self.module_file(module)) {
            return missing.clone();
        }
        let vmlinux = self.vmlinux();
        let kallsyms = self.kallsyms();
        if self.any_vmlinux().is_some() || kallsyms.found.is_some() {
            let cause =
                "kernel samples lie outside the known symbols, as in a BPF program or a module";
            let remedy = "pass --kallsyms a copy of /proc/kallsyms made in the recorded boot";
            return Diagnostic::new(cause).with_remedy(remedy);
        }
        kallsyms.missed.clone().unwrap_or_else(|| {
            let missed = vmlinux.missed.as_ref().map_or("", |missed| &missed.cause);
            let remedy = "pass --vmlinux FILE, or --kallsyms a copy of the recorded machine's /proc/kallsyms";
            Diagnostic::new(format!("the kernel has no symbols: {missed}")).with_remedy(remedy)
        })
    }

    /// The problems with the files that have been needed so far, other than missing files.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let vmlinux = self.vmlinux.get();
        let refused = [
            vmlinux.map(|result| &result.refused),
            self.kallsyms.get().map(|result| &result.refused),
        ];
        let mut diagnostics: Vec<_> = refused.into_iter().flatten().flatten().cloned().collect();
        if vmlinux.is_none_or(|result| result.found.is_none()) {
            diagnostics
                .extend(self.kallsyms.get().and_then(|result| result.found.as_ref()?.caveat()));
        } else if self.reference().is_none() {
            let cause = "the recording does not say where the kernel was loaded, so its names are wrong if it was moved (KASLR)";
            diagnostics.push(
                Diagnostic::new(cause)
                    .with_remedy("record as root, or with kernel.kptr_restrict=0"),
            );
        }
        diagnostics
    }

    /// Tries the sources of names, the best first. For the kernel that is vmlinux, which has sizes.
    /// For a module it is kallsyms, which knows where the loader put each section.
    fn first_answer<T>(
        &self,
        address: Address,
        in_file: impl Fn(&MappedElf) -> Option<T>,
        in_list: impl Fn(KallsymsSymbol) -> Option<T>,
    ) -> Option<T> {
        if let Some(module) = self.module_at(address) {
            let listed = self.listed_at(address).filter(|listed| {
                // If the module was loaded again after the list was made, the list has it at
                // another address, and may have another module here.
                listed.module == module.name.as_bytes() && listed.address >= module.mapping.start
            });
            return listed
                .and_then(in_list)
                .or_else(|| in_file(self.module_file(module).as_ref().ok()?));
        }
        self.vmlinux().found.as_ref().and_then(&in_file).or_else(|| match &self.kallsyms().found {
            Some(kallsyms) => in_list(kallsyms.at(address)?),
            None => in_file(self.any_vmlinux()?),
        })
    }

    /// The file that has the code of `function`, and its extent in that file.
    fn code(&self, function: KernelFunction) -> Result<(&Elf, Extent), Diagnostic> {
        let listed = function.extent.is_none().then(|| self.listed_at(function.address)).flatten();
        let module = listed.map(|listed| listed.module).filter(|module| !module.is_empty());
        let is_mapped = self.module_at(function.address).is_some();
        if !is_mapped && let Some(module) = module {
            let name = self.name(function);
            let module = String::from_utf8_lossy(module);
            let missing = Diagnostic::new(format!("no file holds the code of {name} [{module}]"));
            return Err(match &*module {
                "bpf" => missing.with_remedy("record as root with `perf record --kcore`"),
                _ => missing,
            });
        }
        let file = self.file_at(function.address)?;
        let start = file.link(function.address);
        let extent = match (function.extent, listed) {
            (Some(extent), _) => Some(extent),
            (None, Some(listed)) if is_mapped => file
                .elf
                .functions_named(listed.name)
                .min_by_key(|extent| extent.start.0.abs_diff(start.0)),
            _ => file.elf.read(start, 1).map(|_| Extent::unnamed(start, function.size)),
        };
        let missing = || {
            Diagnostic::new(format!("the kernel's files lack the code of {}", self.name(function)))
        };
        Ok((&file.elf, extent.ok_or_else(missing)?))
    }

    fn file_at(&self, address: Address) -> Result<&MappedElf, Diagnostic> {
        match self.module_at(address) {
            Some(module) => self.module_file(module).as_ref().map_err(Diagnostic::clone),
            None => self.any_vmlinux().ok_or_else(|| {
                let SearchResult { refused, missed, .. } = self.vmlinux();
                refused.as_ref().or(missed.as_ref()).cloned().unwrap_or_default()
            }),
        }
    }

    fn module_at(&self, address: Address) -> Option<&Module> {
        let before =
            &self.modules[..self.modules.partition_point(|module| module.mapping.start <= address)];
        before.last().filter(|module| address.0 - module.mapping.start.0 < module.mapping.size)
    }

    fn module_file<'a>(&self, module: &'a Module) -> &'a Result<MappedElf, Diagnostic> {
        module.file.get_or_init(|| {
            let KernelModule { file, start, .. } = &module.mapping;
            let elf = Elf::of_kernel(&self.finder, &file.path, self.finder.module(file)?)?;
            Ok(MappedElf { elf, slide: start.0 })
        })
    }

    fn listed_at(&self, address: Address) -> Option<KallsymsSymbol<'_>> {
        self.kallsyms().found.as_ref()?.at(address)
    }

    fn export(&self, name: &[u8]) -> Option<Address> {
        let exports = self.exports.get_or_init(|| {
            let listed = self.kallsyms().found.iter().flat_map(Kallsyms::symbols);
            let linked = self.vmlinux().found.iter().flat_map(|file| {
                file.elf.globals().map(|(name, at)| (name, Address(at.0.wrapping_add(file.slide))))
            });
            listed.chain(linked).map(|(name, at)| (FxBuildHasher.hash_one(name), at)).collect()
        });
        exports.get(&FxBuildHasher.hash_one(name)).copied()
    }
}

fn listed_function(listed: &KallsymsSymbol) -> Option<KernelFunction> {
    let &KallsymsSymbol { address, size, is_code, .. } = listed;
    is_code.then_some(KernelFunction { address, size, extent: None })
}

fn listed_name(listed: &KallsymsSymbol) -> String {
    demangle(&String::from_utf8_lossy(listed.name)).into()
}
