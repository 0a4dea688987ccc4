//! Holds what is declared here to rocprofiler-sdk's headers.

use std::mem::offset_of;

use wavetap_harness::amd::sdk;
use wavetap_harness::{assert_in_cpp, testing_dir};

use super::abi::*;

fn assert_in_sdk(claims: impl IntoIterator<Item = String>) {
    let [declared, sizes] = ["standins/amd/sdk/untrimmed.h", "tools/argument_sizes.h"]
        .map(|header| testing_dir().join(header).display().to_string());
    assert_in_cpp(&[&declared, &sizes], &sdk::flags(), claims);
}

/// A claim for each field: that it is where the C member is. A payload's fields may follow its
/// times.
macro_rules! fields {
    ($($ours:ty = $theirs:literal { $($($field:ident).+: $member:literal)* })*) => {
        [$($(format!(
            "offsetof({}, {}) == {}",
            $theirs.replace('*', "rocprofiler_callback_tracing_").replace('+', "rocprofiler_"),
            $member,
            offset_of!($ours, $($field).+),
        ),)*)*]
    };
}

#[test]
fn the_sdks_structs_are_as_its_headers_say() {
    let fields = fields! {
        Client = "+client_id_t" { name: "name" }
        Tool = "+tool_configure_result_t" { initialize: "initialize" finalize: "finalize" }
        Agent = "+agent_v0_t" { id: "id" node: "node_id" }
        Record = "*record_t" {
            correlation: "correlation_id.internal" kind: "kind" operation: "operation"
            phase: "phase" payload: "payload"
        }
        CodeObject = "*code_object_load_data_t" {
            id: "code_object_id" agent: "agent_id" uri: "uri" load_base: "load_base"
            load_size: "load_size" load_delta: "load_delta" storage: "storage_type"
            memory_base: "memory_base" memory_size: "memory_size"
        }
        Symbol = "*code_object_kernel_symbol_register_data_t" {
            id: "kernel_id" code_object: "code_object_id" name: "kernel_name"
            descriptor: "kernel_object" argument_bytes: "kernarg_segment_size"
            argument_alignment: "kernarg_segment_alignment" static_lds: "group_segment_size"
            static_scratch: "private_segment_size" scalar_registers: "sgpr_count"
            vector_registers: "arch_vgpr_count" accumulator_registers: "accum_vgpr_count"
            entry_offset: "kernel_code_entry_byte_offset"
        }
        DispatchInfo = "+kernel_dispatch_info_t" {
            agent: "agent_id" queue: "queue_id" kernel: "kernel_id" dispatch: "dispatch_id"
            scratch: "private_segment_size" lds: "group_segment_size" workgroup: "workgroup_size"
            grid: "grid_size"
        }
        Timed<DispatchInfo> = "*kernel_dispatch_data_t" {
            start: "start_timestamp" end: "end_timestamp" work: "dispatch_info"
        }
        Timed<Copy> = "*memory_copy_data_t" {
            start: "start_timestamp" work.to_agent: "dst_agent_id" work.from_agent: "src_agent_id"
            work.bytes: "bytes" work.to: "dst_address" work.from: "src_address"
        }
        Timed<Allocation> = "*memory_allocation_data_t" {
            start: "start_timestamp" work.agent: "agent_id" work.address: "address"
            work.bytes: "allocation_size"
        }
        Scratch = "*scratch_memory_data_t" {
            agent: "agent_id" queue: "queue_id" flags: "flags" bytes: "args.alloc_end.size"
        }
        CountedDispatch = "+dispatch_counting_service_data_t" { info: "dispatch_info" }
        CounterValue = "+counter_record_t" { instance: "id" value: "counter_value" }
        CounterInfo = "+counter_info_v1_t" {
            name: "name" dimension_count: "dimensions_count" dimensions: "dimensions"
        }
        Dimension = "+counter_record_dimension_info_t" { name: "name" size: "instance_size" id: "id" }
    };
    let sizes = [
        ("tool_configure_result_t", "==", size_of::<Tool>()),
        ("callback_tracing_record_t", "==", size_of::<Record>()),
        ("dispatch_counting_service_data_t", "==", size_of::<CountedDispatch>()),
        ("counter_record_t", "==", size_of::<CounterValue>()),
        ("agent_v0_t", ">=", size_of::<Agent>()),
        ("counter_info_v1_t", "<=", size_of::<CounterInfo>()),
    ];
    let sizes =
        sizes.map(|(name, relation, size)| format!("sizeof(rocprofiler_{name}) {relation} {size}"));
    assert_in_sdk(fields.into_iter().chain(sizes));
}

#[test]
fn the_sdks_numbers_and_functions_are_as_its_headers_say() {
    let numbers = [
        ("CALLBACK_TRACING_HSA_CORE_API", kind::HSA_CORE_API),
        ("CALLBACK_TRACING_HSA_AMD_EXT_API", kind::HSA_AMD_EXT_API),
        ("CALLBACK_TRACING_HSA_IMAGE_EXT_API", kind::HSA_IMAGE_EXT_API),
        ("CALLBACK_TRACING_HSA_FINALIZE_EXT_API", kind::HSA_FINALIZE_EXT_API),
        ("CALLBACK_TRACING_HIP_RUNTIME_API", kind::HIP_RUNTIME_API),
        ("CALLBACK_TRACING_CODE_OBJECT", kind::CODE_OBJECT),
        ("CALLBACK_TRACING_SCRATCH_MEMORY", kind::SCRATCH_MEMORY),
        ("CALLBACK_TRACING_KERNEL_DISPATCH", kind::KERNEL_DISPATCH),
        ("CALLBACK_TRACING_MEMORY_COPY", kind::MEMORY_COPY),
        ("CALLBACK_TRACING_MEMORY_ALLOCATION", kind::MEMORY_ALLOCATION),
        ("CALLBACK_PHASE_NONE", PHASE_NONE),
        ("CALLBACK_PHASE_ENTER", PHASE_ENTER),
        ("CALLBACK_PHASE_EXIT", PHASE_EXIT),
        ("CODE_OBJECT_LOAD", CODE_OBJECT_LOAD as u32),
        ("CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER", KERNEL_SYMBOL_REGISTER as u32),
        ("CODE_OBJECT_STORAGE_TYPE_MEMORY", STORAGE_MEMORY),
        ("AGENT_INFO_VERSION_0", AGENT_VERSION),
        ("COUNTER_FLAG_APPEND_DEFINITION", APPEND_DEFINITION),
        ("COUNTER_INFO_VERSION_1", COUNTER_INFO_VERSION),
        ("MEMORY_ALLOCATION_VMEM_ALLOCATE", 2),
        ("MEMORY_ALLOCATION_FREE", 3),
        ("SCRATCH_MEMORY_FREE", 2),
    ];
    let numbers = numbers.map(|(name, number)| format!("ROCPROFILER_{name} == {number}"));
    let functions = Tracing::SIGNATURES.iter().chain(Counting::SIGNATURES).map(|(name, sizes)| {
        let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(", ");
        format!("has_argument_sizes<{sizes}>(&rocprofiler_{name})")
    });
    assert_in_sdk(numbers.into_iter().chain(functions));
}
