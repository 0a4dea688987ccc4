//! Copies a call's arguments as it begins. They are printed only when the capture is read.

use std::ffi::c_char;

use wavetap_wire::detail::{MAX_TEXT_BYTES, Values};

use super::functions::Argument;

/// How to copy the arguments of one of HIP's functions.
pub struct Parameters {
    /// As [`wavetap_wire::detail`] describes.
    pub signature: &'static str,
    values: Vec<Value>,
    /// Whether the tracer callback is given them all.
    pub are_given_to_tracer: bool,
}

/// A parameter, or a field of one.
struct Value {
    within: Argument,
    shift: usize,
    bytes: usize,
    is_text: bool,
}

impl Parameters {
    /// `places` has `WORD@OFFSET:BYTES` for each parameter.
    pub fn parse(signature: &'static str, places: &str) -> Option<Parameters> {
        let mut parameters =
            Parameters { signature, values: Vec::new(), are_given_to_tracer: true };
        for (parameter, place) in signature.split(';').zip(places.split_whitespace()) {
            let form = parameter.rsplit('|').next()?;
            let (place, bytes) = place.split_once(':')?;
            let first = Argument::parse(place)?;
            let bytes = bytes.parse::<usize>().ok()?;
            parameters.are_given_to_tracer &= first.offset != 0;
            let fields = if form.starts_with('{') { form.split(',').count() } else { 1 };
            let value = |at: usize| Value {
                within: Argument { word: first.word + at / 8, offset: first.offset + at / 8 * 8 },
                shift: at % 8 * 8,
                bytes: bytes / fields,
                is_text: form == "text",
            };
            if !form.is_empty() {
                parameters.values.extend((0..bytes).step_by(bytes / fields).map(value));
            }
        }
        Some(parameters)
    }

    /// # Safety
    /// `read` gives the arguments of a call to their function that is under way.
    pub unsafe fn copy(&self, read: impl Fn(Argument) -> u64, values: &mut Values) {
        for value in &self.values {
            let number = read(value.within) >> value.shift & u64::MAX >> (64 - 8 * value.bytes);
            match (value.is_text, number as *const c_char) {
                (false, _) => values.number(number),
                (true, text) if text.is_null() => values.text(b"(null)"),
                // SAFETY: it is a C string that the program has given to HIP to read.
                (true, text) => values.text(unsafe {
                    std::slice::from_raw_parts(text.cast(), libc::strnlen(text, MAX_TEXT_BYTES))
                }),
            }
        }
    }
}
