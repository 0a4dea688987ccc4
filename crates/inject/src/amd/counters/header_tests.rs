//! Holds what is declared here to the headers of aqlprofile, HSA and Linux.

use std::mem::offset_of;

use wavetap_harness::amd::Stack;
use wavetap_harness::assert_in_cpp;
use wavetap_wire::counters::Accumulation;

use super::aqlprofile::{AgentInfo, Block, Event, FIND_BLOCK, Packets, Profile, SIZES};
use super::permission::{COUNTERS, NUMBERS, VERSION};
use crate::amd::hsa::Packet;

#[test]
fn counting_is_as_the_headers_say() {
    let include = Stack::Newest.include_dir();
    let fields = [
        ("aqlprofile_agent_info_t, xcc_num", offset_of!(AgentInfo, sizes)),
        ("aqlprofile_agent_info_t, se_num", offset_of!(AgentInfo, sizes) + 4),
        ("aqlprofile_agent_info_t, cu_num", offset_of!(AgentInfo, sizes) + 8),
        ("aqlprofile_pmc_event_t, event_id", offset_of!(Event, number)),
        ("aqlprofile_pmc_event_t, flags", offset_of!(Event, accumulation)),
        ("aqlprofile_pmc_event_t, block_name", offset_of!(Event, block)),
        ("aqlprofile_pmc_profile_t, events", offset_of!(Profile, events)),
        ("aqlprofile_pmc_profile_t, event_count", offset_of!(Profile, count)),
        ("aqlprofile_pmc_aql_packets_t, stop_packet", offset_of!(Packets, stop)),
        ("aqlprofile_pmc_aql_packets_t, read_packet", offset_of!(Packets, read)),
        ("hsa_ven_amd_aqlprofile_id_query_t, id", offset_of!(Block, id)),
        ("hsa_ven_amd_aqlprofile_id_query_t, instance_count", offset_of!(Block, instances)),
        ("hsa_barrier_and_packet_t, dep_signal[3]", offset_of!(Packet, kernel_object)),
    ];
    let numbers = [
        ("AQLPROFILE_INFO_BLOCK_ID", FIND_BLOCK),
        ("AQLPROFILE_ACCUMULATION_LO_RES", Accumulation::EveryFourthCycle as u32),
        ("AQLPROFILE_ACCUMULATION_HI_RES", Accumulation::EveryCycle as u32),
        ("HSA_AMD_AGENT_INFO_NUM_XCC", SIZES[0]),
        ("HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES", SIZES[1]),
        ("HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT", SIZES[2]),
        ("HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE", SIZES[3]),
        ("_IOC_NR(AMDKFD_IOC_PROFILER)", NUMBERS[1].into()),
        ("KFD_IOC_PROFILER_PMC", COUNTERS),
        ("KFD_IOC_PROFILER_VERSION", VERSION),
    ];
    let fields = fields.map(wavetap_harness::offset_claim);
    let numbers = numbers.map(|(name, number)| format!("{name} == {number}"));
    // The system's own header of KFD is older than these ioctls.
    let linux = include.with_file_name("usr/include").display().to_string();
    let kfd = format!("{linux}/linux/kfd_ioctl.h");
    let headers = ["aqlprofile-sdk/aql_profile_v2.h", "hsa/hsa_ext_amd.h", &kfd];
    assert_in_cpp(
        &headers,
        &[format!("-I{}", include.display()), format!("-idirafter{linux}")],
        fields.into_iter().chain(numbers),
    );
}
