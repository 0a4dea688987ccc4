//! `wavetap view`.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, bail};
use clap::Args;
use wavetap_engine::{KernelNames, Viewer};
use wavetap_formats::input::Scratch;
use wavetap_frontend::{progress, text};

use crate::traces::{Peaks, Traces};

/// How long a browser has to open the file that leads it to the viewer.
const BROWSER_PATIENCE: Duration = Duration::from_secs(30);

/// Serve the report's page from a trace of any size, even one that is still being recorded
#[derive(Args)]
pub struct View {
    #[command(flatten)]
    traces: Traces,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// The port of 127.0.0.1 to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    peaks: Peaks,
    #[command(flatten)]
    names: KernelNames,
}

impl View {
    pub fn run(self) -> Result<()> {
        let viewer = Viewer {
            paths: self.traces.paths,
            naming: self.names.naming(),
            peak_bandwidth: self.peaks.peak_bandwidth,
            cache: wavetap_record::user_cache().map(|it| it.join("wavetap-view")),
            tell: |trouble| text::tell(format_args!("warning: {}", text::printable(trouble))),
        };
        let opening = progress::bar("Opening", 0);
        let server = viewer.start(self.port.unwrap_or(0))?;
        drop(opening);
        let address = server.address();
        writeln!(io::stdout(), "{address}")?;
        let port = server.port();
        text::tell(format_args!(
            "Open that address in a browser. Ctrl-C ends the viewer.\n\
             From another machine, first run: ssh -L {port}:127.0.0.1:{port} THIS_HOST"
        ));
        let is_set = |name| env::var_os(name).is_some_and(|it| !it.is_empty());
        let has_screen = ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].into_iter().any(is_set);
        if has_screen && !self.no_open {
            thread::spawn(move || {
                if let Err(error) = open_browser(&address) {
                    text::tell(format_args!("warning: no browser could be opened ({error})."));
                }
            });
        }
        server.run();
        bail!("the viewer can't accept any more connections. Start it again")
    }
}

/// Every user can read a command line, so the browser is given a private file that has the address.
fn open_browser(address: &str) -> io::Result<()> {
    let folder = Scratch::create()?;
    let mut file = tempfile::NamedTempFile::with_suffix_in(".html", folder.path())?;
    write!(file, "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={address}\">")?;
    let browser = env::var_os("BROWSER").filter(|it| !it.is_empty()).unwrap_or("xdg-open".into());
    let mut command = Command::new(browser);
    command.arg(file.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    thread::sleep(BROWSER_PATIENCE);
    drop((file, folder));
    child.wait().map(drop)
}
