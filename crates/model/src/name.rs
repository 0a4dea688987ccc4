//! Shared text.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Text that is cheap to clone, hash and compare, however long it is.
///
/// Millions of events share a few names, some of them kilobytes long, and nearly every consumer
/// groups by name. So the hash is taken once, and copies of one name are equal by address.
#[derive(Clone)]
pub struct Name(Arc<Hashed>);

struct Hashed {
    hash: u64,
    text: Box<str>,
}

impl Name {
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The hash of the text.
    #[inline]
    pub fn digest(&self) -> u64 {
        self.0.hash
    }
}

impl<T: Into<Box<str>>> From<T> for Name {
    fn from(text: T) -> Name {
        let text = text.into();
        let hash = foldhash::fast::FixedState::default().hash_one(&text);
        Name(Arc::new(Hashed { hash, text }))
    }
}

impl Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Name) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.text == other.0.text
    }
}

impl Eq for Name {}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Name, D::Error> {
        String::deserialize(input).map(Name::from)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
