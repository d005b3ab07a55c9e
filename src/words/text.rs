//! Names, paths and source lines come from files, so they must not be able to control the terminal.

use std::borrow::Cow;

/// `text` with control characters and direction overrides written as escapes such as `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Unlike `all`, a fold does not stop early, and so compiles to vector instructions.
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain || !text.chars().any(is_unprintable) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unprintable(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// Whether a terminal would treat `c` as a command instead of showing it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The file name in a recorded path, without the " (deleted)" that the kernel may have added.
pub fn base_name(path: &str) -> &str {
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable("a\x1b[2Jb\n"), r"a\u{1b}[2Jb\n");
        assert_eq!(printable("\u{9b}x\u{202e}"), r"\u{9b}x\u{202e}");
        assert_eq!(printable(r"größe<T>\b"), r"größe<T>\b");
    }
}
