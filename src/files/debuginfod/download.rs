//! One HTTP GET that gives up when the server falls silent, however long the whole takes.
//!
//! ureq limits only the total time of each phase, so it runs on a thread that can be left behind.

use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{TlsConfig, TlsProvider};

pub enum Failure {
    /// The server does not have the file.
    Unknown,
    /// Something is wrong with this file, but others may arrive.
    File(String),
    /// The server is not worth asking again.
    Server(String),
}

pub struct Download {
    chunks: Receiver<Result<Vec<u8>, ureq::Error>>,
    patience: Duration,
}

impl Download {
    pub fn start(url: &str, patience: Option<Duration>, max_time: Option<Duration>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(16);
        let url = url.to_owned();
        thread::spawn(move || {
            get(&url, max_time, &sender).map_err(|error| sender.send(Err(error)).ok())
        });
        Self { chunks, patience: patience.unwrap_or(Duration::MAX) }
    }

    /// More of the body; empty at its end.
    pub fn next_chunk(&mut self) -> Result<Vec<u8>, Failure> {
        let silence = |_| {
            let seconds = self.patience.as_secs();
            Failure::Server(format!("the server was silent for {seconds} s (DEBUGINFOD_TIMEOUT)"))
        };
        self.chunks.recv_timeout(self.patience).map_err(silence)?.map_err(|error| match error {
            ureq::Error::StatusCode(404) => Failure::Unknown,
            ureq::Error::StatusCode(_) => Failure::File(error.to_string()),
            _ => Failure::Server(error.to_string()),
        })
    }
}

fn get(
    url: &str,
    max_time: Option<Duration>,
    chunks: &SyncSender<Result<Vec<u8>, ureq::Error>>,
) -> Result<(), ureq::Error> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds with only a C compiler"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        TlsConfig::builder().provider(TlsProvider::Rustls).unversioned_rustls_crypto_provider(ring);
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local(url)))
        .user_agent(concat!("jittui/", env!("CARGO_PKG_VERSION")))
        .timeout_global(max_time)
        .build()
        .into();
    let mut body = agent.get(url).call()?.into_body().into_reader();
    loop {
        let mut chunk = vec![0; 64 << 10];
        let len = body.read(&mut chunk)?;
        chunk.truncate(len);
        if chunks.send(Ok(chunk)).is_err() || len == 0 {
            return Ok(());
        }
    }
}

/// A proxy cannot reach a server that runs on this machine.
fn is_local(url: &str) -> bool {
    let is_loopback =
        |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    url.parse::<Uri>()
        .is_ok_and(|uri| uri.host().is_some_and(|host| host == "localhost" || is_loopback(host)))
}
