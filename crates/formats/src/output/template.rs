//! Paths with keys in them, as rocprofv3's `-o` and `-d` take: `%hostname%/{pid}`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wavetap_model::Process;

/// A path that may differ from one process to the next. The default is the empty path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Piece {
    Byte(u8),
    Key(Key),
    /// A word of the command, and the separators that come after it only if it is there.
    Argument(usize, Vec<u8>),
    /// A variable, and its value here. That serves for a process whose own was not stored.
    Variable(String, Template),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Key {
    Hostname,
    Pid,
    ParentPid,
    Rank,
    Size,
    RankOrPid,
    Tag,
    Command,
    Arguments,
}

/// What is known when a program is started, and is in no trace.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub date: String,
    pub time: String,
    /// The ids of its process group and its session.
    pub group: u32,
    pub session: u32,
    /// How many children its parent has.
    pub siblings: usize,
}

impl Template {
    /// Text that is none of rocprofv3's keys stands for itself.
    pub fn at_launch(text: impl AsRef<OsStr>, launch: &Launch) -> Template {
        Parser { launch, within: Vec::new() }.template(text.as_ref().as_bytes())
    }

    /// A path in which nothing is a key.
    pub fn literal(path: impl AsRef<OsStr>) -> Template {
        Template(bytes(path.as_ref().as_bytes()))
    }

    /// rocprofv3's default prefix, `%hostname%/%pid%`.
    pub fn host_and_pid() -> Template {
        Template(vec![Piece::Key(Key::Hostname), Piece::Byte(b'/'), Piece::Key(Key::Pid)])
    }

    pub fn followed_by(&self, text: &str) -> Template {
        Template([self.0.clone(), bytes(text.as_bytes())].concat())
    }

    /// The folders of `self/prefix` that come before its first key.
    pub(crate) fn fixed_folder(&self, prefix: &Template) -> PathBuf {
        let fixed = |template: &Template| {
            let byte =
                |piece: &Piece| if let Piece::Byte(byte) = piece { Some(*byte) } else { None };
            let bytes: Vec<u8> = template.0.iter().map_while(byte).collect();
            let folders = bytes.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
            let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
            (path(&bytes[..folders]), (bytes.len() == template.0.len()).then(|| path(&bytes)))
        };
        let (folders, whole) = fixed(self);
        whole.map_or(folders, |directory| directory.join(fixed(prefix).0))
    }

    pub(super) fn tells_ranks_apart(&self) -> bool {
        self.0
            .iter()
            .any(|piece| matches!(piece, Piece::Key(Key::Pid | Key::Rank | Key::RankOrPid)))
    }

    pub fn expand(&self, process: &Process) -> PathBuf {
        let mut path = Vec::new();
        for (at, piece) in self.0.iter().enumerate() {
            match piece {
                // A key that came to nothing must not make the path absolute.
                Piece::Byte(b'/') if at > 0 && path.is_empty() => {}
                Piece::Byte(byte) => path.push(*byte),
                Piece::Key(key) => path.extend(key.value(process).bytes()),
                Piece::Argument(index, separators) => {
                    if let Some(word) = process.command.get(*index) {
                        path.extend(argument(word).bytes().chain(separators.iter().copied()));
                    }
                }
                Piece::Variable(name, here) => match process.environment.get(name) {
                    Some(value) => path.extend(variable(value).bytes()),
                    None => path.extend(here.expand(process).as_os_str().as_bytes()),
                },
            }
        }
        OsString::from_vec(path).into()
    }
}

impl Key {
    fn value(self, process: &Process) -> String {
        let rank = process.rank.map(|rank| rank.index);
        let words = |skipped| {
            let words = process.command.iter().skip(skipped).map(|word| argument(word));
            Vec::from_iter(words).join("_")
        };
        match self {
            Key::Hostname => file_name(&process.host.name),
            Key::Pid => process.pid.to_string(),
            Key::ParentPid => process.parent_pid.unwrap_or(0).to_string(),
            Key::Rank => rank.unwrap_or(0).to_string(),
            Key::Size => process.rank.and_then(|rank| rank.size).unwrap_or(1).to_string(),
            Key::RankOrPid => rank.unwrap_or(process.pid).to_string(),
            Key::Tag => {
                let program = process.command.first().and_then(|path| path.rsplit('/').next());
                file_name(program.unwrap_or(""))
            }
            Key::Command => words(0),
            Key::Arguments => words(1),
        }
    }
}

/// Makes text from a trace into one component of a path, so that it cannot lead out of a folder.
pub(super) fn file_name(text: &str) -> String {
    match text {
        "" | "." | ".." => "unknown".into(),
        _ => text.replace(|c: char| c == '/' || c.is_control(), "_"),
    }
}

/// As [`file_name`], but nothing stays nothing.
fn part_of_name(text: &str) -> String {
    if text.is_empty() { String::new() } else { file_name(text) }
}

fn argument(word: &str) -> String {
    part_of_name(word.replace('/', "_").trim_start_matches('.').trim_start_matches('_'))
}

fn variable(value: &str) -> String {
    part_of_name(&value.trim_start_matches(['\t', ' ', '/']).replace(' ', "_"))
}

fn bytes(text: impl AsRef<[u8]>) -> Vec<Piece> {
    text.as_ref().iter().copied().map(Piece::Byte).collect()
}

/// Some pieces, and the text that is left after them.
type Parsed<'text> = Option<(Vec<Piece>, &'text [u8])>;

struct Parser<'a> {
    launch: &'a Launch,
    /// The variables whose values are being parsed. Within itself, a variable is no key.
    within: Vec<String>,
}

impl Parser<'_> {
    fn template(&mut self, mut text: &[u8]) -> Template {
        let mut all = Vec::new();
        while let Some((&byte, after)) = text.split_first() {
            let key = self.long_key(text).or_else(|| self.variable_key(text));
            let key = key.or_else(|| self.short_key(text));
            let (pieces, rest) = key.unwrap_or((bytes([byte]), after));
            all.extend(pieces);
            text = rest;
        }
        Template(all)
    }

    fn long_key<'text>(&mut self, text: &'text [u8]) -> Parsed<'text> {
        let (name, rest) = enclosed(text, "%", "%").or_else(|| enclosed(text, "{", "}"))?;
        if let Some(digits) = name.strip_prefix("arg")
            && !digits.is_empty()
            && digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            let separators = rest.iter().take_while(|byte| b"-/_".contains(byte)).count();
            let (separators, rest) = rest.split_at(separators);
            let index = digits.parse().unwrap_or(usize::MAX);
            return Some((vec![Piece::Argument(index, separators.into())], rest));
        }
        Some((self.named(name)?, rest))
    }

    fn short_key<'text>(&mut self, text: &'text [u8]) -> Parsed<'text> {
        // `%phase%` is a key that we don't know, and not `%p` and more. `%p_%r` is two of ours.
        let is_word = |name: &str| name.as_bytes().get(1).is_some_and(u8::is_ascii_alphabetic);
        if let Some((_, rest)) = enclosed(text, "%", "%").filter(|(name, _)| is_word(name)) {
            return Some((bytes(&text[..text.len() - rest.len()]), rest));
        }
        let name = match text.get(..2)? {
            b"%h" => "hostname",
            b"%p" => "pid",
            b"%r" => "rank",
            b"%s" => "size",
            b"%j" => "job",
            _ => return None,
        };
        Some((self.named(name)?, &text[2..]))
    }

    fn variable_key<'text>(&mut self, text: &'text [u8]) -> Parsed<'text> {
        const FORMS: [(&str, &str); 5] =
            [("%env{", "}%"), ("%ENV{", "}%"), ("$env{", "}"), ("$ENV{", "}"), ("%q{", "}")];
        let (name, rest) = FORMS.iter().find_map(|(open, close)| enclosed(text, open, close))?;
        Some((self.variable(name, "")?, rest))
    }

    fn variable(&mut self, name: &str, default: &str) -> Option<Vec<Piece>> {
        if self.within.iter().any(|outer| outer == name) {
            return None;
        }
        let value = env::var_os(name).unwrap_or(default.into());
        self.within.push(name.into());
        let here = self.template(variable(&value.to_string_lossy()).as_bytes());
        self.within.pop();
        Some(vec![Piece::Variable(name.into(), here)])
    }

    fn named(&mut self, name: &str) -> Option<Vec<Piece>> {
        let keys: &[Key] = match name {
            "hostname" => &[Key::Hostname],
            "pid" => &[Key::Pid],
            "ppid" => &[Key::ParentPid],
            "rank" => &[Key::Rank],
            "size" => &[Key::Size],
            "nid" => &[Key::RankOrPid],
            "tag" => &[Key::Tag],
            "argv" => &[Key::Command],
            "args" => &[Key::Arguments],
            "argt" => &[Key::Tag, Key::Arguments],
            "job" => return self.variable("SLURM_JOB_ID", "0"),
            "cwd" => return Some(Template::literal(env::current_dir().unwrap_or(".".into())).0),
            _ => return of_launch(name, self.launch).map(bytes),
        };
        Some(keys.iter().copied().map(Piece::Key).collect())
    }
}

fn of_launch(name: &str, launch: &Launch) -> Option<String> {
    Some(match name {
        "launch_date" => launch.date.clone(),
        "launch_time" => launch.time.clone(),
        "pgid" => launch.group.to_string(),
        "psid" => launch.session.to_string(),
        "psize" => launch.siblings.to_string(),
        _ => return None,
    })
}

/// If `text` starts with a name between `open` and `close`: the name, and what follows.
fn enclosed<'a>(text: &'a [u8], open: &str, close: &str) -> Option<(&'a str, &'a [u8])> {
    let inside = text.strip_prefix(open.as_bytes())?;
    let length = inside.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (name, rest) = inside.split_at(length.count());
    let name = str::from_utf8(name).ok().filter(|name| !name.is_empty())?;
    Some((name, rest.strip_prefix(close.as_bytes())?))
}
