//! The events, features and build ids of a recording. A file has them in sections, and a pipe in
//! records.

use std::ops::Range;

use linux_perf_data::Feature;
use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::features::Features;
use super::record::{
    EVENT_UPDATE, HEADER_ATTR, HEADER_BUILD_ID, HEADER_FEATURE, MAX_BUILD_ID_SIZE,
};
use super::{Attr, CpuMode, EmbeddedFile, Events, Record, simpleperf};
use crate::model::{Endian, EventId};
use crate::store::Id;

/// What perf calls the kernel's image.
pub const KERNEL_PATH: &str = "[kernel.kallsyms]";

pub struct Metadata {
    pub events: Events,
    pub features: Features,
    /// The build id of each path that perf recorded.
    pub build_ids: FxHashMap<String, Vec<u8>>,
    /// Event names by index. An old perf writes them to a pipe before the events themselves.
    early_names: FxHashMap<usize, String>,
    /// The file offsets of the records, from the header. A pipe's header has none.
    pub(super) data: Option<Range<u64>>,
    /// The file's modification time, in seconds since 1970.
    pub(super) modified: i64,
}

impl Metadata {
    pub fn new(endian: Endian) -> Self {
        Self {
            events: Events::default(),
            features: Features::new(endian),
            build_ids: FxHashMap::default(),
            early_names: FxHashMap::default(),
            data: None,
            modified: jiff::Timestamp::now().as_second(),
        }
    }

    pub fn endian(&self) -> Endian {
        self.features.endian
    }

    /// The symbol tables that simpleperf copied into the recording.
    pub fn embedded_files(&self) -> Vec<EmbeddedFile> {
        simpleperf::files(&self.features)
    }

    /// Adds what `record` says, if it is one that a pipe has in place of a header section.
    pub fn absorb(&mut self, record: &Record) {
        self.try_absorb(record);
    }

    fn try_absorb(&mut self, record: &Record) -> Option<()> {
        const UPDATE_NAME: u64 = 2;
        let mut body = record.body;
        match record.kind {
            HEADER_ATTR => {
                let size = body.at(4)?.u32()?;
                let attr = Attr::parse(body.part(size.into())?)?;
                let event = self.events.add(attr, body.into_words());
                let name = self.early_names.remove(&event.index())?;
                self.rename(event, name);
            }
            HEADER_FEATURE => {
                let feature = Feature(body.u64()?.try_into().ok()?);
                self.add_feature(feature, body.rest().to_vec());
            }
            HEADER_BUILD_ID => self.add_build_id(record)?,
            EVENT_UPDATE if body.u64()? == UPDATE_NAME => {
                let event = self.events.with_id(body.u64()?)?;
                self.rename(event, body.c_string());
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn add_feature(&mut self, feature: Feature, bytes: Vec<u8>) {
        let cursor = Cursor::new(&bytes, self.endian());
        match feature {
            Feature::BUILD_ID => Record::all_of(&bytes, self.endian())
                .for_each(|record| _ = self.add_build_id(&record)),
            Feature::EVENT_DESC => _ = self.name_events(cursor),
            Feature::SIMPLEPERF_META_INFO => {
                for (event, name) in self.events.all.ids().zip(simpleperf::event_names(cursor)) {
                    self.rename(event, name);
                }
            }
            _ => {}
        }
        self.features.insert(feature, bytes);
    }

    /// The section lists the events in their order, each as an attr, a name and ids.
    fn name_events(&mut self, mut section: Cursor) -> Option<()> {
        let count = section.u32()?;
        let attr_size = section.u32()?;
        for index in 0..count as usize {
            section.bytes(attr_size.into())?;
            let id_count = section.u32()?;
            let name = section.string()?;
            let ids = section.words(id_count.into())?;
            if index >= self.events.all.len() {
                self.early_names.insert(index, name);
                continue;
            }
            let by_id = ids.get(0).and_then(|id| self.events.with_id(id));
            let event = by_id.unwrap_or(EventId::new(index));
            self.events.add_ids(event, ids);
            self.rename(event, name);
        }
        Some(())
    }

    fn rename(&mut self, event: EventId, name: String) {
        if !name.is_empty() {
            let event = &mut self.events.all[event];
            event.attr.note_name(&name);
            event.name = name;
        }
    }

    fn add_build_id(&mut self, record: &Record) -> Option<()> {
        const HAS_SIZE: u16 = 1 << 15;
        let mut body = record.body;
        let _pid = body.i32()?;
        let field = body.bytes(24)?;
        let size = match record.misc & HAS_SIZE {
            0 => MAX_BUILD_ID_SIZE,
            _ => field[usize::from(MAX_BUILD_ID_SIZE)].min(MAX_BUILD_ID_SIZE),
        };
        let path = match (record.mode(), body.c_string()) {
            (CpuMode::GuestKernel | CpuMode::GuestUser, _) => return None,
            // perf names the image by its file if it found one.
            (CpuMode::Kernel, path) if !path.starts_with('[') && !path.contains(".ko") => {
                KERNEL_PATH.into()
            }
            (_, path) => path,
        };
        let id = &field[..size.into()];
        // Containers can have different builds at one path, and the list does not say which process
        // had which. An empty id marks such a path.
        let ambiguate = |earlier: &mut Vec<u8>| {
            if earlier != id {
                earlier.clear()
            }
        };
        self.build_ids.entry(path).and_modify(ambiguate).or_insert_with(|| id.to_vec());
        Some(())
    }
}
