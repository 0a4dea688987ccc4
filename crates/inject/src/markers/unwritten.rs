//! Which of a thread's open ranges had no push written, so that their pops are not written either.
//!
//! They come in runs, since a pause or a full ring lasts for many pushes. So this keeps only the
//! depths at which a run begins, and is exact at any depth.

/// The depths of a thread's open ranges whose pushes were not written.
#[derive(Clone, Default)]
pub struct UnwrittenRanges {
    /// Rising. Ranges are written outside the first, unwritten from there to the second, and so on.
    starts: Vec<u32>,
    /// Those of the innermost run, which has no end.
    start: u32,
    is_unwritten: bool,
}

impl UnwrittenRanges {
    /// Whether the innermost run is unwritten. The next push is always in that run.
    #[inline(always)]
    pub fn is_innermost(&self) -> bool {
        self.is_unwritten
    }

    /// As [`UnwrittenRanges::contains`], if `depth` is in the innermost run.
    #[inline(always)]
    pub fn contains_if_innermost(&self, depth: u32) -> Option<bool> {
        (depth >= self.start).then_some(self.is_unwritten)
    }

    pub fn contains(&self, depth: u32) -> bool {
        self.starts.partition_point(|&start| start <= depth) % 2 == 1
    }

    /// The outermost depth from which all are unwritten up to `end`.
    pub fn run_outside(&self, end: u32) -> u32 {
        let outside = &self.starts[..self.starts.partition_point(|&start| start < end)];
        outside.last().copied().filter(|_| outside.len() % 2 == 1).unwrap_or(end)
    }

    /// Sets `depth` and all that are deeper, and so makes it part of the innermost run.
    pub fn set_from(&mut self, depth: u32, is_unwritten: bool) {
        while self.starts.pop_if(|start| *start >= depth).is_some() {}
        if (self.starts.len() % 2 == 1) != is_unwritten {
            self.starts.push(depth);
        }
        self.start = self.starts.last().copied().unwrap_or(0);
        self.is_unwritten = is_unwritten;
    }
}
