//! Reads the machine code of BPF programs from a recording, where perf stores the kernel's
//! `bpf_prog_info`.
//!
//! Each program is stored as two lengths, a mask of the arrays that it has, the `bpf_prog_info`
//! with offsets in place of its pointers, and then the arrays.

use std::sync::Arc;

use crate::isa;
use crate::model::{Address, Endian};

const HEAD: usize = 16;
/// The mask's bits for the code, and for the address and the size of each function in it.
const NEEDED_ARRAYS: u64 = 0b11001;
/// Offsets into `bpf_prog_info`.
const CODE: usize = 24;
const FUNCTION_COUNT: usize = 104;
const ADDRESSES: usize = 112;
const SIZES: usize = 120;

/// `programs` starts with the number of programs. Damaged programs are left out.
pub fn functions(programs: &[u8], endian: Endian) -> Vec<(Address, Arc<[u8]>)> {
    let number =
        |bytes: &[u8], at: usize, size| Some(isa::number(bytes.get(at..)?.get(..size)?, endian));
    let mut rest = programs.get(4..).unwrap_or_default();
    let mut functions = Vec::new();
    let mut next = || {
        let arrays = number(rest, 8, 8)?;
        let info_len = number(rest, 0, 4)?;
        let data_len = number(rest, 4, 4)?;
        let (info, after) = rest[HEAD..].split_at_checked(info_len as usize)?;
        let data;
        (data, rest) = after.split_at_checked(data_len as usize)?;
        Some((arrays, info, data))
    };
    while let Some((arrays, info, data)) = next() {
        let array = |field| data.get(usize::try_from(number(info, field, 8)?).ok()?..);
        let (Some(mut code), Some(addresses), Some(sizes)) =
            (array(CODE), array(ADDRESSES), array(SIZES))
        else {
            continue;
        };
        if arrays & NEEDED_ARRAYS != NEEDED_ARRAYS {
            continue;
        }
        let count = number(info, FUNCTION_COUNT, 4);
        functions.extend((0..count.unwrap_or(0) as usize).map_while(|index| {
            let own = code.split_off(..number(sizes, 4 * index, 4)? as usize)?;
            Some((Address(number(addresses, 8 * index, 8)?), own.into()))
        }));
    }
    functions
}
