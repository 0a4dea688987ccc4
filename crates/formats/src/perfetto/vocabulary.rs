//! The interned words of categories and annotations, and how an annotation is encoded.

use wavetap_analysis::{Activity, Domain, Domains};
use wavetap_model::{DeviceId, Name, ProcessId, Stack};

use super::dictionary::Dictionary;
use super::packed::Packed;
use super::proto::{Message, annotation, event, interned, packet};
use crate::timeline;

/// The most that either dictionary takes. Every file starts with both.
const DICTIONARY_BYTES: usize = 1 << 20;

macro_rules! keys {
    ($($key:ident = $text:literal,)*) => {
        /// The names of annotations that are always interned, each as its position plus 1.
        #[derive(Clone, Copy)]
        pub enum Key { $($key),* }
        const KEYS: &[&str] = &[$($text),*];
    };
}

keys! {
    Begin = "begin_ns", End = "end_ns", Delta = "delta_ns",
    Tid = "tid", Kind = "kind", Operation = "operation", Correlation = "corr_id",
    Ancestor = "ancestor_id", DirectStream = "stream_ID", Stream = "stream_id", Queue = "queue",
    Agent = "agent", AgentType = "agent_type", Source = "src_agent", Destination = "dst_agent",
    CopyBytes = "copy_bytes", KernelId = "kernel_id", Scratch = "Scratch_Size",
    Lds = "LDS_Block_Size", Vgprs = "VGPR_Count", AccumVgprs = "Accum_VGPR_Count",
    Sgprs = "SGPR_Count", Workgroup = "workgroup_size", Grid = "grid_size",
    Executable = "graph_exec_id", Node = "graph_node_id", Kernels = "kernel_count",
    Domain = "domain", Unfinished = "unfinished", Result = "retval", Address = "address",
    Bytes = "bytes", Cause = "cause", Handle = "event", SourceQueue = "src_queue",
    Communicator = "communicator", Sequence = "sequence", Rank = "rank", Ranks = "ranks",
    Stack = "stack",
}

/// Stands for a text that is likely to recur, and is cheaper to look up than that is to spell.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Phrase {
    Kind(Activity),
    Fixed(&'static str),
    Name(Name),
    /// An event's name, by its interned number.
    Title(u32),
    Agent(ProcessId, DeviceId),
    Size([u64; 3]),
    Stack(Stack),
}

/// The names and the values of annotations that have been given numbers.
pub struct Vocabulary {
    keys: Dictionary<Name>,
    phrases: Dictionary<Phrase>,
}

impl Vocabulary {
    pub fn new() -> Vocabulary {
        let mut keys = Dictionary::default();
        for key in KEYS.iter().map(|&key| Name::from(key)) {
            keys.add(&key, key.clone());
        }
        Vocabulary { keys, phrases: Dictionary::default() }
    }

    #[inline(always)]
    pub fn phrase(
        &mut self,
        out: &mut Vec<u8>,
        key: Key,
        phrase: Phrase,
        text: impl FnOnce() -> Name,
    ) {
        match self.phrases.number(&phrase, DICTIONARY_BYTES, text) {
            Ok(iid) => put(out, key, annotation::STRING_IID, iid.into()),
            Err(text) => out.message(event::ANNOTATION, |out| {
                out.uint(annotation::NAME_IID, key as u32 + 1);
                out.text(annotation::STRING, &text);
            }),
        }
    }

    /// An annotation whose name comes from the trace.
    pub fn named(&mut self, out: &mut Vec<u8>, name: &Name, value: impl FnOnce(&mut Vec<u8>)) {
        out.message(event::ANNOTATION, |out| {
            match self.keys.number(name, DICTIONARY_BYTES, || name.clone()) {
                Ok(iid) => out.uint(annotation::NAME_IID, iid),
                Err(name) => out.text(annotation::NAME, &name),
            }
            value(out);
        });
    }

    /// Appends the packet that says what all the numbers in annotations stand for.
    pub fn intern(self, out: &mut Vec<u8>) {
        let categories =
            Domains::all().iter().map(|domain| timeline::category(domain).into()).collect();
        let tables = [
            (interned::CATEGORIES, categories),
            (interned::ANNOTATION_NAMES, self.keys.into_texts()),
            (interned::ANNOTATION_STRINGS, self.phrases.into_texts()),
        ];
        out.packet(|out| {
            out.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
            out.message(packet::INTERNED_DATA, |out| {
                for (table, texts) in tables {
                    (1..).zip(&texts).for_each(|(iid, text)| out.intern(table, iid, text));
                }
            });
        });
    }
}

#[inline]
pub fn category(out: &mut Vec<u8>, domain: Domain) {
    out.uint(event::CATEGORY_IID, domain as u32 + 1);
}

/// An annotation whose value is an integer, in one of the fields that hold those.
#[inline(always)]
pub fn put(out: &mut Vec<u8>, key: Key, field: u32, value: u64) {
    let name = Packed::uint(annotation::NAME_IID, key as u32 + 1);
    name.then(Packed::uint(field, value)).inside(event::ANNOTATION).append(out);
}
