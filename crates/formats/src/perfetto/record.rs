//! What goes through the sorter. Its time is in the key.

use super::counters::Change;

const SLICE: u8 = 0;
const INSTANT: u8 = 1;
const CHANGE: u8 = 2;

/// A slice to draw, or a change to a counter track.
pub enum Record<'a> {
    /// With encoded fields of its track event. Those hold the name too, unless it is interned.
    Slice(SliceHead, &'a [u8]),
    Change(Change),
}

/// What has to be known of a slice to place it on its track.
#[derive(Clone, Copy)]
pub struct SliceHead {
    pub track: u32,
    /// Its interned number, which is never 0.
    pub name: Option<u32>,
    pub instant: bool,
}

impl SliceHead {
    /// Begins a record, to which the fields are then appended.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        out.push(if self.instant { INSTANT } else { SLICE });
        out.extend_from_slice(bytemuck::bytes_of(&[self.track, self.name.unwrap_or(0)]));
    }
}

impl Change {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(CHANGE);
        postcard::to_io(self, out).expect("a vector takes any bytes");
    }
}

impl Record<'_> {
    #[inline]
    pub fn read(bytes: &[u8]) -> Record<'_> {
        if bytes[0] == CHANGE {
            return Record::Change(postcard::from_bytes(&bytes[1..]).expect("we wrote it"));
        }
        let (numbers, fields) = bytes[1..].split_at(size_of::<[u32; 2]>());
        let [track, name]: [u32; 2] = bytemuck::pod_read_unaligned(numbers);
        let name = (name != 0).then_some(name);
        Record::Slice(SliceHead { track, name, instant: bytes[0] == INSTANT }, fields)
    }
}
