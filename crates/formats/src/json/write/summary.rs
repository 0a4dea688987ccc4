//! The `summary`: statistics of each domain, and of each name in it.

use serde_json::{Value, json};
use wavetap_analysis::{Durations, Statistics};

use super::object::Object;
use crate::rocm::names;

pub fn text(statistics: &Statistics) -> Vec<u8> {
    let mut text = Vec::new();
    for (index, (domain, pooled)) in statistics.domains().into_iter().enumerate() {
        let mut rows = statistics.rows(domain.into());
        rows.sort_by_key(|row| names::row(row));
        let rows = Vec::from_iter(rows.into_iter().enumerate());
        text.extend((index > 0).then_some(b','));
        Object::write(&mut text, |entry| {
            entry.put("domain", names::domain(domain)).object("stats", |stats| {
                figures(stats, &pooled, index == 0);
                stats.objects("operations", &rows, |pair, &(place, row)| {
                    let first = index == 0 && place == 0;
                    pair.put("key", names::row(row))
                        .object("value", |value| figures(value, &row.durations, first));
                });
            });
        });
    }
    text
}

/// rocprofv3's serializer gives the `first` object of each type a version.
fn figures(object: &mut Object, durations: &Durations, first: bool) {
    let deviation = durations.deviation();
    object
        .maybe("cereal_class_version", first.then_some(0))
        .put("count", durations.count())
        .put("sum", durations.total())
        .put("sqr", squares(durations))
        .put("min", durations.min())
        .put("max", durations.max())
        .put("mean", durations.mean())
        .put("stddev", deviation)
        .put("variance", deviation * deviation);
}

/// Readers take no integer of over 64 bits.
fn squares(durations: &Durations) -> Value {
    u64::try_from(durations.squares()).map_or(json!(durations.squares() as f64), Value::from)
}
