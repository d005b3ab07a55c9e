//! Student's t distribution, for whole numbers of degrees of freedom.

use std::f64::consts::FRAC_2_PI;

/// The value that |t| exceeds with probability `tail`. `degrees` is at least 1.
pub fn critical_value(degrees: usize, tail: f64) -> f64 {
    let mut low = 0.0;
    let mut high = 1.0;
    for _ in 0..32 {
        let cosine = (low + high) / 2.0;
        if 1.0 - central_probability(degrees, cosine) < tail { low = cosine } else { high = cosine }
    }
    f64::sqrt(degrees as f64 * (1.0 - high * high)) / high
}

/// The probability that |t| is below √degrees · tan θ, given cos θ. These are the finite series of
/// Abramowitz and Stegun, 26.7.3 and 26.7.4.
fn central_probability(degrees: usize, cosine: f64) -> f64 {
    let sine = f64::sqrt(1.0 - cosine * cosine);
    let mut term = 1.0;
    let mut sum = 0.0;
    for next in (degrees % 2 + 2..=degrees).step_by(2) {
        sum += term;
        term *= cosine * cosine * (next - 1) as f64 / next as f64;
    }
    if degrees.is_multiple_of(2) {
        sine * sum
    } else {
        FRAC_2_PI * (cosine.acos() + sine * cosine * sum)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn critical_values_are_those_of_the_printed_tables() {
        for (degrees, tail, expected) in [
            (1, 0.05, 12.706),
            (2, 0.01, 9.925),
            (3, 0.05, 3.182),
            (4, 0.001, 8.610),
            (9, 0.01, 3.250),
            (120, 0.05, 1.980),
        ] {
            let found = super::critical_value(degrees, tail);
            assert!((found - expected).abs() < 1e-3, "{degrees} {tail}: {found}");
        }
    }
}
