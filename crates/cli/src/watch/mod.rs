//! `wavetap watch`: a flight recorder of what is nearly free, whose last minute is analysed again and
//! again.

mod figures;
mod follower;
mod snapshots;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, process};

use anyhow::{Context, Result};
use clap::Args;
use wavetap_frontend::text;
use wavetap_record::{
    Attach, Control, Destination, Job, Last, Options, Outcome, TraceDomain, Until,
};

use self::figures::Figures;
use self::follower::Follower;
use self::snapshots::Snapshots;

/// The flight recorder's part of the space.
const LAST_BYTES: u64 = 64 << 20;
/// Each sample costs a busy thread some tens of microseconds. The shortest stall still gets four.
const SAMPLING_PERIOD: Duration = Duration::from_millis(25);

/// Watch a long job at almost no cost, and keep its last minute when it stalls, hangs or dies
#[derive(Args)]
pub struct Watch {
    /// The folder for the snapshots
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// Watch a process that is already running, and its descendants
    #[arg(long, conflicts_with = "command", value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// How much each snapshot holds
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = text::parse_some_time)]
    last: Duration,
    /// How long a job has to make no progress, to count as hanging
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = text::parse_some_time)]
    hang: Duration,
    /// The most snapshots to keep. The oldest are removed
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    keep: u32,
    /// The most space that they may take
    #[arg(long, value_name = "SIZE", default_value = "512M", value_parser = wavetap_engine::parse_bytes)]
    keep_size: u64,
    /// Serve figures for Prometheus at this port of 127.0.0.1. With 0, any free one is taken
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The program and its arguments
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Watch {
    pub fn run(self) -> Result<()> {
        let directory = &self.directory;
        let cannot =
            || format!("can't write to {}. Choose another folder with -d", directory.display());
        fs::create_dir_all(directory).with_context(cannot)?;
        let scratch = tempfile::Builder::new().prefix(".watch-").tempdir_in(directory);
        let scratch = scratch.with_context(cannot)?;
        let capture = std::path::absolute(scratch.path().join("last.wavetap"))?;
        let session = format!("watch-{}", process::id());
        let figures = wavetap_record::without_signals(|| Figures::serve(self.port))??;
        let snapshots = Snapshots::new(directory.clone(), self.keep as usize, self.keep_size);
        let follower =
            Follower::new(capture.clone(), session.clone(), self.hang, snapshots, figures);
        let following = wavetap_record::without_signals(|| follower.start())?;

        let destination = Destination::create(&capture, &Job::of(None), false)?;
        let outcome = self.record(session, destination);
        let mut follower = following.stop();
        let outcome = outcome?;
        outcome.write_error.iter().for_each(|error| text::tell(format_args!("warning: {error}")));
        follower.finish();
        // Processes that outlive the program still write there.
        if outcome.is_still_recording {
            let _ = scratch.keep();
        } else {
            drop(scratch);
        }
        wavetap_record::exit_as(outcome.status)
    }

    fn record(&self, session: String, destination: Destination) -> Result<Outcome> {
        use TraceDomain::{Host, Markers, Sensors, Torch};
        let trace_domains = Markers | Torch | Host | Sensors;
        let last = Some(Last {
            time: self.last,
            bytes: LAST_BYTES.min(self.keep_size),
            follows_samples: true,
        });
        let control = Control {
            session: Some(session),
            last,
            sampling_period: Some(SAMPLING_PERIOD),
            ..Control::default()
        };
        let Some(pid) = self.pid else {
            let options = Options {
                command: self.command.clone(),
                trace_domains,
                control,
                ..Options::default()
            };
            return wavetap_record::record(&options, destination, |message| text::tell(message));
        };
        let mut attachment =
            Attach { pid, with_descendants: true, trace_domains, control }.start(destination)?;
        attachment
            .failures
            .iter()
            .for_each(|error| text::tell(format_args!("warning: {error:#}.")));
        text::tell(format_args!("Watching process {pid} until it ends, or until Ctrl-C."));
        attachment.record(Until::Signal);
        Ok(attachment.detach())
    }
}
