//! The symbols of ocamlopt: `camlGrid__step_271` is `Grid.step_271`.

/// Modules are set apart by `__`, since 5.1 by `.`, and in some later versions by `$`. An operator's
/// characters are `$` and two hex digits, with another `$` where that is the separator.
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

/// No identifier starts with a digit, as the code of each such character does.
fn escaped(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.split_at_checked(2)?;
    let code = u8::from_str_radix(digits, 16).ok().filter(u8::is_ascii_graphic)?;
    Some((code.into(), rest))
}
