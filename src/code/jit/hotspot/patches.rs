//! HotSpot logs a method before it has run. Its calls then lead to stubs that find the callee, and
//! are patched on first use. A later copy of the code has the real callees.

use crate::code::{Body, Content};
use crate::isa::direct_call_size;

/// The instructions that load the tag of an inline cache lie within this many bytes before its call.
const MAX_TAG_SIZE: usize = 16;

/// Gives the Java calls of `logged` the targets that they have in `later`, if that is the same code.
/// An inline cache gets its tag too, since it never had the old tag with the new target.
pub fn patch_calls(logged: &mut Body, later: &[u8]) {
    let Content::Bytes(bytes) = &mut logged.content else { return };
    let same = bytes.iter().zip(later).filter(|(a, b)| a == b).count();
    if 4 * same < 3 * bytes.len().min(later.len()) {
        return;
    }
    let is_java_call = |text: &str| text.contains("static_call}") || text.contains("virtual_call}");
    for (offset, text) in logged.comments.iter().filter(|(_, text)| is_java_call(text)) {
        let at = offset.0 as usize;
        let call_in = |code: &[u8]| direct_call_size(logged.machine, code.get(at..)?);
        if let Some(size) = call_in(bytes).filter(|&size| call_in(later) == Some(size)) {
            let is_inline_cache = text.contains("{virtual_call}");
            let start = if is_inline_cache { at.saturating_sub(MAX_TAG_SIZE) } else { at };
            bytes[start..at + size].copy_from_slice(&later[start..at + size]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Endian, Machine, Offset};

    #[test]
    fn an_inline_cache_gets_its_tag_with_its_target() {
        // mov $tag,%eax; call
        let code = |form| vec![0xb8, form, 0, 0, 0, 0xe8, form, 0, 0, 0];
        let mut body = Body::new(Machine { number: 62, endian: Endian::Little }, code(1));
        body.comments = vec![(Offset(5), "{virtual_call}".into())];
        patch_calls(&mut body, &code(2));
        assert_eq!(body.content, Content::Bytes(code(2)));
    }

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
