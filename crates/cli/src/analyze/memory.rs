//! What an analysis says of memory, for people at terminals.

use wavetap_answers::{Gpu, Holder, MemoryKind, words};
use wavetap_frontend::text::{self, bytes};

use super::section;

const NAME_WIDTH: usize = 70;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BAR_COUNT: u64 = 60;

/// Its peak, and which kind of memory that is.
pub fn peak(gpu: &Gpu) -> Option<String> {
    let peak = gpu.peak_memory?;
    let kind = match peak.kind {
        MemoryKind::Tensors => "in tensors",
        MemoryKind::Allocations => "allocated",
    };
    Some(format!("{} {kind}", bytes(peak.bytes)))
}

/// Nothing where the table of GPUs has said it all.
pub fn all(gpu: &Gpu, name: &str, top: usize) -> Option<String> {
    let (most, memory) = (gpu.peak_memory?, gpu.memory.as_ref()?);
    if most.kind == MemoryKind::Allocations && memory.at_peak.is_none() {
        return None;
    }
    let mut text = format!("Memory of {name}: {} at the peak", peak(gpu)?);
    text.extend(memory.reserved_bytes.map(|it| format!(", {} reserved", bytes(it))));
    text.extend(memory.capacity_bytes.map(|it| format!(", of {}", bytes(it))));
    text += "\n";
    if let [first, .., last] = memory.timeline[..] {
        let time = |bar| first.time_ns + (last.time_ns - first.time_ns + 1) / BAR_COUNT * bar;
        let place = |bar| memory.timeline.partition_point(|it| it.time_ns <= time(bar));
        let bar = |bar| {
            let end = if bar + 1 == BAR_COUNT { memory.timeline.len() } else { place(bar + 1) };
            let level = memory.timeline[place(bar) - 1..end].iter().map(|it| it.used_bytes).max();
            BARS[(level.unwrap_or(0) as f64 / most.bytes.max(1) as f64 * 7.0).round().min(7.0)
                as usize]
        };
        text += &format!(" {} over time\n", String::from_iter((0..BAR_COUNT).map(bar)));
    }
    let Some(holders) = &memory.at_peak else { return Some(text) };
    let row = |bytes_held: u64, what: &str, name: &str| {
        let share = bytes_held as f64 / most.bytes.max(1) as f64 * 100.0;
        vec![
            bytes(bytes_held),
            format!("{share:.1}%"),
            format!("{what} {}", text::shortened(&words::without_folders(name), NAME_WIDTH)),
        ]
    };
    let lists = [
        ("at", &holders.by_line),
        ("in the module", &holders.by_module),
        ("in the phase", &holders.by_phase),
    ];
    let mut rows = Vec::new();
    for (what, list) in lists {
        let named = |it: &Holder| Some(row(it.bytes, what, it.name.as_ref()?));
        rows.extend(list.iter().filter_map(named).take(top));
    }
    if holders.unrecorded_bytes > most.bytes / 100 {
        rows.push(row(holders.unrecorded_bytes, "before", "recording began"));
    }
    section(text.trim_end(), &["at the peak", "share", "allocated"], rows, usize::MAX)
        .or(Some(text))
}
