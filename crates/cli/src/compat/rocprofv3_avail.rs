pub fn command() -> clap::Command {
    clap::Command::new("rocprofv3-avail")
}
pub fn main(_: &[std::ffi::OsString]) -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
