//! Code that runs inside the recorded programs. `build.rs` compiles each part on its own, with no
//! dependencies, and jittui embeds the results, since `cargo install` installs only executables.

// They are modules here too, so that they are linted and formatted.
#[cfg(test)]
mod collector;
#[cfg(test)]
#[expect(dead_code, reason = "nothing calls its `main` here")]
mod node_launcher;
#[cfg(test)]
#[expect(dead_code, reason = "its functions are exported only from its own library")]
mod node_preload;
pub mod records;

pub const LUAJIT_HOOK: &str = include_str!("luajit.lua");

/// Each of these binaries is empty if it could not be built for the target.
pub const COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/collector_crate"));
pub const NODE_LAUNCHER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/node_launcher"));
pub const NODE_PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/node_preload"));
