//! Floats as rocprofv3 prints them.

/// C's `%.*e`. Rust's own `{:e}` neither signs nor pads the exponent.
pub fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let Some((mantissa, exponent)) = text.split_once('e') else { return text };
    let (sign, digits) = exponent.strip_prefix('-').map_or(('+', exponent), |rest| ('-', rest));
    format!("{mantissa}e{sign}{digits:0>2}")
}

/// A counter's value.
pub fn counter(value: f64) -> String {
    if value >= 1.0 { format!("{value:.6}") } else { scientific(value, 8) }
}

/// A mean or a deviation in a stats file.
pub fn statistic(value: f64) -> String {
    if value > 0.01 { format!("{value:.6}") } else { scientific(value, 8) }
}

/// A percentage in a stats file.
pub fn percentage(value: f64) -> String {
    if value >= 1.0 {
        format!("{value:.2}")
    } else if value > 0.01 {
        format!("{value:.4}")
    } else {
        scientific(value, 3)
    }
}
