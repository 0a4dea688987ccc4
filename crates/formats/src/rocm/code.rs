//! Code objects and kernel symbols as rocprofv3's JSON objects.
//!
//! AMD's readers want a number under every key, so what is unknown is 0.

use serde_json::{Value, json};
use wavetap_model::{
    CodeObject, CodeObjectId, DeviceId, KernelCode, Name, Naming, Symbol, SymbolId,
};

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
    let descriptor = code.descriptor.unwrap_or(0);
    let entry_offset = code.entry_offset.unwrap_or(0);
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

/// The inverse of [`code_object`]. The caller finds the device, since files differ in how they
/// refer to one. `None` for the blanks that fill the gaps in a table.
pub fn parse_code_object(object: &Value, device: DeviceId) -> Option<CodeObject> {
    let number = |key: &str| object[key].as_u64();
    Some(CodeObject {
        id: CodeObjectId(id(&object["code_object_id"])?),
        device,
        uri: object["uri"].as_str().unwrap_or_default().into(),
        load_base: number("load_base").unwrap_or(0),
        load_size: number("load_size").unwrap_or(0),
        load_delta: object["load_delta"].as_i64().unwrap_or(0),
        memory: number("memory_base").zip(number("memory_size")),
    })
}

/// The inverse of [`symbol`]. `None` for the blanks that fill the gaps in a table.
pub fn parse_symbol(object: &Value) -> Option<Symbol> {
    let size = |key: &str| u32::try_from(object[key].as_u64()?).ok();
    let text = |key: &str| object[key].as_str().filter(|text| !text.is_empty());
    let descriptor = object["kernel_object"].as_u64().filter(|&address| address != 0);
    let code = KernelCode {
        code_object: id(&object["code_object_id"]).map(CodeObjectId),
        descriptor,
        entry_offset: descriptor.and(object["kernel_code_entry_byte_offset"].as_i64()),
        argument_bytes: size("kernarg_segment_size"),
        argument_alignment: size("kernarg_segment_alignment"),
        static_lds: size("group_segment_size"),
        static_scratch: size("private_segment_size"),
        vector_registers: size("arch_vgpr_count"),
        accumulator_registers: size("accum_vgpr_count"),
        scalar_registers: size("sgpr_count"),
    };
    let id = SymbolId(id(&object["kernel_id"])?);
    let mangled = text("kernel_name")?;
    // The file's spelling is kept, so that names match those in the files beside it.
    let Some(demangled) = text("demangled_kernel_name") else {
        return Some(wavetap_capture::symbol(id, mangled, code));
    };
    let demangled = bare(demangled);
    let truncated =
        text("truncated_kernel_name").map_or(wavetap_wire::spelling::truncate(demangled), bare);
    let [mangled, demangled, truncated] = [mangled, demangled, truncated].map(Name::from);
    Some(Symbol { id, mangled, demangled, truncated, code })
}

/// Without the suffix of a kernel descriptor, or what GNU's demangler makes of that.
fn bare(name: &str) -> &str {
    name.strip_suffix(" [clone .kd]").or(name.strip_suffix(".kd")).unwrap_or(name)
}

/// Ids count from 1.
fn id(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|&id| id != 0)
}
