//! A collector for VTune's JIT API that writes a jitdump. It runs inside the recorded program,
//! whose copy of Intel's stub loads it and calls `Initialize` and `NotifyEvent`.
//!
//! It keeps no state, so threads, forks and a program that never says goodbye need no care: each
//! event opens the process's dump, locks it and appends to it. The layouts are `jitprofiling.h`'s.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::{env, process, slice};

use super::records::{self, CodeLoad};

const METHOD_LOAD_FINISHED: c_uint = 13;
const METHOD_UPDATE: c_uint = 15;
const METHOD_LOAD_FINISHED_V2: c_uint = 21;
const METHOD_LOAD_FINISHED_V3: c_uint = 22;
const SAMPLING_ON: c_uint = 1;
const DEBUG_INFO: u32 = 2;

/// How the structures of all three versions start.
#[repr(C)]
struct Method {
    id: c_uint,
    name: *const c_char,
    address: *const u8,
    size: c_uint,
    line_count: c_uint,
    lines: *const Line,
}

#[repr(C)]
struct MethodV1 {
    method: Method,
    class_id: c_uint,
    class_file: *const c_char,
    source_file: *const c_char,
}

/// Version 3 only adds to the end.
#[repr(C)]
struct MethodV2 {
    method: Method,
    class_file: *const c_char,
    source_file: *const c_char,
}

/// The code from the previous entry's offset up to this one's comes from `line`.
#[repr(C)]
struct Line {
    end: c_uint,
    line: c_uint,
}

#[unsafe(export_name = "Initialize")]
pub extern "C" fn initialize() -> c_uint {
    SAMPLING_ON
}

/// Returns 1 if the event was written down.
///
/// # Safety
///
/// `data` points to the structure that the API prescribes for `event`.
#[unsafe(export_name = "NotifyEvent")]
pub unsafe extern "C" fn notify_event(event: c_uint, data: *const c_void) -> c_uint {
    // SAFETY: the caller's promise.
    let announced = unsafe {
        match event {
            METHOD_LOAD_FINISHED | METHOD_UPDATE => {
                data.cast::<MethodV1>().as_ref().map(|it| (&it.method, it.source_file))
            }
            METHOD_LOAD_FINISHED_V2 | METHOD_LOAD_FINISHED_V3 => {
                data.cast::<MethodV2>().as_ref().map(|it| (&it.method, it.source_file))
            }
            _ => None,
        }
    };
    let (Some((method, file)), Some(folder)) = (announced, env::var_os("JITTUI_DUMP_DIR")) else {
        return 0;
    };
    // SAFETY: the API has each pointer null, or valid for its length until this call returns.
    let (name, file, code, lines) = unsafe {
        let code = array(method.address, method.size);
        (text(method.name), text(file), code, array(method.lines, method.line_count))
    };
    (!code.is_empty() && append(folder.as_ref(), name, file, code, lines).is_ok()).into()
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

fn append(folder: &Path, name: &[u8], file: &[u8], code: &[u8], lines: &[Line]) -> io::Result<()> {
    let (pid, address) = (process::id(), code.as_ptr() as u64);
    let mut dump = File::options()
        .append(true)
        .create(true)
        .open(folder.join(format!("jit-{pid}.vtune.dump")))?;
    dump.lock()?;
    let written = dump.metadata().and_then(|status| {
        let (time, index) = (records::now(), status.len());
        let header = if index == 0 { records::header(pid, 0) } else { Vec::new() };
        let load = CodeLoad { time, pid, address, index, name, code };
        dump.write_all(&[header, line_table(time, address, file, lines), load.to_bytes()].concat())
    });
    // Closing would not unlock it if another thread has forked meanwhile.
    dump.unlock().and(written)
}

/// A jitdump has the start of each line's code, and line 0 for code from no line.
fn line_table(time: u64, address: u64, file: &[u8], lines: &[Line]) -> Vec<u8> {
    if lines.is_empty() || file.is_empty() {
        return Vec::new();
    }
    let starts = [0].into_iter().chain(lines.iter().map(|line| line.end));
    let mut entries = Vec::new();
    for (start, line) in starts.zip(lines.iter().map(|line| line.line).chain([0])) {
        let start = address + u64::from(start);
        entries
            .extend([&start.to_ne_bytes()[..], &line.to_ne_bytes(), &[0; 4], file, &[0]].concat());
    }
    let count = lines.len() as u64 + 1;
    records::record(DEBUG_INFO, time, &[&address.to_ne_bytes(), &count.to_ne_bytes(), &entries])
}
