//! Jitdump records for code that runs on this machine. The collector is built from this file too,
//! so it uses nothing but the standard library.

use std::ffi::{c_int, c_long};

const MAGIC: u32 = u32::from_be_bytes(*b"JiTD");
const HEADER_SIZE: u32 = 40;
const CODE_LOAD: u32 = 0;
const CLOCK_MONOTONIC: c_int = 1;

/// This machine's `EM_*` number.
const MACHINE: u32 = cfg_select! {
    target_arch = "x86" => { 3 }
    target_arch = "powerpc64" => { 21 }
    target_arch = "s390x" => { 22 }
    target_arch = "arm" => { 40 }
    target_arch = "x86_64" => { 62 }
    target_arch = "aarch64" => { 183 }
    target_arch = "riscv64" => { 243 }
    _ => { 0 }
};

unsafe extern "C" {
    safe fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
}

/// The time on the clock that `perf record -k 1` uses.
pub fn now() -> u64 {
    let mut time = [0; 2];
    clock_gettime(CLOCK_MONOTONIC, &mut time);
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

/// `mark` goes into the padding, where it can tell a reader who wrote the dump.
pub fn header(pid: u32, mark: u32) -> Vec<u8> {
    let words = [MAGIC, 1, HEADER_SIZE, MACHINE, mark, pid].map(u32::to_ne_bytes);
    [words.as_flattened(), &now().to_ne_bytes(), &0u64.to_ne_bytes()].concat()
}

pub fn record(kind: u32, time: u64, fields: &[&[u8]]) -> Vec<u8> {
    let mut bytes = [&kind.to_ne_bytes()[..], &[0; 4], &time.to_ne_bytes()].concat();
    fields.iter().for_each(|field| bytes.extend_from_slice(field));
    let size = bytes.len() as u32;
    bytes[4..8].copy_from_slice(&size.to_ne_bytes());
    bytes
}

pub struct CodeLoad<'a> {
    pub time: u64,
    pub pid: u32,
    pub address: u64,
    /// Unique in the dump.
    pub index: u64,
    /// Without a NUL.
    pub name: &'a [u8],
    pub code: &'a [u8],
}

impl CodeLoad<'_> {
    /// The record, which ends with the code.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (pid, size) = (self.pid.to_ne_bytes(), self.code.len() as u64);
        let numbers = [self.address, self.address, size, self.index].map(u64::to_ne_bytes);
        record(
            CODE_LOAD,
            self.time,
            &[&pid, &pid, numbers.as_flattened(), self.name, &[0], self.code],
        )
    }
}
