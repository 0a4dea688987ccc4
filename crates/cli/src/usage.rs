//! Advice for the mistakes of usage that people make most.

use clap::Error;
use clap::error::{ContextKind, ContextValue, ErrorKind};

const LIST: &str = "this flag takes every word up to the next flag. Put traces before it, and `--` before a program";
const PROGRAM: &str = "put the program last, after `--`";
const COMMAND: &str =
    "to record a program, `wavetap record -- PROGRAM`; to read a trace, `wavetap analyze TRACE`";

pub fn with_advice(mut error: Error) -> Error {
    let text = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let is_misspelt = [ContextKind::SuggestedValue, ContextKind::SuggestedSubcommand]
        .into_iter()
        .any(|kind| !text(kind).is_empty());
    let argument = text(ContextKind::InvalidArg);
    let value = text(ContextKind::InvalidValue);
    let advice = match error.kind() {
        _ if is_misspelt => return error,
        ErrorKind::InvalidValue if argument.ends_with("...") && !value.is_empty() => LIST,
        ErrorKind::MissingRequiredArgument if argument.contains("<PROGRAM>") => PROGRAM,
        ErrorKind::InvalidSubcommand => COMMAND,
        _ => return error,
    };
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
    error
}
