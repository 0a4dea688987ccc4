//! Joins a call's or a marker's details, and prints its arguments as [`wavetap_wire::detail`] describes.

use std::fmt::Write;

use foldhash::HashMap;
use serde::Deserialize;
use wavetap_model::{Argument, CallDetail, Collective, Name, StreamId};
use wavetap_wire::detail::{MAX_ARGUMENTS, Part};

use super::names::Names;

/// Far more than all the functions that are traced.
const MAX_SIGNATURES: usize = 10_000;

/// The signatures that have been met.
#[derive(Default)]
pub struct Signatures(HashMap<Name, Vec<Parameter>>);

struct Parameter {
    name: Name,
    type_name: Name,
    form: Box<str>,
}

impl Signatures {
    pub fn add(&mut self, part: Part<'_>, names: &Names, to: &mut CallDetail) {
        match part {
            Part::Arguments { signature, values } => {
                to.arguments = self.arguments(names.get(signature), values)
            }
            Part::Result(result) => to.result = Some(result),
            Part::Stream(stream) => to.stream = Some(StreamId(stream)),
            Part::Collective(stored) => {
                to.collective = Some(Collective {
                    communicator: stored.communicator,
                    sequence: stored.sequence,
                    operation: names.get(stored.operation).clone(),
                    bytes: stored.bytes,
                    rank: stored.rank,
                    ranks: stored.ranks,
                })
            }
        }
    }

    fn arguments(&mut self, signature: &Name, mut values: &[u8]) -> Vec<Argument> {
        if self.0.len() >= MAX_SIGNATURES {
            self.0.clear();
        }
        let parse =
            || signature.split(';').take(MAX_ARGUMENTS).map_while(Parameter::parse).collect();
        let parameters = self.0.entry(signature.clone()).or_insert_with(parse);
        let argument = |Parameter { name, type_name, form }: &Parameter| {
            let value = print(form, &mut values)?.into();
            Some(Argument { name: name.clone(), type_name: type_name.clone(), value })
        };
        parameters.iter().map_while(argument).collect()
    }
}

impl Parameter {
    fn parse(text: &str) -> Option<Parameter> {
        let (name, rest) = text.split_once('|')?;
        let (type_name, form) = rest.split_once('|')?;
        Some(Parameter { name: name.into(), type_name: type_name.into(), form: form.into() })
    }
}

fn take<'a, T: Deserialize<'a>>(values: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(values).ok()?;
    *values = rest;
    Some(value)
}

fn print(form: &str, values: &mut &[u8]) -> Option<String> {
    if let Some(fields) = form.strip_prefix('{') {
        return print_fields(fields.trim_end_matches('}'), values);
    }
    if let Some(constant) = form.strip_prefix('=') {
        return Some(constant.into());
    }
    Some(match form {
        "" => "{...}".into(),
        "text" => String::from_utf8_lossy(take(values)?).into_owned(),
        _ => print_number(form, take(values)?),
    })
}

fn print_number(form: &str, number: u64) -> String {
    match (form, number) {
        ("unsigned", _) | ("address", 0) => number.to_string(),
        ("pointer", 0) => "(null)".into(),
        ("address" | "pointer", _) => format!("{number:#x}"),
        ("long", _) => (number as i64).to_string(),
        ("float", _) => f32::from_bits(number as u32).to_string(),
        ("double", _) => f64::from_bits(number).to_string(),
        _ => {
            let number = (number as i32).to_string();
            let name =
                form.split(',').find_map(|item| item.strip_prefix(&number)?.strip_prefix('='));
            name.map_or(number, String::from)
        }
    }
}

/// The last field comes first, as rocprofv3 has them.
fn print_fields(fields: &str, values: &mut &[u8]) -> Option<String> {
    let fields = fields.split(',').map(|field| Some((field, take::<u64>(values)?)));
    let mut text = String::new();
    for (field, number) in fields.collect::<Option<Vec<_>>>()?.into_iter().rev() {
        write!(text, "{}{field}={number}", if text.is_empty() { "{" } else { ", " }).ok()?;
    }
    Some(text + "}")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use wavetap_wire::detail::{MAX_TEXT_BYTES, Values};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn values_come_back_as_far_as_they_fit(given in vec((any::<u64>(), "[a-z;|]{0,300}"), 1..8)) {
            let mut values = Values::default();
            let mut expected = Vec::new();
            for (number, text) in &given {
                values.number(*number);
                values.text(text.as_bytes());
                expected.extend([number.to_string(), text.chars().take(MAX_TEXT_BYTES).collect()]);
            }
            let signature = "n|long|unsigned;t|char*|text;".repeat(given.len());
            let found = Signatures::default().arguments(&signature.into(), values.bytes());
            prop_assert!(found.len() >= expected.len().min(4));
            prop_assert!(found.iter().zip(&expected).all(|(found, given)| *found.value == **given));
        }

        #[test]
        fn any_signature_and_bytes_are_read(
            signature in "(a\\|é\\|(text|float|[{},=1é]{0,5});?){0,80}",
            values in vec(any::<u8>(), 0..200),
        ) {
            let found = Signatures::default().arguments(&signature.into(), &values);
            prop_assert!(found.len() <= MAX_ARGUMENTS);
        }
    }
}
