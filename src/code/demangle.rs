//! C++ and Rust names as perf shows them: without parameters, return type or hash.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// A mangled name can refer back to its own parts, and so stand for exponentially more text.
const LONGEST: usize = 16 << 10;
/// Deeper than the default, which real template code exceeds, and still safe on a 2 MB stack.
const DEEPEST: u32 = 160;

/// `name` for people. What is not a C++ or Rust name, or is too big, stays as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    // ELFv1 puts a dot before a function's code, and a symbol table may add `@VERSION`.
    let bare = name.trim_start_matches('.');
    if !(bare.starts_with("_Z") || bare.starts_with("_R")) || name.len() > LONGEST {
        return name.into();
    }
    let dots = &name[..name.len() - bare.len()];
    let (mangled, version) = bare.split_at(bare.find('@').unwrap_or(bare.len()));
    match rust(mangled).or_else(|| cpp(mangled)) {
        Some(plain) => format!("{dots}{plain}{version}").into(),
        None => name.into(),
    }
}

fn rust(mangled: &str) -> Option<String> {
    // What follows the name, such as `.cold` or `.llvm.123`, is dropped as it is from a C++ name.
    let end = if mangled.starts_with("_R") {
        mangled.find('.').unwrap_or(mangled.len())
    } else {
        legacy_end(mangled)?
    };
    let mut text = Bounded::default();
    write!(text, "{:#}", rustc_demangle::try_demangle(&mangled[..end]).ok()?).ok()?;
    Some(text.0)
}

/// Where a legacy Rust name ends. Only its last part, `17h` and 16 hex digits, tells it from C++.
fn legacy_end(mangled: &str) -> Option<usize> {
    mangled.rmatch_indices("17h").find_map(|(start, _)| {
        let (hash, end) = mangled.as_bytes().get(start + 3..start + 20)?.split_at(16);
        (hash.iter().all(u8::is_ascii_hexdigit) && end == b"E").then_some(start + 20)
    })
}

fn cpp(mangled: &str) -> Option<String> {
    let mangled = mangled.split('.').next()?;
    let symbol =
        Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(DEEPEST));
    let options = DemangleOptions::new().no_params().no_return_type().recursion_limit(DEEPEST);
    let mut text = Bounded::default();
    symbol.ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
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
