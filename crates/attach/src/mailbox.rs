//! The pages through which our thread in the process is asked to make calls.
//!
//! They are at an address that we choose, so nothing needs to come back from the borrowed thread.
//! One byte says whose turn it is, since a longer write from outside might be seen in part.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem::offset_of;
use std::time::Duration;

use crate::arch::PAGE;
use crate::error::Cause;
use crate::memory::{Mapping, Memory};
use crate::poll;

pub const BYTES: u64 = 16 * PAGE;
const CAPACITY: u64 = BYTES - size_of::<Header>() as u64;

/// The thread is waiting for one of the other two.
pub const READY: u8 = 1;
pub const CALL: u8 = 2;
pub const QUIT: u8 = 3;

/// The rest of the pages is a buffer.
#[repr(C)]
pub struct Header {
    pub state: u8,
    /// The thread's `memfd`, or minus an error number.
    pub file: i32,
    /// A function and its arguments.
    pub call: [u64; 4],
    pub result: u64,
}

/// Our end of the pages through which calls are asked for and answered.
pub struct Mailbox<'a> {
    memory: &'a Memory,
    address: u64,
}

impl<'a> Mailbox<'a> {
    /// Far from all that is mapped, and not where a killed attacher's mailbox may linger.
    pub fn free_address(mappings: &[Mapping]) -> u64 {
        let gaps = mappings.windows(2).map(|pair| pair[0].range.end..pair[1].range.start);
        let gaps = gaps.filter(|gap| gap.start < gap.end && gap.end <= 1 << 47);
        let gap = gaps.max_by_key(|gap| gap.end - gap.start).unwrap_or(0..1 << 46);
        let third = (gap.end - gap.start) / 3;
        (gap.start + third + RandomState::new().hash_one(()) % third).next_multiple_of(PAGE)
    }

    /// Waits for the thread to map it.
    pub fn open(memory: &'a Memory, address: u64) -> Result<Mailbox<'a>, Cause> {
        let is_ready = || match memory.read::<u8>(address) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(error),
            state => Ok(matches!(state, Ok(READY)).then_some(())),
        };
        poll(Duration::from_secs(10), is_ready)?.ok_or(Cause::NoThread)?;
        Ok(Mailbox { memory, address })
    }

    pub fn file(&self) -> Result<i32, Cause> {
        match self.memory.read(self.at(offset_of!(Header, file)))? {
            file @ 0.. => Ok(file),
            error => Err(Cause::NoFile(io::Error::from_raw_os_error(-error))),
        }
    }

    /// Fills the buffer, and gives its address.
    pub fn put(&self, bytes: &[u8]) -> io::Result<u64> {
        if bytes.len() as u64 > CAPACITY {
            return Err(io::Error::other("the message for it is too long"));
        }
        let buffer = self.at(size_of::<Header>());
        self.memory.write(buffer, bytes).map(|()| buffer)
    }

    pub fn call(&self, function: u64, [a, b, c]: [u64; 3]) -> Result<u64, Cause> {
        let call = [function, a, b, c];
        self.memory.write(self.at(offset_of!(Header, call)), bytemuck::bytes_of(&call))?;
        self.memory.write(self.address, &[CALL])?;
        let is_done = || Ok((self.memory.read::<u8>(self.address)? == READY).then_some(()));
        poll(Duration::from_secs(60), is_done)?.ok_or(Cause::NoAnswer)?;
        Ok(self.memory.read(self.at(offset_of!(Header, result)))?)
    }

    /// Calls a [`Payload`](crate::Payload)'s entry.
    pub fn exchange(&self, entry: u64, message: &[u8]) -> Result<Vec<u8>, Cause> {
        let buffer = self.put(message)?;
        let length = self.call(entry, [buffer, message.len() as u64, CAPACITY])?;
        Ok(self.memory.read_all(buffer..buffer + length.min(CAPACITY))?)
    }

    fn at(&self, offset: usize) -> u64 {
        self.address + offset as u64
    }
}

impl Drop for Mailbox<'_> {
    fn drop(&mut self) {
        if self.memory.write(self.address, &[QUIT]).is_ok() {
            let _ = poll(Duration::from_secs(1), || Ok(self.memory.read::<u8>(self.address).err()));
        }
    }
}
