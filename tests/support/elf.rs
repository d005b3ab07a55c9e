//! Writes the smallest 64-bit ELF file that has code and symbols.

use super::{Bytes, Endian};

pub struct Elf {
    /// An `EM_*` number.
    pub machine: u16,
    pub endian: Endian,
    /// The code's file offset, which is also its link address.
    pub text_at: u64,
    pub text: Vec<u8>,
    /// The name of each function, its offset in the code, and its size.
    pub functions: Vec<(&'static str, u64, u64)>,
    /// Whether to write a program header. Old versions of `perf inject` wrote none.
    pub has_segment: bool,
}

impl Elf {
    /// x86-64 code at 0x100, in which each of `names` has 0x100 one-byte instructions.
    pub fn with(names: &[&'static str]) -> Self {
        Self {
            machine: 62,
            endian: Endian::Little,
            text_at: 0x100,
            text: vec![0x90; 0x100 * names.len()],
            functions: (0..)
                .zip(names)
                .map(|(index, &name)| (name, 0x100 * index, 0x100))
                .collect(),
            has_segment: true,
        }
    }

    pub fn file(&self) -> Vec<u8> {
        self.with_note(&[])
    }

    pub fn with_build_id(&self, id: [u8; 20]) -> Vec<u8> {
        self.with_note(&Bytes::new(self.endian).u32s(&[4, 20, 3]).c_string("GNU").raw(&id).data)
    }

    fn with_note(&self, note: &[u8]) -> Vec<u8> {
        let new = || Bytes::new(self.endian);
        let mut symbols = new().u64s(&[0; 3]);
        let mut strings = new().raw(b"\0.text\0.symtab\0.strtab\0");
        for &(name, offset, size) in &self.functions {
            symbols = symbols
                .u32s(&[strings.size() as u32])
                .raw(&[0x12, 0])
                .u16(1)
                .u64s(&[self.text_at + offset, size]);
            strings = strings.c_string(name);
        }
        let text_end = self.text_at + self.text.len() as u64;
        let symbols_at = text_end.next_multiple_of(8);
        let strings_at = symbols_at + symbols.size();
        let note_at = (strings_at + strings.size()).next_multiple_of(8);
        let sections_at = (note_at + note.len() as u64).next_multiple_of(8);

        let order = if self.endian == Endian::Little { 1 } else { 2 };
        let mut file =
            new().raw(b"\x7fELF").raw(&[2, order, 1]).align(16).u16(3).u16(self.machine).u32s(&[1]);
        file = file.u64s(&[0, if self.has_segment { 64 } else { 0 }, sections_at]).u32s(&[0]);
        file = [64, 56, self.has_segment.into(), 64, 5, 3].into_iter().fold(file, Bytes::u16);
        if self.has_segment {
            file = file.u32s(&[1, 5]).u64s(&[0, 0, 0, text_end, text_end, 0x1000]);
        }
        file = file.align(self.text_at as usize).raw(&self.text).align(8).raw(&symbols.data);
        file = file.raw(&strings.data).align(8).raw(note).align(8).u64s(&[0; 8]);
        file = file.u32s(&[1, 1]).u64s(&[
            6,
            self.text_at,
            self.text_at,
            self.text.len() as u64,
            0,
            16,
            0,
        ]);
        file = file
            .u32s(&[7, 2])
            .u64s(&[0, 0, symbols_at, symbols.size()])
            .u32s(&[3, 1])
            .u64s(&[8, 24]);
        file = file.u32s(&[15, 3]).u64s(&[0, 0, strings_at, strings.size(), 0, 1, 0]);
        file.u32s(&[0, 7]).u64s(&[0, 0, note_at, note.len() as u64, 0, 4, 0]).data
    }
}
