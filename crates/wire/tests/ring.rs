//! The ring and its records, from both ends.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavetap_wire::ring::{Consumer, HEADER_BYTES, Producer};
use wavetap_wire::{Record, Records, Step, StepKind, words};

const BYTES: usize = 256;

fn ring() -> (Producer, Consumer, File) {
    let (producer, file) = Producer::create(BYTES).unwrap();
    (producer, Consumer::open(file.as_fd()).unwrap(), file.into())
}

fn room(producer: &Producer) -> u64 {
    producer.capacity() - (producer.head() - producer.tail())
}

fn step(id: u64) -> Step {
    Step { kind: StepKind::Push, scope: id as u16, name: !id as u32, time: id.wrapping_mul(31), id }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn records_come_out_as_they_went_in(turns in vec(vec((any::<u64>(), vec(any::<u8>(), 0..40)), 0..4), 1..30)) {
        let ((mut producer, mut consumer, _), mut drained) = (ring(), Vec::new());
        for turn in &turns {
            let mut written = Vec::new();
            for (id, text) in turn {
                producer.write(words::name(*id as u16, text), text);
                producer.write(words::step(step(*id)), &[]);
                written.extend([Record::Name { slot: *id as u16, text }, Record::Step(step(*id))]);
            }
            consumer.drain(&mut drained).unwrap();
            let mut records = Records::new(&drained);
            prop_assert_eq!(records.by_ref().collect::<Vec<_>>(), written);
            prop_assert!(!records.is_damaged() && room(&producer) == producer.capacity());
        }
    }

    #[test]
    fn a_resize_moves_no_record(turns in vec((0..64u64, 0..6usize, any::<bool>()), 1..60)) {
        let ((mut producer, mut consumer, _), mut drained) = (ring(), Vec::new());
        let mut unread = Vec::new();
        for (words, steps, is_drained) in turns {
            let (before, is_empty) = (producer.capacity(), unread.is_empty());
            let is_resized = producer.resize(words);
            let wanted = words.next_power_of_two().min(BYTES as u64 / 8);
            prop_assert!(is_resized || !is_empty && wanted != before);
            prop_assert_eq!(producer.capacity(), if is_resized { wanted } else { before });
            for _ in 0..steps.min(room(&producer) as usize / 3) {
                unread.push(Record::Step(step(producer.head())));
                producer.write(words::step(step(producer.head())), &[]);
            }
            if is_drained {
                consumer.drain(&mut drained).unwrap();
                prop_assert_eq!(Records::new(&drained).collect::<Vec<_>>(), std::mem::take(&mut unread));
                prop_assert_eq!(producer.is_drain_due(), consumer.is_busy());
                prop_assert!(!producer.has_old_consumer());
            }
        }
    }

    #[test]
    fn a_ring_that_is_written_over_gives_no_more_than_it_holds(
        scribbles in vec((prop_oneof![0..16usize, 128..152usize, HEADER_BYTES..HEADER_BYTES + BYTES], any::<u8>()), 1..40),
    ) {
        let ((mut producer, mut consumer, file), mut drained) = (ring(), Vec::new());
        for (offset, byte) in scribbles {
            producer.write(words::step(step(7)), &[]);
            file.write_all_at(&[byte], offset as u64).unwrap();
            let _ = consumer.drain(&mut drained);
            prop_assert!(Records::new(&drained).count() <= drained.len() && drained.len() <= BYTES / 8);
        }
        // The next records set it right.
        producer.write(words::thread(1), &[]);
        let _ = consumer.drain(&mut drained);
        producer.write(words::thread(2), &[]);
        consumer.drain(&mut drained).unwrap();
        prop_assert_eq!(Records::new(&drained).collect::<Vec<_>>(), [Record::Thread(2)]);
    }
}

#[test]
fn a_reader_on_another_thread_gets_every_record_once() {
    const STEPS: u64 = 20_000;
    let (mut producer, mut consumer, _) = ring();
    let writer = thread::spawn(move || {
        for id in 0..STEPS {
            producer.resize(8 << (id / 100 % 3));
            while let Some(tail) = Some(producer.tail()).filter(|_| room(&producer) < 3) {
                let start = Instant::now();
                producer.wait(tail, Duration::from_secs(60));
                assert!(start.elapsed() < Duration::from_secs(60), "a drain did not wake it");
            }
            producer.write(words::step(step(id)), &[]);
        }
    });
    let (mut next, mut drained) = (0, Vec::new());
    while next < STEPS {
        consumer.drain(&mut drained).unwrap();
        for record in Records::new(&drained) {
            assert_eq!(record, Record::Step(step(next)));
            next += 1;
        }
        thread::yield_now();
    }
    writer.join().unwrap();
}

#[test]
fn the_program_cannot_shrink_a_ring_under_its_reader() {
    assert!(ring().2.set_len(0).is_err());
    let unsealed = rustix::fs::memfd_create("ring", rustix::fs::MemfdFlags::ALLOW_SEALING).unwrap();
    rustix::fs::ftruncate(&unsealed, (HEADER_BYTES + BYTES) as u64).unwrap();
    assert!(Consumer::open(unsealed.as_fd()).is_err());
}

#[test]
fn a_damaged_step_costs_only_itself() {
    let mut drained = [1, 2, 3].map(|id| words::step(step(id))).concat();
    drained[3] = 0xdead;
    let drained: Vec<_> = drained.into_iter().map(u64::to_le_bytes).collect();
    let mut records = Records::new(&drained);
    assert_eq!(records.by_ref().collect::<Vec<_>>(), [1, 3].map(|id| Record::Step(step(id))));
    assert!(records.is_damaged());
}
