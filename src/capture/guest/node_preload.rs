//! A library that has node write its jitdump into the recording's folder.
//!
//! As arguments, V8's flags would show in `process.execArgv`, and a Worker refuses them. From
//! `NODE_OPTIONS` they make V8 write its log into the current folder, and the dump goes there in
//! either case. So this library hands the flags to V8 itself, and opens another file when V8 opens
//! its dump. It removes itself from `LD_PRELOAD`, so the program and its children do not see it.
//! In a program that is not node, such as a version manager's shim, it does nothing.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, fs, iter, process, ptr, thread};

const LIBRARY: &str = "/jittui-node.so";
/// The name that the flags of `--jit-log` give V8's log.
const LOG_NAME: &CStr = c"jittui-v8.log";
/// V8 buffers 2 MiB of its dump, which a signal would lose, and `jittui top` would not see.
const FLUSH_PAUSE: Duration = Duration::from_millis(20);
/// With one of these, the user wants to read V8's traces, so they stay on standard output.
const USERS_TRACES: [&str; 5] =
    ["--trace-deopt", "--trace-opt", "--trace-turbo", "--print-opt", "--print-code"];
/// V8 prints this end of one trace line on standard output, even when its traces go to a file.
const STRAY_TRACE: &[u8] = b") (opt id ";
/// With one of these, the user has set up V8's log or dump, or V8's flags must match a snapshot's.
const USERS_CHOICES: [&str; 8] = [
    "--redirect-code-traces",
    "--prof",
    "--perf-",
    "--log",
    "--snapshot-blob",
    "--build-snapshot",
    "--build-sea",
    "--experimental-sea",
];

/// Set once V8 has the flags.
static SETUP: OnceLock<Setup> = OnceLock::new();
static DUMP_DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
/// The `FILE` of the dump while it is open. Whoever flushes or closes it holds `FLUSHING`.
static DUMP_STREAM: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static FLUSHING: Mutex<()> = Mutex::new(());

struct Setup {
    folder: PathBuf,
    launcher: CString,
    node: CString,
    redirects_traces: bool,
}

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn execv(program: *const c_char, arguments: *const *const c_char) -> c_int;
    fn tmpfile() -> *mut c_void;
    fn fflush(stream: *mut c_void) -> c_int;
    fn pthread_sigmask(how: c_int, set: *const [u64; 16], old: *mut [u64; 16]) -> c_int;
}

#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
#[used]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn constructor() {
        set_up();
    }
    constructor
};

/// The function `name` in any object, or with `after_us` the one that this library hides.
///
/// # Safety
///
/// `F` is the type of a pointer to that function.
unsafe fn function<F>(name: &CStr, after_us: bool) -> Option<F> {
    let handle = ptr::without_provenance_mut(if after_us { usize::MAX } else { 0 });
    // SAFETY: the handles are `RTLD_NEXT` and `RTLD_DEFAULT`, and the rest is the caller's promise.
    unsafe {
        let address = dlsym(handle, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// The C library's function of this name and type.
macro_rules! original {
    ($name:expr, $type:ty) => {{
        static ORIGINAL: OnceLock<$type> = OnceLock::new();
        *ORIGINAL.get_or_init(|| function($name, true).expect("the C library has it"))
    }};
}

fn set_up() -> Option<()> {
    // SAFETY: these are `v8::V8::SetFlagsFromString(const char*)` and `v8::V8::GetVersion()`.
    let (set_flags, version) = unsafe {
        let set_flags: extern "C" fn(*const c_char) =
            function(c"_ZN2v82V818SetFlagsFromStringEPKc", false)?;
        let version: extern "C" fn() -> *const c_char =
            function(c"_ZN2v82V810GetVersionEv", false)?;
        (set_flags, CStr::from_ptr(version()).to_str().ok()?)
    };
    let library = leave_environment()?;
    let tools = library.parent()?;
    let settings = fs::read_to_string(tools.join("node-settings")).ok()?;
    let [oldest, newest, flags] = *Vec::from_iter(settings.lines()).as_array()?;
    let major: u32 = version.split('.').next()?.parse().ok()?;
    if !(oldest.parse().ok()?..=newest.parse().ok()?).contains(&major) || has_option(&USERS_CHOICES)
    {
        return None;
    }
    let c_path = |path: PathBuf| CString::new(path.into_os_string().into_vec()).ok();
    let launcher = c_path(tools.join("launcher"))?;
    let node = c_path(env::current_exe().ok()?)?;
    let mut flags = Vec::from_iter(flags.split(' '));
    if has_option(&USERS_TRACES) {
        flags
            .retain(|flag| !flag.starts_with("--redirect-code-traces") && *flag != "--trace-deopt");
    }
    let redirects_traces = flags.contains(&"--trace-deopt");
    let flags = CString::new(flags.join(" ")).ok()?;
    SETUP.set(Setup { folder: tools.parent()?.into(), launcher, node, redirects_traces }).ok()?;
    set_flags(flags.as_ptr());
    Some(())
}

/// Gives `LD_PRELOAD` the value that it had before the launcher, and returns this library's path.
fn leave_environment() -> Option<PathBuf> {
    let preloaded = env::var_os("LD_PRELOAD")?;
    let is_ours = |path: &PathBuf| path.to_string_lossy().ends_with(LIBRARY);
    let (mut ours, others): (Vec<_>, Vec<_>) = env::split_paths(&preloaded).partition(is_ours);
    // SAFETY: a library's constructor runs before the program has started any thread.
    unsafe {
        match others.is_empty() {
            true => env::remove_var("LD_PRELOAD"),
            false => env::set_var("LD_PRELOAD", env::join_paths(others).ok()?),
        }
    }
    ours.pop()
}

/// Whether node has an option that starts with one of `choices`.
fn has_option(choices: &[&str]) -> bool {
    let command = fs::read("/proc/self/cmdline").unwrap_or_default();
    let command = String::from_utf8_lossy(&command);
    // node's options end at the script, which is the first word that can be no option's value.
    let mut before = "";
    let options = command.split('\0').skip(1).take_while(|&word| {
        let option = std::mem::replace(&mut before, word);
        word.starts_with('-') || may_be_value(option, word)
    });
    let variable = env::var("NODE_OPTIONS").unwrap_or_default();
    let mut options = options.chain(variable.split(' ')).map(|option| option.replace('_', "-"));
    options.any(|option| choices.iter().any(|choice| option.starts_with(choice)))
}

/// Whether `word` can be the value of `option`. Only a few of node's options take a module.
fn may_be_value(option: &str, word: &str) -> bool {
    let is_module = [".js", ".mjs", ".cjs", ".ts", ".mts"].iter().any(|end| word.ends_with(end));
    let takes_module =
        ["-r", "require", "import", "loader", "reporter"].iter().any(|end| option.ends_with(end));
    option.starts_with('-') && !option.contains('=') && (takes_module || !is_module)
}

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;

/// C declares `mode` as a variable argument, which Linux's calling conventions pass the same way.
///
/// # Safety
///
/// As for the C library's function of this name. That holds for each exported function here.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { open_with(original!(c"open", Open), path, flags, mode) }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { open_with(original!(c"open64", Open), path, flags, mode) }
}

unsafe fn open_with(open: Open, path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    const O_EXCL: c_int = 0o200;
    const O_CLOEXEC: c_int = 0o2_000_000;
    // SAFETY: the caller's promise.
    unsafe {
        let Some(dump) = SETUP.get().and_then(|setup| dump_path(&setup.folder, path)) else {
            return open(path, flags, mode);
        };
        let descriptor = open(dump.as_ptr(), flags | O_EXCL | O_CLOEXEC, 0o600);
        DUMP_DESCRIPTOR.store(descriptor, Relaxed);
        descriptor
    }
}

/// A free name in `folder`, if `path` is the name that V8 gives its dump.
///
/// # Safety
///
/// `path` is null or a C string.
unsafe fn dump_path(folder: &Path, path: *const c_char) -> Option<CString> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let pid = path.to_bytes().strip_prefix(b"./jit-")?.strip_suffix(b".dump")?;
    let own = process::id().to_string();
    (pid == own.as_bytes()).then_some(())?;
    // Processes in two containers can have the same pid.
    let numbered = (2..).map(|number| format!("jit-{own}.{number}.dump"));
    let mut paths = iter::once(format!("jit-{own}.dump")).chain(numbered).map(|it| folder.join(it));
    CString::new(paths.find(|path| !path.exists())?.into_os_string().into_vec()).ok()
}

type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void;

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { fopen_with(original!(c"fopen", Fopen), path, mode) }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { fopen_with(original!(c"fopen64", Fopen), path, mode) }
}

/// The logs of all isolates and their traces of deoptimisations are appended to one file.
unsafe fn fopen_with(fopen: Fopen, path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe {
        let is_log = !path.is_null() && CStr::from_ptr(path) == LOG_NAME;
        let (true, Some(setup)) = (is_log, SETUP.get()) else { return fopen(path, mode) };
        let log = setup.folder.join(format!("v8-{}.log", process::id()));
        let log = CString::new(log.into_os_string().into_vec()).unwrap_or_default();
        // V8 aborts unless it gets a regular file, and the folder may be gone or forbidden by now.
        match fopen(log.as_ptr(), c"ae".as_ptr()) {
            stream if stream.is_null() => tmpfile(),
            stream => stream,
        }
    }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn fdopen(descriptor: c_int, mode: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    let stream = unsafe {
        original!(c"fdopen", unsafe extern "C" fn(c_int, *const c_char) -> *mut c_void)(
            descriptor, mode,
        )
    };
    if !stream.is_null()
        && DUMP_DESCRIPTOR.compare_exchange(descriptor, -1, Relaxed, Relaxed).is_ok()
    {
        DUMP_STREAM.store(stream, Relaxed);
        start_flushing();
    }
    stream
}

/// The new thread blocks all signals, so that it takes none from the program.
fn start_flushing() {
    const SIG_SETMASK: c_int = 2;
    let flush = || {
        thread::sleep(FLUSH_PAUSE);
        let _flushing = FLUSHING.lock();
        let stream = DUMP_STREAM.load(Relaxed);
        // SAFETY: `fclose` takes the lock and clears the pointer before it closes the stream.
        !stream.is_null() && unsafe { fflush(stream) } == 0
    };
    let mut before = [0; 16];
    // SAFETY: both sets have the size of a `sigset_t`.
    unsafe {
        pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &raw mut before);
        _ = thread::Builder::new().name("jittui-flush".into()).spawn(move || while flush() {});
        pthread_sigmask(SIG_SETMASK, &raw const before, ptr::null_mut());
    }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn fclose(stream: *mut c_void) -> c_int {
    if stream == DUMP_STREAM.load(Relaxed) {
        let _flushing = FLUSHING.lock();
        DUMP_STREAM.store(ptr::null_mut(), Relaxed);
    }
    // SAFETY: the caller's promise.
    unsafe { original!(c"fclose", unsafe extern "C" fn(*mut c_void) -> c_int)(stream) }
}

/// `child_process.fork` and `cluster` start node by its full path, so they go through the launcher here.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn execvp(program: *const c_char, arguments: *const *const c_char) -> c_int {
    // SAFETY: the caller's promise. glibc lets the child of a fork allocate.
    unsafe {
        if let Some(Setup { launcher, node, .. }) = SETUP.get()
            && [program, *arguments]
                .iter()
                .all(|it| !it.is_null() && CStr::from_ptr(*it) == &**node)
        {
            let given = (0..).map(|index| *arguments.add(index)).take_while(|it| !it.is_null());
            let all =
                Vec::from_iter(iter::once(launcher.as_ptr()).chain(given).chain([ptr::null()]));
            // It fails once the recording has ended.
            execv(launcher.as_ptr(), all.as_ptr());
        }
        type Execvp = unsafe extern "C" fn(*const c_char, *const *const c_char) -> c_int;
        original!(c"execvp", Execvp)(program, arguments)
    }
}

/// `arguments` is a `va_list`, which Linux's calling conventions all pass as one pointer.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn vfprintf(
    stream: *mut c_void,
    format: *const c_char,
    arguments: *mut c_void,
) -> c_int {
    type Vfprintf = unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_void) -> c_int;
    // SAFETY: the caller's promise.
    unsafe {
        if is_stray_trace(format) {
            0
        } else {
            original!(c"vfprintf", Vfprintf)(stream, format, arguments)
        }
    }
}

/// A node that was built with `_FORTIFY_SOURCE` calls this in place of `vfprintf`.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn __vfprintf_chk(
    stream: *mut c_void,
    level: c_int,
    format: *const c_char,
    arguments: *mut c_void,
) -> c_int {
    type Checked = unsafe extern "C" fn(*mut c_void, c_int, *const c_char, *mut c_void) -> c_int;
    // SAFETY: the caller's promise.
    unsafe {
        if is_stray_trace(format) {
            0
        } else {
            original!(c"__vfprintf_chk", Checked)(stream, level, format, arguments)
        }
    }
}

unsafe fn is_stray_trace(format: *const c_char) -> bool {
    // SAFETY: `format` is a C string.
    SETUP.get().is_some_and(|setup| setup.redirects_traces)
        && unsafe { CStr::from_ptr(format) }.to_bytes().starts_with(STRAY_TRACE)
}
