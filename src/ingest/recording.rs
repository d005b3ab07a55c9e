//! A loaded profile, and the way from it to names, bytes and source.

use std::sync::Arc;

use super::code::{Code, Hit, Origin, Viewpoint};
use super::functions::Origins;
use super::history::Span;
use super::memory::{Memory, start_of};
use super::spaces::SpaceId;
use crate::code::{Body, Elf, Lines};
use crate::files::Finder;
use crate::files::archive::Unpacked;
use crate::model::{Address, Diagnostic, FunctionId, LinkAddress, Object, Profile, Site, SiteId};

/// A profile, and the way to the code that it names.
pub struct Recording {
    pub profile: Profile,
    pub(super) memory: Memory,
    pub(super) origins: Origins,
    /// The files of an archive last as long as this.
    pub(super) _unpacked: Option<Unpacked>,
}

/// A function that can be annotated, whether or not it was sampled, as one process saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct Routine {
    pub name: String,
    /// As [`crate::model::Symbol::signature`].
    pub signature: Option<String>,
    pub object: Object,
    pub address: Address,
    pub size: u32,
    /// Its entry in the profile, if it has one.
    pub function: Option<FunctionId>,
    needs_signature: bool,
    origin: Origin,
}

impl Routine {
    /// As [`crate::model::Symbol::label`].
    pub fn label(&self) -> &str {
        self.signature.as_deref().filter(|_| self.needs_signature).unwrap_or(&self.name)
    }
}

/// What lies at an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// The function or variable. A GOT slot has the name of the symbol that it is filled with.
    pub name: String,
    /// How far into it the address is.
    pub distance: u64,
    /// `None` for a variable.
    pub routine: Option<Routine>,
}

impl Recording {
    pub fn routine(&self, id: FunctionId) -> Routine {
        let function = &self.profile.functions[id];
        Routine {
            name: self.profile.symbols[function.symbol].name.to_string(),
            signature: self.profile.symbols[function.symbol].signature.as_deref().map(Into::into),
            object: self.profile.object_of(function.symbol).clone(),
            address: function.address,
            size: function.size,
            function: Some(id),
            needs_signature: self.profile.symbols[function.symbol].needs_signature,
            origin: self.origins.all[id],
        }
    }

    /// The code, or why there is none and how to get it.
    pub fn body(&self, routine: &Routine) -> Result<Body, Diagnostic> {
        let code = routine.origin.code;
        let body = match self.memory.body(code) {
            Some(Ok(body)) => Ok(self.with_patched_calls(body, routine)),
            Some(Err(missing)) => self.body_from_mapped_file(routine).ok_or(missing),
            None => Err(self.memory.explain(code, routine.address).unwrap_or_default()),
        };
        body.map(Body::within_limit)
    }

    /// Only a HotSpot log has comments, and they say where its calls are.
    fn with_patched_calls(&self, mut body: Body, routine: &Routine) -> Body {
        if !body.comments.is_empty()
            && let Some(later) =
                self.memory.jits.copied_bytes(routine.origin.viewpoint.space, routine.address)
        {
            crate::code::jit::patch_calls(&mut body, &later);
        }
        body
    }

    /// A perf map may name code that lies in the runtime's own file, as V8's builtins do.
    fn body_from_mapped_file(&self, routine: &Routine) -> Option<Body> {
        let Origin { code: Code::Jit { .. }, viewpoint } = routine.origin else { return None };
        let (elf, link) = self.memory.file_at(viewpoint, routine.address)?;
        Some(Body::new(elf.machine(), elf.read(link, routine.size as usize)?.to_vec()))
    }

    pub fn lines(&self, routine: &Routine) -> Lines {
        self.memory.lines(routine.origin.code)
    }

    /// Bytes at `address` as `routine` saw them, if a file has them.
    pub fn read(&self, routine: &Routine, address: Address, len: usize) -> Option<Vec<u8>> {
        let viewpoint = routine.origin.viewpoint;
        if viewpoint.space == SpaceId::KERNEL {
            return self.memory.kernel.read(address, len);
        }
        let read = |(elf, link): (&Elf, LinkAddress)| elf.read(link, len).map(<[u8]>::to_vec);
        let own = self.in_own_file(routine, address).and_then(read);
        own.or_else(|| self.memory.file_at(viewpoint, address).and_then(read))
    }

    /// What lay at `address` in the process of `routine` when it ran.
    pub fn locate(&self, routine: &Routine, address: Address) -> Option<Located> {
        let viewpoint = routine.origin.viewpoint;
        let hit = self.memory.find(viewpoint, address, &mut { Span::ALWAYS });
        let function = |hit: Hit| {
            let routine = self.routine_of(hit, viewpoint);
            let distance = self.distance(hit, address);
            Located { name: routine.name.clone(), distance, routine: Some(routine) }
        };
        match hit.code {
            Code::Unknown(_) | Code::Unnamed { .. } => {}
            _ => return Some(function(hit)),
        }
        let variable = |name, distance| Located { name, distance, routine: None };
        if viewpoint.space == SpaceId::KERNEL {
            return self
                .memory
                .kernel
                .locate(address)
                .map(|place| variable(place.name, place.distance));
        }
        // perf records no mappings of data, and a file on its own has none at all.
        let in_own_file = || {
            let (Code::Native { binary, .. } | Code::Unnamed { binary, .. }) = routine.origin.code
            else {
                return None;
            };
            let (elf, link) = self.in_own_file(routine, address)?;
            let place = elf.locate(link)?;
            Some(match place.function {
                Some(extent) => function(Hit::new(
                    Code::Native { binary, extent },
                    start_of(extent, link, address),
                )),
                None => variable(place.name, place.distance),
            })
        };
        in_own_file().or_else(|| matches!(hit.code, Code::Unnamed { .. }).then(|| function(hit)))
    }

    /// How far `address` is into the function of `hit`. Its file may know of a second entry, such as
    /// the local one of POWER's ELFv2, and then that counts as the start.
    fn distance(&self, hit: Hit, address: Address) -> u64 {
        let plain = address.0.wrapping_sub(hit.start.0);
        let told = match hit.code {
            Code::Kernel { .. } => self.memory.kernel.locate(address).map(|place| place.distance),
            code => self.memory.extent(code).and_then(|(elf, extent)| {
                let place = elf.locate(LinkAddress(extent.start.0.wrapping_add(plain)))?;
                place.function.map(|_| place.distance)
            }),
        };
        told.unwrap_or(plain)
    }

    /// The file that `routine` is in, and what that calls `address`.
    fn in_own_file(&self, routine: &Routine, address: Address) -> Option<(&Elf, LinkAddress)> {
        let (elf, extent) = self.memory.extent(routine.origin.code)?;
        let distance = address.0.wrapping_sub(routine.address.0);
        Some((elf, LinkAddress(extent.start.0.wrapping_add(distance))))
    }

    fn routine_of(&self, Hit { code, start, .. }: Hit, viewpoint: Viewpoint) -> Routine {
        self.origins.function(code).map(|function| self.routine(function)).unwrap_or_else(|| {
            Routine {
                name: self.memory.name(code),
                signature: None,
                needs_signature: false,
                object: self.memory.object(code.home()),
                address: start,
                size: self.memory.size(code),
                function: None,
                origin: Origin { code, viewpoint },
            }
        })
    }

    /// The functions inlined at `site`, the outermost first, without the one that they are in.
    pub fn inlined_at(&self, site: SiteId) -> Vec<Arc<str>> {
        let Site { function, offset } = self.profile.sites[site];
        let code = self.origins.all[function].code;
        if let Some((elf, extent)) = self.memory.extent(code) {
            return elf.inlined_at(LinkAddress(extent.start.0.wrapping_add(offset.0.into())));
        }
        match code {
            Code::Kernel { function, .. } => {
                self.memory.kernel.inlined_at(function.address.plus(offset))
            }
            // A jitdump's line table names no functions.
            Code::Jit { file, .. }
                if self.memory.jits.files[file].kind() == crate::code::jit::JitKind::HotSpotLog =>
            {
                let lines = self.memory.lines(code);
                lines
                    .at(offset)
                    .iter()
                    .rev()
                    .skip(1)
                    .filter_map(|frame| frame.function.clone())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The text of the source file that a line table calls `file`.
    pub fn source(&self, file: &str) -> Option<Arc<str>> {
        self.finder().source(file)
    }

    /// Work for another thread if debuginfod may have files that are missing. It fetches them, and
    /// returns whether loading again would find more.
    pub fn downloads(&self) -> Option<Box<dyn FnOnce() -> bool + Send>> {
        self.finder().downloads()
    }

    /// It knows which files the recording has used.
    pub fn finder(&self) -> &Arc<Finder> {
        &self.memory.binaries.finder
    }
}
