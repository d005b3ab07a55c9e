//! A loaded recording: its profile, and the lookup of names, bytes and source lines.

pub mod alone;
mod compilations;
mod data;
mod diagnose;
mod facts;
mod namesakes;
mod own_code;
mod redact;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;

pub use compilations::{Deopt, GeneratedCode};
pub use data::DataSymbol;
pub use diagnose::diagnose;
pub use facts::ObjectKey;
pub use namesakes::distinguish;

use super::journal::Excerpt;
use super::owners::{AddressMap, CodeRef, Hit, Origin, SpaceAtTime, SpaceId, start_of};
use super::samples::Origins;
use crate::code::jit::patch_calls;
use crate::code::{Body, Content, Elf, Lines};
use crate::files::archive::Unpacked;
use crate::files::{Finder, Readers, write_whole};
use crate::model::{
    Address, Diagnostic, FunctionId, LinkAddress, Object, ObjectId, Profile, Site, SiteId,
};
use crate::store::Table;

/// A profile, with access to the code that it names. It never changes. An input that grows gives
/// one such snapshot after another.
pub struct Recording {
    pub profile: Profile,
    pub completeness: Completeness,
    map: Arc<AddressMap>,
    origins: Origins,
    /// A process and a time in which each site was seen. It is filled only if addresses were requested.
    pub(super) viewpoints: Table<SiteId, SpaceAtTime>,
    /// The records that the profile was made of, if they came through a pipe and were kept.
    pub(super) records: Option<Excerpt>,
    /// This is set if the samples are charged to the user's own code.
    pub(super) charged: Option<own_code::Charged>,
    /// The unpacked files of an archive are removed when the last snapshot drops this.
    pub(super) _unpacked: Option<Arc<Unpacked>>,
}

/// How much of its input a snapshot has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    /// The input has ended.
    Whole,
    /// The snapshot has the samples in the first `read` bytes of a file.
    Partial { read: u64, total: u64 },
    /// The input is a pipe that is still open. `is_behind` says that the loader has not caught up
    /// with the pipe since the last snapshot.
    Growing { is_behind: bool },
}

/// A function that can be annotated, whether or not it was sampled, as one process saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionRef {
    pub name: String,
    /// As [`crate::model::Symbol::signature`].
    pub signature: Option<String>,
    pub object: Object,
    pub address: Address,
    pub size: u32,
    /// The function's entry in the profile, if it has one.
    pub function: Option<FunctionId>,
    needs_signature: bool,
    origin: Origin,
}

impl FunctionRef {
    /// Whether this is a function, and not the row that collects unresolved samples.
    pub fn is_resolved(&self) -> bool {
        self.size > 0
    }

    /// As [`crate::model::Symbol::label`].
    pub fn label(&self) -> &str {
        match &self.signature {
            Some(signature) if self.needs_signature => signature,
            _ => &self.name,
        }
    }
}

/// What lies at an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// The function or variable. A GOT slot has the name of the symbol that it is filled with.
    pub name: String,
    /// The distance of the address from the start of the function or variable.
    pub distance: u64,
    /// `None` for a variable.
    pub function_ref: Option<FunctionRef>,
}

impl Recording {
    pub(super) fn new(profile: Profile, map: Arc<AddressMap>, origins: Origins) -> Self {
        Self {
            profile,
            completeness: Completeness::Whole,
            map,
            origins,
            viewpoints: Table::default(),
            records: None,
            charged: None,
            _unpacked: None,
        }
    }

    /// Carries `function_ref` over from an earlier snapshot of the same input to this one.
    pub fn same_function_ref(&self, function_ref: &FunctionRef) -> FunctionRef {
        match self.origins.function(function_ref.origin.code) {
            Some(function) => self.function_ref(function),
            None => FunctionRef { function: None, ..function_ref.clone() },
        }
    }

    /// Writes this snapshot's records as a recording of their own.
    pub fn write_records(&self, path: &Path) -> anyhow::Result<()> {
        let records = self.records.as_ref().context("only what comes through a pipe is kept")?;
        let written = write_whole(path, Readers::Owner, |out| records.write(out));
        written.with_context(|| format!("cannot write the samples to {}", path.display()))
    }

    pub fn function_ref(&self, id: FunctionId) -> FunctionRef {
        let function = &self.profile.functions[id];
        FunctionRef {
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
    pub fn body(&self, function_ref: &FunctionRef) -> Result<Body, Diagnostic> {
        let code = function_ref.origin.code;
        let body = match self.map.body(code) {
            Some(Ok(body)) if matches!(code, CodeRef::Jit { .. }) && body.is_blank() => {
                self.copy_of_blank(body, function_ref)
            }
            Some(Ok(body)) => Ok(self.with_patched_calls(body, function_ref)),
            Some(Err(missing)) => self.body_from_mapped_file(function_ref).ok_or(missing),
            None => {
                Err(self.map.explain(function_ref.origin, function_ref.address).unwrap_or_default())
            }
        };
        body.map(Body::within_limit)
    }

    /// Fills a body of zeros from the code that `jittui record` copied. Julia 1.12 announces many
    /// functions before it has written their code, so its dump has zeros.
    fn copy_of_blank(
        &self,
        mut body: Body,
        function_ref: &FunctionRef,
    ) -> Result<Body, Diagnostic> {
        let image = self.map.images.at(function_ref.origin.space_at_time);
        if let Content::Bytes(bytes) = &mut body.content
            && self.map.jits.fill_from_copies(
                image,
                function_ref.origin.code,
                function_ref.address,
                bytes,
            )
        {
            return Ok(body);
        }
        Err(Diagnostic::new(format!(
            "the jitdump has only zeros for the code of {}",
            function_ref.name
        ))
        .with_remedy("record with `jittui record -- COMMAND`, which copies the sampled code"))
    }

    /// Updates the calls in code from a HotSpot log with the later bytes that `jittui record`
    /// copied. The log's comments say where the calls are, and no other code has comments.
    fn with_patched_calls(&self, mut body: Body, function_ref: &FunctionRef) -> Body {
        let image = self.map.images.at(function_ref.origin.space_at_time);
        if !body.comments.is_empty()
            && let Some(later) = self.map.jits.copied_bytes(image, function_ref.address)
        {
            patch_calls(&mut body, &later);
        }
        body
    }

    /// A perf map may name code that lies in the runtime's own file, as V8's builtins do.
    fn body_from_mapped_file(&self, function_ref: &FunctionRef) -> Option<Body> {
        let Origin { code: CodeRef::Jit { .. }, space_at_time } = function_ref.origin else {
            return None;
        };
        let (elf, link) = self.map.file_at(space_at_time, function_ref.address)?;
        Some(Body::new(elf.machine(), elf.read(link, function_ref.size as usize)?.to_vec()))
    }

    pub fn lines(&self, function_ref: &FunctionRef) -> Lines {
        let mut lines = self.recorded_lines(function_ref);
        if let (Some(charged), Some(function)) = (&self.charged, function_ref.function) {
            charged.trim_lines(&self.profile, function, &mut lines);
        }
        lines
    }

    /// As [`Self::lines`], with every inlined function even if it is not the user's own.
    pub fn recorded_lines(&self, function_ref: &FunctionRef) -> Lines {
        let code = function_ref.origin.code;
        self.lines_from_v8_log(code).unwrap_or_else(|| self.map.lines(code))
    }

    /// Bytes at `address` as `function_ref` saw them, if a file has them.
    pub fn read(
        &self,
        function_ref: &FunctionRef,
        address: Address,
        len: usize,
    ) -> Option<Vec<u8>> {
        let space_at_time = function_ref.origin.space_at_time;
        if space_at_time.space == SpaceId::KERNEL {
            return self.map.kernel.read(address, len);
        }
        let read = |(elf, link): (&Elf, LinkAddress)| elf.read(link, len).map(<[u8]>::to_vec);
        let own = self.in_own_file(function_ref, address).and_then(read);
        own.or_else(|| self.map.file_at(space_at_time, address).and_then(read))
    }

    /// What lay at `address` in the process of `function_ref` when it ran.
    pub fn locate(&self, function_ref: &FunctionRef, address: Address) -> Option<Located> {
        let space_at_time = function_ref.origin.space_at_time;
        let hit = self.map.function_at(space_at_time, address);
        let function = |hit: Hit| {
            let function_ref = self.routine_of(hit, space_at_time);
            let distance = self.distance(hit, address);
            Located { name: function_ref.name.clone(), distance, function_ref: Some(function_ref) }
        };
        if matches!(hit.code, CodeRef::Jit { .. }) {
            self.finder().note_jit_name(hit.start);
        }
        match hit.code {
            CodeRef::Unknown(_) | CodeRef::Unnamed { .. } => {}
            _ => return Some(function(hit)),
        }
        let variable = |name, distance| Located { name, distance, function_ref: None };
        if space_at_time.space == SpaceId::KERNEL {
            return self
                .map
                .kernel
                .locate(address)
                .map(|place| variable(place.name, place.distance));
        }
        // perf records no mappings of data, and a file on its own has none at all.
        let in_own_file = || {
            let (CodeRef::Native { binary, .. } | CodeRef::Unnamed { binary, .. }) =
                function_ref.origin.code
            else {
                return None;
            };
            let (elf, link) = self.in_own_file(function_ref, address)?;
            let place = elf.locate(link)?;
            Some(match place.function {
                Some(extent) => function(Hit::new(
                    CodeRef::Native { binary, extent },
                    start_of(extent, link, address),
                )),
                None => variable(place.name, place.distance),
            })
        };
        in_own_file().or_else(|| matches!(hit.code, CodeRef::Unnamed { .. }).then(|| function(hit)))
    }

    /// Uses the same parts of the same files as [`Self::locate`], so that an archive has them. It
    /// saves the demangling of a function's name.
    pub fn look_up(&self, function_ref: &FunctionRef, address: Address) {
        match self.map.function_at(function_ref.origin.space_at_time, address).code {
            CodeRef::Native { extent, .. } if extent.stub_slot().is_none() => {}
            _ => _ = self.locate(function_ref, address),
        }
    }

    /// How far `address` is into the function of `hit`. Its file may know of a second entry, such as
    /// the local one of POWER's ELFv2, and then that counts as the start.
    fn distance(&self, hit: Hit, address: Address) -> u64 {
        let plain = address.0.wrapping_sub(hit.start.0);
        let told = match hit.code {
            CodeRef::Kernel { .. } => self.map.kernel.locate(address).map(|place| place.distance),
            code => self.map.extent(code).and_then(|(elf, extent)| {
                elf.distance_in_function(LinkAddress(extent.start.0.wrapping_add(plain)))
            }),
        };
        told.unwrap_or(plain)
    }

    /// The file that `function_ref` is in, and the link address of `address` in it.
    fn in_own_file(
        &self,
        function_ref: &FunctionRef,
        address: Address,
    ) -> Option<(&Elf, LinkAddress)> {
        let (elf, extent) = self.map.extent(function_ref.origin.code)?;
        let distance = address.0.wrapping_sub(function_ref.address.0);
        Some((elf, LinkAddress(extent.start.0.wrapping_add(distance))))
    }

    fn routine_of(&self, Hit { code, start, .. }: Hit, space_at_time: SpaceAtTime) -> FunctionRef {
        self.origins.function(code).map(|function| self.function_ref(function)).unwrap_or_else(
            || {
                let symbol = self.map.symbol(code, ObjectId::default());
                FunctionRef {
                    name: symbol.name.into(),
                    signature: symbol.signature.map(Into::into),
                    needs_signature: symbol.needs_signature,
                    object: self.map.object(code.home()),
                    address: start,
                    size: self.map.size(code),
                    function: None,
                    origin: Origin { code, space_at_time },
                }
            },
        )
    }

    /// The functions inlined at `site`, the outermost first, without the one that they are in.
    pub fn inlined_at(&self, site: SiteId) -> Vec<Arc<str>> {
        let mut names = self.recorded_inlined_at(site);
        let dropped = self.charged.as_ref().map_or(0, |charged| charged.dropped_at(site));
        names.truncate(names.len().saturating_sub(dropped));
        names
    }

    fn recorded_inlined_at(&self, site: SiteId) -> Vec<Arc<str>> {
        let Site { function, offset } = self.profile.sites[site];
        let code = self.origins.all[function].code;
        if let Some((elf, extent)) = self.map.extent(code) {
            return elf.inlined_at(LinkAddress(extent.start.0.wrapping_add(offset.0.into())));
        }
        match code {
            CodeRef::Kernel { function, .. } => {
                self.map.kernel.inlined_at(function.address.plus(offset))
            }
            _ if self.map.jits.load(code).is_some_and(|(file, load)| file.names_inlined(load))
                || self.map.jits.v8_code(code).is_some_and(|(.., code)| code.has_inlined()) =>
            {
                let lines = self.lines(&self.function_ref(function));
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

    /// A job for another thread, if debuginfod may have files that are missing. The job downloads
    /// them, and returns whether loading again would find more.
    pub fn downloads(&self) -> Option<Box<dyn FnOnce() -> bool + Send>> {
        self.finder().downloads()
    }

    /// Whether dropping the recording removes temporary files.
    pub fn has_temporary_files(&self) -> bool {
        self._unpacked.is_some()
    }

    /// The finder, which knows the files that the recording has used.
    pub fn finder(&self) -> &Arc<Finder> {
        &self.map.binaries.finder
    }
}
