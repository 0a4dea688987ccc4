//! Code objects and kernel symbols as rocprofv3's JSON objects.
//!
//! AMD's readers want a number under every key, so what is unknown is 0.

use serde_json::{Value, json};
use wavetap_model::{CodeObject, Naming, Symbol};

/// The size of both C structs, which rocprofv3 puts first in their objects.
const STRUCT_SIZE: u32 = 88;

pub fn code_object(code: &CodeObject) -> Value {
    let mut object = json!({
        "size": STRUCT_SIZE,
        "code_object_id": code.id.0,
        "agent_id": { "handle": code.device.0 },
        "uri": code.uri,
        "load_base": code.load_base,
        "load_size": code.load_size,
        "load_delta": code.load_delta,
        "storage_type": if code.memory.is_some() { 2 } else { 1 },
    });
    match code.memory {
        Some((base, size)) => {
            object["memory_base"] = base.into();
            object["memory_size"] = size.into();
        }
        // A file descriptor, which means nothing outside the process.
        None => object["storage_file"] = (-1).into(),
    }
    object
}

pub fn symbol(symbol: &Symbol, naming: Naming) -> Value {
    let code = &symbol.code;
    let (descriptor, entry_offset) = (code.descriptor.unwrap_or(0), code.entry_offset.unwrap_or(0));
    json!({
        "size": STRUCT_SIZE,
        "kernel_id": symbol.id.0,
        "code_object_id": code.code_object.unwrap_or_default().0,
        "kernel_name": symbol.mangled.as_str(),
        "kernel_object": descriptor,
        "kernarg_segment_size": code.argument_bytes.unwrap_or(0),
        "kernarg_segment_alignment": code.argument_alignment.unwrap_or(0),
        "group_segment_size": code.static_lds.unwrap_or(0),
        "private_segment_size": code.static_scratch.unwrap_or(0),
        "sgpr_count": code.scalar_registers.unwrap_or(0),
        "arch_vgpr_count": code.vector_registers.unwrap_or(0),
        "accum_vgpr_count": code.accumulator_registers.unwrap_or(0),
        "kernel_code_entry_byte_offset": entry_offset,
        "kernel_address": { "handle": descriptor.wrapping_add_signed(entry_offset) },
        "formatted_kernel_name": symbol.name(naming).as_str(),
        "demangled_kernel_name": symbol.demangled.as_str(),
        "truncated_kernel_name": symbol.truncated.as_str(),
    })
}
