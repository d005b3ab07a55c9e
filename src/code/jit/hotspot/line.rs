//! The kinds of line in a HotSpot log. The JVM escapes `<` in text, so every `<` starts a tag.

use std::borrow::Cow;
use std::ops::Range;

/// Splits a line into its text and the tags after it, both trimmed.
pub(super) fn split(line: &str) -> (&str, &str) {
    let (text, tags) = line.split_at(line.find('<').unwrap_or(line.len()));
    (text.trim(), tags.trim())
}

pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    quick_xml::escape::unescape(text).unwrap_or(text.into())
}

pub(super) fn hex(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"))?;
    u64::from_str_radix(digits, 16).ok()
}

/// The address in `0x00007f8ae4ec7a7c: ...`, and the rest.
pub(super) fn addressed(text: &str) -> Option<(u64, &str)> {
    let (address, rest) = text.split_once(':')?;
    Some((hex(address)?, rest.trim_start()))
}

/// The label and the addresses in `main code [0x7f8ae4ec7a40,0x7f8ae4ec7b20] = 224`.
pub(super) fn labelled_range(text: &str) -> Option<(&str, Range<u64>)> {
    let (label, rest) = text.rsplit_once('[')?;
    let (start, end) = rest.split_once([']', '['])?.0.split_once(',')?;
    Some((label.trim(), hex(start.trim())?..hex(end.trim())?))
}

/// The name in `# {method} {0x7f8a734005b8} 'fib' '(I)J' in 'Sieve'`.
pub(super) fn method(text: &str) -> Option<String> {
    let text = unescape(text.strip_prefix("# {method}")?);
    let mut quoted = text.split('\'').skip(1).step_by(2);
    let name = quoted.next()?;
    let descriptor = quoted.next()?;
    let class = quoted.next()?;
    crate::code::jit::java::method_name(class, name, descriptor)
}

/// The class, the name and the descriptor in `Sieve fib (I)J`. Some JVM languages allow spaces in a
/// name.
pub(super) fn method_parts(text: &str) -> Option<(&str, &str, &str)> {
    let (class, rest) = text.split_once(' ')?;
    let (name, descriptor) = rest.rsplit_once(' ')?;
    Some((class, name, descriptor))
}
