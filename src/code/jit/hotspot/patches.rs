//! HotSpot logs a method before it has run. Its calls then lead to stubs that find the callee, and
//! are patched on first use. A later copy of the code has the real callees.

use object::elf::{EM_AARCH64, EM_X86_64};

use crate::code::{Body, Content};

/// Gives the Java calls of `logged` the targets that they have in `later`, if that is the same code.
pub fn patch_calls(logged: &mut Body, later: &[u8]) {
    let Content::Bytes(bytes) = &mut logged.content else { return };
    let same = bytes.iter().zip(later).filter(|(a, b)| a == b).count();
    if 4 * same < 3 * bytes.len().min(later.len()) {
        return;
    }
    let (size, is_call): (_, fn(&[u8]) -> bool) = match object::elf::Machine(logged.machine.number)
    {
        EM_X86_64 => (5, |code| code[0] == 0xe8),
        EM_AARCH64 => (4, |code| code[3] >> 2 == 0b10_0101),
        _ => return,
    };
    let is_java_call = |text: &str| text.contains("static_call}") || text.contains("virtual_call}");
    for (offset, _) in logged.comments.iter().filter(|(_, text)| is_java_call(text)) {
        let call = offset.0 as usize..offset.0 as usize + size;
        if let Some((old, new)) = bytes.get_mut(call.clone()).zip(later.get(call))
            && is_call(old)
            && is_call(new)
        {
            old.copy_from_slice(new);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Endian, Machine, Offset};

    #[test]
    fn only_the_java_calls_of_the_same_code_are_patched() {
        let code = |java, runtime, rest| {
            [[0xe8, java, 0, 0, 0], [0xe8, runtime, 0, 0, 0], [rest; 5]].concat()
        };
        let patched = |later: Vec<u8>| {
            let mut body =
                Body::new(Machine { number: 62, endian: Endian::Little }, code(1, 1, 0x90));
            body.comments =
                vec![(Offset(0), "{static_call}".into()), (Offset(5), "{runtime_call}".into())];
            patch_calls(&mut body, &later);
            body.content
        };
        assert_eq!(patched(code(2, 2, 0x90)), Content::Bytes(code(2, 1, 0x90)));
        assert_eq!(patched(code(2, 2, 0xcc)), Content::Bytes(code(1, 1, 0x90)));
    }
}
