//! A first look at a process's GPU work, for a format whose times cost far less to read than its events.

use wavetap_model::{Result, Span};
use wavetap_spill::RecordSorter;

use super::rules::{FAR, FAR_LONGER};

/// It suspects every process that the rules would find fault with, and few others.
#[derive(Default)]
pub struct Screen(RecordSorter<3, ()>);

impl Screen {
    /// `lane` stands for the device and the stream.
    pub fn add(&mut self, lane: u64, span: Span) -> Result<()> {
        self.0.push([lane, span.start.0, span.end.0], ())
    }

    /// `process` is the span of the process's life.
    pub fn is_suspect(self, process: Span) -> Result<bool> {
        let mut sorted = self.0.finish()?;
        let mut last = None;
        while let Some((key @ [lane, start, end], ())) = sorted.pop()? {
            let is_far = start.saturating_add(FAR) < process.start.0
                || start > process.end.0.saturating_add(FAR);
            let before = last.replace(key).filter(|&[of, ..]| of == lane);
            let is_odd = before.is_some_and(|[_, last_start, last_end]| {
                [last_start, last_end] == [start, end]
                    || start - last_start > FAR
                    || end.saturating_sub(last_start) < (last_end - last_start) / FAR_LONGER
            });
            if start == 0 || end < start || is_far || is_odd {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
