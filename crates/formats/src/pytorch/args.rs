//! The `args` of an event. Each value stays a slice of the file until it is asked for as a type.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::stream::brief;

/// A key that is written twice has its last value, if no more than this many lie between the two.
const REPEAT_REACH: usize = 64;

/// Keys, each with its value as JSON, in the order of the file. Empty if `args` is no object.
#[derive(Default)]
pub struct Args<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Args<'a> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, json)| (&**key, *json))
    }

    #[inline]
    pub fn json(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, json)| *json)
    }

    /// `None` unless the value is an integer that fits.
    #[inline]
    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.json(key)?.parse().ok()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        serde_json::from_str::<Key>(self.json(key)?).ok().map(|text| text.0)
    }

    /// Refuses what has the form of JSON and still can't be read, such as the number `1e999`.
    pub fn check(&self) -> Result<(), String> {
        let may_fail =
            |json: &&str| json.len() > 100 || json.bytes().any(|it| b"\\eE".contains(&it));
        let parse = |json| serde_json::from_str(json).map(drop::<Value>).map_err(|it| brief(&it));
        self.iter().map(|(_, json)| json).filter(may_fail).try_for_each(parse)
    }
}

/// A value as an argument shows it: a string bare, and anything else as JSON without white space.
pub fn printed(json: &str) -> Box<str> {
    printed_if_plain(json).unwrap_or_else(|| match serde_json::from_str(json) {
        Ok(Value::String(text)) => text.into(),
        Ok(value) => value.to_string().into(),
        Err(_) => json.into(),
    })
}

/// As [`printed`] without building a [`Value`], for what is printed as it was written: arrays,
/// integers that fit, and strings without escapes.
fn printed_if_plain(json: &str) -> Option<Box<str>> {
    if let Some(text) = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        return (!text.contains('\\')).then(|| text.into());
    }
    let mut printed = Vec::with_capacity(json.len());
    let mut is_in_string = false;
    let mut digits = 0;
    for byte in json.bytes() {
        match byte {
            b'\\' => return None,
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b' ' | b'\n' | b'\r' | b'\t' => continue,
            b'0' if printed.last() == Some(&b'-') => return None,
            b'0'..=b'9' if digits < 18 => digits += 1,
            b'[' | b']' | b',' | b'-' => digits = 0,
            b'a'..=b'z' if digits == 0 => {}
            _ => return None,
        }
        printed.push(byte);
    }
    str::from_utf8(&printed).ok().map(Box::from)
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Args<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Args::default())
    }
}

macro_rules! no_object {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de: 'a, 'a> Visitor<'de> for Args<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut all = Vec::<(Cow<str>, &str)>::with_capacity(16);
        while let Some((Key(key), value)) = map.next_entry::<_, &RawValue>()? {
            match all.iter_mut().rev().take(REPEAT_REACH).find(|(earlier, _)| *earlier == key) {
                Some((_, earlier)) => *earlier = value.get(),
                None => all.push((key, value.get())),
            }
        }
        Ok(Args(all))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    no_object!(
        visit_unit(),
        visit_bool(bool),
        visit_u64(u64),
        visit_i64(i64),
        visit_f64(f64),
        visit_str(&str)
    );
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn json() -> impl Strategy<Value = String> {
        let scalar = prop_oneof![
            "-?(0|[1-9][0-9]{0,21})(\\.[0-9]{1,3})?([eE]-?[0-9])?",
            "-?[0-9]|true|false|null",
            r#""([a-z0-9 ,.\[é-]|\\["n/\\]|\\u0041){0,4}""#,
        ];
        scalar.prop_recursive(3, 12, 4, |inner| {
            (proptest::collection::vec(inner, 0..4), "[ \n\t]{0,2}", 0..8).prop_map(
                |(items, space, shape)| match shape {
                    0 => format!(r#"{{"k":{space}[{}]}}"#, items.join(",")),
                    _ => format!("[{space}{}{space}]", items.join(&format!(",{space}"))),
                },
            )
        })
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::with_cases(1000)
        })]

        #[test]
        fn args_say_what_serde_s_values_would(first in json(), second in json()) {
            let text = format!(r#"{{"a": 1, "\u0062": {second}, "a": {first} }}"#);
            let args: Args = serde_json::from_str(&text).unwrap();
            let values: Value = serde_json::from_str(&text).unwrap();
            prop_assert_eq!(Vec::from_iter(args.iter().map(|(key, _)| key)), ["a", "b"]);
            for (key, json) in args.iter() {
                let value = &values[key];
                let expected = value.as_str().map_or_else(|| value.to_string(), String::from);
                prop_assert_eq!(&*printed(json), expected);
                prop_assert_eq!(args.number(key), value.as_u64());
                prop_assert_eq!(args.text(key), value.as_str().map(Cow::from));
            }
            prop_assert!(serde_json::from_str::<Args>(&first).is_ok());
        }
    }
}
