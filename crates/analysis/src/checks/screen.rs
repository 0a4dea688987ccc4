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

    /// `None` if the work is suspect, whatever process it is of.
    pub fn finish(self) -> Result<Option<Screened>> {
        let mut sorted = self.0.finish()?;
        let mut last = None;
        let mut starts = None::<Span>;
        while let Some((key @ [lane, start, end], ())) = sorted.pop()? {
            let before = last.replace(key).filter(|&[of, ..]| of == lane);
            let is_odd = before.is_some_and(|[_, last_start, last_end]| {
                [last_start, last_end] == [start, end]
                    || start - last_start > FAR
                    || end.saturating_sub(last_start) < (last_end - last_start) / FAR_LONGER
            });
            if start == 0 || end < start || is_odd {
                return Ok(None);
            }
            starts = starts.into_iter().chain([Span::new(start, start)]).reduce(Span::union);
        }
        Ok(Some(Screened(starts)))
    }
}

/// Work that is sound in itself, and when it starts.
#[derive(Clone, Copy)]
pub struct Screened(Option<Span>);

impl Screened {
    /// Whether it is on the clock of a process that lived for `life`.
    pub fn fits(self, life: Span) -> bool {
        let near = Span::new(life.start.0.saturating_sub(FAR), life.end.0.saturating_add(FAR));
        self.0.is_none_or(|starts| near.contains(starts))
    }
}
