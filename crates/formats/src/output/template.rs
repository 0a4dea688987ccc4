//! Paths with keys in them, as rocprofv3's `-o` and `-d` take: `%hostname%/{pid}`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use wavetap_model::Process;

/// A path that may differ from one process to the next. The default is the empty path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    Byte(u8),
    Key(Key),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Key {
    Hostname,
    Pid,
    ParentPid,
    Rank,
    Size,
    RankOrPid,
    Tag,
}

/// A key that rocprofv3 expands and wavetap does not.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the output key {0} is not supported; let the shell fill it in, or use one of \
     %hostname%, %pid%, %ppid%, %rank%, %size%, %nid% and %tag%"
)]
pub struct UnsupportedKey(pub String);

impl Template {
    /// Text that is none of rocprofv3's keys stands for itself.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Template, UnsupportedKey> {
        let mut rest = text.as_ref().as_bytes();
        let mut pieces = Vec::new();
        while let Some(&byte) = rest.first() {
            let (piece, length) = match key_at(rest) {
                None => (Piece::Byte(byte), 1),
                Some((Some(key), length)) => (Piece::Key(key), length),
                Some((None, length)) => {
                    return Err(UnsupportedKey(String::from_utf8_lossy(&rest[..length]).into()));
                }
            };
            pieces.push(piece);
            rest = &rest[length..];
        }
        Ok(Template(pieces))
    }

    /// A path in which nothing is a key.
    pub fn literal(path: impl AsRef<OsStr>) -> Template {
        Template(path.as_ref().as_bytes().iter().copied().map(Piece::Byte).collect())
    }

    /// rocprofv3's default prefix, `%hostname%/%pid%`.
    pub fn host_and_pid() -> Template {
        Template(vec![Piece::Key(Key::Hostname), Piece::Byte(b'/'), Piece::Key(Key::Pid)])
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
        for piece in &self.0 {
            match piece {
                Piece::Byte(byte) => path.push(*byte),
                Piece::Key(key) => path.extend(key.value(process).bytes()),
            }
        }
        OsString::from_vec(path).into()
    }
}

impl Key {
    fn value(self, process: &Process) -> String {
        let rank = process.rank.map(|rank| rank.index);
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

/// If `text` starts with one of rocprofv3's keys: ours for it, if we have one, and its length.
fn key_at(text: &[u8]) -> Option<(Option<Key>, usize)> {
    let enclosed = |open: &str, close: u8| {
        let rest = text.strip_prefix(open.as_bytes())?;
        let name = &rest[..rest.iter().position(|&byte| byte == close)?];
        Some((name, open.len() + name.len() + 1))
    };
    let long = || {
        let (name, length) = enclosed("%", b'%').or_else(|| enclosed("{", b'}'))?;
        Some((long_key(name)?, length))
    };
    let variable = || {
        let openings = ["%env{", "%ENV{", "$env{", "$ENV{", "%q{"];
        openings.iter().find_map(|open| enclosed(open, b'}')).map(|(_, length)| (None, length))
    };
    let short = || match text.get(..2)? {
        b"%h" => Some((Some(Key::Hostname), 2)),
        b"%p" => Some((Some(Key::Pid), 2)),
        b"%r" => Some((Some(Key::Rank), 2)),
        b"%s" => Some((Some(Key::Size), 2)),
        b"%j" => Some((None, 2)),
        _ => None,
    };
    long().or_else(variable).or_else(short)
}

fn long_key(name: &[u8]) -> Option<Option<Key>> {
    Some(match name {
        b"hostname" => Some(Key::Hostname),
        b"pid" => Some(Key::Pid),
        b"ppid" => Some(Key::ParentPid),
        b"rank" => Some(Key::Rank),
        b"size" => Some(Key::Size),
        b"nid" => Some(Key::RankOrPid),
        b"tag" => Some(Key::Tag),
        b"pgid" | b"psid" | b"psize" | b"job" | b"cwd" | b"launch_date" | b"launch_time" => None,
        b"argv" | b"args" | b"argt" => None,
        [b'a', b'r', b'g', n @ ..] if !n.is_empty() && n.iter().all(u8::is_ascii_digit) => None,
        _ => return None,
    })
}
