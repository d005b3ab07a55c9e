//! Formats and parses percentages.

/// Formats a share as `51.3%`. A share above zero is never shown as `0.0%`.
pub fn percent(percent: f64) -> String {
    if percent > 0.0 && percent < 0.05 { "<0.1%".into() } else { format!("{percent:.1}%") }
}

/// Reads `5` or `0.5%`.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}

/// A bar in exactly `cells` cells, filled to `fraction` in eighths of a cell.
pub fn bar(fraction: f64, cells: usize) -> String {
    const EIGHTHS: [char; 9] = [' ', '▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];
    let filled = (fraction * 8.0 * cells as f64).round() as usize;
    (0..cells).map(|cell| EIGHTHS[filled.saturating_sub(8 * cell).min(8)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats() {
        assert_eq!([percent(0.0), percent(0.01), percent(99.66)], ["0.0%", "<0.1%", "99.7%"]);
        assert_eq!([bar(0.0, 2), bar(0.75, 2), bar(1.5, 2)], ["  ", "█▌", "██"]);
    }
}
