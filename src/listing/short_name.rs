//! A function's name for a narrow place, where its end says more than its namespaces.

/// `name` if it fits in `cells`, or else as many of its last parts as fit, without their arguments.
pub fn short_name(name: &str, cells: usize) -> String {
    let is_java = name.ends_with(')') && !name.contains("::");
    let separator = if is_java { "." } else { "::" };
    if name.chars().count() <= cells || !name.contains(separator) {
        return name.into();
    }
    let (name, operator) = name.split_at(name.find("::operator").unwrap_or(name.len()));
    let mut depth = 0usize;
    let outside_brackets = |&c: &char| {
        depth += usize::from("<(".contains(c));
        let outside = depth == 0;
        depth = depth.saturating_sub(">)".contains(c).into());
        outside
    };
    let bare: String = name.chars().filter(outside_brackets).chain(operator.chars()).collect();
    let parts: Vec<_> = bare.split(separator).filter(|part| !part.is_empty()).collect();
    let mut endings = (0..parts.len()).map(|first| parts[first..].join(separator));
    let last = || parts.last().unwrap_or(&name).to_string();
    endings.find(|ending| ending.chars().count() <= cells).unwrap_or_else(last)
}

#[cfg(test)]
mod tests {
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
            assert_eq!(super::short_name(name, cells), short);
        }
    }
}
