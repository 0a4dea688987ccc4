//! Figures and names, as they stand in sentences.

const NAME_LETTERS: usize = 60;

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

pub fn quoted(name: &str) -> String {
    let name = name.trim_start_matches("void ").replace("(anonymous namespace)::", "");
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
