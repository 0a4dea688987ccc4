//! How many events there are of each kind.

use std::ops::Index;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wavetap_model::{Kind, Kinds};
use wavetap_wire::Class;

/// A kind's position here is its code in a capture, so a new kind goes at the end. They are in
/// the order of [`Class`].
const CODES: [Kind; 13] = [
    Kind::Marker,
    Kind::Call,
    Kind::Kernel,
    Kind::Transfer,
    Kind::Allocation,
    Kind::Graph,
    Kind::Barrier,
    Kind::GraphLaunch,
    Kind::Paging,
    Kind::Counter,
    Kind::Reading,
    Kind::Sample,
    Kind::Slice,
];

/// What the model calls the events of a class.
#[inline]
pub fn kind_of(class: Class) -> Kind {
    CODES[class as usize]
}

/// A count for each kind of event.
///
/// It is stored as a list of codes and counts, without the zeroes, so a new kind needs no new
/// format. Codes that this release does not know are skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; Kinds::variant_count() as usize]);

impl Counts {
    #[inline]
    pub fn add(&mut self, kind: Kind, events: u64) {
        self.0[kind as usize] = self[kind].saturating_add(events);
    }

    /// The kinds whose counts are not zero, with those counts.
    pub fn iter(&self) -> impl Iterator<Item = (Kind, u64)> {
        CODES.into_iter().map(|kind| (kind, self[kind])).filter(|&(_, count)| count > 0)
    }

    /// Whether there is an event of any of `kinds`.
    pub fn has_any(&self, kinds: Kinds) -> bool {
        kinds.iter().any(|kind| self[kind] > 0)
    }
}

impl Index<Kind> for Counts {
    type Output = u64;

    #[inline]
    fn index(&self, kind: Kind) -> &u64 {
        &self.0[kind as usize]
    }
}

/// From a count for each [`Class`], which is what rings and format 1 have.
impl<const CLASSES: usize> From<[u64; CLASSES]> for Counts {
    fn from(by_class: [u64; CLASSES]) -> Counts {
        let mut counts = Counts::default();
        CODES.into_iter().zip(by_class).for_each(|(kind, count)| counts.add(kind, count));
        counts
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let coded = (0u32..).zip(CODES.map(|kind| self[kind]));
        Vec::from_iter(coded.filter(|&(_, count)| count > 0)).serialize(output)
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Counts, D::Error> {
        let mut counts = Counts::default();
        for (code, count) in Vec::<(u32, u64)>::deserialize(input)? {
            if let Some(&kind) = CODES.get(code as usize) {
                counts.add(kind, count);
            }
        }
        Ok(counts)
    }
}
