//! What is asked of a process that is already running.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value as Json, json};

use super::settings::{Origin, Settings};

pub struct Attach {
    origin: Origin,
    pid: u32,
    /// Or else until Enter is pressed.
    duration: Option<Duration>,
    with_children: bool,
    waits_for_files: bool,
}

impl Attach {
    pub fn of(settings: &Settings) -> Option<Attach> {
        Some(Attach {
            origin: settings.asked("pid")?.clone(),
            pid: settings.number("pid")?.try_into().ok()?,
            duration: settings.number("attach-duration-msec").map(Duration::from_millis),
            with_children: settings.get("attach-children").is_none()
                || settings.has("attach-children"),
            waits_for_files: settings.has("attach-sync-output"),
        })
    }

    pub fn to_json(&self) -> Json {
        json!({
            "pid": self.pid,
            "duration_msec": self.duration.map(|duration| duration.as_millis() as u64),
            "children": self.with_children,
            "sync_output": self.waits_for_files,
        })
    }

    pub fn refuse(&self) -> Result<()> {
        bail!(
            "{} asks to attach, which wavetap can't do. Start the program after `--`",
            self.origin
        )
    }
}
