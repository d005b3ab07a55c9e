//! Formats counts.

/// Formats a number with thousands separators: `1,377`.
pub fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// Formats a count with its noun: `1 sample`, `1,377 samples`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_separated() {
        let shown = [0, 1, 999, 1_004_067].map(|number| super::plural(number, "row"));
        assert_eq!(shown, ["0 rows", "1 row", "999 rows", "1,004,067 rows"]);
    }
}
