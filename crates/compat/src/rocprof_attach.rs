//! `rocprof-attach`. What to record and write comes from rocprofv3's variables, as it does for
//! AMD's tool library, so this is `rocprofv3 --attach` under other flags.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{CommandFactory, Parser};
use wavetap_frontend::text;
use wavetap_record::Cause;

use super::{Tool, rocprofv3};

pub const TOOL: Tool = Tool { name: "rocprof-attach", command: Flags::command, main };

/// Set by librocprofiler-sdk-rocattach, which runs this command with a socket as its input. It is
/// sent a status for the attach and one for the detach, and it detaches by ending that input.
const FOR_LIBRARY: &str = "WAVETAP_ROCATTACH";

/// Attach to a running process, and record what rocprofv3's ROCPROF_ variables ask for
#[derive(Parser)]
#[command(name = "rocprof-attach")]
struct Flags {
    /// The process [default: $ROCPROF_ATTACH_PID]
    #[arg(short, long, visible_alias = "attach", value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Only rocprofv3's own, for which wavetap stands in [default: $ROCPROF_ATTACH_TOOL_LIBRARY]
    #[arg(short = 't', long, value_name = "LIBRARIES")]
    attach_tool_library: Option<OsString>,
    /// For how long [default: $ROCPROF_ATTACH_DURATION, or until Enter or Ctrl-C]
    #[arg(short = 'd', long, value_name = "MSEC")]
    attach_duration_msec: Option<u64>,
    /// To its descendants too, unless this is 0, false, no or off [default: $ROCPROF_ATTACH_CHILDREN]
    #[arg(long, value_name = "BOOL")]
    attach_children: Option<String>,
    /// Ignored: wavetap needs no other library
    #[arg(long, value_name = "PATH")]
    attach_library: Option<OsString>,
    #[arg(long, hide = true)]
    fallback_tool_library: Option<OsString>,
}

#[derive(Debug)]
struct ForeignTool(OsString);

fn main(arguments: &[OsString]) -> ExitCode {
    let Err(error) = Flags::parse_from(arguments).run() else {
        tell_library(0);
        return ExitCode::SUCCESS;
    };
    let message = format!("{error:#}");
    let _ = writeln!(io::stderr(), "rocprof-attach: ERROR: {}", text::printable(&message));
    tell_library(status_of(&error));
    ExitCode::FAILURE
}

impl Flags {
    fn run(self) -> Result<()> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let tools = self.attach_tool_library.or_else(|| variable("ROCPROF_ATTACH_TOOL_LIBRARY"));
        if let Some(tool) = tools.iter().flat_map(env::split_paths).find(|tool| is_foreign(tool)) {
            bail!(ForeignTool(tool.into()));
        }
        if variable("ROCP_TOOL_LIBRARIES").is_some() {
            let _ =
                writeln!(io::stderr(), "rocprof-attach: WARNING: ROCP_TOOL_LIBRARIES is ignored.");
        }
        let pid = self.pid.map(|pid| pid.to_string().into());
        let pid = pid.or_else(|| variable("ROCPROF_ATTACH_PID"));
        let pid = pid.context("no process was given. Give its id with --pid")?;

        let mut words: Vec<OsString> = vec!["rocprofv3".into(), "--pid".into(), pid];
        words.extend(
            self.attach_duration_msec.map(|it| format!("--attach-duration-msec={it}").into()),
        );
        words.extend(self.attach_children.map(|word| {
            let is_off = ["0", "false", "no", "off"].contains(&&*word.trim().to_lowercase());
            format!("--attach-children={}", !is_off).into()
        }));
        rocprofv3::dispatch(&words)
    }
}

fn is_foreign(tool: &Path) -> bool {
    let name = tool.file_name().map(OsStr::to_string_lossy);
    name.is_some_and(|name| !name.starts_with("librocprofiler-sdk-tool.so"))
}

impl std::fmt::Display for ForeignTool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "{} is a tool for AMD's rocprofiler-sdk, which wavetap can't load. Use AMD's own \
             rocprof-attach for it, or leave it out to record with wavetap",
            self.0.display()
        )
    }
}

pub fn is_for_library() -> bool {
    env::var_os(FOR_LIBRARY).is_some()
}

/// `status` is a `rocattach_status_t`.
pub fn tell_library(status: u8) {
    if is_for_library() {
        let _ = nix::unistd::write(io::stdin(), &[status]);
    }
}

fn status_of(error: &anyhow::Error) -> u8 {
    const ERROR: u8 = 1;
    const NOT_SUPPORTED: u8 = 3;
    const PTRACE_ERROR: u8 = 4;
    const NOT_PERMITTED: u8 = 5;
    const NOT_FOUND: u8 = 6;
    use Cause::*;
    match error.downcast_ref::<wavetap_record::AttachError>().map(|error| &error.cause) {
        Some(NoSuchProcess | Ended) => NOT_FOUND,
        Some(OtherUser(_) | Privileged | Yama(_) | YamaLocked | Confined | Traced(_)) => {
            NOT_PERMITTED
        }
        Some(KernelThread | Seccomp | ShadowStack | Not64Bit | Static | NotGlibc) => NOT_SUPPORTED,
        Some(_) => PTRACE_ERROR,
        None if error.is::<ForeignTool>() => NOT_SUPPORTED,
        None => ERROR,
    }
}
