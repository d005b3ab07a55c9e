//! Writes jitdumps and perf maps.

use super::{Bytes, Endian};

/// The text of a perf map, from the address, size and name of each entry.
pub fn map(entries: &[(u64, u64, &str)]) -> String {
    entries.iter().map(|(address, size, name)| format!("{address:x} {size:x} {name}\n")).collect()
}

pub struct Dump {
    pub version: u32,
    pub flags: u64,
    /// Whether the header says that `jittui record` copied the code from the process.
    pub is_copied: bool,
    /// The pid of the records that are added from now on.
    pub pid: u32,
    writer: u32,
    machine: u32,
    endian: Endian,
    records: Vec<u8>,
    loads: u64,
}

impl Dump {
    /// A dump of x86-64 code.
    pub fn new(pid: u32) -> Self {
        Self::of_machine(pid, 62, Endian::Little)
    }

    /// `machine` is an `EM_*` number.
    pub fn of_machine(pid: u32, machine: u32, endian: Endian) -> Self {
        Self {
            version: 1,
            flags: 0,
            is_copied: false,
            pid,
            writer: pid,
            machine,
            endian,
            records: Vec::new(),
            loads: 0,
        }
    }

    fn record(&mut self, kind: u32, time: u64, body: Bytes) -> &mut Self {
        let header = Bytes::new(self.endian).u32s(&[kind, 16 + body.size() as u32]).u64s(&[time]);
        self.records.extend(header.raw(&body.data).data);
        self
    }

    fn task(&self) -> Bytes {
        Bytes::new(self.endian).u32s(&[self.pid, self.pid])
    }

    pub fn load(&mut self, time: u64, address: u64, name: &str, code: &[u8]) -> &mut Self {
        let body = self.task().u64s(&[address, address, code.len() as u64, self.loads]);
        self.loads += 1;
        self.record(0, time, body.c_string(name).raw(code))
    }

    /// Moves the load at `index`, which has `size` bytes.
    pub fn moved(&mut self, time: u64, index: u64, size: u64, [from, to]: [u64; 2]) -> &mut Self {
        self.record(1, time, self.task().u64s(&[to, from, to, size, index]))
    }

    /// Adds the line table of a later load at `address`. `lines` has pairs of an address and a
    /// line.
    pub fn lines(&mut self, address: u64, file: &str, lines: &[(u64, u32)]) -> &mut Self {
        let head = Bytes::new(self.endian).u64s(&[address, lines.len() as u64]);
        let entry = |body: Bytes, &(at, line): &(u64, u32)| {
            body.u64s(&[at]).u32s(&[line, 0]).c_string(file)
        };
        self.record(2, 0, lines.iter().fold(head, entry))
    }

    /// Adds the `.eh_frame` of the next load, followed by a dummy `.eh_frame_hdr`.
    pub fn unwinding(&mut self, eh_frame: &[u8]) -> &mut Self {
        let data = Bytes::new(self.endian).raw(eh_frame).raw(&[1, 0x1b, 3, 0x3b]).u32s(&[0; 4]);
        self.record(
            4,
            0,
            Bytes::new(self.endian).u64s(&[data.size(), 20, data.size()]).raw(&data.data),
        )
    }

    pub fn file(&self) -> Vec<u8> {
        let mark = if self.is_copied { u32::from_be_bytes(*b"copy") } else { 0 };
        let fields = [0x4a69_5444, self.version, 40, self.machine, mark, self.writer];
        Bytes::new(self.endian).u32s(&fields).u64s(&[0, self.flags]).raw(&self.records).data
    }
}
