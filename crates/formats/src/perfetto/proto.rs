//! The few of Perfetto's protobuf fields that we write, and how.
//!
//! Messages are appended as they go, since to build a tree of structs for each event would take
//! several times as long.

use super::packed::Packed;

/// `TracePacket`.
pub mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACK_DESCRIPTOR: u32 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

/// `TrackEvent`.
pub mod event {
    pub const CATEGORY_IID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const CATEGORY: u32 = 22;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_ID: u32 = 47;

    #[derive(Clone, Copy)]
    pub enum Type {
        Begin = 1,
        End,
        Instant,
        Counter,
    }
}

/// `DebugAnnotation`.
pub mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UINT: u32 = 3;
    pub const INT: u32 = 4;
    pub const DOUBLE: u32 = 5;
    pub const STRING: u32 = 6;
    pub const POINTER: u32 = 7;
    pub const NAME: u32 = 10;
    pub const STRING_IID: u32 = 17;
}

/// `InternedData`.
pub mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const ANNOTATION_STRINGS: u32 = 29;

    /// An entry of any of those.
    pub const IID: u32 = 1;
    pub const TEXT: u32 = 2;
}

/// `TrackDescriptor`, and the descriptors in it.
pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;

    /// Of a process and of a thread.
    pub const PID: u32 = 1;
    pub const PROCESS_CMDLINE: u32 = 2;
    pub const PROCESS_NAME: u32 = 6;
    pub const PROCESS_START: u32 = 7;
    pub const THREAD_TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const COUNTER_UNIT: u32 = 3;
    pub const COUNTER_UNIT_NAME: u32 = 6;

    pub const UNIT_BYTES: u64 = 3;
}

/// The one field of `Trace`.
const PACKET: u32 = 1;

/// Appends protobuf fields to a buffer.
pub trait Message {
    fn uint(&mut self, field: u32, value: impl Into<u64>);
    fn fixed(&mut self, field: u32, value: u64);
    fn text(&mut self, field: u32, text: &str);
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self));

    fn double(&mut self, field: u32, value: f64) {
        self.fixed(field, value.to_bits());
    }

    /// All packets are of one sequence, and so share what is interned.
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Self)) {
        self.message(PACKET, |out| {
            out.uint(packet::SEQUENCE_ID, 1u64);
            fill(out);
        });
    }

    /// The fields of a packet that holds a track event.
    #[inline(always)]
    fn event(&mut self, time: u64, track: u64, kind: event::Type, fill: impl FnOnce(&mut Self)) {
        self.uint(packet::TIMESTAMP, time);
        self.message(packet::TRACK_EVENT, |out| {
            out.uint(event::TYPE, kind as u64);
            out.uint(event::TRACK, track);
            fill(out);
        });
    }

    /// A packet that describes a track.
    fn track(&mut self, uuid: u64, fill: impl FnOnce(&mut Self)) {
        self.packet(|out| {
            out.message(packet::TRACK_DESCRIPTOR, |out| {
                out.uint(track::UUID, uuid);
                fill(out);
            });
        });
    }

    /// An entry in one of the tables of `InternedData`.
    fn intern(&mut self, table: u32, iid: u32, text: &str) {
        self.message(table, |out| {
            out.uint(interned::IID, iid);
            out.text(interned::TEXT, text);
        });
    }
}

impl Message for Vec<u8> {
    #[inline(always)]
    fn uint(&mut self, field: u32, value: impl Into<u64>) {
        Packed::uint(field, value).append(self);
    }

    #[inline(always)]
    fn fixed(&mut self, field: u32, value: u64) {
        Packed::fixed(field, value).append(self);
    }

    fn text(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        // Most lengths take one byte. Room is made afterwards for those that take more.
        Packed::head(field, 0).append(self);
        let start = self.len();
        fill(self);
        let (mut at, mut length) = (start - 1, self.len() - start);
        while length >= 0x80 {
            self.insert(at, length as u8 | 0x80);
            (at, length) = (at + 1, length >> 7);
        }
        self[at] = length as u8;
    }
}
