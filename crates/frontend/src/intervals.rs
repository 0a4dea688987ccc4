//! Sets of whole numbers, as in `1,5-8`.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

/// In order, apart from one another, and never none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intervals(Vec<RangeInclusive<u64>>);

impl Intervals {
    /// Brackets, commas and spaces separate.
    pub fn parse(words: &[String]) -> Result<Intervals> {
        let text = Vec::from_iter(words.join(" ").split('-').map(str::trim)).join("-");
        let items = text.split(|letter: char| letter.is_whitespace() || "[],".contains(letter));
        let items = items.filter(|item| !item.is_empty()).map(interval);
        let mut intervals = items.collect::<Result<Vec<_>>>()?;
        ensure!(!intervals.is_empty(), "it holds no number. Write it as in 1,5-8");
        intervals.sort_by_key(|interval| *interval.start());
        intervals.dedup_by(|next, kept| {
            let touches = *next.start() <= kept.end().saturating_add(1);
            if touches {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            touches
        });
        Ok(Intervals(intervals))
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.iter().any(|interval| interval.contains(&number))
    }

    /// The first and last of each.
    pub fn ends(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().map(|interval| (*interval.start(), *interval.end()))
    }

    pub fn last(&self) -> u64 {
        self.0.last().map_or(0, |interval| *interval.end())
    }
}

fn interval(item: &str) -> Result<RangeInclusive<u64>> {
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let ends = first.parse().ok().zip(last.parse().ok());
    let (first, last) =
        ends.with_context(|| format!("{item:?} is neither a number nor a range such as 5-8"))?;
    ensure!(first <= last, "{item} runs backwards. Write {last}-{first}");
    Ok(first..=last)
}

impl Display for Intervals {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let item = |interval: &RangeInclusive<u64>| match (interval.start(), interval.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(item)).join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_set_holds_what_was_written(items in vec((0..30_u64, 0..5_u64), 1..6)) {
            let words = items.iter().map(|(first, more)| format!("[{first} - {}],", first + more));
            let set = Intervals::parse(&Vec::from_iter(words)).unwrap();
            for number in 0..40 {
                let is_written = items.iter().any(|&(first, more)| (first..=first + more).contains(&number));
                prop_assert_eq!(set.contains(number), is_written);
            }
            prop_assert_eq!(Intervals::parse(&[set.to_string()]).unwrap(), set);
        }
    }
}
