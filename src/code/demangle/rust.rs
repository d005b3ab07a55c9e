//! Rust's two manglings: v0, and the legacy one that looks like C++.

use std::fmt::Write;

use super::{Bounded, Demangled};

/// The length of the end of a legacy name: `17h`, 16 hex digits and `E`.
const HASH_LEN: usize = 20;

/// Demangles `symbol`, and also returns its suffix, such as `.cold` or `.llvm.123`.
pub fn demangle(symbol: &str) -> Option<(Demangled, &str)> {
    let is_legacy = !symbol.starts_with("_R");
    let end =
        if is_legacy { legacy_end(symbol)? } else { symbol.find('.').unwrap_or(symbol.len()) };
    let mut plain = Bounded::default();
    write!(plain, "{:#}", rustc_demangle::try_demangle(&symbol[..end]).ok()?).ok()?;
    let mut signature = plain.0.clone();
    // Nothing but the hash tells the instances of a generic function apart.
    if is_legacy {
        signature.extend(["::", &symbol[end - HASH_LEN + 2..end - 1]]);
    }
    Some((Demangled { plain: plain.0, signature: Some(signature) }, &symbol[end..]))
}

/// Where a legacy name ends. Only its last part, the hash, tells it from C++.
pub fn legacy_end(symbol: &str) -> Option<usize> {
    memchr::memrchr_iter(b'h', symbol.as_bytes()).find_map(|h| {
        let start = h.checked_sub(2).filter(|&start| symbol.as_bytes()[start..h] == *b"17")?;
        let (hash, end) = symbol.as_bytes().get(start + 3..start + HASH_LEN)?.split_at(16);
        (hash.iter().all(u8::is_ascii_hexdigit) && end == b"E").then_some(start + HASH_LEN)
    })
}
