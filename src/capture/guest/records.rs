//! Jitdump records for code that runs on this machine. The collector is built from this file too,
//! so it uses nothing but the standard library.

const MAGIC: u32 = u32::from_be_bytes(*b"JiTD");
const HEADER_SIZE: u32 = 40;
const CODE_LOAD: u32 = 0;

/// This machine's `EM_*` number.
pub const MACHINE: u16 = cfg_select! {
    target_arch = "x86" => { 3 }
    target_arch = "powerpc64" => { 21 }
    target_arch = "s390x" => { 22 }
    target_arch = "arm" => { 40 }
    target_arch = "x86_64" => { 62 }
    target_arch = "aarch64" => { 183 }
    target_arch = "riscv64" => { 243 }
    _ => { 0 }
};

/// `mark` goes into the padding, where it can tell a reader who wrote the dump.
pub fn header(pid: u32, mark: u32, time: u64) -> Vec<u8> {
    let words = [MAGIC, 1, HEADER_SIZE, MACHINE.into(), mark, pid].map(u32::to_ne_bytes);
    [words.as_flattened(), &time.to_ne_bytes(), &0u64.to_ne_bytes()].concat()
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
    /// The `code_index`, which must be unique in the dump.
    pub index: u64,
    /// The function's name, without a NUL.
    pub name: &'a [u8],
    pub code: &'a [u8],
}

impl CodeLoad<'_> {
    /// The record, which ends with the code.
    pub fn to_bytes(&self) -> Vec<u8> {
        let pid = self.pid.to_ne_bytes();
        let size = self.code.len() as u64;
        let numbers = [self.address, self.address, size, self.index].map(u64::to_ne_bytes);
        record(
            CODE_LOAD,
            self.time,
            &[&pid, &pid, numbers.as_flattened(), self.name, &[0], self.code],
        )
    }
}
