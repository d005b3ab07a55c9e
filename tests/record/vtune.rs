//! The collector, called through Intel's own stub. The program that uses the API is this test
//! binary, run again with only the first test.

use std::ffi::{CString, OsString};
use std::process::Command;
use std::{env, ptr, thread};

use ittapi_sys as itt;

use super::{Folder, succeeded};

/// Counts its argument down to 0, in two lines: the loop and the return.
const LOOP: (&[u8], u32) = cfg_select! {
    target_arch = "aarch64" => { (&[0, 4, 0, 0xf1, 0xe1, 0xff, 0xff, 0x54, 0xc0, 3, 0x5f, 0xd6], 8) }
    _ => { (&[0x48, 0x83, 0xef, 0x01, 0x75, 0xfa, 0xc3], 6) }
};
const THREADS: u32 = 4;
const ROLE: &str = "ACT_AS_VTUNE_PROGRAM";

fn program() -> [OsString; 3] {
    let test = "vtune::the_collector_writes_code_and_lines_from_every_thread";
    [env::current_exe().unwrap().into(), "--exact".into(), test.into()]
}

/// Announces a copy of the loop by the API's first or second version, and runs it.
fn compile_and_run(id: u32) {
    let mut memory = memmap2::MmapMut::map_anon(LOOP.0.len()).unwrap();
    memory.copy_from_slice(LOOP.0);
    let code = memory.make_exec().unwrap();
    let name = CString::new(format!("kernel_{id}")).unwrap();
    let ends = [(LOOP.1, 10), (LOOP.0.len() as u32, 11)];
    let mut lines = ends.map(|(end, line)| itt::LineNumberInfo { Offset: end, LineNumber: line });
    let mut first = itt::iJIT_Method_Load {
        method_id: id,
        method_name: name.as_ptr().cast_mut(),
        method_load_address: code.as_ptr().cast_mut().cast(),
        method_size: LOOP.0.len() as u32,
        line_number_size: 2,
        line_number_table: lines.as_mut_ptr(),
        class_id: 0,
        class_file_name: ptr::null_mut(),
        source_file_name: c"kernel.dsl".as_ptr().cast_mut(),
    };
    let mut second = itt::iJIT_Method_Load_V2 {
        method_id: id,
        method_name: first.method_name,
        method_load_address: first.method_load_address,
        method_size: first.method_size,
        line_number_size: 2,
        line_number_table: first.line_number_table,
        class_file_name: ptr::null_mut(),
        source_file_name: first.source_file_name,
        module_name: ptr::null_mut(),
    };
    let (event, data) = match id % 2 {
        0 => (itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, (&raw mut first).cast()),
        _ => {
            (itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, (&raw mut second).cast())
        }
    };
    // SAFETY: `data` is the structure for `event`, and `code` is a function of this type.
    unsafe {
        assert_eq!(itt::iJIT_NotifyEvent(event, data), 1);
        std::mem::transmute::<*const u8, extern "C" fn(u64)>(code.as_ptr())(50_000_000);
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn the_collector_writes_code_and_lines_from_every_thread() {
    if env::var_os(ROLE).is_some() {
        // SAFETY: it has no precondition. It loads the collector, which the stub does not lock for.
        assert_eq!(unsafe { itt::iJIT_IsProfilingActive() }, 1);
        return thread::scope(|scope| {
            (1..=THREADS).for_each(|id| _ = scope.spawn(move || compile_and_run(id)))
        });
    }
    let folder = Folder::new();
    let [program, arguments @ ..] = program();
    let mut command = Command::new(program);
    command.args(arguments).env(ROLE, "1").env("JITTUI_DUMP_DIR", folder.0.path());
    succeeded(
        command
            .env("INTEL_JIT_PROFILER64", concat!(env!("OUT_DIR"), "/collector_crate"))
            .output()
            .unwrap(),
    );

    let annotation = folder.json(&format!("annotate --all -i {}", folder.files()[0]));
    let functions = annotation["functions"].as_array().unwrap();
    let mut names: Vec<_> = functions.iter().map(|it| it["symbol"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["kernel_1", "kernel_2", "kernel_3", "kernel_4"]);
    for function in functions {
        let instructions = function["instructions"].as_array().unwrap();
        let lines: Vec<_> = instructions.iter().map(|it| &it["source"]["line"]).collect();
        assert_eq!(lines, [10, 10, 11]);
        assert_eq!(instructions[1]["target"], 0);
    }
}

#[test]
#[ignore = "needs perf"]
fn record_sets_the_collector_up() {
    let folder = Folder::new();
    succeeded(folder.recorder("--").args(program()).env(ROLE, "1").output().unwrap());
    assert_eq!(folder.jit_rows().len(), THREADS as usize);
    folder.assert_has_loop("kernel_3");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn updates_further_regions_and_inlined_methods_stay_with_their_method() {
    let folder = Folder::new();
    folder.compile("cc", "tests/record/vtune.c");
    let mut command = Command::new(folder.path("jit"));
    command
        .arg(concat!(env!("OUT_DIR"), "/collector_crate"))
        .env("JITTUI_DUMP_DIR", folder.path(""));
    succeeded(command.output().unwrap());

    let dump = folder.files().into_iter().find(|name| name.ends_with(".dump")).unwrap();
    let functions = folder.jit_functions(&dump);
    let mut firsts = Vec::from_iter(functions.iter().map(|(first, _)| &**first));
    firsts.sort_unstable();
    assert_eq!(firsts, ["dec", "inc", "ret"]);
    assert!(functions.iter().all(|(_, function)| function["symbol"] == "outer"));
    let (_, first) = functions.iter().find(|(first, _)| first == "dec").unwrap();
    let sources = first["instructions"].as_array().unwrap().iter().map(|it| &it["source"]);
    let places = Vec::from_iter(sources.map(|it| format!("{}:{}", it["file"], it["line"])));
    assert_eq!(places, [r#""outer.dsl":10"#, r#""inner.dsl":20"#, r#""outer.dsl":10"#]);
}
