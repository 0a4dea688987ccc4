//! The common counters of AMD's GPUs, for machines without ROCm's list of counters, and the preset.

use std::collections::HashSet;

use wavetap_model::Device;
use wavetap_wire::counters::Accumulation;

use crate::expression::Expression;
use crate::{Definition, Event, Source, blocks};

/// The columns of the tables of events, each with the other name that it has in `derived.txt`.
const FAMILIES: [(&str, &str); 5] = [
    ("gfx90a", "cdna"),
    ("gfx942", "cdna"),
    ("gfx950", "cdna"),
    ("gfx11", "rdna"),
    ("gfx12", "rdna"),
];

const EVENTS: &str = concat!(include_str!("shader_events.txt"), include_str!("memory_events.txt"));

/// The properties of a GPU that `derived.txt` uses.
#[cfg(feature = "files")]
const PROPERTIES: &str =
    "array_count max_waves_per_simd simd_arrays_per_engine simd_count simd_per_cu wave_front_size";

/// The definitions of each family, for any of its GPUs.
#[cfg(feature = "files")]
pub fn families() -> impl Iterator<Item = (&'static str, Vec<Definition>)> {
    let is_property = |name: &str| PROPERTIES.split(' ').any(|known| known == name);
    FAMILIES.into_iter().map(move |(family, _)| (family, of_family(family, is_property)))
}

pub fn definitions(gpu: &Device) -> Vec<Definition> {
    of_family(blocks::family(&gpu.name), |name| gpu.properties.contains_key(name))
}

fn of_family(family: &str, is_property: impl Fn(&str) -> bool) -> Vec<Definition> {
    let Some(column) = FAMILIES.iter().position(|&(known, _)| known == family) else {
        return Vec::new();
    };
    let mut all: Vec<_> = rows(EVENTS).flat_map(|row| event(row, column)).collect();
    let mut names: HashSet<_> = all.iter().map(|counter| counter.name.clone()).collect();
    let mut description = "";
    for [name, only, text, own_description] in rows(include_str!("derived.txt")) {
        description = if own_description.is_empty() { description } else { own_description };
        let is_ours = only.is_empty() || [family, FAMILIES[column].1].contains(&only);
        let is_known = |name: &String| names.contains(name) || is_property(name);
        let expression: Expression = text.parse().expect("a test parses them all");
        let mut parts = expression.references();
        if is_ours
            && parts.all(|part| is_known(part.accumulated.as_ref().map_or(&part.name, |of| &of.0)))
            && names.insert(name.into())
        {
            all.push(Definition::new(name, description, Source::Expression(text.into())));
        }
    }
    all
}

fn rows(table: &str) -> impl Iterator<Item = [&str; 4]> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        let mut cells = line.split('|').map(str::trim);
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    })
}

/// The counter and its sum, if the architecture has it.
fn event([name, block, numbers, description]: [&str; 4], column: usize) -> Vec<Definition> {
    let number = numbers.split_whitespace().nth(column).and_then(|number| number.parse().ok());
    let Some(number) = number else { return Vec::new() };
    let event = Event { block: block.into(), number, accumulation: Accumulation::None };
    let sum = Source::Expression(format!("reduce({name},sum)"));
    vec![
        Definition::new(name, description, Source::Event(event)),
        Definition::new(&format!("{name}_sum"), &format!("{name}, over all instances."), sum),
    ]
}
