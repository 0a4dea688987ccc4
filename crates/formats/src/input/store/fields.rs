//! How each type of the model is stored. The compiler refuses a list that lacks a field or a variant.

use std::mem;

use wavetap_model::*;

use super::codec::{Codec, Decoder, Encoder};

/// Lists the fields of structs. One after `+` is decoded only if its kind is asked for.
macro_rules! structs {
    ($($type:ident { $($field:tt),* } $(+ $part:ident: $kind:ident)?;)*) => {$(
        impl Codec for $type {
            #[inline]
            fn encode(&self, out: &mut Encoder) {
                $(self.$field.encode(out);)*
                $(out.skippable(&self.$part);)?
            }

            #[inline]
            fn decode(input: &mut Decoder) -> $type {
                $type { $($field: Codec::decode(input),)* $($part: input.skippable(Kind::$kind))? }
            }
        }
    )*};
}

/// Lists the variants of enums, each with a number of its own and a name for any value in it.
macro_rules! enums {
    ($($type:ident { $($tag:literal $variant:ident $(($value:ident))?),* };)*) => {$(
        impl Codec for $type {
            #[inline]
            fn encode(&self, out: &mut Encoder) {
                match self {
                    $($type::$variant $(($value))? => {
                        out.bytes.push($tag);
                        $($value.encode(out);)?
                    })*
                }
            }

            #[inline]
            fn decode(input: &mut Decoder) -> $type {
                match u64::decode(input) {
                    $($tag => $type::$variant $(({ let $value = Codec::decode(input); $value }))?,)*
                    _ => unreachable!("it was encoded as one of them"),
                }
            }
        }
    )*};
}

/// Lists the types that are stored as serde has them.
macro_rules! by_serde {
    ($($type:ty),*) => {$(
        impl Codec for $type {
            #[inline]
            fn encode(&self, out: &mut Encoder) {
                out.bytes = postcard::to_extend(self, mem::take(&mut out.bytes)).expect("it is plain");
            }

            #[inline]
            fn decode(input: &mut Decoder) -> $type {
                let (value, rest) = postcard::take_from_bytes(input.bytes).expect("it was encoded");
                input.bytes = rest;
                value
            }
        }
    )*};
}

enums! {
    Event {
        0 Marker(it), 1 Call(it), 2 Kernel(it), 3 Transfer(it), 4 Allocation(it), 5 Graph(it),
        6 GraphLaunch(it), 7 Barrier(it), 8 Paging(it), 9 Reading(it), 10 Sample(it),
        11 Slice(it)
    };
    MarkerShape { 0 Mark, 1 ThreadRange, 2 ProcessRange };
    AttributeValue { 0 Flag(it), 1 Integer(it), 2 Real(it), 3 Text(it) };
    SamplingMethod { 0 HostTrap, 1 Stochastic };
}

structs! {
    Marker { span, name, shape, domain, thread, correlation, parent, finished, arguments };
    Call { span, api, name, thread, correlation, parent, finished } + detail: Detail;
    Kernel {
        span, timed, origin, symbol, dispatch, device, queue, stream, grid, workgroup, lds, scratch,
        node, range
    } + counters: Counter;
    Transfer { span, origin, direction, bytes, from, to, stream, node };
    Allocation { span, origin, action, device, address, bytes, stream, queue, flags };
    Graph { span, origin, step };
    GraphLaunch { span, origin, executable, device, queue, kernels };
    Barrier { span, origin, action, device, queue, stream, handle, source_queue };
    Paging { span, action, cause, thread, device, from, address, bytes };
    Reading { time, owner, dispatch, value };
    Slice { span, owner, track, name, attributes, stack };
    Sample {
        time, method, count, dispatch, correlation, code_object, offset, instruction, source,
        exec_mask, issued, instruction_type, stall_reason, waves
    };

    Span { start, end };
    Origin { correlation, thread };
    GraphNode { executable, node };
    Endpoint { device, address, pageable };
    CallDetail { arguments, result, stream, collective };
    Argument { name, type_name, value };
    Attribute { name, value };
    StackFrame { function, file, line };
    Collective { communicator, sequence, operation, bytes, rank, ranks };
    CounterValue { counter, instance, value };
    Instance { xcc, shader_engine, index };
    Counter { id, name, description, unit, block, expression };
    Symbol { id, mangled, demangled, truncated, code };
    KernelCode {
        code_object, descriptor, entry_offset, argument_bytes, argument_alignment, static_lds,
        static_scratch, vector_registers, accumulator_registers, scalar_registers
    };

    Tid { 0 }; Correlation { 0 }; DeviceId { 0 }; QueueId { 0 }; StreamId { 0 }; SymbolId { 0 };
    CodeObjectId { 0 }; CounterId { 0 }; GraphId { 0 }; NodeId { 0 };
}

by_serde!(Api, Direction, MemoryAction, BarrierAction, PagingAction, GraphStep, Owner);
