//! What the fuzz targets call. This is a module of the library under `cargo fuzz` and `cargo test`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::analysis::{AnalysisOptions, Annotation, Compilations};
use crate::code::{Kernel, KernelImage};
use crate::files::{Finder, Search};
use crate::ingest::{self, Request};
use crate::isa::fusion::Core;
use crate::isa::{self, Flow, MachineCode, Mode, Syntax};
use crate::model::{Address, Endian, Machine, Offset};
use crate::query::View;
use crate::work::Progress;

/// Annotating more functions would slow the fuzzer down, and reach no other code.
const MAX_FUNCTIONS: usize = 8;
/// This many bytes of a recording hold its mappings and its first samples.
const RECORDING_HEAD: usize = 16 << 10;

/// A recording, an archive, an ELF file, a jitdump, a perf map or a HotSpot log, opened on its own.
pub fn file(bytes: &[u8]) {
    let folder = TempDir::new().unwrap();
    show(save(&folder, "input", bytes), search(&folder));
}

/// A JIT's file, given to a recording whose code is reused and moved.
pub fn jit(bytes: &[u8]) {
    let recording = &include_bytes!("../data/recordings/x86-reuse/perf.data")[..RECORDING_HEAD];
    let folder = TempDir::new().unwrap();
    let search = Search { jit: vec![save(&folder, "input", bytes)], ..search(&folder) };
    show(save(&folder, "perf.data", recording), search);
}

/// The log of V8 or LuaJIT, beside a jitdump with the code that the seed of V8's log is about.
pub fn jit_log(bytes: &[u8]) {
    const NAME: &[u8] = b"JS:*area /opt/demo/s.js:4:14\0";
    const ADDRESS: u64 = 0x7f00_0000_0000;
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let dump = [
        words(&[0x4a69_5444, 1, 40, 62, 0, 1, 0, 0, 0, 0]),
        words(&[0, 56 + NAME.len() as u32 + 16, 1, 0, 1, 1]),
        [ADDRESS, ADDRESS, 16, 0].map(u64::to_le_bytes).concat(),
        [NAME, &[0x90; 16]].concat(),
    ];
    let folder = TempDir::new().unwrap();
    let search = Search { jit: vec![save(&folder, "v8-1.log", bytes)], ..search(&folder) };
    show(save(&folder, "jit-1.dump", &dump.concat()), search);
}

/// A list of kernel symbols, asked about each address that it has.
pub fn kallsyms(bytes: &[u8]) {
    let folder = TempDir::new().unwrap();
    let search = Search { kallsyms: Some(save(&folder, "input", bytes)), ..search(&folder) };
    let finder = Arc::new(Finder::new(&search, &folder.path().join("perf.data"), false));
    let reference = Some(("_text".into(), Address(0xffff_ffff_8100_0000)));
    let kernel = Kernel::new(&finder, KernelImage { reference, ..Default::default() }, Vec::new());
    let text = String::from_utf8_lossy(bytes);
    let listed = text.split_whitespace().filter_map(|word| u64::from_str_radix(word, 16).ok());
    for address in listed.flat_map(|at| [at.wrapping_sub(1), at, at.wrapping_add(1)]).map(Address) {
        kernel.locate(address);
        if let Some(function) = kernel.function_at(address) {
            assert!(address.within(function.address, function.size).is_some());
            kernel.name(function);
            kernel.why_no_code(function);
        }
    }
}

/// A function, after three bytes that choose its machine, its address and an executed offset.
pub fn code(bytes: &[u8]) {
    const KINDS: [(u16, Endian, Mode); 10] = [
        (62, Endian::Little, Mode::Code),
        (3, Endian::Little, Mode::Code),
        (183, Endian::Little, Mode::Code),
        (21, Endian::Big, Mode::Code),
        (21, Endian::Little, Mode::Code),
        (40, Endian::Little, Mode::Code),
        (40, Endian::Little, Mode::Thumb),
        (40, Endian::Big, Mode::Thumb),
        (243, Endian::Little, Mode::Code),
        (22, Endian::Big, Mode::Code),
    ];
    const ADDRESSES: [u64; 4] = [0, 0x10_0000, 0xffff_ff80, u64::MAX - 0xffff];
    let [kind, address, executed, bytes @ ..] = bytes else { return };
    let (number, endian, mode) = KINDS[usize::from(*kind) % KINDS.len()];
    let code = MachineCode {
        machine: Machine { number, endian },
        address: Address(ADDRESSES[usize::from(*address) % ADDRESSES.len()]),
        bytes,
        modes: &[(Offset(0), mode)],
        executed: &[Offset((*executed).into())],
        // Every address reads from the function's own bytes, so they serve as its jump tables too.
        read: &|address, size| Some(bytes.get(address.0 as usize % 64..)?.get(..size)?.to_vec()),
    };
    let rows = isa::disassemble(&code, if kind & 0x80 == 0 { Syntax::Att } else { Syntax::Intel });

    let size = rows.iter().fold(0, |offset, row| {
        assert!(row.offset.0 == offset && row.size > 0);
        offset + row.size
    });
    assert_eq!(size as usize, bytes.len());
    let targets = rows.iter().filter(|row| row.flow != Flow::Data).flat_map(|row| {
        row.table.iter().copied().chain(row.target.and_then(|to| to.within(code.address, size)))
    });
    for start in targets.chain(code.executed.iter().copied().filter(|offset| offset.0 < size)) {
        assert!(rows.binary_search_by_key(&start, |row| row.offset).is_ok(), "no row at {start:?}");
    }
    for core in Core::all().filter(|core| core.runs(code.machine)) {
        core.pairs(&code, &rows);
        core.erratum_jumps(&code, &rows);
    }
}

fn save(folder: &TempDir, name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// Finds the binaries of one recording, so that its samples are resolved and unwound.
fn search(folder: &TempDir) -> Search {
    let symfs =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings/x86-native-dwarf/symfs");
    Search { symfs: Some(symfs), buildid_dir: Some(folder.path().into()), ..Search::default() }
}

fn show(input: PathBuf, search: Search) {
    let request = Request { input, search, stacks: true, ..Request::default() };
    let Ok(recording) = ingest::load(&request, &Progress::default()) else { return };
    let view = Arc::new(View::new(recording));
    Compilations::new(&view);
    let functions = &view.profile().functions;
    for id in functions.ids().step_by(functions.len() / MAX_FUNCTIONS + 1) {
        let options = AnalysisOptions { lines: true, calls: true, ..AnalysisOptions::default() };
        Annotation::new(view.clone(), view.recording().function_ref(id), options);
    }
}

#[test]
fn each_entry_takes_its_seed() {
    file(include_bytes!("seeds/x86-hex.log"));
    jit(b"1000 10 name\n");
    jit_log(include_bytes!("seeds/v8.log"));
    jit_log(include_bytes!("seeds/luajit.log"));
    kallsyms(include_bytes!("seeds/kallsyms"));
    code(b"\x00\x01\x00\xff\xc9\x75\xfc\xc3");
}
