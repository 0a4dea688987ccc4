//! The tools that wavetap stands in for. Each parses its own flags into wavetap's options.

pub mod legacy;
mod rocpd;
mod rocprof;
mod rocprof_attach;
mod rocprofv2;
mod rocprofv3;
mod rocprofv3_avail;
mod rocsys;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{self, ExitCode, ExitStatus};

use wavetap_frontend::progress;

/// One of AMD's commands.
pub struct Tool {
    /// Both a subcommand, and the name of a link to wavetap.
    pub name: &'static str,
    /// Its flags, for help, completions and manual pages.
    pub command: fn() -> clap::Command,
    /// Takes the arguments from the tool's name on.
    pub main: fn(&[OsString]) -> ExitCode,
}

pub const TOOLS: &[Tool] = &[
    Tool { name: "rocprofv3", command: rocprofv3::command, main: rocprofv3::main },
    Tool {
        name: "rocprofv3-avail",
        command: rocprofv3_avail::command,
        main: rocprofv3_avail::main,
    },
    rocprof_attach::TOOL,
    rocpd::ROCPD,
    rocpd::TO_CSV,
    rocpd::TO_OTF2,
    rocpd::TO_PERFETTO,
    rocpd::TO_SUMMARY,
    rocprof::TOOL,
    rocprofv2::TOOL,
    rocsys::ROCSYS,
    rocsys::AMDSYS,
];

pub fn named(word: &OsStr) -> Option<&'static Tool> {
    // `ctrl` is too common a name to have a link in `bin`.
    TOOLS.iter().chain([&legacy::listing::CTRL]).find(|tool| Path::new(word).ends_with(tool.name))
}

/// Ends a tool that ran its program, and then could not write the files. That is never a success.
fn exit_unwritten(program: ExitStatus) -> ! {
    progress::end_if_interrupted();
    if program.success() {
        process::exit(1);
    }
    wavetap_record::exit_as(program)
}
