//! A program image's last word: that it is exiting, or becoming another program.
//!
//! Only a process's parent learns its exit status, and nobody is told of an `exec`. So the image
//! leaves word in the header of its first ring, where that is safe even in a signal handler.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Farewell {
    Exit(u8),
    Exec,
}

const EXIT: u64 = 1 << 8;
const EXEC: u64 = 2 << 8;

#[repr(C)]
pub struct FarewellCell {
    word: AtomicU64,
    time: AtomicU64,
}

impl FarewellCell {
    /// `None` takes it back, after an `exec` that failed.
    pub fn set(&self, farewell: Option<Farewell>) {
        self.time.store(clock::boottime(), Relaxed);
        let word = match farewell {
            Some(Farewell::Exit(status)) => EXIT | u64::from(status),
            Some(Farewell::Exec) => EXEC,
            None => 0,
        };
        self.word.store(word, Release);
    }

    /// With its time.
    pub fn get(&self) -> Option<(Farewell, u64)> {
        let word = self.word.load(Acquire);
        let farewell = match word & !0xff {
            EXIT => Farewell::Exit(word as u8),
            EXEC => Farewell::Exec,
            _ => return None,
        };
        Some((farewell, self.time.load(Relaxed)))
    }
}
