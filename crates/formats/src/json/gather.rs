//! What a reader keeps between one record and the next.

use wavetap_model::{Event, Name, Result, Sink};

/// Gathers events for a sink.
pub struct Batch<'a, 's> {
    events: Vec<Event>,
    sink: &'a mut Sink<'s>,
}

impl<'a, 's> Batch<'a, 's> {
    pub fn new(sink: &'a mut Sink<'s>) -> Self {
        Batch { events: Vec::new(), sink }
    }

    pub fn push(&mut self, event: Event) -> Result<()> {
        self.events.push(event);
        if self.events.len() < 256 { Ok(()) } else { self.flush() }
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
pub struct Names(foldhash::HashMap<Box<str>, Name>);

impl Names {
    pub fn get(&mut self, text: &str) -> Name {
        if let Some(name) = self.0.get(text) {
            return name.clone();
        }
        // Every marker may have a text of its own.
        if self.0.len() == 1 << 16 {
            self.0.clear();
        }
        self.0.entry(text.into()).or_insert(text.into()).clone()
    }
}
