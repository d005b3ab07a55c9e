//! C++ names in the Itanium ABI's mangling, printed as GNU's demangler prints them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use super::rewrite::{self, restore};
use super::{Bounded, Demangled};

/// Real template code exceeds cpp_demangle's default limit. This one is still safe on a 2 MB stack.
pub const MAX_DEPTH: u32 = 160;

/// Demangles `symbol`, and also returns its suffix, such as `.cold`.
pub fn demangle(symbol: &str, with_signature: bool) -> Option<(Demangled, &str)> {
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    if let Some(module) = rewrite::initialised_module(mangled) {
        let plain = format!("initializer for module {module}");
        return Some((Demangled { plain, signature: None }, suffix));
    }
    let rewritten = || {
        let Demangled { plain, signature } = parse(&rewrite::rewrite(mangled)?, with_signature)?;
        Some(Demangled { plain: restore(&plain), signature: signature.as_deref().map(restore) })
    };
    let mut demangled = match parse(mangled, with_signature) {
        // cpp_demangle misreads a literal operator as two names.
        Some(wrong) if wrong.plain.contains("operator \"\"") => rewritten().unwrap_or(wrong),
        Some(Demangled { plain, signature: None }) if with_signature => {
            Demangled { plain, signature: rewritten().and_then(|it| it.signature) }
        }
        demangled => demangled.or_else(rewritten)?,
    };
    if with_signature {
        // Parameters that the parser does not understand still tell overloads apart.
        let signature = demangled.signature.get_or_insert_with(|| mangled.into());
        if mangled.ends_with("D0Ev") && demangled.plain.contains('~') {
            signature.push_str(" [deleting]");
        }
    }
    Some((demangled, suffix))
}

fn parse(mangled: &str, with_signature: bool) -> Option<Demangled> {
    let limit = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let (symbol, tail) = Symbol::with_tail_and_options(mangled.as_bytes(), &limit).ok()?;
    let print = |options: DemangleOptions| {
        let mut text = Bounded::default();
        let options = options.no_return_type().recursion_limit(MAX_DEPTH);
        symbol.structured_demangle(&mut text, &options).ok()?;
        Some(without_empty_packs(with_literal_suffixes(text.0)))
    };
    let name = print(DemangleOptions::new().no_params())?;
    // A method's qualifiers belong with its parameters.
    let qualifiers = [" &&", " &", " const"];
    let plain = qualifiers.iter().fold(&*name, |name, end| name.strip_suffix(end).unwrap_or(name));
    let signature = (with_signature && tail.is_empty()).then(|| print(DemangleOptions::new()));
    let signature =
        signature.flatten().map(|text| replace_each(text, &[(", )", ")"), ("(, ", "(")]));
    Some(Demangled { plain: plain.into(), signature })
}

/// Writes `(unsigned long)8` as `8ul`, as GNU's demangler does.
fn with_literal_suffixes(whole: String) -> String {
    const SUFFIXES: [(&str, &str); 5] = [
        ("(unsigned int)", "u"),
        ("(long)", "l"),
        ("(unsigned long)", "ul"),
        ("(long long)", "ll"),
        ("(unsigned long long)", "ull"),
    ];
    let is_before_number =
        |at: usize| matches!(whole.as_bytes()[at + 1..], [b'0'..=b'9' | b'-', ..]);
    if !memchr::memchr_iter(b')', whole.as_bytes()).any(is_before_number) {
        return whole;
    }
    let mut name = &*whole;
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
fn without_empty_packs(name: String) -> String {
    replace_each(name, &[(", , ", ", "), (", >", ">"), ("<, ", "<")])
}

/// Each pattern has a comma. Most names have none of them, and `contains` is many times faster than
/// `replace`.
fn replace_each(text: String, pairs: &[(&str, &str)]) -> String {
    if !text.contains(',') {
        return text;
    }
    pairs.iter().fold(
        text,
        |text, (from, to)| if text.contains(from) { text.replace(from, to) } else { text },
    )
}
