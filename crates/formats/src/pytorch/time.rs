//! Decimal microseconds as nanoseconds. A float would lose digits: times have up to 19.

/// The nearest nanosecond to a JSON number, unless that is negative or takes over 63 bits.
pub fn nanos(micros: &str) -> Option<u64> {
    plain(micros).or_else(|| rounded(micros))
}

/// The usual spelling, which has up to three decimals and no exponent.
fn plain(micros: &str) -> Option<u64> {
    let (whole, fraction) = match micros.as_bytes() {
        [whole @ .., b'.', _, _, _] | [whole @ .., b'.', _, _] | [whole @ .., b'.', _] => {
            (whole, &micros.as_bytes()[whole.len() + 1..])
        }
        whole => (whole, &[][..]),
    };
    if !(1..=16).contains(&whole.len()) {
        return None;
    }
    let append =
        |sum: u64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    let nanos =
        whole.iter().chain(fraction).try_fold(0, append)? * [1000, 100, 10, 1][fraction.len()];
    (nanos >> 63 == 0).then_some(nanos)
}

fn rounded(micros: &str) -> Option<u64> {
    let (digits, exponent) = micros.split_once(['e', 'E']).unwrap_or((micros, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    // How many digits come before the point of tenths of a nanosecond.
    let wanted = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + 4;
    let digits = || whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let mut padded = digits().chain(std::iter::repeat(b'0')).take(wanted.max(0) as usize);
    let tenths = padded
        .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    i64::try_from(tenths.checked_add(5)? / 10).ok().map(i64::cast_unsigned)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::{nanos, rounded};

    #[test]
    fn times_round_to_the_nanosecond_or_are_refused() {
        for (text, expected) in [
            ("1767189312000000.001", 1_767_189_312_000_000_001),
            ("1.6", 1600),
            ("0.0004", 0),
            ("0.0005", 1),
            ("2.0799999999999996", 2080),
            ("1e-300", 0),
            ("1.5E+3", 1_500_000),
        ] {
            assert_eq!(nanos(text), Some(expected), "{text}");
        }
        for text in ["", "-1", "1e99", "1e99999", "9223372036854775.808", "null", "1.2.3", ".5"] {
            assert_eq!(nanos(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::with_cases(2000)
        })]

        #[test]
        fn every_spelling_of_a_time_is_exact(wide: u64, shift in 1..64u32, point in 1..20usize) {
            let time: u64 = wide >> shift;
            let plain = format!("{}.{:03}", time / 1000, time % 1000);
            let short = plain.trim_end_matches('0').trim_end_matches('.').to_owned();
            let digits = time.to_string();
            let (whole, fraction) = digits.split_at(point.min(digits.len()));
            let scientific = format!("{whole}.{fraction}0e{}", fraction.len() as i32 - 3);
            for text in [plain, short, scientific] {
                prop_assert_eq!(nanos(&text), Some(time), "{}", text);
            }
        }

        #[test]
        fn no_text_panics_or_overflows(text in "[-+0-9.eE]{0,40}") {
            prop_assert!(nanos(&text).is_none_or(|time| time >> 63 == 0));
        }

        #[test]
        fn the_quick_way_agrees_with_the_general_one(text in "[0-9]{0,18}[.e-]?[0-9.]{0,5}") {
            prop_assert_eq!(nanos(&text), rounded(&text));
        }
    }
}
