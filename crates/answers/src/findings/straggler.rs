//! The finding of one rank that holds the others back.

use crate::results::{
    Fault, Finding, Gpu, Instance, ProcessTime, RankTime, STANDARD_ERRORS, SteadyLoop, median,
};
use crate::words::duration;

/// Ranks that share a GPU are compared by their quickest kernels, which no other's turn is in.
pub fn finding(ranks: &[RankTime], processes: &[ProcessTime], is_shared: bool) -> Option<Finding> {
    let compute_ns = |rank: &RankTime| match processes[rank.process].kernel_time {
        Some(kernels) if is_shared => kernels.quickest_total_ns,
        _ => rank.compute_ns,
    };
    let in_mpi = awaited_in_mpi(ranks);
    let latest = || ranks.iter().max_by_key(|rank| (rank.delay_ns, compute_ns(rank)));
    let slow = in_mpi.map(|it| it.0).or_else(latest)?;
    let others = || ranks.iter().filter(|rank| rank.process != slow.process);
    let usual = median(others().map(compute_ns));
    let extra = compute_ns(slow).saturating_sub(usual);
    let computing = format!(
        "{} for {}, and the median of the others for {}.",
        if is_shared {
            "Ranks share a GPU. Alone on it, it would have computed"
        } else {
            "It computed"
        },
        duration(compute_ns(slow)),
        duration(usual)
    );
    let (stake, evidence) = match (in_mpi, slow.delay_ns.zip(slow.last_count)) {
        (Some((_, [own, usual])), _) => {
            let [own_wait, usual_wait] = [own, usual].map(duration);
            let evidence = format!(
                "Its GPU idled for {own_wait} while it was in MPI, and the median of the others' for \
                 {usual_wait}. {computing}"
            );
            (usual - own, evidence)
        }
        (None, Some((delay, last))) => {
            // Where ranks take turns to come last, none is to blame.
            let all: f64 = ranks.iter().filter_map(|rank| rank.delay_ns).map(|ns| ns as f64).sum();
            let stands_out = delay as f64 >= all * (2.0 / ranks.len() as f64).min(0.75);
            let (count, waited) = (slow.collective_count, duration(delay));
            let evidence = format!(
                "It came last to {last} of {count} collectives. Together, those kept each other \
                 rank waiting for about {waited}. {computing}"
            );
            (stands_out.then_some(delay)?, evidence)
        }
        (None, None) => {
            let kernels = |rank: &RankTime| processes[rank.process].kernel_count;
            let is_same_work = others().all(|rank| kernels(rank) == kernels(slow));
            // A trace may not show that a GPU is shared, and other turns then look like noise.
            let error =
                |rank: &RankTime| processes[rank.process].kernel_time.map(|it| it.error_ns());
            let usual_error = median(others().map(|rank| error(rank).unwrap_or(0.0) as u64));
            let is_real = is_shared
                || extra as f64 > STANDARD_ERRORS * error(slow)?.hypot(usual_error as f64);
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
        "Its kernels do not explain it, so mend that rank's other findings, or look at its idle time: \
         data loading, logging, or a CPU that it shares."
    };
    let process = &processes[slow.process];
    let steady =
        process.gpus.iter().filter_map(|gpu| gpu.steady_loop.as_ref().filter(|_| in_mpi.is_some()));
    let steady = steady.map(SteadyLoop::span_ns).max();
    let span = steady.or(process.gpus.iter().map(|gpu| gpu.time.span_ns()).max())?;
    let title = format!("{} holds the others back.", process.label);
    let finding = Finding::new(Fault::Straggler, stake, span, [&title, &evidence, next_step]);
    let idle = process.gpus.iter().map(Gpu::examined_idle);
    let gap = idle.filter_map(|idle| idle.longest_gaps.first()).max_by_key(|gap| gap.duration_ns);
    let worst =
        gap.map(|gap| Instance { duration_ns: gap.duration_ns, ..Instance::at(gap.start_ns) });
    let in_steady_loop = steady.is_some();
    Some(Finding { processes: vec![slow.process], worst, in_steady_loop, ..finding })
        .filter(Finding::matters)
}

/// The rank that waits far less in MPI than the others do, with its wait and their median. A delay
/// spreads through sends and receives, so who comes last to a collective need not be its cause.
fn awaited_in_mpi(ranks: &[RankTime]) -> Option<(&RankTime, [u64; 2])> {
    let waits = Vec::from_iter(ranks.iter().filter_map(|rank| Some((rank.mpi_idle_ns?, rank))));
    let &(own, slow) = waits.iter().min_by_key(|it| it.0).filter(|_| waits.len() > 1)?;
    let usual = median(waits.iter().filter(|it| it.1.process != slow.process).map(|it| it.0));
    (own < usual / 2).then_some((slow, [own, usual]))
}
