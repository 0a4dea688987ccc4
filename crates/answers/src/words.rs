//! Figures and names, as they stand in sentences.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

const NAME_LETTERS: usize = 60;

static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bvoid |(\(anonymous namespace\)|\w+)::").expect("the pattern is valid")
});

pub fn duration(nanos: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    match units.into_iter().find(|&(size, _)| nanos as f64 >= size) {
        Some((size, unit)) => {
            let value = nanos as f64 / size;
            let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
            format!("{value:.decimals$} {unit}")
        }
        None => format!("{nanos} ns"),
    }
}

/// A kernel's name without its namespaces. With them, PyTorch's are alike for a line or more.
pub fn unqualified(kernel: &str) -> Cow<'_, str> {
    QUALIFIER.replace_all(kernel, "")
}

/// A Python frame's folders would leave no room for its line.
pub fn without_folders(name: &str) -> Cow<'_, str> {
    let parts = name.split_once(" (/").zip(name.rsplit_once('/'));
    parts.map_or(name.into(), |((function, _), (_, place))| format!("{function} ({place}").into())
}

pub fn quoted(name: &str) -> String {
    let name = without_folders(name);
    match name.char_indices().nth(NAME_LETTERS) {
        Some((end, _)) => format!("`{}…`", &name[..end]),
        None => format!("`{name}`"),
    }
}

/// The first few, and how many more there are.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > 4 {
        let more = items.drain(3..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
