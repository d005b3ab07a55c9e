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
    // Parameters that the parser does not understand are left over, and are not shown anyway.
    let limit = ParseOptions::default().recursion_limit(DEEPEST);
    let (symbol, _) = Symbol::with_tail_and_options(mangled.as_bytes(), &limit).ok()?;
    let options = DemangleOptions::new().no_params().no_return_type().recursion_limit(DEEPEST);
    let mut text = Bounded::default();
    symbol.structured_demangle(&mut text, &options).ok()?;
    // A method's qualifiers belong with its parameters.
    let qualifiers = [" &&", " &", " const"];
    let name = qualifiers.iter().fold(&*text.0, |name, end| name.strip_suffix(end).unwrap_or(name));
    Some(without_empty_packs(&with_literal_suffixes(name)))
}

/// Writes `(unsigned long)8` as `8ul`, as GNU's demangler does.
fn with_literal_suffixes(mut name: &str) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let mut text = String::with_capacity(name.len());
    while let Some(start) = name.find('(') {
        let (before, rest) = name.split_at(start);
        let literal = SUFFIXES.iter().find_map(|(cast, suffix)| {
            let value = rest.strip_prefix(cast)?;
            let len =
                value.find(|c: char| !c.is_ascii_digit() && c != '-').filter(|&len| len > 0)?;
            Some((&value[..len], *suffix, &value[len..]))
        });
        let (value, suffix, after) = literal.unwrap_or(("(", "", &rest[1..]));
        text.extend([before, value, suffix]);
        name = after;
    }
    text + name
}

/// An empty pack of template arguments leaves its comma behind.
fn without_empty_packs(name: &str) -> String {
    name.replace(", , ", ", ").replace(", >", ">").replace("<, ", "<")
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

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_in_perf() {
        for (mangled, name) in [
            ("main", "main"),
            ("_ZN4demo7Machine3runEPKhm.cold", "demo::Machine::run"),
            ("_ZN4demo13square_cornerIdLi40EEET_j", "demo::square_corner<double, 40>"),
            ("_ZN4demo12_GLOBAL__N_14walkEjj.constprop.0", "demo::(anonymous namespace)::walk"),
            ("_ZNKR1AIiJEE1fEv", "A<int>::f"),
            ("_ZNSt5arrayIiLm8EE4fillERKi", "std::array<int, 8ul>::fill"),
            ("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"),
            ("_ZN1AanES_", "A::operator&"),
            ("._ZN1A1fEv", ".A::f"),
            ("_Znwm@@GLIBCXX_3.4", "operator new@@GLIBCXX_3.4"),
            ("_ZN4life5Board4step17h0123456789abcdefE.llvm.42", "life::Board::step"),
            ("_ZN4a..b9$LT$T$GT$17h0123456789abcdefE", "a::b::<T>"),
            ("_RNvCs1234_7mycrate3foo.cold.1", "mycrate::foo"),
            ("_Z", "_Z"),
            ("_Rb_tree", "_Rb_tree"),
        ] {
            assert_eq!(demangle(mangled), name);
        }
    }

    #[test]
    fn names_that_explode_stay_mangled() {
        // Each argument is a pair of the one before it.
        let pairs = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().skip(1);
        let doubling: String = pairs.map(|id| format!("S0_IS{id}_S{id}_E")).collect();
        let deep = "P".repeat(10_000);
        for name in [format!("_Z1fI1AIiiE{doubling}Evv"), format!("_Z1fI{deep}iEvv")] {
            assert!(demangle(&name).len() <= name.len(), "{name}");
        }
        assert_eq!(
            demangle("_Z1fI1AIiiES0_IS1_S1_EEvv"),
            "f<A<int, int>, A<A<int, int>, A<int, int> > >"
        );
    }
}
