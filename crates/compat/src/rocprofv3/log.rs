//! Messages, all on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use wavetap_frontend::text;

use super::settings::Settings;

const FATAL: u8 = 0;
const FILES: u8 = 1;
const WARNINGS: u8 = 2;

static LEVEL: AtomicU8 = AtomicU8::new(WARNINGS);

pub fn follow(settings: &Settings) {
    let level = match settings.text("log-level").as_deref() {
        Some("fatal") => FATAL,
        Some("error") => FILES,
        _ => WARNINGS,
    };
    LEVEL.store(level, Relaxed);
}

/// Whether `--log-level` asks for the listing that it calls `config` or `env`.
pub fn lists(settings: &Settings, listing: &str) -> bool {
    settings.text("log-level").is_some_and(|level| [listing, "info", "trace"].contains(&&*level))
}

fn say(level: u8, message: impl Display) {
    if level <= LEVEL.load(Relaxed) {
        // In one piece, since ranks share the stream.
        let _ = io::stderr().write_all(format!("[rocprofv3] {message}\n").as_bytes());
    }
}

pub fn fatal(error: &anyhow::Error) {
    say(FATAL, format_args!("Fatal error: {}", text::printable(&format!("{error:#}"))));
}

pub fn note(message: impl Display) {
    say(FILES, text::printable(&message.to_string()));
}

pub fn warn(message: impl Display) {
    say(WARNINGS, format_args!("Warning: {}", text::printable(&message.to_string())));
}

pub fn list(title: &str, lines: impl Iterator<Item = String>) {
    let lines = lines.map(|line| "\n    ".to_owned() + &text::printable(&line));
    say(FATAL, format_args!("{title}:{}", String::from_iter(lines)));
}
