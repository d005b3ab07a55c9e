//! The text in V8's log. Commas, backslashes and all but printable ASCII are escaped there.

use crate::code::SourceFrame;
use crate::code::jit::history::position;
use crate::runtimes::v8;

/// The length in bytes of an escape that has `kind` after its backslash. Each escape stands for one
/// unit of UTF-16.
fn escape_length(kind: Option<&u8>) -> usize {
    match kind {
        Some(b'x') => 4,
        Some(b'u') => 6,
        _ => 2,
    }
}

pub fn unescape(mut text: &[u8]) -> String {
    if !text.contains(&b'\\') {
        return String::from_utf8_lossy(text).into();
    }
    let mut units = Vec::new();
    while let Some(at) = memchr::memchr(b'\\', text) {
        units.extend(String::from_utf8_lossy(&text[..at]).encode_utf16());
        let end = text.len().min(at + escape_length(text.get(at + 1)));
        let digits = text.get(at + 2..end).and_then(|digits| str::from_utf8(digits).ok());
        let plain = if text.get(at + 1) == Some(&b'n') { b'\n' } else { b'\\' };
        units.push(digits.and_then(|it| u16::from_str_radix(it, 16).ok()).unwrap_or(plain.into()));
        text = &text[end..];
    }
    units.extend(String::from_utf8_lossy(text).encode_utf16());
    String::from_utf16_lossy(&units)
}

/// Where the lines of a script start, in units of UTF-16, as V8 counts its positions.
pub fn line_starts(mut source: &[u8]) -> Vec<u32> {
    let mut starts = vec![0];
    let mut units = 0u32;
    while let Some(at) = memchr::memchr(b'\\', source) {
        units = units.saturating_add(at as u32 + 1);
        let kind = source.get(at + 1);
        if kind == Some(&b'n') {
            starts.push(units);
        }
        source = source.get(at + escape_length(kind)..).unwrap_or_default();
    }
    starts
}

/// A script with the same lines as `source`, but with nothing in them.
pub fn blank_source(source: &[u8]) -> Vec<u8> {
    let starts = line_starts(source);
    let lines =
        starts.array_windows().map(|&[start, next]| " ".repeat((next - start - 1) as usize));
    lines.flat_map(|line| line.into_bytes().into_iter().chain(*b"\\n")).collect()
}

/// The first position in `<a.js:2:12> inlined at <a.js:7:12>`.
pub fn innermost_position(text: &str) -> Option<SourceFrame> {
    let first = text.split(" inlined at ").next()?.strip_prefix('<')?.strip_suffix('>')?;
    let (file, line, column) = v8::split_position(first)?;
    Some(position(file, line, column))
}

pub fn number(field: &[u8]) -> Option<u64> {
    let text = str::from_utf8(field).ok()?;
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Splits `C39O28I0C72O30` at each occurrence of the first of `letters`, and gives the numbers that
/// follow `letters` in each part.
pub fn records<const N: usize>(
    text: &[u8],
    letters: [u8; N],
) -> impl Iterator<Item = [Option<u32>; N]> {
    text.split(move |&byte| byte == letters[0]).skip(1).map(move |record| {
        letters.map(|letter| {
            let start = if letter == letters[0] { 0 } else { memchr::memchr(letter, record)? + 1 };
            let digits = record[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            str::from_utf8(&record[start..start + digits]).ok()?.parse().ok()
        })
    })
}
