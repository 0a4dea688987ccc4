//! Slices, as the model's events.

use wavetap_model::{
    Attribute, AttributeValue, DeviceId, Event, Owner, Result, Slice, Stack, StackFrame, Tid,
};
use wavetap_wire::slice::{self as wire, Frame, Value};

use super::Batches;
use super::file::Reader;
use crate::chunk::Chunk;
use crate::columns::Decoder;
use crate::slices::SliceRecord;

pub fn chunk(file: &Reader<'_>, chunk: &Chunk, out: &mut Batches<'_, '_>) -> Result<()> {
    let payload = file.payload(chunk)?;
    let names = file.names(chunk)?;
    let name = |number| names.get(number).clone();
    let frame = |Frame { function, file, line }| StackFrame {
        function: name(function),
        file: file.map(name),
        line,
    };
    let attribute = |(key, stored)| Attribute { name: name(key), value: value(stored) };

    let mut decoder = Decoder::new(&payload);
    let mut stacks = Vec::<Stack>::new();
    while let Some(record) = decoder.record() {
        match record {
            SliceRecord::Stack(frames) => stacks.push(frames.into_iter().map(frame).collect()),
            SliceRecord::Slice(stored) => {
                let Some(span) = decoder.span() else { break };
                out.push(Event::Slice(Slice {
                    span,
                    owner: owner(stored.owner),
                    track: name(stored.track),
                    name: name(stored.name),
                    attributes: stored.attributes.into_iter().map(attribute).collect(),
                    stack: stored.stack.and_then(|number| stacks.get(number as usize)).cloned(),
                }));
                out.send_if_full()?;
            }
        }
    }
    file.check_end(&decoder)
}

pub fn owner(stored: wire::Owner) -> Owner {
    match stored {
        wire::Owner::Process => Owner::Process,
        wire::Owner::Thread(thread) => Owner::Thread(Tid(thread)),
        wire::Owner::Device(device) => Owner::Device(DeviceId(device)),
        wire::Owner::Host => Owner::Host,
    }
}

fn value(stored: Value) -> AttributeValue {
    match stored {
        Value::Flag(flag) => AttributeValue::Flag(flag),
        Value::Integer(number) => AttributeValue::Integer(number),
        Value::Real(number) => AttributeValue::Real(number),
        Value::Text(text) => AttributeValue::Text(text.into()),
    }
}
