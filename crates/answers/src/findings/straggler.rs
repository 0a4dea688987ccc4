//! The finding of one rank that holds the others back.

use crate::results::{Fault, Finding, ProcessTime, RankTime, STANDARD_ERRORS, median};
use crate::words::duration;

pub fn finding(ranks: &[RankTime], processes: &[ProcessTime]) -> Option<Finding> {
    let slow = ranks.iter().max_by_key(|rank| (rank.delay_ns, rank.compute_ns))?;
    let others = || ranks.iter().filter(|rank| rank.process != slow.process);
    let usual = median(others().map(|rank| rank.compute_ns));
    let extra = slow.compute_ns.saturating_sub(usual);
    let computing = format!(
        "It computed for {}, and the median of the others for {}.",
        duration(slow.compute_ns),
        duration(usual)
    );
    let (stake, evidence) = match slow.delay_ns.zip(slow.last_count) {
        Some((delay, last)) => {
            // Where ranks take turns to come last, none is to blame.
            let all: f64 = ranks.iter().filter_map(|rank| rank.delay_ns).map(|ns| ns as f64).sum();
            let stands_out = delay as f64 >= all * (2.0 / ranks.len() as f64).min(0.75);
            let (count, waited) = (slow.collective_count, duration(delay));
            let evidence = format!(
                "It came last to {last} of {count} collectives, where the others waited {waited} \
                 each. {computing}"
            );
            (stands_out.then_some(delay)?, evidence)
        }
        None => {
            let kernels = |rank: &RankTime| processes[rank.process].kernel_count;
            let is_same_work = others().all(|rank| kernels(rank) == kernels(slow));
            // Ranks that share a GPU get each other's time slices, at random, in their kernels.
            let error =
                |rank: &RankTime| processes[rank.process].kernel_time.map(|it| it.error_ns());
            let usual_error = median(others().map(|rank| error(rank).unwrap_or(0.0) as u64));
            let is_real = extra as f64 > STANDARD_ERRORS * error(slow)?.hypot(usual_error as f64);
            (
                (is_same_work && is_real).then_some(extra)?,
                format!("{computing} All ran as many kernels."),
            )
        }
    };
    let next_step = if extra >= stake / 2 {
        "Its kernels are slower, or have more to do. Check how the work is divided, and that \
         GPU's clocks, power and temperature."
    } else {
        "Its kernels do not explain it, so look at its idle time: data loading, logging, or a CPU \
         that it shares."
    };
    let process = &processes[slow.process];
    let span = process.gpus.iter().map(|gpu| gpu.time.span_ns()).max()?;
    let title = format!("{} holds the others back.", process.label);
    let finding = Finding::new(Fault::Straggler, stake, span, [&title, &evidence, next_step]);
    Some(Finding { processes: vec![slow.process], ..finding }).filter(Finding::matters)
}
