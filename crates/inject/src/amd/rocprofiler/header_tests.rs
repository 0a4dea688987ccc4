//! Holds what is declared here to the headers that `wavetap install` lays out.

use std::mem::offset_of;

use wavetap_harness::amd::Stack;
use wavetap_harness::assert_in_cpp;

use super::v2::status;

/// Each type has the size of its C namesake, and each field the offset of the member of its name,
/// or of the one that is given.
macro_rules! layouts {
    ($($rust:ty = $c:literal { $($field:ident $(= $member:literal)?)* })*) => {{
        let mut claims = Vec::new();
        $(
            claims.push(format!("sizeof(rocprofiler_{}_t) == {}", $c, size_of::<$rust>()));
            $(
                let member = [$($member,)? stringify!($field)][0];
                let offset = offset_of!($rust, $field);
                claims.push(format!("offsetof(rocprofiler_{}_t, {member}) == {offset}", $c));
            )*
        )*
        claims
    }};
}

fn assert_in(header: &str, mut claims: Vec<String>, numbers: &[(&str, u32)]) {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/../c-rocprofiler/include");
    let flags = [format!("-I{own}"), format!("-I{}", Stack::current().include_dir().display())];
    claims.extend(numbers.iter().map(|(name, number)| format!("{name} == {number}")));
    assert_in_cpp(&[header], &flags, claims);
}

#[test]
fn version_1_is_as_its_header_says() {
    use super::v1::abi::*;
    let claims = layouts! {
        Feature = "feature" { kind name data_kind = "data.kind" value = "data.result_double" }
        Group = "group" { index features feature_count context }
        Properties = "properties" { queue queue_depth handler handler_arg }
        Info = "info_data" {
            agent_index kind name = "metric.name" instances = "metric.instances" expr = "metric.expr"
            description = "metric.description" block_name = "metric.block_name"
            block_counters = "metric.block_counters"
        }
        Record = "dispatch_record" {}
        CallbackData<'_> = "callback_data" {
            agent agent_index queue queue_index queue_id completion_signal packet kernel_name
            kernel_object kernel_code thread_id record
        }
        QueueCallbacks = "queue_callbacks" { dispatch create destroy }
        PoolEntry = "pool_entry" { context payload }
        PoolProperties = "pool_properties" { num_entries payload_bytes handler handler_arg }
        Settings = "settings" { intercept_mode code_obj_tracking timeout timestamp_on }
    };
    let numbers = [
        ("ROCPROFILER_FEATURE_KIND_METRIC", METRIC),
        ("ROCPROFILER_INFO_KIND_METRIC", METRIC),
        ("ROCPROFILER_INFO_KIND_METRIC_COUNT", METRIC_COUNT),
        ("ROCPROFILER_INFO_KIND_TRACE", TRACE),
        ("ROCPROFILER_INFO_KIND_TRACE_COUNT", TRACE_COUNT),
        ("ROCPROFILER_DATA_KIND_INT64", WHOLE_NUMBER),
        ("ROCPROFILER_DATA_KIND_DOUBLE", DOUBLE),
        ("ROCPROFILER_MODE_STANDALONE", STANDALONE),
        ("ROCPROFILER_MODE_CREATEQUEUE", CREATE_QUEUE),
        ("ROCPROFILER_MODE_SINGLEGROUP", SINGLE_GROUP),
    ];
    assert_in("rocprofiler/rocprofiler.h", claims, &numbers);
}

#[test]
fn version_2_is_as_its_header_says() {
    use super::v2::abi::*;
    let mut claims = layouts! {
        Header = "record_header" { kind id }
        KernelProperties = "kernel_properties" {
            grid_size workgroup_size lds_size scratch_size arch_vgpr_count accum_vgpr_count
            sgpr_count wave_size signal_handle
        }
        KernelRecord = "record_profiler" {
            header kernel_id gpu_id queue_id timestamps counters counters_count xcc_index
            kernel_properties thread_id queue_idx correlation_id
        }
        Record = "record_profiler" {}
        TracerRecord = "record_tracer" {
            header external_id domain operation_id api_data correlation_id timestamps agent_id
            queue_id thread_id phase name
        }
        FilterData = "filter_data" { trace_apis }
        FilterProperty = "filter_property" { kind name_regex data_count }
        BufferProperty = "buffer_property" { kind value }
        CounterInfo = "counter_info" {
            name description expression instances_count block_name block_counters
        }
        Metric = "device_profile_metric" { metric_name value }
    };
    for &(status, _) in &status::ALL[2..] {
        let words = format!("{status:?}").chars().fold(String::new(), |name, letter| {
            format!("{name}{}{letter}", if letter.is_uppercase() { "_" } else { "" })
        });
        claims.push(format!(
            "ROCPROFILER_STATUS_ERROR{} == {}",
            words.to_uppercase(),
            status as i32
        ));
    }
    let numbers = [
        ("ROCPROFILER_PROFILER_RECORD", PROFILER_RECORD),
        ("ROCPROFILER_TRACER_RECORD", TRACER_RECORD),
        ("ACTIVITY_DOMAIN_HSA_API", HSA_API),
        ("ACTIVITY_DOMAIN_HSA_OPS", HSA_OPS),
        ("ACTIVITY_DOMAIN_HIP_OPS", HIP_OPS),
        ("ACTIVITY_DOMAIN_HIP_API", HIP_API),
        ("ACTIVITY_DOMAIN_ROCTX", ROCTX),
        ("ROCPROFILER_PHASE_NONE", NO_PHASE),
        ("ROCPROFILER_PHASE_ENTER", ENTER),
        ("ROCPROFILER_PHASE_EXIT", EXIT),
        ("ROCPROFILER_DISPATCH_TIMESTAMPS_COLLECTION", KERNEL_FILTER),
        ("ROCPROFILER_API_TRACE", API_FILTER),
        ("ROCPROFILER_FILTER_HSA_TRACER_API_FUNCTIONS", HSA_FUNCTIONS),
        ("ROCPROFILER_FILTER_HIP_TRACER_API_FUNCTIONS", HIP_FUNCTIONS),
        ("ROCPROFILER_BUFFER_PROPERTY_KIND_INTERVAL_FLUSH", FLUSH_INTERVAL),
    ];
    assert_in("rocprofiler/v2/rocprofiler.h", claims, &numbers);
}
