//! Pairs the driver's starts and ends into intervals.
//!
//! Either may have been dropped, and the driver writes no end for some faults and migrations that
//! come to nothing. One that is left alone becomes an instant.

use std::collections::VecDeque;
use std::ops::Range;

use wavetap_wire::activity::PagingAction;

use super::lines::{Edge, EventKey};

/// Far more than can truly be under way at once.
const MAX_STARTS: usize = 1024;

/// One paging event, from its start to its end.
#[derive(Debug, PartialEq)]
pub struct Interval {
    pub times: Range<u64>,
    pub key: EventKey,
    pub cause: Option<String>,
    pub pages: Option<u64>,
}

/// The starts that have had no end, oldest first.
#[derive(Default)]
pub struct Pairs(VecDeque<Edge>);

impl Pairs {
    pub fn add(&mut self, edge: Edge) -> Option<Interval> {
        if edge.is_start {
            self.0.push_back(edge);
            let is_over = self.0.len() > MAX_STARTS;
            return self.0.pop_front_if(|_| is_over).map(instant);
        }
        let position = self.0.iter().rposition(|start| start.key == edge.key);
        let Some(start) = position.and_then(|position| self.0.remove(position)) else {
            return Some(instant(edge));
        };
        let cause = match (edge.key.action, start.cause, edge.cause) {
            (PagingAction::Fault, Some(access), Some(cure)) => Some(format!("{access}_{cure}")),
            (_, cause, _) => cause.map(String::from),
        };
        Some(Interval { times: start.time..edge.time, cause, ..instant(edge) })
    }

    pub fn unpaired(&mut self) -> impl Iterator<Item = Interval> {
        self.0.drain(..).map(instant)
    }
}

/// Only an end says that pages were moved.
fn instant(Edge { time, is_start, key, cause, pages }: Edge) -> Interval {
    let cause = cause.map(String::from);
    let pages = pages.filter(|_| !is_start);
    Interval { times: time..time, key, cause, pages }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_takes_the_latest_start_of_its_key_and_the_rest_become_instants() {
        let edge = |time, is_start, page| {
            let key = EventKey { action: PagingAction::Fault, page, gpu: 1, from: None };
            Edge { time, is_start, key, cause: None, pages: None }
        };
        let mut pairs = Pairs::default();
        let edges = [(1, true, 7), (2, true, 7), (3, true, 8), (4, false, 7), (5, false, 9)];
        let times = edges.map(|(time, is_start, page)| pairs.add(edge(time, is_start, page)));
        assert!(times.into_iter().flatten().map(|interval| interval.times).eq([2..4, 5..5]));
        let pushed_out = (0..MAX_STARTS - 1).filter_map(|_| pairs.add(edge(6, true, 0)));
        assert!(pushed_out.map(|interval| interval.times.start).eq([1]));
        assert_eq!(pairs.unpaired().count(), MAX_STARTS);
    }
}
