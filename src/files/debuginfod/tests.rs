use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use super::*;
use crate::files::tests::{Scene, object, wanted};
use crate::files::{Compiled, Finder};

/// A server on the loopback interface, and the lines of each request that it got.
pub struct Server {
    pub url: String,
    heads: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Server {
    /// It sends what `answer` makes of the path, and then waits for the client to hang up.
    pub fn start(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            heads: Arc::default(),
        };
        let heads = server.heads.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                heads.lock().unwrap().push(head.clone());
                _ = stream.write_all(&answer(&path_in(&head)));
                _ = stream.read(&mut [0]);
            }
        });
        server
    }

    fn with_files() -> Self {
        Self::start(|path| {
            response(
                200,
                &object(if path.ends_with("/debuginfo") {
                    "lines.dbg"
                } else {
                    "lines-stripped.so"
                }),
            )
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.heads.lock().unwrap().iter().map(|head| path_in(head)).collect()
    }
}

fn path_in(head: &[String]) -> String {
    head[0].split(' ').nth(1).unwrap().into()
}

pub fn response(status: u16, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub fn finder(scene: &Scene, wait: bool, variables: &[(&str, &str)]) -> Arc<Finder> {
    let settings = Settings::read(|name| match name {
        "HOME" => scene.path("home").to_str().map(String::from),
        _ => variables.iter().find(|(key, _)| *key == name).map(|&(_, value)| value.into()),
    });
    let mut finder = Finder::new(&scene.search, &scene.path("run/perf.data"), false);
    finder.debuginfod = Debuginfod { settings, wait, ..Debuginfod::default() };
    Arc::new(finder)
}

fn library() -> Wanted {
    wanted("/opt/lib.so", "lines-stripped.so")
}

fn cache_folder(scene: &Scene) -> PathBuf {
    scene.path("home/.cache/debuginfod_client").join(library().build_id.unwrap().to_string())
}

#[test]
fn a_file_is_fetched_once_from_the_server_that_has_it() {
    let (scene, empty, full) =
        (Scene::new(), Server::start(|_| response(404, b"")), Server::with_files());
    let urls = format!("ima:ignore {}/  {}", empty.url, full.url.trim_start_matches("http://"));
    for _ in 0..2 {
        let finder = finder(&scene, true, &[("DEBUGINFOD_URLS", &urls)]);
        let found = finder.binary(&library()).unwrap();
        assert_eq!(found.path, cache_folder(&scene).join("executable"));
        assert_eq!((&*found.bytes, finder.diagnostics()), (&*object("lines-stripped.so"), vec![]));
    }
    let request = [format!("/buildid/{}/executable", library().build_id.unwrap())];
    assert_eq!([empty.requests(), full.requests()], [request.clone(), request]);
}

#[test]
fn downloads_can_wait_for_another_thread() {
    let (scene, server) = (Scene::new(), Server::with_files());
    let variables = [("DEBUGINFOD_URLS", server.url.as_str())];
    let first = finder(&scene, false, &variables);
    assert!(first.downloads().is_none());
    assert!(first.binary(&library()).is_err() && server.requests().is_empty());
    assert!(thread::spawn(first.downloads().unwrap()).join().unwrap());

    let second = finder(&scene, false, &variables);
    let binary = second.binary(&library()).unwrap();
    assert_eq!(
        *second.debug_file(&library(), &binary.path, None).unwrap().bytes,
        object("lines.dbg")
    );
    assert!(second.downloads().is_none());
}

#[test]
fn a_miss_is_remembered() {
    let (scene, server) = (Scene::new(), Server::start(|_| response(404, b"")));
    for _ in 0..2 {
        let finder = finder(&scene, true, &[("DEBUGINFOD_URLS", &server.url)]);
        assert!(finder.binary(&library()).is_err() && finder.diagnostics().is_empty());
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_bad_answer_is_reported_and_leaves_nothing_in_the_cache() {
    let whole = response(200, &object("lines-stripped.so"));
    for (answer, variable, problem) in [
        (response(200, &object("labels.so")), ("", ""), "the server sent the wrong file"),
        (response(503, b""), ("", ""), "503"),
        (whole.clone(), ("DEBUGINFOD_MAXSIZE", "100"), "more than 100 bytes"),
        (whole[..500].to_vec(), ("DEBUGINFOD_TIMEOUT", "1"), "silent for 1 s"),
    ] {
        let (scene, server) = (Scene::new(), Server::start(move |_| answer.clone()));
        let url = server.url.replace("//", "//user:secret@");
        let finder = finder(&scene, true, &[("DEBUGINFOD_URLS", &url), variable]);
        assert!(finder.binary(&library()).is_err());
        let cause = &finder.diagnostics()[0].cause;
        assert!(cause.contains(problem) && !cause.contains("secret"), "{cause}");
        assert_eq!(cache_folder(&scene).read_dir().into_iter().flatten().count(), 0);
    }
}

#[test]
fn a_silent_server_is_waited_for_only_once() {
    let (scene, server) = (Scene::new(), Server::start(|_| Vec::new()));
    let finder =
        finder(&scene, true, &[("DEBUGINFOD_URLS", &server.url), ("DEBUGINFOD_TIMEOUT", "1")]);
    assert!(
        finder.binary(&library()).is_err() && finder.binary(&wanted("/b", "labels.so")).is_err()
    );
    assert_eq!(finder.diagnostics().len(), 1);
}

#[test]
fn a_folder_serves_as_a_server_for_binaries_and_sources() {
    let (scene, id) = (Scene::new(), library().build_id.unwrap());
    scene.put(format!("tree/buildid/{id}/executable"), object("lines-stripped.so"));
    scene.put(format!("tree/buildid/{id}/source/build/a b.c"), "text");
    let urls = format!("file://{0}/absent file://{0}/tree", scene.path("").display());
    let finder = finder(&scene, true, &[("DEBUGINFOD_URLS", &urls)]);
    assert!(finder.binary(&library()).is_ok());
    let compiled = Compiled { build_id: Some(id), ..Compiled::default() };
    let source = finder.source_of("/build/x/../a b.c", compiled.clone()).unwrap();
    assert_eq!((&*source.text, source.doubt, finder.diagnostics()), ("text", None, vec![]));
    assert!(finder.source_of("/build/a b.c", Compiled { md5: Some([1; 16]), ..compiled }).is_err());
}

#[test]
fn a_request_has_an_escaped_path_and_the_users_headers() {
    let (scene, server) = (Scene::new(), Server::start(|_| response(200, b"text")));
    let file = scene.put("headers", "# a comment: no header\r\n\r\nX-Team:  demo \r\n");
    let variables =
        [("DEBUGINFOD_URLS", &*server.url), ("DEBUGINFOD_HEADERS_FILE", file.to_str().unwrap())];
    let compiled = Compiled { build_id: library().build_id, ..Compiled::default() };
    assert!(finder(&scene, true, &variables).source_of("./c++/a b.c", compiled).is_ok());
    assert!(server.requests()[0].ends_with("/source/c%2B%2B/a%20b.c"));
    assert!(server.heads.lock().unwrap()[0].contains(&"x-team: demo".into()));
}

#[test]
fn a_timeout_of_zero_or_less_is_none() {
    for (value, seconds) in [("", Some(90)), ("5", Some(5)), ("0", None), ("-1", None)] {
        let settings = Settings::read(|name| (name == "DEBUGINFOD_TIMEOUT").then(|| value.into()));
        assert_eq!(settings.timeout, seconds.map(Duration::from_secs));
    }
}
