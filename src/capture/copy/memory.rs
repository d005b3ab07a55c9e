//! Reads the memory of a running process. Pages are cached for one poll of perf's samples.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::capture::process::{self, ExecutableMapping};
use crate::model::Pid;

const PAGE: u64 = 4096;
/// Within one poll, no more pages than this are held.
const MAX_HELD: usize = 256;
const MAX_REMEMBERED: usize = 8192;

type Page = Rc<[u8; PAGE as usize]>;

pub struct ProcessMemory {
    pid: Pid,
    /// A thread that still ran at the last poll. The main thread may end before the others.
    thread: Pid,
    /// Unlike `process_vm_readv`, this also reads pages that may only be executed.
    file: Option<File>,
    /// When this poll began.
    pub time: u64,
    pages: FxHashMap<u64, Option<Page>>,
    /// The mappings in order of address. They may have been read in an earlier poll.
    mappings: Vec<ExecutableMapping>,
    has_fresh_mappings: bool,
    /// The pages around sampled code, in case a map names that code only after the process has gone.
    remembered: Option<FxHashMap<u64, Page>>,
    pub is_forbidden: bool,
}

impl ProcessMemory {
    pub fn new(pid: Pid, remembers: bool) -> Self {
        Self {
            pid,
            thread: pid,
            file: None,
            time: 0,
            pages: FxHashMap::default(),
            mappings: Vec::new(),
            has_fresh_mappings: false,
            remembered: remembers.then(FxHashMap::default),
            is_forbidden: false,
        }
    }

    /// Starts a poll at `time`, and drops the pages of the last one.
    pub fn begin_poll(&mut self, time: u64) {
        self.thread = process::living_thread(self.pid, self.thread).unwrap_or(self.pid);
        let file = File::open(format!("/proc/{}/mem", self.thread.0));
        let is_denied = file.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied);
        self.is_forbidden |= is_denied && process::has_memory(self.thread);
        self.file = file.ok();
        self.time = time;
        self.has_fresh_mappings = false;
        self.pages.clear();
    }

    /// Makes the next reads of this poll see the memory as it is then.
    pub fn forget_pages(&mut self) {
        self.pages.clear();
    }

    pub fn close(&mut self) {
        self.file = None;
        self.pages.clear();
    }

    fn page(&mut self, address: u64) -> Option<Page> {
        let file = self.file.as_ref()?;
        if self.pages.len() >= MAX_HELD {
            self.pages.clear();
        }
        let read = || {
            let mut page = [0; PAGE as usize];
            file.read_exact_at(&mut page, address).ok().map(|()| Rc::new(page))
        };
        self.pages.entry(address).or_insert_with(read).clone()
    }

    /// As much of `range` as is mapped, from its start on.
    pub fn read_start(&mut self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (address, part) in parts(range) {
            let Some(page) = self.page(address) else { break };
            bytes.extend_from_slice(&page[part]);
        }
        bytes
    }

    /// The result is `None` if a part of `range` is not mapped.
    pub fn read(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        let size = range.end - range.start;
        Some(self.read_start(range)).filter(|bytes| bytes.len() as u64 == size)
    }

    /// Keeps the pages of `range` for [`Self::recall`].
    pub fn remember(&mut self, range: Range<u64>) {
        for (address, _) in parts(range) {
            let has_room = |pages: &FxHashMap<u64, Page>| {
                pages.len() < MAX_REMEMBERED || pages.contains_key(&address)
            };
            if self.remembered.as_ref().is_some_and(has_room)
                && let Some((page, pages)) = self.page(address).zip(self.remembered.as_mut())
            {
                pages.insert(address, page);
            }
        }
    }

    /// `range` as it was remembered, with zeros where it was not.
    pub fn recall(&self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (address, part) in parts(range) {
            match self.remembered.as_ref().and_then(|pages| pages.get(&address)) {
                Some(page) => bytes.extend_from_slice(&page[part]),
                None => bytes.resize(bytes.len() + part.len(), 0),
            }
        }
        bytes
    }

    /// The executable mapping that `address` lies in now.
    pub fn mapping(&mut self, address: u64) -> Option<ExecutableMapping> {
        if !std::mem::replace(&mut self.has_fresh_mappings, true) {
            self.mappings = process::executable_mappings(self.thread);
        }
        self.last_mapping(address).cloned()
    }

    fn last_mapping(&self, address: u64) -> Option<&ExecutableMapping> {
        let after = self.mappings.partition_point(|it| it.range.end <= address);
        self.mappings.get(after).filter(|it| it.range.contains(&address))
    }

    /// Whether `address` was last seen in a binary. This costs no system call.
    pub fn is_in_binary(&self, address: u64) -> bool {
        self.last_mapping(address).is_some_and(|it| !it.is_generated)
    }

    /// Notes that `range` has been mapped again, so that it may now hold generated code.
    pub fn forget_mappings(&mut self, range: &Range<u64>) {
        let first = self.mappings.partition_point(|it| it.range.end <= range.start);
        let last = self.mappings.partition_point(|it| it.range.start < range.end);
        self.mappings[first..last.max(first)].iter_mut().for_each(|it| it.is_generated = true);
        self.has_fresh_mappings = false;
    }
}

/// Each page that `range` touches, and the part of that page which is in `range`.
fn parts(range: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    (range.start / PAGE * PAGE..range.end).step_by(PAGE as usize).map(move |page| {
        let (start, end) = (range.start.saturating_sub(page), (range.end - page).min(PAGE));
        (page, start as usize..end as usize)
    })
}
