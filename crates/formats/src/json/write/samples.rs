//! Samples of the program counter. The model keeps neither the wave's place nor the arbiter's
//! state, so those keys hold 0.

use std::io::Result;

use wavetap_model::{Name, Sample, SamplingMethod};

use super::object::Object;
use super::records::Records;
use crate::rocm::names::{INSTRUCTION_TYPE, STALL_REASON};

#[rustfmt::skip]
const HARDWARE: [&str; 11] = [
    "chiplet", "wave_id", "simd_id", "pipe_id", "cu_or_wgp_id", "shader_array_id",
    "shader_engine_id", "workgroup_id", "vm_id", "queue_id", "microengine_id",
];
const PIPES: [&str; 10] =
    ["valu", "matrix", "lds", "lds_direct", "scalar", "vmem_tex", "flat", "exp", "misc", "brmsg"];

impl Records<'_> {
    pub(super) fn sample(&mut self, sample: &Sample) -> Result<()> {
        let index = match [sample.instruction.clone(), sample.source.clone()] {
            [None, None] => -1,
            instruction => self.tables.instructions.number(instruction) as i64,
        };
        let array = match sample.method {
            SamplingMethod::HostTrap => "pc_sample_host_trap",
            SamplingMethod::Stochastic => "pc_sample_stochastic",
        };
        self.arrays.push(array, |sampled| {
            sampled
                .object("record", |record| wave(record, sample))
                .put("inst_index", index)
                .maybe("count", (sample.count != 1).then_some(sample.count));
        })
    }
}

fn wave(record: &mut Object, sample: &Sample) {
    let stochastic = sample.method == SamplingMethod::Stochastic;
    let word = |prefix, word: &Option<Name>| [prefix, word.as_deref().unwrap_or("NONE")].concat();
    if stochastic {
        record.object("flags", |flags| _ = flags.put("has_mem_cnt", 0));
    }
    record
        .object("hw_id", |ids| _ = HARDWARE.iter().fold(ids, |ids, key| ids.put(key, 0)))
        .object("pc", |pc| {
            pc.put("code_object_id", sample.code_object.unwrap_or_default().0);
            pc.put("code_object_offset", sample.offset.unwrap_or(0));
        })
        .put("exec_mask", sample.exec_mask.unwrap_or(0))
        .put("timestamp", sample.time.0)
        .put("dispatch_id", sample.dispatch.unwrap_or(0))
        .correlation("corr_id", sample.correlation, 0)
        .size("wrkgrp_id", [0; 3])
        .put("wave_in_grp", 0);
    if !stochastic {
        return;
    }
    record
        .put("wave_issued", u8::from(sample.issued.unwrap_or(false)))
        .put("inst_type", word(INSTRUCTION_TYPE, &sample.instruction_type))
        .put("wave_cnt", sample.waves.unwrap_or(0))
        .object("snapshot", |snapshot| {
            snapshot.put("stall_reason", word(STALL_REASON, &sample.stall_reason));
            snapshot.put("dual_issue_valu", 0);
            for state in ["issue", "stall"] {
                for pipe in PIPES {
                    snapshot.put(&format!("arb_state_{state}_{pipe}"), 0);
                }
            }
        });
}
