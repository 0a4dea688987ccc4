//! Keeps a program's own text from being obeyed by whatever shows it.

use std::borrow::Cow;

/// Escapes control characters, which would break a line or steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, char::is_control, |c| c.escape_default().collect())
}

/// As [`printable`], where a value may have several lines.
pub(crate) fn printable_lines(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.is_control() && !matches!(c, '\n' | '\t'), |c| c.escape_default().collect())
}

/// The same JSON, with escapes for the control characters that JSON lets stand. A terminal takes
/// U+009B as it takes `ESC [`.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escaped(json, |c| c.is_control() && c > ' ', |c| format!("\\u{:04x}", u32::from(c)))
}

fn escaped(text: &str, is_unsafe: fn(char) -> bool, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { escape(c) } else { c.to_string() }).collect()
}

/// Whether a spreadsheet would run `text` as a formula, or would once its apostrophes are gone.
///
/// Guarding the second sort too makes the guard reversible: a cell that starts with an apostrophe
/// and meets this test has been given exactly one.
pub(crate) fn needs_guard(text: &str) -> bool {
    let first = text.bytes().find(|byte| !matches!(byte, b'\'' | b' '));
    matches!(first, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n'))
}

/// As Python's `str.title`, which rocpd puts its CSV headers through: `Duration (Nsec)`, `Std_Dev`.
pub fn title_case(title: impl AsRef<str>) -> String {
    let words = title.as_ref().split_inclusive(|letter: char| !letter.is_alphabetic());
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + &rest.to_lowercase()
    };
    words.map(capitalised).collect()
}

/// [`printable`], and cut after so many letters.
pub fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into(),
    }
}
