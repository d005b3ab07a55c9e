//! One HTTP GET that gives up when the server is silent for too long, however long the whole
//! download takes.
//!
//! ureq limits only the total time of each phase, so it runs on a thread that we can abandon.

use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use ureq::http::Uri;

use super::settings::Settings;
use crate::files::open_regular;
use crate::model::Diagnostic;

pub enum Failure {
    /// The server does not have the file.
    Unknown,
    /// Something is wrong with this file, but others may arrive.
    File(Diagnostic),
    /// The server is not worth asking again.
    Server(Diagnostic),
}

type Chunk = Result<Vec<u8>, Failure>;

pub struct Download {
    chunks: Receiver<Chunk>,
    timeout: Duration,
}

impl Download {
    pub fn start(url: &str, settings: &Settings) -> Self {
        let (sender, chunks) = mpsc::sync_channel(16);
        let timeout = settings.timeout.unwrap_or(Duration::MAX);
        let url = url.to_owned();
        let settings = settings.clone();
        thread::spawn(move || {
            let sent = open(&url, &settings).and_then(|body| send(body, &sender));
            sent.map_err(|failure| sender.send(Err(failure)).ok())
        });
        Self { chunks, timeout }
    }

    /// The next part of the body. It is empty at the end.
    pub fn next_chunk(&mut self) -> Chunk {
        self.chunks.recv_timeout(self.timeout).map_err(|_| {
            let cause = format!("the server was silent for {} s", self.timeout.as_secs());
            let remedy = "raise DEBUGINFOD_TIMEOUT, or take it out of DEBUGINFOD_URLS";
            Failure::Server(Diagnostic::new(cause).with_remedy(remedy))
        })?
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        let cause = error.to_string();
        let why = |remedy| Diagnostic::new(&cause).with_remedy(remedy);
        match error {
            ureq::Error::StatusCode(404) => Self::Unknown,
            ureq::Error::StatusCode(401 | 403) => {
                Self::File(why("put the header that the server wants in DEBUGINFOD_HEADERS_FILE"))
            }
            ureq::Error::StatusCode(_) => Self::File(why("try again later")),
            ureq::Error::Timeout(_) => Self::Server(why("raise DEBUGINFOD_MAXTIME")),
            _ if cause.contains("certificate") => Self::Server(why(
                "add its issuer to the system's certificates, or to SSL_CERT_FILE",
            )),
            _ => Self::Server(why("check DEBUGINFOD_URLS, or unset it")),
        }
    }
}

fn open(url: &str, settings: &Settings) -> Result<Box<dyn Read>, Failure> {
    if let Some(path) = url.strip_prefix("file://") {
        return match open_regular(path.trim_start_matches("localhost").as_ref()) {
            Ok(file) => Ok(Box::new(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::Unknown),
            Err(error) => Err(Failure::File(Diagnostic::new(error.to_string()))),
        };
    }
    let config = ureq::Agent::config_builder()
        .proxy(if is_local(url) { None } else { ureq::Proxy::try_from_env() })
        .user_agent(concat!("jittui/", env!("CARGO_PKG_VERSION")))
        .timeout_global(settings.max_time);
    #[cfg(feature = "tls")]
    let config = config.tls_config(tls().clone());
    if !cfg!(feature = "tls") && url.starts_with("https://") {
        let remedy = "use an http:// URL, or build jittui with its default features";
        let why = Diagnostic::new("this jittui was built without TLS").with_remedy(remedy);
        return Err(Failure::Server(why));
    }
    let request = ureq::Agent::from(config.build()).get(url);
    let request =
        settings.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    Ok(Box::new(request.call()?.into_body().into_reader()))
}

fn send(mut body: impl Read, chunks: &SyncSender<Chunk>) -> Result<(), Failure> {
    loop {
        let mut chunk = vec![0; 64 << 10];
        let len = body.read(&mut chunk).map_err(ureq::Error::from)?;
        chunk.truncate(len);
        if chunks.send(Ok(chunk)).is_err() || len == 0 {
            return Ok(());
        }
    }
}

/// Trusts the certificates that the system does.
#[cfg(feature = "tls")]
fn tls() -> &'static ureq::tls::TlsConfig {
    use std::sync::{Arc, OnceLock};

    use ureq::tls::{Certificate, TlsConfig, TlsProvider};

    static CONFIG: OnceLock<TlsConfig> = OnceLock::new();
    CONFIG.get_or_init(|| {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it builds with only a C compiler"
        )]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let roots = rustls_native_certs::load_native_certs().certs;
        TlsConfig::builder()
            .provider(TlsProvider::Rustls)
            .unversioned_rustls_crypto_provider(ring)
            .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into())
            .build()
    })
}

/// A proxy cannot reach a server that runs on this machine.
fn is_local(url: &str) -> bool {
    let is_loopback =
        |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    url.parse::<Uri>()
        .is_ok_and(|uri| uri.host().is_some_and(|host| host == "localhost" || is_loopback(host)))
}
