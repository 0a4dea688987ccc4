//! PC samples, which schema 3.1.0 added.

use foldhash::HashMap;
use wavetap_model::{CodeObjectId, Correlation, Event, Name, Result, Sample, SamplingMethod};
use wavetap_schema::{INSTRUCTION_TYPES, STALL_REASONS};

use crate::input::gather::Batch;
use crate::input::tables::{Scope, small};

pub const SAMPLES: &str = "gpu_pc_sample";

pub fn read(scope: Scope, batch: &mut Batch) -> Result<()> {
    // There is a row for each instruction that was sampled, if the file has any.
    let sql =
        "SELECT code_object_id, code_object_offset, instruction, comment FROM disassembly_data";
    let code = HashMap::from_iter(scope.all(sql, |mut row| {
        let place = row.numbers::<2>();
        (place, row.strings::<2>().map(|text| (!text.is_empty()).then(|| Name::from(text))))
    })?);
    let types = INSTRUCTION_TYPES.map(Name::from);
    let reasons = STALL_REASONS.map(Name::from);
    // The first of each stands for none.
    let word = |names: &[Name], number: Option<u64>| {
        let number = number.filter(|&number| number != 0)?;
        Some(names.get(number as usize).cloned().unwrap_or_else(|| number.to_string().into()))
    };

    let sql = format!(
        "SELECT timestamp, dispatch_id, correlation_id, code_object_id, code_object_offset,
            wave_issued, inst_type, stall_reason, wave_count, exec_mask
         FROM {SAMPLES}"
    );
    scope.each(&sql, |mut row| {
        let [time, dispatch, correlation, code_object, offset] = row.numbers();
        let [issued, instruction_type, stall_reason, waves] = row.numbers();
        let [instruction, source] = code.get(&[code_object, offset]).cloned().unwrap_or_default();
        let known = |id: Option<u64>| id.filter(|&id| id != 0);
        batch.push(Event::Sample(Sample {
            time: scope.span(time, time)?.start,
            method: issued.map_or(SamplingMethod::HostTrap, |_| SamplingMethod::Stochastic),
            count: 1,
            dispatch: known(dispatch),
            correlation: known(correlation).map(Correlation),
            code_object: known(code_object).map(|id| CodeObjectId(small(id))),
            offset,
            instruction,
            source,
            exec_mask: row.text().parse().ok(),
            issued: issued.map(|issued| issued != 0),
            instruction_type: word(&types, instruction_type),
            stall_reason: word(&reasons, stall_reason),
            waves: waves.and_then(|waves| waves.try_into().ok()),
        }))
    })
}
