//! Tells the SDK of the hardware events that are to be counted, under names of our own.
//!
//! The SDK counts by name. It has none for a level that is accumulated, or for a counter that the
//! user defined, and its own names need not mean what they do in the list of counters that was planned
//! with.

use std::collections::BTreeMap;

use wavetap_wire::counters::{Accumulation, Event, Request, Source};

use super::super::abi::{APPEND_DEFINITION, Counting};

pub fn name(Event { block, number, accumulation }: &Event) -> String {
    let block = block.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("WAVETAP_{block}_{number}_{}", *accumulation as u32)
}

/// This has no effect once another client has listed the counters.
pub fn load(api: &Counting, request: &Request) {
    let text = yaml(request);
    // SAFETY: the text comes with its length.
    unsafe { (api.load_counter_definition)(text.as_ptr(), text.len(), APPEND_DEFINITION) };
}

/// In the layout of the SDK's `counter_defs.yaml`.
fn yaml(request: &Request) -> String {
    let mut architectures = BTreeMap::<Event, Vec<&str>>::new();
    for plan in &request.plans {
        let groups = plan.groups.iter().flatten().filter_map(|&at| request.groups.get(at as usize));
        for counter in groups.flat_map(|group| group.inputs()) {
            let Source::Event(event) = &counter.source else { continue };
            for event in [event.clone(), level(event)] {
                let known = architectures.entry(event).or_default();
                if !known.contains(&&*plan.architecture) {
                    known.push(&plan.architecture);
                }
            }
        }
    }
    let counters = architectures.iter().map(|(event, architectures)| {
        let accumulate = |how| format!("expression: \"accumulate({},{how})\"", name(&level(event)));
        let source = match event.accumulation {
            Accumulation::None => format!("block: {:?}, event: {}", event.block, event.number),
            Accumulation::EveryFourthCycle => accumulate("LOW_RES"),
            Accumulation::EveryCycle => accumulate("HIGH_RES"),
        };
        let definition = format!("{{architectures: {architectures:?}, {source}}}");
        format!(
            "{{name: {}, description: '', properties: [], definitions: [{definition}]}}",
            name(event)
        )
    });
    let counters = Vec::from_iter(counters).join(", ");
    format!("rocprofiler-sdk:\n  counters-schema-version: 1\n  counters: [{counters}]\n")
}

fn level(event: &Event) -> Event {
    Event { accumulation: Accumulation::None, ..event.clone() }
}
