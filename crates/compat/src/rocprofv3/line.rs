//! The command line.

use std::ffi::OsString;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::flags::{self, Flag};
use super::settings::{Origin, Settings};
use super::value::{Value, ValueKind};

const PROGRAM: &str = "program";

/// A parsed command line.
pub struct Line {
    /// All but `--pmc`.
    pub settings: Settings,
    /// What each `--pmc` was given.
    pub counters: Vec<Vec<Value>>,
    pub program: Vec<OsString>,
}

pub fn command() -> Command {
    let flags = flags::GROUPS.iter().flat_map(|&(heading, flags)| {
        flags.iter().map(move |flag| argument(flag).help_heading(heading))
    });
    let program = Arg::new(PROGRAM).value_name("PROGRAM").help("The program and its arguments");
    Command::new("rocprofv3")
        .about(
            "Profile a program, as AMD's rocprofv3 does. On NVIDIA, HIP means the CUDA runtime, \
             HSA means its driver, and markers include NVTX",
        )
        .args_override_self(true)
        .args(flags)
        .arg(program.num_args(1..).last(true).value_parser(value_parser!(OsString)))
}

fn argument(flag: &'static Flag) -> Arg {
    let choices = flag.takes.choices().map(|choices| format!(" [{}]", choices.join(", ")));
    let help = flag.help.to_owned() + &choices.unwrap_or_default();
    let named = |argument: Arg, name: &'static str| match name.parse::<char>() {
        Ok(letter) => argument.short(letter),
        Err(_) => argument.visible_alias(name),
    };
    let argument = flag.names().skip(1).fold(Arg::new(flag.name()).long(flag.name()), named);
    let reader = OsStringValueParser::new().try_map(|word| flag.takes.read(&word));
    let argument = argument.help(help).action(ArgAction::Set).value_parser(reader);
    match flag.takes {
        ValueKind::Nothing => argument.num_args(0).default_missing_value("yes"),
        ValueKind::Switch => {
            argument.value_name("BOOL").num_args(0..=1).default_missing_value("yes")
        }
        ValueKind::Number(..) => argument.value_name("N"),
        ValueKind::Choice(_) => argument.value_name("CHOICE"),
        ValueKind::Text(name) => argument.value_name(name),
        ValueKind::Texts(name) => argument.value_name(name).num_args(1..),
        ValueKind::Libraries => argument.value_name("LIBRARY").num_args(0..),
        ValueKind::Formats => argument.value_name("FORMAT").num_args(1..),
        ValueKind::Counters => {
            argument.value_name("COUNTER").num_args(0..).action(ArgAction::Append)
        }
        ValueKind::OpenMp => {
            argument.value_name("GROUP").num_args(0..).default_missing_value("yes")
        }
    }
}

/// The words between the command's name and `--`.
pub fn own_words(arguments: &[OsString]) -> impl Iterator<Item = &OsString> {
    arguments.iter().skip(1).take_while(|&word| word != "--")
}

/// `arguments` start with the command's name.
pub fn parse(arguments: &[OsString]) -> Result<Line, clap::Error> {
    own_words(arguments).try_for_each(refuse_single_dash)?;
    let matches = command().try_get_matches_from(arguments).map_err(|mut error| {
        if error.use_stderr() && !arguments.contains(&"--".into()) {
            let tips = vec!["the program goes after `--`".into()];
            error.insert(ContextKind::Suggested, clap::error::ContextValue::StyledStrs(tips));
        }
        error
    })?;
    let mut settings = Settings::default();
    for flag in flags::GROUPS.iter().flat_map(|(_, flags)| *flags) {
        if let Some(values) = occurrences(&matches, flag.name()).pop() {
            settings.set(flag.name(), values, Origin::Flag(flag.name()));
        }
    }
    settings.remove("pmc");
    let program = matches.get_many(PROGRAM).into_iter().flatten().cloned().collect();
    Ok(Line { settings, counters: occurrences(&matches, "pmc"), program })
}

fn occurrences(matches: &ArgMatches, name: &str) -> Vec<Vec<Value>> {
    let all = matches.get_occurrences::<Vec<Value>>(name).into_iter().flatten();
    all.map(|words| words.flatten().cloned().collect()).collect()
}

/// `-output-format` would otherwise be `-o utput-format`.
fn refuse_single_dash(word: &OsString) -> Result<(), clap::Error> {
    let word = word.to_string_lossy();
    let name = word.strip_prefix('-').and_then(|rest| rest.split('=').next());
    match name.filter(|name| flags::find(name).is_some()) {
        Some(name) => Err(command()
            .error(ErrorKind::UnknownArgument, format!("'-{name}' needs two dashes: '--{name}'"))),
        None => Ok(()),
    }
}

/// The flag that a misspelt one is most like.
pub fn most_like(name: &str) -> Option<String> {
    let error = command().try_get_matches_from(["rocprofv3", &format!("--{name}")]).err()?;
    Some(error.get(ContextKind::SuggestedArg)?.to_string().trim_start_matches('-').into())
}
