//! Counts as people read them.

/// `1,377`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 sample`, `1,377 samples`
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_set_apart() {
        let shown = [0, 1, 999, 1_234_567].map(|number| super::plural(number, "row"));
        assert_eq!(shown, ["0 rows", "1 row", "999 rows", "1,234,567 rows"]);
    }
}
