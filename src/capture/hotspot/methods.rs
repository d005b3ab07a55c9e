//! The name, the source file and the line numbers of a Java method, from its `Method` object.

use super::numbers::Numbers;
use super::vm::{POINTER_SIZE, Vm};
use crate::code::jit::java;
use crate::store::SharedSort;

const HAS_LINE_NUMBERS: u64 = 1;
/// In a table of line numbers, this byte says that two full numbers follow.
const LONG_ENTRY: u8 = 0xff;

pub struct Method {
    /// The name as perf prints it: `Sieve.fib(int)`.
    pub name: String,
    /// The source file, with the folders of its package: `java/util/HashMap.java`. It is empty if
    /// the class names none.
    pub file: String,
    /// Each line with the index of its first bytecode, in order of that index.
    lines: Vec<(i64, u32)>,
}

impl Method {
    /// Returns 0 if the class has no line numbers.
    pub fn line_at(&self, bytecode: i64) -> u32 {
        let after = self.lines.partition_point(|&(start, _)| start <= bytecode);
        self.lines.get(after.saturating_sub(1)).map_or(0, |&(_, line)| line)
    }
}

impl Vm<'_> {
    pub fn method(&self, method: u64) -> Option<Method> {
        let constant = self.pointer(method, "Method::_constMethod")?;
        let pool = self.pointer(constant, "ConstMethod::_constants")?;
        let holder = self.pointer(pool, "ConstantPool::_pool_holder")?;
        let class = self.symbol(self.pointer(holder, "Klass::_name")?)?;
        let name = self.pool_text(pool, self.u16(constant, "ConstMethod::_name_index")?)?;
        let types = self.pool_text(pool, self.u16(constant, "ConstMethod::_signature_index")?)?;
        // The field moved in JDK 15.
        let file = self.u16(pool, "ConstantPool::_source_file_name_index");
        let file = file.or_else(|| self.u16(holder, "InstanceKlass::_source_file_name_index"));
        let file = file.filter(|&index| index != 0).and_then(|index| self.pool_text(pool, index));
        let package = &class[..class.rfind('/').map_or(0, |slash| slash + 1)];
        Some(Method {
            file: file.map(|file| format!("{package}{file}")).unwrap_or_default(),
            name: java::method_name(&class, &name, &types)?,
            lines: self.line_numbers(constant).unwrap_or_default(),
        })
    }

    fn pool_text(&self, pool: u64, index: u64) -> Option<String> {
        let entry = self.after(pool, "ConstantPool")?.checked_add(index * POINTER_SIZE)?;
        // The lowest bit is a flag.
        self.symbol(self.memory.pointer(entry)? & !1)
    }

    fn symbol(&self, symbol: u64) -> Option<String> {
        let length = self.u16(symbol, "Symbol::_length")?;
        let bytes = self.memory.bytes(self.address(symbol, "Symbol::_body")?, length)?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// Reads the line table, which follows the bytecode. Each entry has the change in bytecode
    /// index and in line since the previous entry.
    fn line_numbers(&self, constant: u64) -> Option<Vec<(i64, u32)>> {
        let flags = self.u32(constant, "ConstMethod::_flags._flags");
        if flags.or_else(|| self.u16(constant, "ConstMethod::_flags"))? & HAS_LINE_NUMBERS == 0 {
            return None;
        }
        let bytecode = self.after(constant, "ConstMethod")?;
        let start = bytecode.checked_add(self.u16(constant, "ConstMethod::_code_size")?)?;
        let words = self.u32(constant, "ConstMethod::_constMethod_size")?;
        let size = constant.checked_add(words * POINTER_SIZE)?.checked_sub(start)?;
        let table = self.memory.bytes(start, size)?;
        let mut numbers = Numbers { bytes: &table, avoids_zero: self.avoids_zero_bytes() };
        let mut lines = Vec::new();
        let mut index = 0;
        let mut line = 0;
        loop {
            let (index_step, line_step) = match numbers.byte()? {
                0 => break,
                LONG_ENTRY => (numbers.signed()?, numbers.signed()?),
                byte => ((byte >> 3).into(), (byte & 7).into()),
            };
            index += index_step;
            line += line_step;
            lines.push((index, line.try_into().ok()?));
        }
        lines.shared_sort_by_key(|&(index, _)| index);
        Some(lines)
    }

    /// Whether the JVM's compressed numbers have no zero bytes, as from JDK 20 on.
    pub fn avoids_zero_bytes(&self) -> bool {
        // The HotSpot of JDK 8 calls itself 25.
        let version = self.u32(0, "Abstract_VM_Version::_vm_major_version");
        !self.layout.has("CodeCache::_heap") && version.is_none_or(|version| version >= 20)
    }
}
