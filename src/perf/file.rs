//! Opens a recording: a file with sections, a saved pipe, or the folder that `--threads` writes.
//! Each size in the header is checked against the file before it is used.

use std::fs::{self, File};
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, bail};
use linux_perf_data::Feature;

use super::cursor::Cursor;
use super::walk::DataFile;
use super::{Attr, Metadata, Records};
use crate::files::open_regular;
use crate::model::{Diagnostic, Endian};
use crate::work::Progress;

pub const PIPE_HEADER_SIZE: usize = 16;
const FILE_HEADER_SIZE: u64 = 104;
const SECTION_SIZE: u64 = 16;

/// At most this many bytes of attrs, ids and feature sections are read.
const MAX_METADATA_SIZE: u64 = 1 << 30;

/// Feature sections that can be big and that nothing reads.
const UNREAD: [Feature; 5] = [
    Feature::TRACING_DATA,
    Feature::AUXTRACE,
    Feature::SAMPLE_TOPOLOGY,
    Feature::BPF_BTF,
    Feature::SIMPLEPERF_DEBUG_UNWIND_FILE,
];

pub struct PerfFile {
    pub metadata: Metadata,
    pub records: Records,
    /// The damage that was found in the header.
    pub damage: Vec<Diagnostic>,
}

/// Whether a file that starts with `head` is a recording, of any version.
pub fn is_recording(head: &[u8]) -> bool {
    [b"PERFILE2", b"2ELIFREP", b"PERFFILE", b"ELIFFREP"]
        .iter()
        .any(|magic| head.starts_with(*magic))
}

fn endian_of(head: &[u8]) -> Option<Endian> {
    match head.first_chunk()? {
        b"PERFILE2" => Some(Endian::Little),
        b"2ELIFREP" => Some(Endian::Big),
        _ => None,
    }
}

/// Returns the byte order if `head` is the start of what `perf record -o -` writes.
pub fn pipe_endian(head: &[u8]) -> Option<Endian> {
    let size = |endian| Cursor::new(head, endian).into_words().get(1);
    endian_of(head).filter(|&endian| size(endian) == Some(PIPE_HEADER_SIZE as u64))
}

impl PerfFile {
    /// Reads the header of `file`, which messages call `name`.
    pub fn open(file: File, name: &str) -> anyhow::Result<Self> {
        let status = file.metadata().with_context(|| format!("cannot read {name}"))?;
        let mut sections =
            Sections { file: &file, len: status.len(), allowance: MAX_METADATA_SIZE };
        let head = sections.read(0..FILE_HEADER_SIZE.min(status.len())).unwrap_or_default();
        let endian = match endian_of(&head) {
            Some(endian) => endian,
            _ if is_recording(&head) => {
                bail!("{name} is in perf's format of before 2012; record again with a newer perf")
            }
            _ => bail!("{name} is not a perf recording; make one with `perf record`"),
        };
        let mut metadata = Metadata::new(endian);
        let mut damage = Vec::new();
        metadata.modified = status.mtime();
        let range = if pipe_endian(&head).is_some() {
            PIPE_HEADER_SIZE as u64..status.len()
        } else {
            let header = FileHeader::parse(Cursor::new(&head, endian), endian)
                .with_context(|| format!("{name} ends inside its header; record again"))?;
            (header.read_events(&mut sections, &mut metadata))
                .with_context(|| format!("{name} has no readable list of events; record again"))?;
            let (range, flaw) = header.read_features(&mut sections, &mut metadata, name);
            damage.extend(flaw);
            metadata.data = Some(header.data);
            range
        };
        let records = Records { endian, files: vec![DataFile { file, name: name.into(), range }] };
        Ok(Self { metadata, records, damage })
    }

    /// Where the first record lies, even in a file that perf is still writing.
    pub fn records_start(&self) -> u64 {
        self.metadata.data.as_ref().map_or(PIPE_HEADER_SIZE as u64, |data| data.start)
    }

    /// Whether most of the records are in files `data.N` beside this one.
    pub fn has_thread_files(&self) -> bool {
        self.metadata.features.get(Feature::DIR_FORMAT).is_some()
    }

    /// Adds the records of each `data.N` in `folder`.
    pub fn add_thread_files(&mut self, folder: &Path) -> anyhow::Result<()> {
        let entries =
            fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
        let number = |entry: fs::DirEntry| -> Option<(u32, _)> {
            Some((entry.file_name().to_str()?.strip_prefix("data.")?.parse().ok()?, entry.path()))
        };
        let mut paths: Vec<_> = entries.flatten().filter_map(number).collect();
        paths.sort();
        if paths.is_empty() && self.has_thread_files() {
            let cause =
                format!("{} lacks the files data.N that hold the samples", folder.display());
            self.damage.push(Diagnostic::cut_off(cause).with_remedy("copy perf's whole folder"));
        }
        for (_, path) in paths {
            let name = path.display().to_string();
            match open_regular(&path).and_then(|file| Ok((0..file.metadata()?.len(), file))) {
                Ok((range, file)) => self.records.files.push(DataFile { file, name, range }),
                Err(error) => self.damage.push(Diagnostic::cut_off(format!(
                    "cannot read {name} ({error}), so its samples are missing"
                ))),
            }
        }
        Ok(())
    }

    /// Completes the metadata of a pipe from the records before its first sample.
    pub fn read_preamble(&mut self) -> anyhow::Result<()> {
        if self.metadata.data.is_none() {
            self.records.walk(&Progress::default(), |record| {
                self.metadata.absorb(record);
                if record.is_sample() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        Ok(())
    }
}

/// Reads the sections of a file that its header points to.
struct Sections<'a> {
    file: &'a File,
    len: u64,
    /// How many more bytes may be read. Sections can overlap, so the file's length is no limit.
    allowance: u64,
}

impl Sections<'_> {
    fn read(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        if range.end > self.len {
            return None;
        }
        let size = range.end.checked_sub(range.start)?;
        self.allowance = self.allowance.checked_sub(size)?;
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        self.file.read_exact_at(&mut bytes, range.start).ok()?;
        Some(bytes)
    }
}

fn section(cursor: &mut Cursor) -> Option<Range<u64>> {
    let offset = cursor.u64()?;
    let size = cursor.u64()?;
    Some(offset..offset.saturating_add(size))
}

struct FileHeader {
    /// The size of an attr and of the section for its ids, together.
    entry_size: u64,
    attrs: Range<u64>,
    data: Range<u64>,
    features: Vec<Feature>,
}

impl FileHeader {
    fn parse(head: Cursor, endian: Endian) -> Option<Self> {
        let mut cursor = head.at(16)?;
        let entry_size = cursor.u64()?;
        let attrs = section(&mut cursor)?;
        let data = section(&mut cursor)?;
        let _event_types = section(&mut cursor)?;
        let bitmap = cursor.bytes(32)?;
        let features = |word_size: u32| -> Vec<Feature> {
            // In a big-endian word the lowest bits are in the last byte.
            let flip = if endian == Endian::Big { word_size - 1 } else { 0 };
            let is_set = |bit: &u32| bitmap[((bit / 8) ^ flip) as usize] >> (bit % 8) & 1 != 0;
            (0..256).filter(is_set).map(Feature).collect()
        };
        // The bitmap is made of the recording machine's 32-bit or 64-bit words. perf always writes
        // a host name, so that bit tells which.
        let features = Some(features(4))
            .filter(|narrow| narrow.contains(&Feature::HOSTNAME))
            .unwrap_or_else(|| features(8));
        Some(Self { entry_size, attrs, data, features })
    }

    fn read_events(&self, sections: &mut Sections, metadata: &mut Metadata) -> Option<()> {
        let attr_size = self.entry_size.checked_sub(SECTION_SIZE)?;
        let table = sections.read(self.attrs.clone())?;
        let mut table = Cursor::new(&table, metadata.endian());
        while let Some(mut entry) = table.part(self.entry_size) {
            let attr = Attr::parse(entry.part(attr_size)?)?;
            let ids = sections.read(section(&mut entry)?).unwrap_or_default();
            metadata.events.add(attr, Cursor::new(&ids, metadata.endian()).into_words());
        }
        (!metadata.events.all.is_empty()).then_some(())
    }

    /// Returns where the records are, and what is wrong if the file is not whole.
    fn read_features(
        &self,
        sections: &mut Sections,
        metadata: &mut Metadata,
        name: &str,
    ) -> (Range<u64>, Option<Diagnostic>) {
        const LOST: &str = "build ids, event names and the processor's model";
        let to_the_end = self.data.start.min(sections.len)..sections.len;
        if self.data.is_empty() && self.read_feature_sections(sections, metadata).is_none() {
            let cause = format!("perf did not finish writing {name}, which lacks {LOST}");
            let remedy = "end `perf record` with Ctrl-C or SIGTERM, not SIGKILL";
            (to_the_end, Some(Diagnostic::cut_off(cause).with_remedy(remedy)))
        } else if self.data.end > sections.len {
            let len = sections.len;
            let end = self.data.end;
            let cause =
                format!("{name} is truncated to {len} of at least {end} bytes, and lacks {LOST}");
            (to_the_end, Some(Diagnostic::cut_off(cause).with_remedy("copy it again")))
        } else {
            let whole =
                self.data.is_empty() || self.read_feature_sections(sections, metadata).is_some();
            let cause =
                format!("{name} is truncated or damaged behind its samples, and may lack {LOST}");
            (
                self.data.clone(),
                (!whole).then(|| Diagnostic::new(cause).with_remedy("copy it again")),
            )
        }
    }

    /// Reads the sections that can be read, and fails if that is not all of them.
    fn read_feature_sections(
        &self,
        sections: &mut Sections,
        metadata: &mut Metadata,
    ) -> Option<()> {
        let table_end = self.data.end.checked_add(SECTION_SIZE * self.features.len() as u64)?;
        let table = sections.read(self.data.end..table_end)?;
        let mut table = Cursor::new(&table, metadata.endian());
        let mut whole =
            !self.features.is_empty() || !self.data.is_empty() || table_end == sections.len;
        for &feature in &self.features {
            let range = section(&mut table).filter(|range| range.start >= table_end);
            match range.filter(|range| range.end <= sections.len) {
                Some(_) if UNREAD.contains(&feature) => {}
                Some(range) => metadata.add_feature(feature, sections.read(range)?),
                // In an unfinished file, records follow the header, and there is no table of
                // sections.
                None if self.data.is_empty() => return None,
                None => whole = false,
            }
        }
        whole.then_some(())
    }
}
