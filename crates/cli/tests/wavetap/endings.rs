//! However a program ends, what it had finished is in the capture.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use wavetap_harness::amd::Stack;
use wavetap_model::Ending;

use crate::amd::Offer;
use crate::support::*;

const ENDINGS: [(&str, Ending); 10] = [
    ("return", Ending::Exited(0)),
    ("exit", Ending::Exited(3)),
    ("_exit", Ending::Exited(4)),
    ("quick_exit", Ending::Exited(5)),
    ("abort", Ending::Signalled(libc::SIGABRT)),
    ("SIGSEGV", Ending::Signalled(libc::SIGSEGV)),
    ("SIGTERM", Ending::Signalled(libc::SIGTERM)),
    ("SIGHUP", Ending::Signalled(libc::SIGHUP)),
    ("SIGKILL", Ending::Signalled(libc::SIGKILL)),
    ("exec", Ending::Exec),
];

fn cases() -> impl Iterator<Item = (&'static str, Ending, Option<&'static str>)> {
    ENDINGS
        .into_iter()
        .flat_map(|(how, ending)| [None, Some("handlers")].map(|handlers| (how, ending, handlers)))
}

#[test]
fn every_finished_marker_is_there_exactly_once() {
    for (how, ending, handlers) in cases() {
        let folder = Folder::new();
        let status = folder
            .record("-qt markers", life_program("ending"))
            .arg(how)
            .args(handlers)
            .status()
            .unwrap();
        let trace = folder.trace();
        trace.assert_whole();
        assert_eq!(only(&trace.processes).ending, ending, "{how}");
        let seen =
            status.signal().map_or(Ending::Exited(status.code().unwrap_or(0)), Ending::Signalled);
        assert_eq!(seen, if ending == Ending::Exec { Ending::Exited(0) } else { ending });
        assert!(!trace.marker("open").finished);
        let runs_handlers = handlers.is_some() && !["_exit", "SIGKILL", "exec"].contains(&how);
        assert_eq!(trace.count("goodbye"), usize::from(runs_handlers), "{how}");

        for thread in 0..3 {
            let prefix = format!("{thread} ");
            let own = trace.markers.iter().filter_map(|marker| {
                Some((marker.name.strip_prefix(&prefix)?.parse().ok()?, marker.finished))
            });
            let (own, popped): (Vec<(u64, bool)>, _) = (own.collect(), folder.tally(thread));
            // The thread may have been in one more when the end came.
            assert!(
                (popped..=popped + 1).contains(&(own.len() as u64)),
                "{how}: {} of {popped}",
                own.len()
            );
            assert!(
                own.into_iter().take(popped as usize).eq((0..popped).map(|number| (number, true))),
                "{how}"
            );
        }
    }
}

#[test]
fn hip_calls_are_all_there_and_kernels_up_to_the_watermark() {
    for ((how, ending, handlers), offer) in cases()
        .zip([Offer::OnLoad, Offer::Register, Offer::Register, Offer::OnLoad].into_iter().cycle())
    {
        let (folder, sim) =
            (Folder::new(), offer.sim().kernel_duration(Duration::from_micros(200)));
        sim.apply(folder.record("", Stack::current().program("ending")).arg(how).args(handlers))
            .output()
            .unwrap();
        let (trace, log) = (folder.trace(), sim.log());
        let process = only(&trace.processes);
        let ending = match (ending, handlers) {
            (Ending::Signalled(number), Some(_)) if how != "SIGKILL" => {
                Ending::Exited(100 + number)
            }
            _ => ending,
        };
        assert_eq!(process.ending, ending, "{how}");
        let launches = trace
            .calls
            .iter()
            .filter(|call| call.name.as_str() == "hipLaunchKernel" && call.finished);
        assert_eq!(launches.count() as u64, folder.tally(0), "{how}");

        // An exit waits for what is still running, so nothing can be missing after one.
        assert_eq!(process.watermark.is_none(), matches!(ending, Ending::Exited(_)), "{how}");
        assert_eq!(
            trace.missing.len(),
            usize::from(process.watermark.is_some()),
            "{:?}",
            trace.missing
        );
        let watermark = process.watermark.map_or(u64::MAX, |time| time.0);
        let logged = log.dispatches.iter().map(|run| run.end).filter(|&end| end < watermark);
        let recorded =
            trace.kernels.iter().map(|kernel| kernel.span.end.0).filter(|&end| end < watermark);
        assert_eq!(recorded.collect::<Vec<_>>(), logged.collect::<Vec<_>>(), "{how}");
        assert!(trace.kernels.len() > 20, "{how}: the watermark has moved");
    }
}

#[test]
fn a_kernel_that_never_finishes_is_counted_and_does_not_hold_up_the_exit() {
    let (folder, sim) =
        (Folder::new(), Offer::OnLoad.sim().slow_kernel(99, Duration::from_secs(3600)));
    let mut job = Job::start(
        sim.apply(folder.record("", Stack::current().program("ending")).args(["hang", "handlers"])),
    );
    wait_until(|| sim.log().dispatches.len() > 20);
    wait_until(|| {
        folder.tally(0) % 20 == 2 && folder.tally(0) == sim.log().dispatches.len() as u64 + 1
    });

    // While it hangs, the capture shows where.
    let is_stuck = |trace: &Trace| {
        let launches =
            trace.calls.iter().filter(|call| call.name.as_str() == "hipLaunchKernel").count();
        launches as u64 == folder.tally(0) && trace.calls.last().is_some_and(|call| !call.finished)
    };
    wait_until(|| is_stuck(&folder.trace()));
    let trace = folder.trace();
    assert_eq!(
        only(trace.calls.iter().filter(|call| !call.finished)).name.as_str(),
        "hipDeviceSynchronize"
    );
    assert_eq!(trace.processes[0].ending, Ending::NotSeen);

    signal(job.pid(), libc::SIGTERM);
    assert_eq!(job.0.wait().unwrap().code(), Some(100 + libc::SIGTERM));
    assert_says(&only(folder.trace().missing), &format!("lost 1 of {} kernels", folder.tally(0)));
}
