//! The memory of a running HotSpot, read by the names of its C++ fields.
//!
//! For its own debugger, `libjvm.so` exports two tables: `gHotSpotVMStructs` has the offset of each
//! field, and `gHotSpotVMTypes` the size of each type. So no layout of any JDK is written down here.
//! The JVM runs on while it is read, so any read may fail or give nonsense, and all sizes are bounded.

use std::fs::File;
use std::os::unix::fs::FileExt;

use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use crate::capture::process;
use crate::files::{Opened, mapping_extent};
use crate::model::Pid;

pub const POINTER_SIZE: u64 = size_of::<usize>() as u64;
const MAX_TABLE_ENTRIES: u64 = 10_000;
const MAX_C_STRING: usize = 128;
const MAX_READ: u64 = 16 << 20;

/// The tables of one JVM.
pub struct Layout {
    /// By `Type::_field`: the field's offset or, if it is static, its address.
    fields: FxHashMap<String, u64>,
    /// The size of each type, by its name.
    sizes: FxHashMap<String, u64>,
}

pub struct Memory(File);

/// A JVM, for as long as one batch of addresses is looked up.
pub struct Vm<'a> {
    pub memory: Memory,
    pub layout: &'a Layout,
}

impl Memory {
    pub fn open(pid: Pid) -> Option<Self> {
        File::open(format!("/proc/{}/mem", pid.0)).ok().map(Self)
    }

    pub fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (size <= MAX_READ).then_some(size)? as usize];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    pub fn array<const SIZE: usize>(&self, address: u64) -> Option<[u8; SIZE]> {
        let mut bytes = [0; SIZE];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    pub fn pointer(&self, address: u64) -> Option<u64> {
        Some(usize::from_ne_bytes(self.array(address)?) as u64)
    }

    pub fn c_string(&self, address: u64) -> Option<String> {
        let mut bytes = [0; MAX_C_STRING];
        let size = self.0.read_at(&mut bytes, address).ok()?;
        let end = memchr::memchr(0, &bytes[..size])?;
        Some(String::from_utf8_lossy(&bytes[..end]).into())
    }
}

impl Layout {
    /// `None` if the process is not a HotSpot JVM, or cannot be read.
    pub fn of(pid: Pid) -> Option<Self> {
        let maps = process::maps(pid);
        let mapping = maps.lines().find(|line| line.ends_with("/libjvm.so"))?;
        let (base, _) = mapping_extent(mapping)?;
        let path = format!("/proc/{}/root{}", pid.0, &mapping[mapping.find('/')?..]);
        let library = Opened::open(path).ok()?;
        let elf = object::File::parse(&*library.bytes).ok()?;
        let symbols = elf.dynamic_symbols().filter_map(|symbol| {
            let name = symbol.name().ok()?.strip_prefix("gHotSpotVM")?;
            Some((name, base.wrapping_add(symbol.address())))
        });
        let exports = Exports { addresses: symbols.collect(), memory: Memory::open(pid)? };
        Some(Self { fields: exports.fields()?, sizes: exports.sizes()? })
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }
}

/// The variables of `libjvm.so` that say where the tables are, and what their entries look like.
struct Exports<'a> {
    /// The address of each variable, by its name without `gHotSpotVM`.
    addresses: FxHashMap<&'a str, u64>,
    memory: Memory,
}

impl Exports<'_> {
    fn value(&self, name: &str) -> Option<u64> {
        Some(u64::from_ne_bytes(self.memory.array(*self.addresses.get(name)?)?))
    }

    /// The address of each entry of the table of `Struct`s or `Type`s, with the name of its type.
    fn entries(&self, table: &str) -> Option<impl Iterator<Item = (u64, String)>> {
        let first = self.memory.pointer(*self.addresses.get(&*format!("{table}s"))?)?;
        let stride = self.value(&format!("{table}EntryArrayStride"))?;
        let name = self.value(&format!("{table}EntryTypeNameOffset"))?;
        Some((0..MAX_TABLE_ENTRIES).map_while(move |index| {
            let entry = first.checked_add(index.checked_mul(stride)?)?;
            Some((entry, self.memory.c_string(self.memory.pointer(entry.checked_add(name)?)?)?))
        }))
    }

    fn fields(&self) -> Option<FxHashMap<String, u64>> {
        let column = |name| self.value(&format!("StructEntry{name}Offset"));
        let name = column("FieldName")?;
        let is_static = column("IsStatic")?;
        let offset = column("Offset")?;
        let address = column("Address")?;
        let memory = &self.memory;
        let fields = self.entries("Struct")?.filter_map(|(entry, type_name)| {
            let field = memory.c_string(memory.pointer(entry.checked_add(name)?)?)?;
            let value = match memory.array(entry.checked_add(is_static)?)? {
                [0, 0, 0, 0] => u64::from_ne_bytes(memory.array(entry.checked_add(offset)?)?),
                _ => memory.pointer(entry.checked_add(address)?)?,
            };
            Some((format!("{type_name}::{field}"), value))
        });
        Some(fields.collect())
    }

    fn sizes(&self) -> Option<FxHashMap<String, u64>> {
        let size = self.value("TypeEntrySizeOffset")?;
        let sizes = self.entries("Type")?.filter_map(|(entry, name)| {
            Some((name, u64::from_ne_bytes(self.memory.array(entry.checked_add(size)?)?)))
        });
        Some(sizes.collect())
    }
}

/// Each of these reads `field` of the C++ object at `object`, which is 0 for a static field.
impl Vm<'_> {
    pub fn address(&self, object: u64, field: &str) -> Option<u64> {
        object.checked_add(*self.layout.fields.get(field)?)
    }

    pub fn pointer(&self, object: u64, field: &str) -> Option<u64> {
        self.memory.pointer(self.address(object, field)?).filter(|&pointer| pointer != 0)
    }

    pub fn u8(&self, object: u64, field: &str) -> Option<u64> {
        Some(u8::from_ne_bytes(self.memory.array(self.address(object, field)?)?).into())
    }

    pub fn u16(&self, object: u64, field: &str) -> Option<u64> {
        Some(u16::from_ne_bytes(self.memory.array(self.address(object, field)?)?).into())
    }

    pub fn u32(&self, object: u64, field: &str) -> Option<u64> {
        Some(u32::from_ne_bytes(self.memory.array(self.address(object, field)?)?).into())
    }

    /// The address just after the object at `object`, where HotSpot puts its parts of variable size.
    pub fn after(&self, object: u64, type_name: &str) -> Option<u64> {
        object.checked_add(*self.layout.sizes.get(type_name)?)
    }
}
