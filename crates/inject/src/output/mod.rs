//! Writing records to a ring.

mod names;
mod ring;
mod rings;

use std::io;

use wavetap_wire::clock::{self, Clock};
use wavetap_wire::counters::Measure;
use wavetap_wire::detail::{MAX_VALUE_BYTES, OF_NEXT_STEP, Part, Values};
use wavetap_wire::handoff::Hello;
use wavetap_wire::ring_status::RingStatus;
use wavetap_wire::{Activity, Class, Detail, Metadata, Step, StepKind, words};

use names::NameCache;
use ring::{Priority, RingGroup, RingMapping, RingWriter};
pub use rings::Rings;

/// One ring, and what its reader has been told. It takes no lock and allocates only for metadata
/// and long measures.
pub struct Writer {
    ring: RingWriter,
    names: NameCache,
    clock: Clock,
}

#[inline(always)]
fn priority(kind: StepKind) -> Priority {
    if kind.begins() { Priority::Event } else { Priority::Continuation }
}

impl Writer {
    fn open(recorder: &str, hello: Hello, group: &'static RingGroup) -> io::Result<Writer> {
        let ring = RingWriter::open(recorder, hello, group)?;
        Ok(Writer { ring, names: NameCache::new(), clock: hello.clock })
    }

    /// Makes the steps that follow those of thread `tid`.
    pub fn adopt(&mut self, tid: u32) {
        self.ring.adopt(tid);
    }

    /// Begins a marker or a call, now. If this gives false it was lost, and needs no end.
    #[inline(always)]
    pub fn begin(&mut self, kind: StepKind, scope: u16, name: &[u8], id: u64) -> bool {
        let written = self.slot(name).is_some_and(|name| self.step(kind, scope, name, id));
        if !written {
            self.count_lost(kind.class(), 1);
        }
        written
    }

    #[inline(always)]
    pub fn end(&mut self, kind: StepKind, scope: u16, id: u64) {
        self.step(kind, scope, 0, id);
    }

    /// A marker's step, now, with a signature and its values. They enter the ring as one, so that
    /// a step that is lost can't leave its arguments to the next. If this gives false it was lost.
    pub fn step_with(
        &mut self,
        kind: StepKind,
        scope: u16,
        name: &[u8],
        id: u64,
        (signature, values): (&[u8], &Values),
    ) -> bool {
        const STEP_BYTES: usize = size_of::<[u64; 3]>();
        let mut write = || {
            let name_slot =
                |writer: &mut Writer| if kind.begins() { writer.slot(name) } else { Some(0) };
            // Either may empty the table of names. It then has room for the other.
            name_slot(self)?;
            let part = Part::Arguments { signature: self.slot(signature)?, values: values.bytes() };
            let name = name_slot(self)?;

            let mut space = [0; MAX_VALUE_BYTES + size_of::<Detail<'_>>() + STEP_BYTES];
            let packed =
                postcard::to_slice(&Detail { scope: OF_NEXT_STEP, part }, &mut space).ok()?;
            let header = words::detail(packed);
            let padded = packed.len().next_multiple_of(8);
            let step = words::step(Step { kind, scope, name, time: self.clock.read(), id });
            space[padded..][..STEP_BYTES]
                .copy_from_slice(step.map(u64::to_le_bytes).as_flattened());
            self.ring.write(priority(kind), header, &space[..padded + STEP_BYTES]).then_some(())
        };
        let written = write().is_some();
        if !written && kind.begins() {
            self.count_lost(kind.class(), 1);
        }
        written
    }

    /// A step that was at `time` by [`Writer::clock`], and whose id is left to the reader.
    pub fn step_at(&mut self, time: u64, kind: StepKind, scope: u16, name: &[u8]) {
        let name = if kind.begins() { self.slot(name) } else { Some(0) };
        let step = name.map(|name| words::step(Step { kind, scope, name, time, id: 0 }));
        if !step.is_some_and(|step| self.ring.write(priority(kind), step, &[])) && kind.begins() {
            self.count_lost(kind.class(), 1);
        }
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The slot of a name that was used lately, from the same address.
    #[inline(always)]
    pub fn known(&self, name: &[u8]) -> Option<u32> {
        self.names.hinted(name).map(u32::from)
    }

    /// Writes a step, now, if that takes no call and no second thought.
    #[inline(always)]
    pub fn step_if_room(&mut self, kind: StepKind, scope: u16, name: u32, id: u64) -> Option<()> {
        let step = || words::step(Step { kind, scope, name, time: clock::ticks(), id });
        (self.clock == Clock::Ticks).then(|| self.ring.write_if_room(step))?
    }

    /// `name` is that of a kernel or a call, or the cause of paging. Other work has none.
    pub fn activity(&mut self, mut activity: Activity, name: &[u8]) {
        let class = activity.work.class();
        let mut write = || {
            if let Some(slot) = activity.work.name_mut() {
                *slot = self.slot(name)?;
            }
            let mut space = [0; 2 * size_of::<Activity>()];
            let packed = postcard::to_slice(&activity, &mut space).ok()?;
            self.ring.write(Priority::Event, words::activity(packed), packed).then_some(())
        };
        if let (None, Some(class)) = (write(), class) {
            self.count_lost(class, 1);
        }
    }

    /// For a call that has begun and not ended. `name` is a signature, or a collective's operation.
    pub fn detail(&mut self, mut detail: Detail<'_>, name: &[u8]) {
        let mut write = || {
            if let Some(slot) = detail.part.name_mut() {
                *slot = self.slot(name)?;
            }
            let mut space = [0; MAX_VALUE_BYTES + size_of::<Detail<'_>>()];
            let packed = postcard::to_slice(&detail, &mut space).ok()?;
            self.ring.write(Priority::Continuation, words::detail(packed), packed).then_some(())
        };
        if write().is_none() {
            self.count_lost(Class::Other, 1);
        }
    }

    pub fn measure(&mut self, measure: &Measure) {
        let mut write =
            |packed: &[u8]| self.ring.write(Priority::Event, words::measure(packed), packed);
        let written = match postcard::to_slice(measure, &mut [0; 128]) {
            Ok(packed) => write(packed),
            Err(_) => postcard::to_stdvec(measure).is_ok_and(|packed| write(&packed)),
        };
        if !written {
            let (class, count) = measure.class();
            self.count_lost(class, count.into());
        }
    }

    pub fn metadata(&mut self, metadata: &Metadata) {
        if !self.try_metadata(metadata) && !matches!(metadata, Metadata::Watermark(_)) {
            self.count_lost(Class::Other, 1);
        }
    }

    /// Gives false if it was dropped, and leaves the counting to the caller.
    pub fn try_metadata(&mut self, metadata: &Metadata) -> bool {
        // Watermarks would use up the room of the others, and each makes up for the one before.
        let priority = if matches!(metadata, Metadata::Watermark(_)) {
            Priority::Event
        } else {
            Priority::Metadata
        };
        postcard::to_stdvec(metadata)
            .is_ok_and(|packed| self.ring.write(priority, words::metadata(&packed), &packed))
    }

    fn status(&self) -> &'static RingStatus {
        self.ring.status()
    }

    fn mapping(&self) -> RingMapping {
        self.ring.mapping()
    }

    /// # Safety
    /// Nothing will use its [status](Writer::status) or its [mapping](Writer::mapping) again.
    pub unsafe fn unmap(self) {
        // SAFETY: the caller's promise.
        unsafe { self.ring.unmap() }
    }

    pub fn count_lost(&self, class: Class, events: u64) {
        self.status().count_lost(class, events);
    }

    #[inline(always)]
    fn step(&mut self, kind: StepKind, scope: u16, name: u32, id: u64) -> bool {
        let step = Step { kind, scope, name, time: self.clock.read(), id };
        self.ring.write(priority(kind), words::step(step), &[])
    }

    #[inline(always)]
    fn slot(&mut self, name: &[u8]) -> Option<u32> {
        let name = &name[..name.len().min(self.ring.longest_name())];
        let ring_bytes = self.ring.bytes();
        let define = |slot| self.ring.write(Priority::Event, words::name(slot, name), name);
        self.names.slot(name, ring_bytes, define).map(u32::from)
    }
}
