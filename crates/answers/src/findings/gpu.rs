//! The faults that show in one GPU's idle time and work.

use wavetap_analysis::attribution::{Label, Labels, Role};

use super::stall::StallCause;
use crate::results::{Fault, Finding};
use crate::stages::symptoms::{Symptoms, Tally};
use crate::words::{duration, quoted, unqualified};

/// A fault that does not recur is not worth a user's time.
const FEWEST_TIMES: u64 = 3;
const FEWEST_LAUNCHES: u64 = 20;
/// But one stall is, if it is this long.
const LONG_STALL: u64 = 100_000_000;
/// A framework's work between two kernels may cost as much as this many launches, as an optimizer's
/// does. Whether that makes a long gap depends only on the host's speed.
const BOOKKEEPING_LAUNCHES: f64 = 100.0;
/// All such work together costs no more than this share of what the other launches cost.
const BOOKKEEPING_SHARE: f64 = 0.2;

/// Reads one device's symptoms.
pub struct GpuFindings<'a> {
    pub symptoms: &'a Symptoms,
    pub labels: &'a Labels,
}

impl GpuFindings<'_> {
    pub fn findings(&self) -> impl Iterator<Item = Finding> + use<> {
        let has_kernels = self.symptoms.kernels.count > 0;
        let all = [
            self.launch_bound(),
            self.blocking_sync(),
            self.host_stall(),
            self.queue_stall(),
            self.pageable_copies(),
            self.allocation(),
            self.small_grids(),
        ];
        all.into_iter().flatten().filter(move |finding| has_kernels && finding.matters())
    }

    pub(super) fn finding(&self, fault: Fault, nanos: u64, text: [&str; 3]) -> Finding {
        let finding = Finding::new(fault, nanos, self.symptoms.watched_ns, text);
        Finding { in_steady_loop: self.symptoms.steps.is_some(), ..finding }
    }

    /// One that has all the time of `tally` at stake.
    pub(super) fn of_tally(&self, fault: Fault, tally: &Tally, text: [&str; 3]) -> Finding {
        Finding { worst: tally.worst, ..self.finding(fault, tally.nanos, text) }
    }

    fn chief(&self, tally: &Tally) -> Option<String> {
        tally.chief().map(|(label, _)| quoted(self.labels.text(label)))
    }

    pub(super) fn work(&self, label: Label) -> String {
        quoted(&unqualified(self.labels.text(label)))
    }

    /// A sentence on where it happens, if one name has a fair part of it.
    pub(super) fn place(&self, tally: &Tally) -> String {
        match tally.chief().filter(|&(_, nanos)| nanos >= tally.nanos / 10) {
            Some((label, nanos)) => {
                let percent = (nanos as f64 / tally.nanos.max(1) as f64).min(1.0) * 100.0;
                format!(" {percent:.0}% of that is in {}.", quoted(self.labels.text(label)))
            }
            None => String::new(),
        }
    }

    /// The long gaps, if they are only the slowest of a great many launches.
    fn slow_launches(&self) -> Option<&Tally> {
        let Symptoms { launch_gaps: gaps, stalls, .. } = self.symptoms;
        let (short_ns, long_ns) = (gaps.nanos as f64, stalls.places.nanos as f64);
        let typical_ns = long_ns / stalls.effective_count();
        let are_launches = gaps.count >= FEWEST_LAUNCHES
            && long_ns <= BOOKKEEPING_SHARE * short_ns
            && typical_ns <= BOOKKEEPING_LAUNCHES * short_ns / gaps.count as f64;
        are_launches.then_some(&stalls.places)
    }

    fn launch_bound(&self) -> Option<Finding> {
        let Symptoms { launch_gaps: gaps, kernels, blind_gaps, .. } = self.symptoms;
        if gaps.count < FEWEST_LAUNCHES {
            return None;
        }
        let (title, caveat) = if *blind_gaps > gaps.count / 2 {
            let caveat = " The trace lacks the launches, so waits on the host would look the same.";
            ("The GPU seems to run kernels faster than the host launches them.", caveat)
        } else {
            ("The GPU runs kernels faster than the host launches them.", "")
        };
        let mut evidence = format!(
            "It ran dry {} times, for {} on average, between kernels that average {}.{}{caveat}",
            gaps.count,
            duration(gaps.nanos / gaps.count),
            duration(kernels.nanos / kernels.count.max(1)),
            self.place(gaps)
        );
        let slow = self.slow_launches();
        if let Some((slow, count)) = slow.and_then(|it| Some((it, long_gaps(it)?))) {
            evidence += &format!(" Another {} went in {count}.", duration(slow.nanos));
        }
        let next_step = if self.symptoms.graph_kernels * 2 > kernels.count {
            "Most kernels are in graphs already, so the time goes around those: in the kernels and \
             copies that are launched singly, and in the host's work between replays. Bring those \
             into a graph, or prepare the next replay while this one runs."
        } else {
            "Launch less often: replay the sequence as a CUDA or HIP graph, fuse kernels \
             (torch.compile does both), or give each more work."
        };
        let nanos = gaps.nanos.saturating_add(slow.map_or(0, |it| it.nanos));
        let finding =
            |nanos| self.finding(Fault::LaunchBound, nanos, [title, &evidence, next_step]);
        // A graph also closes the gaps that are not the host's doing, but those alone make no finding.
        let all = finding(nanos.saturating_add(self.symptoms.dispatch_ns));
        finding(nanos).matters().then_some(Finding { worst: gaps.worst, ..all })
    }

    fn blocking_sync(&self) -> Option<Finding> {
        let Symptoms { waits, wait_ranges, .. } = self.symptoms;
        let call = self.chief(waits).filter(|_| waits.count >= FEWEST_TIMES)?;
        let title = format!("The host waits in {call}, and then the GPU waits for the host.");
        let evidence = format!(
            "Blocking calls drained the GPU {} times, at a cost of {} each.{}",
            waits.count,
            duration(waits.nanos / waits.count),
            self.place(wait_ranges)
        );
        let next_step = "Launch the next work before waiting, wait less often, or order streams \
                         with events. In PyTorch, look for .item(), .cpu() and printed tensors. \
                         In CuPy and JAX, look for float() and for an array in a condition.";
        Some(self.of_tally(Fault::BlockingSync, waits, [&title, &evidence, next_step]))
    }

    fn host_stall(&self) -> Option<Finding> {
        let stalls = &self.symptoms.stalls;
        let all = &stalls.places;
        let gaps = long_gaps(all).filter(|_| self.slow_launches().is_none())?;
        let waited = duration(all.nanos);
        let mut evidence = if stalls.blind > all.count / 2 {
            format!(
                "In {gaps}, it idled for {waited}. The trace lacks the calls that would say why."
            )
        } else {
            format!("In {gaps}, it waited {waited} for the next launch.{}", self.place(all))
        };
        let of_most = |tally: &Tally| Some(tally.chief().filter(|it| it.1 > all.nanos / 2)?.0);
        let [place, line, framework, innermost, work] =
            [all, &stalls.lines, &stalls.frameworks, &stalls.innermost, &stalls.next_work]
                .map(of_most);
        let text = |label| self.labels.text(label);
        if let Some(line) = line.filter(|&line| place.map(text) != Some(text(line))) {
            evidence += &format!(" Most is at {}.", quoted(text(line)));
        }
        if let Some(innermost) = framework.or(innermost).filter(|&label| Some(label) != place) {
            evidence += &format!(" Most is inside {}.", quoted(self.labels.text(innermost)));
        }
        if let Some(work) = work {
            evidence += &format!(" Most is just before {}.", self.work(work));
        }
        let place = place.filter(|&label| self.labels.role(label) != Role::Step);
        let names = [innermost, place, line].into_iter().flatten().map(text);
        let cause = match framework.zip(self.symptoms.steps) {
            Some(_) => StallCause::Framework,
            None => StallCause::of(stalls, self.symptoms.steps, names),
        };
        let (reason, next_step) = cause.words();
        let title = "The host leaves the GPU without work for long stretches.";
        Some(self.of_tally(Fault::HostStall, all, [title, &(evidence + reason), next_step]))
    }

    fn queue_stall(&self) -> Option<Finding> {
        let stalls = &self.symptoms.queued;
        let evidence = format!(
            "In {}, the GPU idled for {} with work already launched, {}before {}.",
            long_gaps(stalls)?,
            duration(stalls.nanos),
            if stalls.count > 1 { "longest " } else { "" },
            self.work(stalls.chief()?.0)
        );
        let next_step = "See what the stream waits for: an event of another GPU, a host callback, \
                         paging (record -t default,paging), or another process on this GPU.";
        let title = "Launched work waits to start.";
        Some(self.of_tally(Fault::QueueStall, stalls, [title, &evidence, next_step]))
    }

    fn pageable_copies(&self) -> Option<Finding> {
        let Symptoms { pageable: copies, pageable_bytes, staging_nanos, .. } = self.symptoms;
        let (direction, _) = copies.chief().filter(|_| copies.count >= FEWEST_TIMES)?;
        let rate = |bytes| format!(", at {:.1} GB/s", bytes as f64 / copies.nanos.max(1) as f64);
        let evidence = format!(
            "{} such copies, mostly {}, took {}{}. The GPU idled for another {} in their calls.",
            copies.count,
            self.labels.text(direction),
            duration(copies.nanos),
            pageable_bytes.map(rate).unwrap_or_default(),
            duration(*staging_nanos)
        );
        let next_step = "Pin the host buffers (cudaMallocHost, hipHostMalloc, or pin_memory=True), \
                         and copy asynchronously on a stream of their own.";
        let title = "Copies go through pageable host memory.";
        let nanos = copies.nanos.saturating_add(*staging_nanos);
        let finding = self.finding(Fault::PageableCopies, nanos, [title, &evidence, next_step]);
        Some(Finding { worst: copies.worst, ..finding })
    }

    fn allocation(&self) -> Option<Finding> {
        let calls = &self.symptoms.allocations;
        let call = self
            .chief(calls)
            .filter(|_| self.symptoms.steps.is_some() && calls.count >= FEWEST_TIMES)?;
        let evidence = format!(
            "The GPU idled {} times while the host allocated or freed \
             memory, longest in {call}.",
            calls.count
        );
        let next_step = "Allocate once and reuse the buffers, or use a pool (cudaMallocAsync, \
                         hipMallocAsync). In PyTorch, look for empty_cache() and changing shapes.";
        let title = "Memory is allocated inside the steady loop.";
        Some(self.of_tally(Fault::AllocationInLoop, calls, [title, &evidence, next_step]))
    }

    fn small_grids(&self) -> Option<Finding> {
        let Symptoms { small_grids: runs, workgroups, compute_units, .. } = self.symptoms;
        let (kernel, nanos) = runs.chief()?;
        let evidence = format!(
            "Kernels ran alone on at most half of the {} compute units (SMs), {} times. {} of the \
             loss is in {}, whose workgroups (blocks) number {}.",
            (*compute_units)?,
            runs.count,
            duration(nanos),
            self.work(kernel),
            workgroups[&kernel]
        );
        let next_step = "Split the work into more workgroups, batch several problems into one \
                         launch, or run such kernels side by side on several streams.";
        let title = "Grids are too small to fill the GPU.";
        Some(self.of_tally(Fault::SmallGrids, runs, [title, &evidence, next_step]))
    }
}

fn long_gaps(gaps: &Tally) -> Option<String> {
    match gaps.count {
        0..FEWEST_TIMES if gaps.nanos < LONG_STALL => None,
        1 => Some("one long gap".into()),
        count => Some(format!("{count} long gaps")),
    }
}
