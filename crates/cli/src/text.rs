//! Text for people at terminals.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
pub use wavetap_formats::output::text::{printable, printable_json};
use wavetap_model::Catalog;

/// A message on standard error. A terminal that has gone away must not stop results being written.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "wavetap: {message}");
}

/// JSON on several lines, which can't steer a terminal.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(printable_json(&serde_json::to_string_pretty(value)?).into())
}

pub fn tell_what_is_missing(catalog: &Catalog) {
    catalog
        .missing()
        .iter()
        .for_each(|sentence| tell(format_args!("warning: {}", printable(sentence))));
}

pub fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into(),
    }
}

/// As one word for a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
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
    wavetap_answers::words::duration(nanos.round() as u64)
}

/// With three digits, in the largest unit that leaves one before the point.
pub fn bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(4);
    let value = bytes as f64 / 1024f64.powi(power as i32);
    let decimals =
        if power == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power])
}

/// `200M`, `1.5GiB` or `4096`. Every unit is 1,024 of the last.
pub fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let units = ["", "k", "m", "g", "t"];
    let power = units.iter().position(|&letter| letter == unit.trim_end_matches(['i', 'b']));
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(n, power)| n * 1024f64.powi(power as i32));
    bytes
        .filter(|&bytes| bytes >= 1.0)
        .map(|bytes| bytes as u64)
        .ok_or("give a size such as 200M or 1G")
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
    fn sizes_are_read_as_people_write_them() {
        let sizes = ["4096", "2k", "200MB", "1.5 GiB", "0", "-1M", "M", "3x"].map(parse_bytes);
        let expected =
            [Some(4096), Some(2048), Some(200 << 20), Some(3 << 29), None, None, None, None];
        assert_eq!(sizes.map(Result::ok), expected);
    }

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(shortened("é\x1b[2J\nand more", 7), "é\\u{1b}[2J\\na…");
    }
}
