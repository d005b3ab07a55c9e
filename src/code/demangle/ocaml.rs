//! The symbols of ocamlopt: `camlGrid__step_271` is `Grid.step_271`.

/// Modules are separated by `__`, since OCaml 5.1 by `.`, and in some later versions by `$`. Each
/// character of an operator is `$` and two hex digits, or `$$` and the digits where `$` is the
/// separator.
pub fn demangle(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("caml")?;
    if !rest.starts_with(|first: char| first.is_ascii_uppercase()) {
        return None;
    }
    let mut name = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let (next, after) = (rest.strip_prefix("$$").and_then(escaped))
            .or_else(|| escaped(rest.strip_prefix('$')?))
            .or_else(|| Some(('.', rest.strip_prefix("__").or(rest.strip_prefix('$'))?)))
            .unwrap_or((first, &rest[first.len_utf8()..]));
        name.push(next);
        rest = after;
    }
    Some(name)
}

/// Decodes two hex digits. They cannot be the start of a name, because an operator's code starts
/// with a digit and an identifier does not.
fn escaped(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.split_at_checked(2)?;
    let code = u8::from_str_radix(digits, 16).ok().filter(u8::is_ascii_graphic)?;
    Some((code.into(), rest))
}
