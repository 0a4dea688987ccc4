//! Text for people at terminals.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use wavetap_model::Catalog;

/// A message on standard error. A terminal that has gone away must not stop results being written.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "wavetap: {message}");
}

pub fn tell_what_is_missing(catalog: &Catalog) {
    catalog
        .missing()
        .iter()
        .for_each(|sentence| tell(format_args!("warning: {}", printable(sentence))));
}

/// The program's own text, with control characters escaped so that a terminal does not obey them.
pub fn printable(text: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) }
    };
    text.chars().map(escape).collect()
}

pub fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// The last column is text, and the others are figures.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .take(header.len() - 1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

pub fn duration(nanos: f64) -> String {
    scaled(nanos, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// With three digits, in the largest unit that leaves one before the point.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let power = (0..units.len()).rfind(|&power| value >= step.powi(power as i32)).unwrap_or(0);
    let value = value / step.powi(power as i32);
    let decimals = match value {
        _ if power == 0 => 0,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits() {
        let shown = [0.0, 999.0, 1234.0, 56_789.0, 2.5e8, 7.2e12].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.23 µs", "56.8 µs", "250 ms", "7200 s"]);
        assert_eq!(bytes(4 << 20), "4.00 MiB");
    }

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(shortened("é\x1b[2J\nand more", 7), "é\\u{1b}[2J\\na…");
    }
}
