//! Whether the host's end of a copy is pinned or pageable.

use wavetap_harness::amd::{Sim, Stack};
use wavetap_model::{Direction, Transfer};

use super::Offer;
use crate::support::*;

fn is_pageable(copy: &Transfer) -> Option<bool> {
    if copy.direction == Direction::HostToDevice { copy.from.pageable } else { copy.to.pageable }
}

#[test]
fn a_copy_is_pageable_unless_the_program_has_pinned_its_memory() {
    let sdk = Offer::Register.sim().route("sdk").with_sdk();
    for sim in Offer::BOTH.map(Offer::sim).into_iter().chain([sdk]) {
        // From this many megabytes on, HIP pins pageable memory for the copy. Below, it stages it.
        for megabytes in ["1", "64"] {
            let folder = Folder::new();
            let mut record = folder.record("--strict", Stack::current().program("pinning"));
            let said =
                stdout(&succeed(sim.apply(record.env("GPU_PINNED_MIN_XFER_SIZE", megabytes))));
            let trace = folder.trace();
            let calls = Vec::from_iter(trace.calls.iter().filter(|it| it.name.contains("Memcpy")));
            assert_eq!(calls.len(), said.lines().count());
            for (index, (call, kind)) in calls.into_iter().zip(said.lines()).enumerate() {
                let is_its = |it: &&Transfer| it.origin.correlation == Some(call.correlation);
                let found = Vec::from_iter(trace.transfers.iter().filter(is_its).map(is_pageable));
                // HIP makes some copies with kernels, but not the first upload of each kind.
                assert!(index % 5 != 0 || !found.is_empty(), "{index} {megabytes}");
                let expected = vec![Some(kind == "pageable"); found.len()];
                assert_eq!(found, expected, "{index} {} {megabytes}", call.name);
            }
        }
    }
}

#[test]
fn uploads_from_pageable_memory_are_a_finding() {
    for kind in ["pageable", "pinned"] {
        let folder = Folder::new();
        succeed(Sim::new().apply(folder.record("", Stack::current().program("pinning")).arg(kind)));
        let findings = &folder.json("analyze run.wavetap")["findings"];
        let mut faults = findings.as_array().unwrap().iter().map(|it| &it["fault"]);
        assert_eq!(faults.any(|it| it == "pageable_copies"), kind == "pageable", "{findings}");
    }
}
