//! A collector for VTune's JIT API that writes a jitdump. It runs inside the recorded program,
//! whose copy of Intel's stub loads it and calls `Initialize` and `NotifyEvent`.
//!
//! Each event opens the process's dump, locks it and appends to it. So threads, forks and a program
//! that never sends its shutdown event need no special care. The layouts are those of `jitprofiling.h`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::{env, process, slice};

use super::records::{self, CodeLoad};

const METHOD_LOAD_FINISHED: c_uint = 13;
const METHOD_UNLOAD_START: c_uint = 14;
const METHOD_UPDATE: c_uint = 15;
const METHOD_INLINE_LOAD_FINISHED: c_uint = 16;
const METHOD_LOAD_FINISHED_V2: c_uint = 21;
const METHOD_LOAD_FINISHED_V3: c_uint = 22;
const SAMPLING_ON: c_uint = 1;
const DEBUG_INFO: u32 = 2;
/// A kind of record that is jittui's own: a range, a name, and the body of a line table.
const INLINED_METHOD: u32 = 0x6a69_0001;

/// The methods so far, by id. Only the holder of the dump's lock uses it.
static METHODS: Mutex<BTreeMap<c_uint, Method>> = Mutex::new(BTreeMap::new());

/// The fields that follow the ids in every version of the load event.
#[repr(C)]
struct Region {
    name: *const c_char,
    address: *const u8,
    size: c_uint,
    line_count: c_uint,
    lines: *const Line,
}

#[repr(C)]
struct LoadV1 {
    id: c_uint,
    region: Region,
    class_id: c_uint,
    class_file: *const c_char,
    source_file: *const c_char,
}

/// Version 3 only adds to the end.
#[repr(C)]
struct LoadV2 {
    id: c_uint,
    region: Region,
    class_file: *const c_char,
    source_file: *const c_char,
}

#[repr(C)]
struct InlineLoad {
    id: c_uint,
    parent_id: c_uint,
    region: Region,
    class_file: *const c_char,
    source_file: *const c_char,
}

/// The code from the previous entry's offset up to this one's comes from `line`.
#[repr(C)]
#[derive(Clone)]
struct Line {
    end: c_uint,
    line: c_uint,
}

/// A method keeps the name and the file of the first event that reported it.
struct Method {
    name: Vec<u8>,
    file: Vec<u8>,
    /// The size and the lines of each region, by address.
    regions: BTreeMap<usize, (c_uint, Vec<Line>)>,
}

#[unsafe(export_name = "Initialize")]
pub extern "C" fn initialize() -> c_uint {
    SAMPLING_ON
}

/// Returns 1 if the event was recorded.
///
/// # Safety
///
/// `data` points to the structure that the API prescribes for `event`.
#[unsafe(export_name = "NotifyEvent")]
pub unsafe extern "C" fn notify_event(event: c_uint, data: *const c_void) -> c_uint {
    if data.is_null() {
        return 0;
    }
    let Some(folder) = env::var_os("JITTUI_DUMP_DIR") else { return 0 };
    let written = append(folder.as_ref(), |methods, index| {
        // SAFETY: the caller's promise. Of an update, only the id, the address and the size are set.
        unsafe {
            match event {
                METHOD_LOAD_FINISHED => {
                    let it = &*data.cast::<LoadV1>();
                    load(methods, it.id, &it.region, it.source_file, index)
                }
                METHOD_LOAD_FINISHED_V2 | METHOD_LOAD_FINISHED_V3 => {
                    let it = &*data.cast::<LoadV2>();
                    load(methods, it.id, &it.region, it.source_file, index)
                }
                METHOD_UPDATE => {
                    let it = data.cast::<LoadV1>();
                    let method = methods.get(&(*it).id)?;
                    method.region_record((*it).region.address, (*it).region.size, index)
                }
                METHOD_INLINE_LOAD_FINISHED => Some(inlined_record(&*data.cast::<InlineLoad>())),
                METHOD_UNLOAD_START => methods.remove(&*data.cast()).map(|_| Vec::new()),
                _ => None,
            }
        }
    });
    written.unwrap_or(false).into()
}

/// # Safety
///
/// Each pointer is null, or valid for its length.
unsafe fn load(
    methods: &mut BTreeMap<c_uint, Method>,
    id: c_uint,
    region: &Region,
    file: *const c_char,
    index: u64,
) -> Option<Vec<u8>> {
    // SAFETY: the caller's promise.
    unsafe {
        let first = || Method {
            name: text(region.name).into(),
            file: text(file).into(),
            regions: BTreeMap::new(),
        };
        // The id 0 is not valid, so each load with that id is taken for a new method.
        methods.remove(&0);
        let method = methods.entry(id).or_insert_with(first);
        let lines = array(region.lines, region.line_count).into();
        method.regions.insert(region.address as usize, (region.size, lines));
        method.region_record(region.address, region.size, index)
    }
}

impl Method {
    /// Makes the records for the current code of the whole region that contains `size` bytes at
    /// `start`.
    ///
    /// # Safety
    ///
    /// These bytes, and the region that they lie in, can be read.
    unsafe fn region_record(&self, start: *const u8, size: c_uint, index: u64) -> Option<Vec<u8>> {
        let around =
            self.regions.range(..=start as usize).next_back().filter(|(at, (length, _))| {
                start as usize + size as usize <= **at + *length as usize
            });
        let (start, size, lines) = match around {
            Some((&at, (size, lines))) => (start.with_addr(at), *size, &lines[..]),
            None => (start, size, &[][..]),
        };
        // SAFETY: the caller's promise.
        let code = Some(unsafe { array(start, size) }).filter(|code| !code.is_empty())?;
        let time = now();
        let pid = process::id();
        let address = start as u64;
        let table = match lines.is_empty() || self.file.is_empty() {
            true => Vec::new(),
            false => records::record(DEBUG_INFO, time, &[&line_table(address, &self.file, lines)]),
        };
        let load = CodeLoad { time, pid, address, index, name: &self.name, code };
        Some([table, load.to_bytes()].concat())
    }
}

/// # Safety
///
/// Each pointer is null, or valid for its length.
unsafe fn inlined_record(InlineLoad { region, source_file, .. }: &InlineLoad) -> Vec<u8> {
    // SAFETY: the caller's promise.
    let (name, file, lines) =
        unsafe { (text(region.name), text(*source_file), array(region.lines, region.line_count)) };
    let range = [region.address as u64, region.size.into()].map(u64::to_ne_bytes);
    let table = line_table(region.address as u64, file, lines);
    records::record(INLINED_METHOD, now(), &[range.as_flattened(), name, &[0], &table])
}

/// # Safety
///
/// `pointer` is null, or points to a C string that lives for `'a`.
unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if pointer.is_null() { &[] } else { unsafe { CStr::from_ptr(pointer) }.to_bytes() }
}

/// # Safety
///
/// `pointer` is null, or points to `count` items that live for `'a`.
unsafe fn array<'a, T>(pointer: *const T, count: c_uint) -> &'a [T] {
    if pointer.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(pointer, count as usize) }
}

/// The time on the clock that `perf record -k 1` uses. `Instant` does not expose its value.
fn now() -> u64 {
    const CLOCK_MONOTONIC: c_int = 1;
    // SAFETY: the C library's symbol of this name takes a `timespec` of two longs, also where its
    // headers redirect to one with 64-bit times, and it writes only to that.
    unsafe extern "C" {
        safe fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
    }
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// Calls `make` with the methods and an unused `code_index`, and appends the records that it returns.
fn append(
    folder: &Path,
    make: impl FnOnce(&mut BTreeMap<c_uint, Method>, u64) -> Option<Vec<u8>>,
) -> io::Result<bool> {
    let pid = process::id();
    let path = folder.join(format!("jit-{pid}.vtune.dump"));
    let mut dump = File::options().append(true).create(true).open(path)?;
    dump.lock()?;
    let written = dump.metadata().and_then(|status| {
        let header = if status.len() == 0 { records::header(pid, 0, now()) } else { Vec::new() };
        // In a child that was forked while another thread held this lock, it is never released.
        let mut methods = METHODS.try_lock();
        let mut none = BTreeMap::new();
        let made = make(methods.as_deref_mut().unwrap_or(&mut none), status.len());
        dump.write_all(&[&header, made.as_deref().unwrap_or_default()].concat())?;
        Ok(made.is_some())
    });
    // Closing would not unlock it if another thread has forked meanwhile.
    dump.unlock().and(written)
}

/// The body of a line table. A jitdump has the start of each line's code, and line 0 for code from
/// no line.
fn line_table(address: u64, file: &[u8], lines: &[Line]) -> Vec<u8> {
    let mut table = [address, lines.len() as u64 + 1].map(u64::to_ne_bytes).concat();
    let starts = [0].into_iter().chain(lines.iter().map(|line| line.end));
    for (start, line) in starts.zip(lines.iter().map(|line| line.line).chain([0])) {
        let start = address + u64::from(start);
        table.extend([&start.to_ne_bytes()[..], &line.to_ne_bytes(), &[0; 4], file, &[0]].concat());
    }
    table
}
