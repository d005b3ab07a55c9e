//! What a symbol stands for. The plain name is perf's: without parameters, return type or hash.

mod constraints;
mod cpp;
mod ocaml;
mod rust;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::{self, Write};

/// A mangled name can refer back to its own parts, and so stand for exponentially more text.
const LONGEST: usize = 16 << 10;

/// A function's name, and what tells it from others of that name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// As perf shows it: `parse`.
    pub plain: String,
    /// `parse(double)` or `scan(long) [clone .cold]`; `None` if the symbol says no more than `plain`.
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

/// The plain name of `symbol`. What is not from C++, Rust or OCaml, or is too big, stays as it is.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    read(symbol, false).map_or(symbol.into(), |demangled| demangled.plain.into())
}

fn read(symbol: &str, with_signature: bool) -> Option<Demangled> {
    // ELFv1 puts a dot before a function's code, and a symbol table may add `@VERSION`.
    let bare = symbol.trim_start_matches('.');
    if !(bare.starts_with("_Z") || bare.starts_with("_R")) || symbol.len() > LONGEST {
        return Some(Demangled { plain: ocaml::demangle(symbol)?, signature: None });
    }
    let dots = &symbol[..symbol.len() - bare.len()];
    let (mangled, version) = bare.split_at(bare.find('@').unwrap_or(bare.len()));
    let (Demangled { plain, signature }, suffix) =
        rust::demangle(mangled).or_else(|| cpp::demangle(mangled, with_signature))?;
    Some(Demangled {
        plain: format!("{dots}{plain}{version}"),
        signature: signature.map(|text| format!("{dots}{text}{}{version}", clones(suffix))),
    })
}

/// ` [clone .constprop.0] [clone .cold]` for `.constprop.0.cold`, as GNU's demangler has it.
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

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
