//! Starts node with the library of `node_preload.rs`, and changes nothing else.
//!
//! As `tools/launcher PROGRAM ARGUMENTS...` it runs that program. As `tools/bin/node`, whose folder
//! comes first in `PATH`, it runs the next `node` in `PATH`. It is no shell script, since some shells
//! drop variables with unusual names.

use std::env;
use std::ffi::{CStr, OsStr, OsString, c_char, c_ulong};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// Where `execvp` searches if `PATH` is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// The exit status of a shell that finds no such command.
const NOT_FOUND: u8 = 127;

unsafe extern "C" {
    safe fn getauxval(kind: c_ulong) -> c_ulong;
}

/// The launcher's own file. `env::current_exe` needs /proc, which a sandbox may lack.
fn own_file() -> PathBuf {
    const AT_EXECFN: c_ulong = 31;
    // SAFETY: Linux gives each process this entry, the path that was passed to `execve`.
    let path = unsafe { CStr::from_ptr(getauxval(AT_EXECFN) as *const c_char) };
    fs::canonicalize(OsStr::from_bytes(path.to_bytes())).unwrap_or_default()
}

fn main() -> ExitCode {
    let own = own_file();
    let is_in_path = own.ends_with("bin/node");
    let mut arguments = env::args_os().skip(if is_in_path { 0 } else { 1 });
    // jittui runs the launcher without arguments to test that it can run on this machine.
    let Some(name) = arguments.next() else { return ExitCode::SUCCESS };
    let tools = own.ancestors().nth(if is_in_path { 2 } else { 1 }).unwrap_or(&own);
    let library = fs::read_to_string(tools.join("preload-path")).unwrap_or_default();
    let preloaded = env::var_os("LD_PRELOAD");
    let has_library = preloaded.as_ref().is_some_and(|it| it.to_string_lossy().contains(&library));

    let folders =
        Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())));
    let others = folders.iter().filter(|folder| !is_same_file(&folder.join("node"), &own));
    // A version manager's shim has looked for node in `PATH`, and must not find this again.
    if is_in_path
        && has_library
        && let Ok(path) = env::join_paths(others.clone())
    {
        // SAFETY: there is no other thread.
        unsafe { env::set_var("PATH", path) };
    }
    let wanted = Path::new(if is_in_path { "node".as_ref() } else { name.as_os_str() });
    let program = match wanted.parent() == Some("".as_ref()) {
        // An empty entry stands for the current folder.
        true => others
            .map(|folder| Path::new(".").join(folder).join(wanted))
            .find(|path| is_executable(path)),
        false => Some(PathBuf::from(wanted)),
    };
    let Some(program) = program else {
        eprintln!("{}: not found", wanted.display());
        return NOT_FOUND.into();
    };
    if !has_library && File::open(&library).is_ok() && can_preload(&program, &own) {
        let all = Vec::from_iter(preloaded.into_iter().chain([OsString::from(library)]));
        // SAFETY: there is no other thread.
        unsafe { env::set_var("LD_PRELOAD", all.join(":".as_ref())) };
    }
    let error = Command::new(&program).arg0(name).args(arguments).exec();
    eprintln!("{}: {error}", program.display());
    NOT_FOUND.into()
}

fn is_same_file(path: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|status| (status.dev(), status.ino()));
    identity(path).is_some_and(|it| Some(it) == identity(other))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| status.is_file() && status.mode() & 0o111 != 0)
}

/// Whether `program` has our dynamic linker, and so our C library, or is a shim written as a script.
fn can_preload(program: &Path, own: &Path) -> bool {
    let is_script = read(program, 0, 2).is_some_and(|start| start == b"#!");
    is_script || dynamic_linker(program).is_some_and(|it| Some(it) == dynamic_linker(own))
}

/// The content of `PT_INTERP`, in a 64-bit ELF file of this machine's byte order.
fn dynamic_linker(program: &Path) -> Option<Vec<u8>> {
    const PT_INTERP: u32 = 3;
    const PROGRAM_HEADER_SIZE: u64 = 56;
    let number = |at| Some(u64::from_ne_bytes(read(program, at, 8)?.try_into().ok()?));
    if read(program, 0, 5)? != b"\x7fELF\x02" {
        return None;
    }
    let count = u16::from_ne_bytes(read(program, 56, 2)?.try_into().ok()?);
    let first = number(32)?;
    let mut headers =
        (0..count.into()).map(|index: u64| first.wrapping_add(index * PROGRAM_HEADER_SIZE));
    let header =
        headers.find(|&at| read(program, at, 4).is_some_and(|it| it == PT_INTERP.to_ne_bytes()))?;
    read(program, number(header + 8)?, number(header + 32)?.min(4096) as usize)
}

fn read(path: &Path, offset: u64, size: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size];
    File::open(path).ok()?.read_exact_at(&mut bytes, offset).ok()?;
    Some(bytes)
}
