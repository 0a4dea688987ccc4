//! Turns an event's category and payloads into the [arguments](wavetap_wire::detail) of its marker.
//!
//! A struct gives an argument for each field, and one inside it those of its own, as `outer.inner`.
//! An array is one argument, as text.

use std::fmt::{self, Display, Write};

use wavetap_wire::detail::{MAX_ARGUMENTS, MAX_TEXT_BYTES, Values};

use super::abi::{self, Attributes, PayloadData};
use super::array;
use super::types::{Field, Type};
use super::values::{self, Payloads, Value};
use crate::markers::{Arguments, Scope};
use crate::state::session::Session;

/// What an argument is called if the program gave it no name.
const UNNAMED: &str = "payload";

/// A marker's category and payloads, as a signature and values. It is built on the stack.
#[derive(Default)]
pub struct Payload {
    /// What a payload says that the marker is called.
    message: Option<Text<MAX_TEXT_BYTES>>,
    signature: Text<2048>,
    values: Values,
    count: usize,
    /// A range's end can't rename it, so there a message is an argument like any other.
    is_of_end: bool,
    is_incomplete: bool,
}

impl Payload {
    pub fn of_end() -> Payload {
        Payload { is_of_end: true, ..Payload::default() }
    }

    /// # Safety
    /// `given` is as NVTX's header says.
    pub unsafe fn add_attributes(&mut self, domain: &Scope, given: &Attributes) {
        if given.category != 0 {
            let category = values::category(domain, given.category.into());
            self.add(&"category", Type::Category, category);
        }
        // The ids that extended payloads have for the same types.
        let type_id = match given.payload_type {
            1 => 18,
            2 => 17,
            3 => 20,
            4 => 16,
            5 => 15,
            6 => 19,
            abi::EXTENDED_PAYLOAD => {
                let count = usize::try_from(given.payload_count).unwrap_or(0);
                // SAFETY: the caller's promise.
                return unsafe { self.add_extended(domain, array(given.payload as _, count)) };
            }
            _ => return,
        };
        let size = Type::of(domain, type_id).and_then(Type::size).unwrap_or(0);
        let bytes = (&raw const given.payload).cast();
        // SAFETY: it is a number, within the field.
        unsafe { self.add_extended(domain, &[PayloadData { type_id, size, bytes }]) };
    }

    /// # Safety
    /// Each of `all` is as NVTX's header says.
    pub unsafe fn add_extended(&mut self, domain: &Scope, all: &[PayloadData]) {
        // SAFETY: the caller's promise.
        for payload in unsafe { Payloads::new(domain, all) }.shown() {
            match payload {
                Some((_, Value::Struct(of, bytes, payloads))) => {
                    payloads.fields(of, bytes, &mut |field, value| self.field(None, field, value));
                }
                Some((of, value)) => self.add(&UNNAMED, of, value),
                None => self.is_incomplete = true,
            }
        }
        if self.is_incomplete {
            warn_once();
        }
    }

    pub fn message(&self) -> Option<&[u8]> {
        self.message.as_ref().map(Text::bytes)
    }

    pub fn arguments(&self) -> Arguments<'_> {
        (self.count > 0).then(|| (self.signature.bytes(), &self.values))
    }

    fn field(&mut self, outer: Option<&Path<'_>>, field: &Field, value: Option<Value<'_>>) {
        let path = Path { outer, name: &field.name };
        let Some((of, value)) = field.of.zip(value.map(Value::unwrapped)) else {
            return self.is_incomplete |= !field.has(abi::HIDDEN);
        };
        match value {
            Value::Text(..) if field.has(abi::MESSAGE) && !self.is_of_end => {
                self.message = Some(Text::cut(value));
            }
            _ if field.has(abi::HIDDEN) => {}
            Value::Struct(of, bytes, payloads) => {
                payloads
                    .fields(of, bytes, &mut |field, value| self.field(Some(&path), field, value));
            }
            _ => self.add(&path, of, value),
        }
    }

    fn add(&mut self, name: &dyn Display, of: Type, value: Value<'_>) {
        let form = match value {
            Value::Signed(number) => self.number("long", number as u64),
            Value::Unsigned(number) => self.number("unsigned", number),
            Value::Single(number) => self.number("float", number.to_bits().into()),
            Value::Double(number) => self.number("double", number.to_bits()),
            Value::Address(number) => self.number("address", number),
            _ => {
                self.values.text(Text::<MAX_TEXT_BYTES>::cut(value).bytes());
                "text"
            }
        };
        let (type_name, brackets) = match value {
            Value::Array(of, ..) => (of.name(), "[]"),
            Value::Address(_) => ("address", ""),
            _ => (of.name(), ""),
        };
        let length = self.signature.length;
        let written = write!(Escaped(&mut self.signature), "{name}")
            .and_then(|()| self.signature.write_str("|"))
            .and_then(|()| Escaped(&mut self.signature).write_str(type_name))
            .and_then(|()| {
                [brackets, "|", form, ";"].iter().try_for_each(|it| self.signature.write_str(it))
            });
        if written.is_err() {
            // The reader stops at a parameter that has no end, and no later one fits.
            self.signature.bytes[length..].fill(b';');
            self.signature.length = self.signature.bytes.len();
        }
        self.count += 1;
        self.is_incomplete |=
            written.is_err() || self.values.is_full() || self.count > MAX_ARGUMENTS;
    }

    fn number(&mut self, form: &'static str, bits: u64) -> &'static str {
        self.values.number(bits);
        form
    }
}

#[cold]
fn warn_once() {
    Session::current().nvtx.lost_fields.warn(
        "Some fields of NVTX payloads were not recorded. They did not fit, or their schema was \
             not registered or does not match their size.",
    );
}

/// The name of a field, with those of the fields that it is inside.
struct Path<'a> {
    outer: Option<&'a Path<'a>>,
    name: &'a str,
}

impl Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outer.map_or(Ok(()), |outer| write!(out, "{outer}."))?;
        out.write_str(if self.name.is_empty() { UNNAMED } else { self.name })
    }
}

/// Text of up to `N` bytes. To write more is an error.
struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Text { bytes: [0; N], length: 0 }
    }
}

impl<const N: usize> Text<N> {
    /// What does not fit is `...`.
    fn cut(value: impl Display) -> Self {
        let mut text = Self::default();
        if write!(text, "{value}").is_err() {
            let whole = str::from_utf8(text.bytes()).unwrap_or_default();
            text.length = whole.floor_char_boundary(N - 3);
            _ = text.write_str("...");
        }
        text
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = text.floor_char_boundary(N - self.length);
        self.bytes[self.length..][..fitting].copy_from_slice(&text.as_bytes()[..fitting]);
        self.length += fitting;
        if fitting == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Puts a space for each of the two marks that divide a signature.
struct Escaped<'a, W>(&'a mut W);

impl<W: Write> Write for Escaped<'_, W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mut parts = text.split(['|', ';']);
        self.0.write_str(parts.next().unwrap_or_default())?;
        parts.try_for_each(|part| write!(self.0, " {part}"))
    }
}
