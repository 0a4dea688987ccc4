//! The text of the kernel driver's events. Linux's `kfd_ioctl.h` gives its formats.
//!
//! A line is `KIND TIME -PID`, and then what the kind has. Addresses and sizes are in pages. Times,
//! triggers, errors and counts are decimal, and the other numbers are hexadecimal.
//!
//! | Kind | Has |
//! |---|---|
//! | Migration starts | `@PAGE(PAGES) FROM->TO PREFETCH:PREFERRED TRIGGER` |
//! | Migration ends | `@PAGE(PAGES) FROM->TO TRIGGER`, and in later kernels ` ERROR` |
//! | Fault starts | `@PAGE(GPU) R` or `W` |
//! | Fault ends | `@PAGE(GPU) M` if that took a migration, or `U` |
//! | Eviction | `GPU TRIGGER` |
//! | Restore | `GPU`, and then ` R` if it failed, or by the kernel: nothing, ` 0`, or a space and a NUL |
//! | Unmap | `@PAGE(PAGES) GPU TRIGGER` |
//! | Dropped | `COUNT` |

use wavetap_wire::activity::PagingAction;

pub mod kind {
    pub const MIGRATE_START: u64 = 5;
    pub const MIGRATE_END: u64 = 6;
    pub const FAULT_START: u64 = 7;
    pub const FAULT_END: u64 = 8;
    pub const EVICTION: u64 = 9;
    pub const RESTORE: u64 = 10;
    pub const UNMAP: u64 = 11;
    /// Only AMD's own builds of the driver have this, under either number, and they send it
    /// unasked. What Linux means by these numbers is never asked for.
    pub const DROPPED: [u64; 2] = [12, 14];
}

pub const MIGRATION_CAUSES: &[&str] =
    &["PREFETCH", "PAGEFAULT_GPU", "PAGEFAULT_CPU", "TTM_EVICTION"];
pub const EVICTION_CAUSES: &[&str] =
    &["SVM", "USERPTR", "TTM", "SUSPEND", "CRIU_CHECKPOINT", "CRIU_RESTORE"];
pub const UNMAP_CAUSES: &[&str] = &["MMU_NOTIFY", "MMU_NOTIFY_MIGRATE", "UNMAP_FROM_CPU"];

/// The driver's are under 96.
const MAX_LINE_BYTES: usize = 256;

/// What one line of the driver's stream says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Edge(Edge),
    Dropped(u64),
}

/// The start or the end of something. An unmap has only an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub time: u64,
    pub is_start: bool,
    pub key: EventKey,
    /// The start and the end of a fault each have a half of it.
    pub cause: Option<&'static str>,
    pub pages: Option<u64>,
}

/// What a start and its end have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EventKey {
    pub action: PagingAction,
    pub page: u64,
    pub gpu: u64,
    pub from: Option<u64>,
}

/// Puts lines together, since a read may end anywhere.
#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    /// Lines that are not understood are left out.
    pub fn add(&mut self, bytes: &[u8], mut each: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.0.extend(piece.iter().take(MAX_LINE_BYTES - self.0.len()));
            if piece.ends_with(b"\n") {
                str::from_utf8(&self.0).ok().and_then(parse).into_iter().for_each(&mut each);
                self.0.clear();
            }
        }
    }
}

fn parse(line: &str) -> Option<Line> {
    use PagingAction::*;
    let is_between = |character: char| !character.is_ascii_alphanumeric();
    let words: Vec<&str> = line.split(is_between).filter(|word| !word.is_empty()).collect();
    let hex = |at: usize| u64::from_str_radix(words.get(at)?, 16).ok();
    let decimal = |at: usize| words.get(at)?.parse::<u64>().ok();
    let named = |at, causes: &[&'static str]| causes.get(decimal(at)? as usize).copied();
    let either = |at, letter, yes, no| Some(if *words.get(at)? == letter { yes } else { no });

    let kind = hex(0)?;
    let (action, gpu, cause, pages) = match kind {
        kind::MIGRATE_START => (Migration, hex(6)?, named(9, MIGRATION_CAUSES), hex(4)),
        kind::MIGRATE_END => {
            let has_failed = decimal(8).is_some_and(|error| error != 0);
            (Migration, hex(6)?, named(7, MIGRATION_CAUSES), hex(4).filter(|_| !has_failed))
        }
        kind::FAULT_START => (Fault, hex(4)?, either(5, "W", "WRITE_FAULT", "READ_FAULT"), None),
        kind::FAULT_END => (Fault, hex(4)?, either(5, "M", "MIGRATED", "UPDATED"), None),
        kind::EVICTION => (QueueEviction, hex(3)?, named(4, EVICTION_CAUSES), None),
        kind::RESTORE if words.get(4) != Some(&"R") => (QueueEviction, hex(3)?, None, None),
        kind::UNMAP => (Unmap, hex(5)?, named(6, UNMAP_CAUSES), hex(4)),
        _ if kind::DROPPED.contains(&kind) => return decimal(3).map(Line::Dropped),
        _ => return None,
    };
    let page = if action == QueueEviction { 0 } else { hex(3)? };
    let key = EventKey { action, page, gpu, from: hex(5).filter(|_| action == Migration) };
    let is_start = matches!(kind, kind::MIGRATE_START | kind::FAULT_START | kind::EVICTION);
    Some(Line::Edge(Edge { time: decimal(1)?, is_start, key, cause, pages }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(text: &[u8], piece: usize) -> Vec<Line> {
        let mut lines = Lines::default();
        let mut found = Vec::new();
        text.chunks(piece).for_each(|bytes| lines.add(bytes, |line| found.push(line)));
        found
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_format_is_read_wherever_a_read_ends(
            [time, page, size, from, gpu] in any::<[u64; 5]>(),
            trigger in 0..3usize,
            restored in prop::sample::select(vec!["", " 0", " \0"]),
            piece in 1..200usize,
        ) {
            use PagingAction::*;
            let head = format!("{time} -4242");
            let range = format!("@{page:x}({size:x})");
            let text = format!(
                "5 {head} {range} {from:x}->{gpu:x} 0:ffffffff {trigger}\n\
                 6 {head} {range} {from:x}->{gpu:x} {trigger}\n\
                 6 {head} {range} {from:x}->{gpu:x} {trigger} -12\n\
                 7 {head} @{page:x}({gpu:x}) W\n8 {head} @{page:x}({gpu:x}) U\n\
                 9 {head} {gpu:x} {trigger}\na {head} {gpu:x} R\na {head} {gpu:x}{restored}\n\
                 b {head} {range} {gpu:x} {trigger}\nc 1092 python3\ne {head} {size}\n"
            );
            let edge = |action, is_start, cause, pages| {
                let page = if action == QueueEviction { 0 } else { page };
                let key = EventKey { action, page, gpu, from: (action == Migration).then_some(from) };
                Line::Edge(Edge { time, is_start, key, cause, pages })
            };
            let why = Some(MIGRATION_CAUSES[trigger]);
            let expected = [
                edge(Migration, true, why, Some(size)),
                edge(Migration, false, why, Some(size)),
                edge(Migration, false, why, None),
                edge(Fault, true, Some("WRITE_FAULT"), None),
                edge(Fault, false, Some("UPDATED"), None),
                edge(QueueEviction, true, Some(EVICTION_CAUSES[trigger]), None),
                edge(QueueEviction, false, None, None),
                edge(Unmap, false, Some(UNMAP_CAUSES[trigger]), Some(size)),
                Line::Dropped(size),
            ];
            prop_assert_eq!(read(text.as_bytes(), piece), expected);
        }

        #[test]
        fn a_line_is_read_after_any_others(junk in "[0-9a-f @()>:\n\0é-]{0,600}", piece in 1..99usize) {
            let found = read(format!("{junk}\ne 1 -2 3\n").as_bytes(), piece);
            prop_assert_eq!(found.last(), Some(&Line::Dropped(3)));
        }
    }
}
