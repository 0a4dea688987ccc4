//! Slices: stretches of time that need no record type of their own.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// What a series or a slice describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    Process,
    Thread(u32),
    Device(u32),
    Host,
}

/// Something that an owner did or underwent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    pub owner: Owner,
    /// What kind of slice it is.
    pub track: Cow<'static, str>,
    pub name: Cow<'static, str>,
    /// No two have the same name.
    pub attributes: Vec<(Cow<'static, str>, Value)>,
    /// From the outermost frame in. It is empty if the slice has no stack.
    pub stack: Vec<Frame>,
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Flag(bool),
    Integer(i64),
    Real(f64),
    Text(String),
}

/// One frame of a call stack. A capture has the numbers of names in the place of their text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame<Text = String> {
    pub function: Text,
    pub file: Option<Text>,
    pub line: Option<u32>,
}
