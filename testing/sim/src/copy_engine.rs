//! The copy engine, which runs a queue's SDMA commands.
//!
//! The runtime turns one copy into polls of its dependencies, a timestamp, as many copy commands as
//! the size needs, another timestamp, and an update of the completion signal. The timestamps are
//! there only when it profiles. The log has one entry for each such run of copy commands.

use std::sync::atomic::Ordering;

use crate::clock::Time;
use crate::driver::Driver;
use crate::memory::Address;
use crate::queues::{Engine, Ring};

// Operations, in a command's first byte.
const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC_ADD: u8 = 10;
const TIMESTAMP: u8 = 13;
// Kinds of copy, in its second.
const LINEAR: u8 = 0;
const RECTANGLE: u8 = 4;
/// Without this bit, a poll is of a register.
const POLL_MEMORY: u32 = 1 << 31;

pub struct Transfer {
    pub start: Time,
    pub source: u64,
    pub destination: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct CopyEngine {
    /// The timestamp given out for the transfer that is about to begin.
    stamped: Option<Time>,
    open: Option<Transfer>,
}

impl Engine for CopyEngine {
    fn step(&mut self, driver: &Driver, ring: &Ring, head: u64) -> bool {
        let command = Command { driver, at: ring.at(head) };
        let [operation, kind, ..] = command.word(0).to_le_bytes();
        let ended = if operation == COPY { None } else { self.close(driver, ring) };
        let words = match (operation, kind) {
            (NOP, _) => 1 + (command.word(0) >> 16 & 0x3fff),
            (COPY, LINEAR) => self.copy_linear(&command),
            (COPY, RECTANGLE) => self.copy_rectangle(&command),
            (FENCE, _) => {
                command.target(1).as_u32().store(command.word(3), Ordering::Release);
                4
            }
            (TRAP, _) => {
                driver.events.set(command.word(1));
                2
            }
            (POLL, _) if command.must_wait() => return false,
            (POLL, _) => 6,
            (ATOMIC_ADD, _) => {
                command.target(1).as_u64().fetch_add(command.pair(3), Ordering::AcqRel);
                8
            }
            (TIMESTAMP, _) => {
                let time = ended.unwrap_or_else(|| *self.stamped.insert(Time::now()));
                command.target(1).as_u64().store(time.ticks(ring.node), Ordering::Relaxed);
                3
            }
            _ => panic!("unknown SDMA command {:#x}", command.word(0)),
        };
        ring.advance(u64::from(words) * 4);
        true
    }
}

impl CopyEngine {
    /// Returns the command's length in words.
    fn copy_linear(&mut self, command: &Command) -> u32 {
        let bytes = u64::from(command.word(1) & 0x3fff_ffff) + 1;
        self.count(command.pair(3), command.pair(5), bytes);
        command.target(3).copy_to(command.target(5), bytes);
        7
    }

    /// A two- or three-dimensional copy is logged, but moves no data.
    fn copy_rectangle(&mut self, command: &Command) -> u32 {
        let (area, depth) = (command.word(11), command.word(12));
        let extents = [area & 0x3fff, area >> 16 & 0x3fff, depth & 0x7ff];
        let elements: u64 = extents.iter().map(|&last| u64::from(last) + 1).product();
        self.count(command.pair(1), command.pair(6), elements << (command.word(0) >> 29));
        13
    }

    fn count(&mut self, source: u64, destination: u64, bytes: u64) {
        let start = self.stamped.take().unwrap_or_else(Time::now);
        self.open.get_or_insert(Transfer { start, source, destination, bytes: 0 }).bytes += bytes;
    }

    /// Logs the transfer under way, if any, and returns its end.
    fn close(&mut self, driver: &Driver, ring: &Ring) -> Option<Time> {
        let transfer = self.open.take()?;
        let end = Time::now().max(transfer.start.after(0));
        driver.log.transfer(ring, &transfer, end);
        Some(end)
    }
}

/// A command in the ring. The runtime pads the ring's end so that none wraps round.
struct Command<'a> {
    driver: &'a Driver,
    at: Address,
}

impl Command<'_> {
    fn word(&self, index: u64) -> u32 {
        self.at.plus(index * 4).read()
    }

    fn pair(&self, index: u64) -> u64 {
        u64::from(self.word(index)) | u64::from(self.word(index + 1)) << 32
    }

    /// The memory whose GPU address is in two words from `index`.
    fn target(&self, index: u64) -> Address {
        // SAFETY: the runtime keeps what a command names mapped until that command is done.
        unsafe { Address::new(self.driver.memory.translate(self.pair(index))) }
    }

    /// Whether this poll is unsatisfied. The runtime polls only for equality.
    fn must_wait(&self) -> bool {
        self.word(0) & POLL_MEMORY != 0
            && self.target(1).as_u32().load(Ordering::Acquire) & self.word(4) != self.word(3)
    }
}
