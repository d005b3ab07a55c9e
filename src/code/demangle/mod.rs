//! Demangles symbols. The plain name is as in perf: it has no parameters, return type or hash.

mod cpp;
mod d;
mod ocaml;
mod rewrite;
mod rust;
mod swift;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::{self, Write};

/// The most bytes that a name may have. A mangled name can refer back to its own parts, and so stand
/// for exponentially more text.
const MAX_LENGTH: usize = 16 << 10;

/// A function's name, and what tells it from others of that name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// The name as perf shows it: `parse`.
    pub plain: String,
    /// `parse(double)` or `scan(long) [clone .cold]`. It is `None` if the symbol says no more than
    /// `plain` does.
    pub signature: Option<String>,
    /// The symbol, if it is mangled: `_Z5parsed`.
    pub linkage: Option<String>,
    /// The source file that a static symbol is from.
    pub file: Option<String>,
}

/// A symbol's name and, if that was asked for, its signature.
struct Demangled {
    plain: String,
    signature: Option<String>,
}

impl Name {
    pub fn of(symbol: &str) -> Self {
        let Some(Demangled { plain, signature }) = read(symbol, true) else {
            return symbol.to_owned().into();
        };
        let signature = signature.filter(|signature| *signature != plain);
        Self { plain, signature, linkage: Some(symbol.into()), file: None }
    }
}

impl From<String> for Name {
    fn from(plain: String) -> Self {
        Self { plain, ..Self::default() }
    }
}

/// The plain name of `symbol`. A symbol stays as it is if it is too long, or is not from C++, Rust,
/// D, Swift or OCaml.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    read(symbol, false).map_or(symbol.into(), |demangled| demangled.plain.into())
}

fn read(symbol: &str, with_signature: bool) -> Option<Demangled> {
    // ELFv1 puts a dot before a function's code, and a symbol table may add `@VERSION`.
    let bare = symbol.trim_start_matches('.');
    let dots = &symbol[..symbol.len() - bare.len()];
    let (mangled, version) = bare.split_at(bare.find('@').unwrap_or(bare.len()));
    let (Demangled { plain, signature }, suffix) = match bare.get(..2) {
        _ if symbol.len() > MAX_LENGTH => return None,
        Some("_Z" | "_R") => {
            rust::demangle(mangled).or_else(|| cpp::demangle(mangled, with_signature))?
        }
        Some("_D") => without_types(mangled, d::demangle)?,
        Some("$s" | "$S") => without_types(mangled, swift::demangle)?,
        _ => return Some(Demangled { plain: ocaml::demangle(symbol)?, signature: None }),
    };
    let decorated = |mut text: String, clones: &str| {
        text.insert_str(0, dots);
        text.extend([clones, version]);
        text
    };
    Some(Demangled {
        plain: decorated(plain, ""),
        signature: signature.map(|text| decorated(text, &clones(suffix))),
    })
}

/// Demangles a symbol with a function that reads only its name, and also returns its suffix, such
/// as `.cold`. The symbol itself has to tell overloads apart.
fn without_types(symbol: &str, demangle: fn(&str) -> Option<String>) -> Option<(Demangled, &str)> {
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let plain = demangle(mangled).filter(|plain| plain.len() <= MAX_LENGTH)?;
    Some((Demangled { signature: Some(format!("{plain} [{mangled}]")), plain }, suffix))
}

/// Writes the suffix `.constprop.0.cold` as ` [clone .constprop.0] [clone .cold]`, as GNU's demangler
/// does.
fn clones(suffix: &str) -> String {
    let mut text = String::new();
    for part in suffix.split('.').skip(1) {
        let is_number = part.bytes().all(|byte| byte.is_ascii_digit());
        if !(is_number && text.pop().is_some()) {
            text.push_str(" [clone ");
        }
        text.extend([".", part, "]"]);
    }
    text
}

/// A string that refuses to grow beyond [`MAX_LENGTH`].
struct Bounded(String);

impl Default for Bounded {
    /// Demanglers write a few bytes at a time, so this has room for a usual name.
    fn default() -> Self {
        Self(String::with_capacity(256))
    }
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_LENGTH {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
