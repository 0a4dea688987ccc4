//! What a reader keeps between one record and the next.

use foldhash::HashMap;
use wavetap_model::{Event, Name, Result, Sink};

/// Events on their way to a sink.
pub struct Batch<'a, 's> {
    events: Vec<Event>,
    sink: &'a mut Sink<'s>,
}

impl<'a, 's> Batch<'a, 's> {
    const EVENTS: usize = 512;

    pub fn new(sink: &'a mut Sink<'s>) -> Self {
        Batch { events: Vec::with_capacity(Self::EVENTS), sink }
    }

    #[inline]
    pub fn push(&mut self, event: Event) -> Result<()> {
        self.events.push(event);
        if self.events.len() < Self::EVENTS { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.events.is_empty() {
            (self.sink)(&self.events)?;
            self.events.clear();
        }
        Ok(())
    }
}

/// Shares one [`Name`] among equal texts.
#[derive(Default)]
pub struct Names(HashMap<Box<[u8]>, Name>);

impl Names {
    /// Every marker may have a text of its own, so the names are forgotten at this many.
    const MOST: usize = 1 << 14;

    pub fn get(&mut self, text: &str) -> Name {
        self.of_bytes(text.as_bytes())
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    pub fn of_bytes(&mut self, bytes: &[u8]) -> Name {
        if let Some(name) = self.0.get(bytes) {
            return name.clone();
        }
        if self.0.len() == Names::MOST {
            self.0.clear();
        }
        self.0.entry(bytes.into()).or_insert(String::from_utf8_lossy(bytes).into()).clone()
    }
}
