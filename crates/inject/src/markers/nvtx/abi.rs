//! The little of NVTX's headers that is read: `nvToolsExt.h`, and those of its payload and counter
//! extensions.

use std::ffi::{c_char, c_int};

/// `nvtxEventAttributes_t`.
#[repr(C)]
pub struct Attributes {
    version_and_size: u32,
    pub category: u32,
    colour: u64,
    pub payload_type: u32,
    /// For [`EXTENDED_PAYLOAD`], whose `payload` is the address of so many [`PayloadData`].
    pub payload_count: i32,
    pub payload: u64,
    pub message_type: c_int,
    pub message: *const (),
}

pub const EXTENDED_PAYLOAD: u32 = 0xDFBD_0009;

/// `nvtxExtModuleInfo_t`.
#[repr(C)]
pub struct Module {
    version_and_size: u32,
    pub id: u16,
    pub revision: u16,
    pub segment_count: usize,
    pub segments: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
pub struct Segment {
    id: usize,
    pub slot_count: usize,
    pub slots: *mut usize,
}

/// `nvtxPayloadData_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PayloadData {
    pub type_id: u64,
    pub size: usize,
    pub bytes: *const u8,
}

/// `nvtxPayloadSchemaAttr_t`. Only the fields that `mask` has may be read.
#[repr(C)]
pub struct SchemaAttributes {
    pub mask: u64,
    pub name: *const c_char,
    pub form: u64,
    flags: u64,
    pub entries: *const SchemaEntry,
    pub entry_count: usize,
    pub size: usize,
    pub packing: usize,
    pub id: u64,
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
pub struct SchemaEntry {
    pub flags: u64,
    pub type_id: u64,
    pub name: *const c_char,
    pub description: *const c_char,
    /// A length, or the index of what holds one.
    pub detail: u64,
    pub offset: u64,
    pub semantics: *const Semantics,
    reserved: usize,
}

/// `nvtxPayloadEnumAttr_t`. Only the fields that `mask` has may be read.
#[repr(C)]
pub struct EnumAttributes {
    pub mask: u64,
    pub name: *const c_char,
    pub entries: *const EnumEntry,
    pub entry_count: usize,
    pub size: usize,
    pub id: u64,
}

/// `nvtxPayloadEnum_t`.
#[repr(C)]
pub struct EnumEntry {
    pub name: *const c_char,
    pub value: u64,
    pub is_flag: i8,
}

/// `nvtxScopeAttr_t`.
#[repr(C)]
pub struct ScopeAttributes {
    size: usize,
    pub path: *const c_char,
    pub parent: u64,
    pub id: u64,
}

/// The start of `nvtxTimeDomainAttr_t`.
#[repr(C)]
pub struct TimeDomainAttributes {
    scope: u64,
    pub clock: u64,
    pub id: u64,
}

/// `nvtxSemanticsHeader_t`, which starts each item of a list.
#[repr(C)]
pub struct Semantics {
    pub size: u32,
    pub id: u16,
    version: u16,
    pub next: *const Semantics,
}

/// `nvtxSemanticsTime_t`.
#[repr(C)]
pub struct TimeSemantics {
    header: Semantics,
    pub time_domain: u64,
}

/// The start of `nvtxSemanticsCounter_t`.
#[repr(C)]
pub struct CounterSemantics {
    header: Semantics,
    pub flags: u64,
    pub unit: *const c_char,
    pub numerator: u64,
    pub denominator: u64,
}

/// `nvtxCounterAttr_t`.
#[repr(C)]
pub struct CounterAttributes {
    size: usize,
    pub type_id: u64,
    pub name: *const c_char,
    pub description: *const c_char,
    pub scope: u64,
    pub semantics: *const Semantics,
    pub id: u64,
}

/// `nvtxCounterBatch_t`.
#[repr(C)]
pub struct CounterBatch {
    pub id: u64,
    pub samples: *const u8,
    pub size: usize,
    pub flags: u64,
    pub times: *const i64,
    pub times_size: usize,
}

/// The start of `nvtxEventBatch_t`.
#[repr(C)]
pub struct EventBatch {
    pub type_id: u64,
    pub size: usize,
}

/// Declares constants, each with NVTX's name for it.
macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr, $theirs:literal;)*) => {
        $(pub const $name: $type = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, u64)] = &[$(($theirs, $name as u64)),*];
    };
}

constants! {
    PAYLOAD_MODULE: u16 = 2, "EXT_PAYLOAD_MODULEID";
    PAYLOAD_REVISION: u16 = 0x104, "EXT_PAYLOAD_COMPATID";
    COUNTER_MODULE: u16 = 4, "EXT_COUNTERS_MODULEID";
    COUNTER_REVISION: u16 = 0x102, "EXT_COUNTERS_COMPATID";
    FIRST_STATIC_ID: u64 = 1 << 24, "PAYLOAD_SCHEMA_ID_STATIC_START";
    FIRST_DYNAMIC_ID: u64 = 1 << 32, "PAYLOAD_SCHEMA_ID_DYNAMIC_START";
    REFERENCED: u64 = 1022, "TYPE_PAYLOAD_SCHEMA_REFERENCED";
    RAW: u64 = 1023, "TYPE_PAYLOAD_SCHEMA_RAW";

    HAS_NAME: u64 = 1 << 1, "PAYLOAD_SCHEMA_ATTR_FIELD_NAME";
    HAS_FORM: u64 = 1 << 2, "PAYLOAD_SCHEMA_ATTR_FIELD_TYPE";
    HAS_ENTRIES: u64 = 1 << 4, "PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES";
    HAS_ENTRY_COUNT: u64 = 1 << 5, "PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES";
    HAS_SIZE: u64 = 1 << 6, "PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE";
    HAS_PACKING: u64 = 1 << 7, "PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT";
    HAS_ID: u64 = 1 << 8, "PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID";
    ENUM_HAS_NAME: u64 = 1 << 1, "PAYLOAD_ENUM_ATTR_FIELD_NAME";
    ENUM_HAS_ENTRIES: u64 = 1 << 2, "PAYLOAD_ENUM_ATTR_FIELD_ENTRIES";
    ENUM_HAS_ENTRY_COUNT: u64 = 1 << 3, "PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES";
    ENUM_HAS_SIZE: u64 = 1 << 4, "PAYLOAD_ENUM_ATTR_FIELD_SIZE";
    ENUM_HAS_ID: u64 = 1 << 5, "PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID";
    STATIC: u64 = 1, "PAYLOAD_SCHEMA_TYPE_STATIC";
    DYNAMIC: u64 = 2, "PAYLOAD_SCHEMA_TYPE_DYNAMIC";

    POINTER: u64 = 1 << 1, "PAYLOAD_ENTRY_FLAG_POINTER";
    OFFSET_FROM_BASE: u64 = 1 << 2, "PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE";
    OFFSET_FROM_HERE: u64 = 1 << 3, "PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE";
    FIXED_LENGTH: u64 = 1 << 4, "PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE";
    ZERO_TERMINATED: u64 = 2 << 4, "PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED";
    LENGTH_IN_FIELD: u64 = 3 << 4, "PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX";
    LENGTH_IN_PAYLOAD: u64 = 4 << 4, "PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX";
    DEEP_COPY: u64 = 1 << 8, "PAYLOAD_ENTRY_FLAG_DEEP_COPY";
    HIDDEN: u64 = 1 << 9, "PAYLOAD_ENTRY_FLAG_HIDE";
    MESSAGE: u64 = 1 << 10, "PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE";
    TIMESTAMP: u64 = 2 << 10, "PAYLOAD_ENTRY_FLAG_TIMESTAMP";
    COUNTER: u64 = 4 << 12, "PAYLOAD_ENTRY_FLAG_COUNTER";

    TIME_SEMANTICS: u16 = 2, "SEMANTIC_ID_TIME_V1";
    COUNTER_SEMANTICS: u16 = 5, "SEMANTIC_ID_COUNTERS_V1";
    NORMALISED: u64 = 1 << 1, "COUNTER_FLAG_NORMALIZE";
    THREAD_SCOPE: u64 = 22, "SCOPE_CURRENT_SW_THREAD";
    INNERMOST_SCOPE: u64 = 31, "SCOPE_CURRENT_SW_INNERMOST";
    SAMPLE_IS_ZERO: u8 = 0, "COUNTER_SAMPLE_ZERO";
    SAMPLE_IS_UNCHANGED: u8 = 1, "COUNTER_SAMPLE_UNCHANGED";
}

/// The bits that say what kind of array an entry is.
pub const ARRAY: u64 = FIXED_LENGTH | ZERO_TERMINATED | LENGTH_IN_FIELD | LENGTH_IN_PAYLOAD;

/// This and the next are `NVTX_COUNTER_BATCH_FLAG_…TIME_INTERVAL_PAIR`. In CUDA 13.0's header they
/// overflow an `int`, and so can't be compared.
pub const TIMES_FROM_FIRST: u64 = 1 << 32;
pub const TIMES_TO_LAST: u64 = 2 << 32;

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wavetap_harness::assert_in_cpp;
    use wavetap_harness::nvidia::nvtx_flag;

    use super::*;

    /// Claims that each of our fields is where theirs is.
    macro_rules! offsets {
        ($($ours:ident = $theirs:ident { $($field:ident: $their_field:ident),* })*) => {
            [$($(format!(
                "offsetof({}, {}) == {}",
                stringify!($theirs),
                stringify!($their_field),
                offset_of!($ours, $field)
            )),*),*]
        };
    }

    #[test]
    fn nvtx_is_as_its_headers_say() {
        let offsets = offsets! {
            Attributes = nvtxEventAttributes_t {
                category: category, payload_type: payloadType, payload_count: reserved0,
                payload: payload, message_type: messageType, message: message
            }
            Module = nvtxExtModuleInfo_t {
                id: moduleId, revision: compatId, segment_count: segmentsCount, segments: segments
            }
            Segment = nvtxExtModuleSegment_t { slot_count: slotCount, slots: functionSlots }
            PayloadData = nvtxPayloadData_t { type_id: schemaId, size: size, bytes: payload }
            SchemaAttributes = nvtxPayloadSchemaAttr_t {
                mask: fieldMask, name: name, form: type, entries: entries, entry_count: numEntries,
                size: payloadStaticSize, packing: packAlign, id: schemaId
            }
            SchemaEntry = nvtxPayloadSchemaEntry_t {
                flags: flags, type_id: type, name: name, description: description,
                detail: arrayOrUnionDetail, offset: offset, semantics: semantics
            }
            EnumAttributes = nvtxPayloadEnumAttr_t {
                mask: fieldMask, name: name, entries: entries, entry_count: numEntries,
                size: sizeOfEnum, id: schemaId
            }
            EnumEntry = nvtxPayloadEnum_t { name: name, value: value, is_flag: isFlag }
            ScopeAttributes = nvtxScopeAttr_t { path: path, parent: parentScope, id: scopeId }
            TimeDomainAttributes = nvtxTimeDomainAttr_t { clock: timestampTypeId, id: timeDomainId }
            Semantics = nvtxSemanticsHeader_t { size: structSize, id: semanticId, next: next }
            TimeSemantics = nvtxSemanticsTime_t { time_domain: timeDomainId }
            CounterSemantics = nvtxSemanticsCounter_t {
                flags: flags, unit: unit, numerator: unitScaleNumerator,
                denominator: unitScaleDenominator
            }
            CounterAttributes = nvtxCounterAttr_t {
                type_id: schemaId, name: name, description: description, scope: scopeId,
                semantics: semantics, id: counterId
            }
            CounterBatch = nvtxCounterBatch_t {
                id: counterId, samples: counters, size: countersSize, flags: flags,
                times: timestamps, times_size: timestampsSize
            }
            EventBatch = nvtxEventBatch_t { type_id: eventSchemaId, size: size }
        };
        let sizes = [
            ("nvtxPayloadData_t", size_of::<PayloadData>()),
            ("nvtxPayloadSchemaEntry_t", size_of::<SchemaEntry>()),
            ("nvtxPayloadEnum_t", size_of::<EnumEntry>()),
        ];
        let sizes = sizes.map(|(name, size)| format!("sizeof({name}) == {size}"));
        let constants = CONSTANTS.iter().map(|(name, value)| format!("NVTX_{name} == {value}"));
        let extended = format!("unsigned(NVTX_PAYLOAD_TYPE_EXT) == {EXTENDED_PAYLOAD}");
        let headers = [
            "nvtx3/nvToolsExtCounters.h",
            "nvtx3/nvToolsExtSemanticsCounters.h",
            "nvtx3/nvToolsExtSemanticsTime.h",
        ];
        let claims = offsets.into_iter().chain(sizes).chain(constants).chain([extended]);
        assert_in_cpp(&headers, &[nvtx_flag()], claims);
    }
}
