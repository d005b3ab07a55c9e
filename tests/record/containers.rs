//! A service in its own mount and pid namespaces. The host has other builds at the same paths.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::{Folder, succeeded};

const IN_CONTAINER: [&str; 4] = ["from_dump", "from_map", "image_own", "image_shared"];

/// A folder with the host's builds in `app`, and the script `container`, which runs those of `image`
/// at the same paths and with a /tmp of their own.
fn with_service(linker_flag: &str) -> Folder {
    let folder = Folder::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/record/service.c");
    let source = source.display();
    let app = folder.path("app");
    let app = app.display();
    for name in ["app", "image"] {
        let cc = format!("cc -O1 {linker_flag} -DOWN={name}_own -DSHARED={name}_shared {source}");
        let script = format!(
            "mkdir {name} && cd {name} && {cc} -DLIBRARY -shared -fPIC -o libwork.so && \
             {cc} -L. -lwork -Wl,-rpath,{app} -o service"
        );
        succeeded(
            Command::new("sh").args(["-c", &script]).current_dir(folder.path("")).output().unwrap(),
        );
    }
    let script = format!(
        "cd image\nexec unshare -rmpf --kill-child sh -c \
         \"mount -t tmpfs none /tmp && mkdir -p {app} && cp * {app} && exec {app}/service $1\"\n"
    );
    fs::write(folder.path("container"), script).unwrap();
    folder
}

/// The running container. It is killed when this is dropped.
struct Container {
    unshare: Child,
    /// The pid of the service on the host.
    pid: String,
}

impl Container {
    fn start(folder: &Folder) -> Self {
        let mut command = Command::new("sh");
        command.args(["container", "300"]).current_dir(folder.path(""));
        let mut unshare = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(unshare.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(line.unwrap().unwrap(), "ready");
        let children = format!("/proc/{0}/task/{0}/children", unshare.id());
        Self { pid: fs::read_to_string(children).unwrap().trim().into(), unshare }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // unshare exits only after the service has.
        _ = Command::new("sh").args(["-c", &format!("kill -KILL {}", self.pid)]).status();
        _ = self.unshare.wait();
    }
}

/// The sampled functions of the service in `report`, whether of the host's build or the container's.
fn names(report: &Value) -> Vec<&str> {
    let rows = report["events"][0]["symbols"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(rows.map(|row| row["symbol"].as_str().unwrap()));
    names.retain(|name| ["from_", "image_", "app_"].iter().any(|start| name.starts_with(start)));
    names.sort_unstable();
    names
}

fn perf_record(folder: &Folder, line: &str) {
    let mut perf = Command::new("perf");
    perf.args(format!("record -o perf.data -k 1 -e cpu-clock:u --no-bpf-event {line}").split(' '));
    succeeded(
        perf.current_dir(folder.path("")).env("HOME", folder.path("cache")).output().unwrap(),
    );
}

#[test]
#[ignore = "needs perf, and user namespaces"]
fn a_recording_outlives_the_container_that_it_started() {
    for (linker_flag, perf_flag) in [("", ""), ("-Wl,--build-id=none", ""), ("", "--buildid-mmap")]
    {
        let folder = with_service(linker_flag);
        folder.record(&format!("{perf_flag} -- sh container 1"));
        assert_eq!(names(&folder.json("report")), IN_CONTAINER, "{linker_flag}{perf_flag}");
        folder.assert_has_loop("image_shared");
        folder.assert_has_loop("from_map");
        succeeded(folder.jittui("archive -o packed").output().unwrap());
        assert_eq!(names(&folder.json("report -i packed")), IN_CONTAINER);
    }
}

#[test]
#[ignore = "needs perf, and user namespaces"]
fn a_recording_outlives_the_container_that_it_attached_to() {
    for flag in ["", "--no-copy"] {
        let folder = with_service("");
        let container = Container::start(&folder);
        folder.record(&format!("{flag} -p {} -- sleep 1", container.pid));
        drop(container);
        assert_eq!(names(&folder.json("report")), IN_CONTAINER, "{flag}");
    }
}

#[test]
#[ignore = "needs perf, and user namespaces"]
fn top_shows_the_code_of_a_container() {
    let folder = with_service("");
    let container = Container::start(&folder);
    let line = format!("top --json -e cpu-clock:u --no-bpf-event -p {} -- sleep 2", container.pid);
    let output = succeeded(folder.jittui(&line).output().unwrap()).stdout;
    let last = serde_json::from_str(str::from_utf8(&output).unwrap().lines().last().unwrap());
    assert_eq!(names(&last.unwrap()), IN_CONTAINER);
}

#[test]
#[ignore = "needs perf, and user namespaces"]
fn a_recording_of_plain_perf_has_the_code_while_the_container_runs() {
    for flag in ["-N", "--no-buildid", "--buildid-mmap"] {
        let folder = with_service("");
        let container = Container::start(&folder);
        perf_record(&folder, &format!("{flag} -p {} -- sleep 1", container.pid));
        assert_eq!(names(&folder.json("report")), IN_CONTAINER, "{flag}");
        succeeded(folder.jittui("archive --small -o packed").output().unwrap());
        drop(container);
        assert_eq!(names(&folder.json("report -i packed")), IN_CONTAINER, "{flag}");
        assert_eq!(names(&folder.json("report")), [""; 0], "{flag}");
    }
}

#[test]
#[ignore = "needs perf, and user namespaces"]
fn the_hosts_builds_never_stand_in_for_a_container_that_has_ended() {
    let folder = with_service("");
    perf_record(&folder, "-- sh container 0.5");
    assert_eq!(names(&folder.json("report")), [""; 0]);
    assert_eq!(names(&folder.json("report --symfs image")), ["image_own", "image_shared"]);
}
