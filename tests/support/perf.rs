//! Writes perf.data. Records keep the order in which they are added, whatever their times.

use super::{Bytes, Endian};

/// The context markers in a call chain.
pub const KERNEL: u64 = -128i64 as u64;
pub const USER: u64 = -512i64 as u64;

/// The bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}
use field::*;

/// The bit positions of the flags in `perf_event_attr`.
pub mod flag {
    pub const FREQ: u32 = 10;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u32 = 21;
    pub const EXCLUDE_CALLCHAIN_USER: u32 = 22;
    pub const WRITE_BACKWARD: u32 = 27;
}

#[derive(Clone)]
pub struct Event {
    pub name: &'static str,
    /// The `config` of a software event.
    pub config: u64,
    pub flags: &'static [u32],
    pub fields: u64,
    /// Whether the event uses `CLOCK_MONOTONIC`, as with `perf record -k 1`.
    pub monotonic: bool,
    pub branch_kinds: u64,
    /// The mask of the user registers.
    pub registers: u64,
    pub max_stack: u16,
    pub attr_size: u32,
}

impl Event {
    pub const PERIOD: u64 = 1000;
    pub const ANY_BRANCH: u64 = 1 << 3;
    pub const CALL_STACK: u64 = 1 << 11;
    pub const HARDWARE_INDEX: u64 = 1 << 17;

    /// An event that records call chains and CPUs, on the monotonic clock.
    pub fn named(name: &'static str) -> Self {
        let fields = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN;
        Self {
            name,
            config: 0,
            flags: &[],
            fields,
            monotonic: true,
            branch_kinds: 0,
            registers: 0,
            max_stack: 0,
            attr_size: 128,
        }
    }

    pub fn with_branches(self, branch_kinds: u64) -> Self {
        Self { fields: self.fields | BRANCH_STACK, branch_kinds, ..self }
    }

    fn attr(&self, endian: Endian) -> Bytes {
        const GROUP_WITH_IDS: u64 = 0b1100;
        let sample_id_all = (18, 1, 1);
        let use_clockid = (25, 1, self.monotonic.into());
        let attr = Bytes::new(endian).u32s(&[1, self.attr_size]).u64s(&[
            self.config,
            Self::PERIOD,
            self.fields,
            GROUP_WITH_IDS,
        ]);
        let flags = self.flags.iter().map(|&flag| (flag, 1, 1)).chain([sample_id_all, use_clockid]);
        let attr = attr.bit_fields(&Vec::from_iter(flags)).u64s(&[
            0,
            0,
            0,
            self.branch_kinds,
            self.registers,
        ]);
        attr.u32s(&[0, 1, 0, 0, 0]).u16(self.max_stack).align(self.attr_size as usize)
    }
}

#[derive(Clone, Copy, Default)]
pub enum Mode {
    Kernel = 1,
    #[default]
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

#[derive(Clone, Copy, Default)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    pub mispredicted: bool,
    pub is_wrong_path: bool,
    pub cycles: u16,
}

#[derive(Clone, Default)]
pub struct Sample {
    /// An index into the recording's events.
    pub event: usize,
    pub mode: Mode,
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub ip: u64,
    pub period: u64,
    /// For `READ`, the running total of each event.
    pub totals: Vec<u64>,
    pub chain: Vec<u64>,
    /// The branch records, the newest first.
    pub branches: Vec<Branch>,
    pub registers: Vec<u64>,
    pub stack: Vec<u64>,
    pub raw: Vec<u8>,
    pub data_address: u64,
    pub weight: u64,
    pub data_source: u64,
}

impl Sample {
    pub fn at(time: u64, pid: u32, ip: u64) -> Self {
        Self { time, pid, tid: pid, ip, period: Event::PERIOD, ..Self::default() }
    }

    /// Gives the sample these user-mode return addresses, the innermost first.
    pub fn called_from(self, returns: &[u64]) -> Self {
        Self { chain: [&[USER, self.ip], returns].concat(), ..self }
    }
}

pub struct Perf {
    endian: Endian,
    events: Vec<Event>,
    /// The feature sections, by their number.
    features: std::collections::BTreeMap<u32, Bytes>,
    records: Vec<u8>,
}

impl Default for Perf {
    /// A recording of `cpu-clock` on x86-64.
    fn default() -> Self {
        Self::new("x86_64", Endian::Little, &[Event::named("cpu-clock")])
    }
}

impl Perf {
    pub fn new(arch: &str, endian: Endian, events: &[Event]) -> Self {
        let mut perf =
            Self { endian, events: events.to_vec(), features: [].into(), records: Vec::new() };
        let size = events[0].attr_size;
        let mut names = perf.bytes().u32s(&[events.len() as u32, size]);
        for (index, event) in events.iter().enumerate() {
            names = names
                .raw(&event.attr(endian).data)
                .u32s(&[1])
                .raw(&perf.string(event.name).data)
                .u64s(&[id(index)]);
        }
        perf.features.extend([(3, perf.string("demo")), (6, perf.string(arch)), (12, names)]);
        perf
    }

    /// A recording of `event` on x86-64.
    pub fn of(event: Event) -> Self {
        Self::new("x86_64", Endian::Little, &[event])
    }

    /// An empty writer in the recording's byte order.
    pub fn bytes(&self) -> Bytes {
        Bytes::new(self.endian)
    }

    fn string(&self, text: &str) -> Bytes {
        let padded = self.bytes().c_string(text).align(4);
        self.bytes().u32s(&[padded.size() as u32]).raw(&padded.data)
    }

    pub fn cpuid(&mut self, cpuid: &str) -> &mut Self {
        self.feature(9, Some(self.string(cpuid)))
    }

    /// Sets or removes a feature section.
    pub fn feature(&mut self, number: u32, content: Option<Bytes>) -> &mut Self {
        self.features.remove(&number);
        self.features.extend(content.map(|content| (number, content)));
        self
    }

    /// Adds a record exactly as given.
    pub fn record(&mut self, kind: u32, misc: u16, body: Bytes) -> &mut Self {
        let header =
            self.bytes().u32s(&[kind]).u16(misc).u16((body.size() + 8).try_into().unwrap());
        self.raw(&header.raw(&body.data).data)
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.records.extend(bytes);
        self
    }

    /// Adds a record that is not a sample, with the `sample_id` trailer that gives its time.
    pub fn side(&mut self, time: u64, kind: u32, misc: u16, body: Bytes) -> &mut Self {
        let fields = [(TID, 0), (TIME, time), (CPU, 0), (IDENTIFIER, id(0))];
        let present = fields.iter().filter(|(field, _)| self.events[0].fields & field != 0);
        let trailer: Vec<_> = present.map(|&(_, value)| value).collect();
        self.record(kind, misc, body.align(8).u64s(&trailer))
    }

    pub fn mmap(&mut self, time: u64, pid: u32, start: u64, size: u64, path: &str) -> &mut Self {
        self.mmap_from(time, pid, [start, size, 0], path)
    }

    /// `place` is the start, the size and the offset in the file.
    pub fn mmap_from(&mut self, time: u64, pid: u32, place: [u64; 3], path: &str) -> &mut Self {
        self.mmap_as(time, pid, place, path, 0, None)
    }

    /// Adds a mapping with more `misc` bits, and optionally with a build id in place of the inode.
    pub fn mmap_as(
        &mut self,
        time: u64,
        pid: u32,
        place: [u64; 3],
        path: &str,
        misc: u16,
        id: Option<[u8; 20]>,
    ) -> &mut Self {
        let body = self.bytes().u32s(&[pid, pid]).u64s(&place);
        let body = body.raw(&[id.map_or(0, |_| 20), 0, 0, 0]).raw(&id.unwrap_or_default());
        let misc = misc | Mode::User as u16 | u16::from(id.is_some()) << 14;
        self.side(time, 10, misc, body.u32s(&[5, 2]).c_string(path))
    }

    pub fn kernel_mmap(&mut self, place: [u64; 3], path: &str) -> &mut Self {
        let body = self.bytes().u32s(&[u32::MAX, 0]).u64s(&place).c_string(path);
        self.side(0, 1, Mode::Kernel as u16, body)
    }

    /// `parent` and `child` are each a pid and a tid.
    pub fn fork(&mut self, time: u64, parent: [u32; 2], child: [u32; 2]) -> &mut Self {
        let body = self.bytes().u32s(&[child[0], parent[0], child[1], parent[1]]).u64s(&[time]);
        self.side(time, 7, 0, body)
    }

    /// `task` is a pid and a tid.
    pub fn exit(&mut self, time: u64, task: [u32; 2]) -> &mut Self {
        self.side(time, 4, 0, self.bytes().u32s(&[task[0], 1, task[1], 1]).u64s(&[time]))
    }

    /// Adds `FINISHED_ROUND`, which says that each ring buffer has been read once more.
    pub fn end_round(&mut self) -> &mut Self {
        self.record(68, 0, self.bytes())
    }

    pub fn comm(&mut self, time: u64, pid: u32, tid: u32, name: &str) -> &mut Self {
        self.side(time, 3, 0, self.bytes().u32s(&[pid, tid]).c_string(name))
    }

    pub fn exec(&mut self, time: u64, pid: u32, name: &str) -> &mut Self {
        self.side(time, 3, 1 << 13, self.bytes().u32s(&[pid, pid]).c_string(name))
    }

    /// Adds a user-mode sample without callers.
    pub fn hit(&mut self, time: u64, pid: u32, ip: u64) -> &mut Self {
        self.sample(Sample::at(time, pid, ip))
    }

    pub fn sample(&mut self, sample: Sample) -> &mut Self {
        let event = &self.events[sample.event];
        let word = |values: &[u64]| self.bytes().u64s(values);
        let counted = |values: &[u64]| word(&[values.len() as u64]).u64s(values);
        let totals =
            sample.totals.iter().enumerate().flat_map(|(index, &total)| [total, id(index)]);
        let stack_size = 8 * sample.stack.len() as u64;
        let fields = [
            (IDENTIFIER, word(&[id(sample.event)])),
            (IP, word(&[sample.ip])),
            (TID, self.bytes().u32s(&[sample.pid, sample.tid])),
            (TIME, word(&[sample.time])),
            (ADDR, word(&[sample.data_address])),
            (CPU, self.bytes().u32s(&[sample.cpu, 0])),
            (PERIOD, word(&[sample.period])),
            (READ, word(&[sample.totals.len() as u64]).u64s(&totals.collect::<Vec<_>>())),
            (CALLCHAIN, counted(&sample.chain)),
            (RAW, self.bytes().u32s(&[sample.raw.len() as u32 + 4]).raw(&sample.raw).u32s(&[0])),
            (BRANCH_STACK, self.branch_stack(event, &sample.branches)),
            (REGS_USER, word(&[2]).u64s(&sample.registers)),
            (STACK_USER, word(&[stack_size]).u64s(&sample.stack).u64s(&[stack_size])),
            (WEIGHT_STRUCT, word(&[sample.weight])),
            (DATA_SRC, word(&[sample.data_source])),
        ];
        let present = fields.iter().filter(|(field, _)| event.fields & field != 0);
        let body = present.fold(self.bytes(), |body, (_, value)| body.raw(&value.data));
        self.record(9, sample.mode as u16, body)
    }

    fn branch_stack(&self, event: &Event, branches: &[Branch]) -> Bytes {
        let index: &[u64] =
            if event.branch_kinds & Event::HARDWARE_INDEX == 0 { &[] } else { &[7] };
        branches.iter().fold(
            self.bytes().u64s(&[branches.len() as u64]).u64s(index),
            |bytes, branch| {
                let prediction = (u32::from(!branch.mispredicted), 1, 1);
                bytes.u64s(&[branch.from, branch.to]).bit_fields(&[
                    prediction,
                    (4, 16, branch.cycles.into()),
                    (24, 2, branch.is_wrong_path.into()),
                ])
            },
        )
    }

    /// Removes and returns the records so far, as `perf record --threads` writes them to a file
    /// `data.N`.
    pub fn take_records(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.records)
    }

    /// Compresses the records so far as one zstd stream, split into records of `kind`: 81
    /// (`COMPRESSED`) or 83 (`COMPRESSED2`).
    pub fn compress(&mut self, kind: u32, piece_size: usize) -> &mut Self {
        for piece in zstd::encode_all(self.take_records().as_slice(), 1).unwrap().chunks(piece_size)
        {
            let sized = self.bytes().u64s(&[piece.len() as u64]).raw(piece).align(8);
            self.record(kind, 0, if kind == 81 { self.bytes().raw(piece) } else { sized });
        }
        self
    }

    fn magic(&self) -> Bytes {
        self.bytes().u64s(&[u64::from_le_bytes(*b"PERFILE2")])
    }

    /// The recording as `perf record -o FILE` writes it.
    pub fn file(&self) -> Vec<u8> {
        let count = self.events.len() as u64;
        let entry_size = u64::from(self.events[0].attr_size) + 16;
        let ids_at = 104;
        let attrs_at = ids_at + 8 * count;
        let data_at = attrs_at + entry_size * count;
        let data_size = self.records.len() as u64;
        let mut bitmap = [0; 4];
        self.features.keys().for_each(|&bit| bitmap[bit as usize / 64] |= 1 << (bit % 64));
        let sections = [attrs_at, entry_size * count, data_at, data_size, 0, 0];
        let mut file = self.magic().u64s(&[104, entry_size]).u64s(&sections).u64s(&bitmap);
        file = (0..self.events.len()).fold(file, |file, index| file.u64s(&[id(index)]));
        for (index, event) in (0..).zip(&self.events) {
            file = file.raw(&event.attr(self.endian).data).u64s(&[ids_at + 8 * index, 8]);
        }
        file = file.raw(&self.records);
        let mut offset = file.size() + 16 * self.features.len() as u64;
        for feature in self.features.values() {
            file = file.u64s(&[offset, feature.size()]);
            offset += feature.size();
        }
        self.features.values().fold(file, |file, feature| file.raw(&feature.data)).data
    }

    /// The recording as `perf record -o -` writes it.
    pub fn pipe(&self) -> Vec<u8> {
        let mut pipe = Self::new("", self.endian, &self.events);
        pipe.raw(&self.magic().u64s(&[16]).data);
        for (index, event) in self.events.iter().enumerate() {
            pipe.record(64, 0, event.attr(self.endian).u64s(&[id(index)]));
        }
        for (&number, feature) in &self.features {
            pipe.record(80, 0, self.bytes().u64s(&[number.into()]).raw(&feature.data));
        }
        pipe.raw(&self.records).take_records()
    }
}

/// The id of the counter of the event at `index`.
fn id(index: usize) -> u64 {
    100 + index as u64
}
