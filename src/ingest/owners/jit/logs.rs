//! Lists the compilations of each process, and pairs them with the lines of V8's logs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::files::OpenFile;
use super::layers::Source;
use super::{FileId, Jits};
use crate::code::jit::{Clock, JitFile, V8Code, V8Log};
use crate::ingest::owners::images::ImageId;
use crate::ingest::owners::{CodeRef, Hit};
use crate::model::Pid;
use crate::store::Table;

/// For each file of code, V8's logs of the same process, each with the shift between the two clocks.
pub type V8Logs = FxHashMap<FileId, Vec<(FileId, Option<u64>)>>;

pub fn pair_v8_logs(
    files: &Table<FileId, std::sync::Arc<OpenFile>>,
    owners: impl Iterator<Item = (FileId, Pid)>,
) -> V8Logs {
    let mut by_process = BTreeMap::<Pid, Vec<FileId>>::new();
    owners.for_each(|(file, pid)| by_process.entry(pid).or_default().push(file));
    let mut pairs = V8Logs::default();
    for ids in by_process.values() {
        for (log_id, log) in ids.iter().filter_map(|&id| Some((id, files[id].v8_log()?))) {
            for &id in ids.iter().filter(|&&id| !files[id].loads().is_empty()) {
                let shift =
                    if files[id].clock == Clock::None { None } else { log.shift_to(&files[id]) };
                pairs.entry(id).or_default().push((log_id, shift));
            }
        }
    }
    pairs
}

impl Jits {
    /// What one of V8's logs says about `code`, with that log and its file.
    pub fn v8_code(&self, code: CodeRef) -> Option<(&JitFile, &V8Log, &V8Code)> {
        let CodeRef::Jit { file: id, .. } = code else { return None };
        let logs = self.v8_logs.get(&id)?;
        let (file, load) = self.load(code)?;
        logs.iter().find_map(|&(log_id, shift)| {
            let log_file = &**self.files[log_id];
            let log = log_file.v8_log()?;
            Some((log_file, log, log.code_of(file.loads()[load], &file.name(load), shift)?))
        })
    }

    /// Each load of a JIT's own dump or log, sampled or not, with its image. A load that was moved,
    /// or that several images share, comes more than once.
    pub fn compilations(&self) -> Vec<(ImageId, Hit)> {
        let mut all = Vec::new();
        for (&image, layers) in BTreeMap::from_iter(&self.layers) {
            for layer in layers {
                let (Source::Dump(file) | Source::HotSpotLog(file)) = layer.source else {
                    continue;
                };
                all.extend(layer.loads.all().iter().filter_map(|claim| {
                    let load = claim.owner.load()?;
                    let loaded = self.load_time(file, load);
                    Some((image, Hit { code: self.code(file, load), start: claim.start, loaded }))
                }));
            }
        }
        all
    }
}
