//! Shortens a function's name. The last part says the most, so template arguments are dropped
//! first, from the innermost, then the parameters, and then the outer namespaces.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// The signs that may follow `operator`, where they are not brackets. Longer ones come first.
const OPERATORS: [&str; 13] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"];
/// Brackets that are nested deeper are always dropped, which keeps the time linear.
const MAX_DEPTH: usize = 4;

/// `name` if it fits in `cells`, or else as many of its last parts as fit, without their arguments.
pub fn short_name(name: &str, cells: usize) -> String {
    let syntax = NameSyntax::of(name);
    if name.width() <= cells || syntax.parts.is_empty() {
        return name.into();
    }
    let outer = syntax.brackets.iter().filter(|bracket| bracket.depth == 0);
    let whole: Vec<_> = outer.map(|it| it.inside.start - 1..it.inside.end + 1).collect();
    let bare = without(name, &whole, "");
    let parts: Vec<_> = bare.split(syntax.separator).filter(|part| !part.is_empty()).collect();
    let mut length = 0;
    let fits = |part: &&&str| {
        length += part.width() + syntax.separator.len();
        length <= cells + syntax.separator.len()
    };
    let count = parts.iter().rev().take_while(fits).count().max(1);
    parts[parts.len().saturating_sub(count)..].join(syntax.separator)
}

/// The ranges of `name`, in order, to replace with an ellipsis so that it fits in `cells`. The last
/// part stays even if it does not fit.
pub(super) fn elisions(name: &str, cells: usize) -> Vec<Range<usize>> {
    let syntax = NameSyntax::of(name);
    let last_part = syntax.parts.last().copied().unwrap_or(0);
    let at_depth = |depth: usize, with_parameters: bool| {
        let stays = |it: &Bracket| it.is_round && it.inside.start > last_part && with_parameters;
        let mut gaps = Vec::<Range<usize>>::new();
        for bracket in syntax.brackets.iter().filter(|it| it.depth >= depth && !stays(it)) {
            let is_outermost = gaps.last().is_none_or(|gap| gap.end < bracket.inside.start);
            if is_outermost && bracket.inside.len() > 1 {
                gaps.push(bracket.inside.clone());
            }
        }
        gaps
    };
    let fits = |gaps: &Vec<Range<usize>>| without(name, gaps, "…").width() <= cells;
    if let Some(gaps) = (0..=MAX_DEPTH).rev().map(|depth| at_depth(depth, true)).find(fits) {
        return gaps;
    }
    // Parameters tell overloads apart, so they are worth more than the namespaces.
    let from = |gaps: &[Range<usize>], part: usize| -> Vec<_> {
        let outer = (part > 0).then(|| 0..part - syntax.separator.len());
        outer.into_iter().chain(gaps.iter().filter(|gap| gap.start >= part).cloned()).collect()
    };
    let starts = || [0].into_iter().chain(syntax.parts.iter().copied());
    let skipped = syntax.parts.len().saturating_sub(cells);
    let [with, bare] = [true, false].map(|parameters| at_depth(0, parameters));
    let mut ways = [&with, &bare]
        .into_iter()
        .flat_map(|gaps| starts().skip(skipped).map(|part| from(gaps, part)).collect::<Vec<_>>());
    ways.find(fits).unwrap_or_else(|| from(&bare, last_part))
}

fn without(name: &str, gaps: &[Range<usize>], mark: &str) -> String {
    let starts = [0].into_iter().chain(gaps.iter().map(|gap| gap.end));
    let ends = gaps.iter().map(|gap| gap.start).chain([name.len()]);
    starts.zip(ends).map(|(start, end)| &name[start..end]).collect::<Vec<_>>().join(mark)
}

struct Bracket {
    inside: Range<usize>,
    depth: usize,
    is_round: bool,
}

/// The structure of a C++, Rust or Java name.
struct NameSyntax {
    separator: &'static str,
    /// Where each part but the first starts.
    parts: Vec<usize>,
    /// The pairs of brackets, in the order in which they open.
    brackets: Vec<Bracket>,
}

impl NameSyntax {
    fn of(name: &str) -> Self {
        let is_java = name.ends_with(')') && !name.contains("::");
        let separator = if is_java { "." } else { "::" };
        let mut parts = Vec::new();
        let mut brackets = Vec::new();
        let mut open = Vec::new();
        let bytes = name.as_bytes();
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            let operator = OPERATORS.iter().find(|sign| rest.starts_with(sign.as_bytes()));
            match (byte, operator) {
                (_, Some(sign)) if bytes[..at].ends_with(b"operator") || *sign == "->" => {
                    at += sign.len() - 1;
                }
                (b'<' | b'(', _) => open.push(at),
                (b'>' | b')', _) => brackets.extend(open.pop().map(|start| Bracket {
                    inside: start + 1..at,
                    depth: open.len(),
                    is_round: byte == b')',
                })),
                _ if open.is_empty() && rest.starts_with(separator.as_bytes()) => {
                    parts.push(at + separator.len());
                }
                _ => {}
            }
            at += 1;
        }
        brackets.sort_unstable_by_key(|bracket| bracket.inside.start);
        parts.dedup_by(|next, first| *next < *first + separator.len());
        Self { separator, parts, brackets }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_first_and_then_the_outer_parts() {
        for (name, cells, short) in [
            ("demo::Matrix<int, 32>::operator<<", 40, "demo::Matrix<int, 32>::operator<<"),
            ("demo::Matrix<int, 32>::operator<<", 20, "Matrix::operator<<"),
            ("demo::(anonymous namespace)::walk", 12, "demo::walk"),
            ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", 3, "drop"),
            ("java.util.Arrays.fill(boolean[], boolean)", 12, "Arrays.fill"),
            ("JS:*mul /opt/demo/app.js:1:13", 8, "JS:*mul /opt/demo/app.js:1:13"),
        ] {
            assert_eq!(short_name(name, cells), short);
        }
    }

    #[test]
    fn the_last_part_outlasts_everything_else() {
        let name = "std::Table<std::pair<long, int>, Hash>::find(char const*, std::size<int>)";
        for (name, cells, short) in [
            (name, 63, "std::Table<std::pair<…>, Hash>::find(char const*, std::size<…>)"),
            (name, 50, "std::Table<…>::find(char const*, std::size<…>)"),
            (name, 36, "…::find(char const*, std::size<…>)"),
            (name, 22, "std::Table<…>::find(…)"),
            (name, 3, "…::find(…)"),
            ("a::Map<long, long>::operator[]", 21, "a::Map<…>::operator[]"),
            ("a::Less<long, long>::operator<", 14, "…::operator<"),
            ("<Vec<fn() -> u8> as Drop>::drop", 24, "<Vec<…> as Drop>::drop"),
            ("größe:::<>)(", 2, "…:::<>)("),
        ] {
            assert_eq!(without(name, &elisions(name, cells), "…"), short, "{cells}");
        }
    }
}
