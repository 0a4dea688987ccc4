//! Sees to it that the programs which this one starts are recorded too.
//!
//! A launch script may set `LD_PRELOAD`, a child may be given an empty environment, and a container
//! may hide the library's file. So each way to start a program passes through [`start`], which puts
//! back what is missing. It is safe after `vfork`, and allocates nothing unless a path is very
//! long.

mod library;
mod spawn;
mod variables;
mod wait;

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use wavetap_wire::Settings;

use crate::sys::slow_path::SlowPathGuard;
use crate::{c_bytes, guard};
use library::PreloadLibrary;
pub use variables::{Environment, own_environment};
use variables::{Setting, Variables};

/// What a child needs, as this process had it when it began.
struct ChildSettings {
    settings: &'static Settings,
    library: PreloadLibrary,
    /// wavetap's own, each as `NAME=value`.
    variables: Vec<CString>,
}

static CHILD_SETTINGS: OnceLock<ChildSettings> = OnceLock::new();

/// Does at load time what would not be safe later.
pub fn prepare(settings: Option<&'static Settings>) {
    wait::prepare();
    let Some((settings, library)) = settings.and_then(|it| Some((it, PreloadLibrary::find(it)?)))
    else {
        return;
    };
    // SAFETY: it is the C library's own list.
    let own = unsafe { Variables::new(own_environment()) };
    let ours = own.entries().filter(|entry| entry.to_bytes().starts_with(b"WAVETAP_"));
    let variables = ours.map(CString::from).collect();
    let _ = CHILD_SETTINGS.set(ChildSettings { settings, library, variables });
}

/// Calls `begin` with `given`, or with a copy of it under which `program` will be recorded.
///
/// # Safety
/// `program` is null or a C string. `given` is null, or an array of them that a null ends.
pub unsafe fn start<T>(
    program: *const c_char,
    given: Environment,
    begin: impl FnOnce(Environment) -> T,
) -> T {
    // SAFETY: the caller's promise.
    let (program, variables) = unsafe { (c_bytes(program), Variables::new(given)) };
    match changes(program, variables) {
        Some(changes) => variables.with(changes, begin),
        None => begin(given),
    }
}

/// `None` if there is nothing to set.
fn changes<'a>(
    program: &[u8],
    given: Variables<'a>,
) -> Option<impl Iterator<Item = Setting<'a>> + Clone + use<'a>> {
    let ChildSettings { settings, library, variables } = CHILD_SETTINGS.get()?;
    let recorder = given.get(Settings::RECORDER_VARIABLE.as_bytes());
    let is_for_another = recorder.is_some_and(|name| name != settings.recorder.as_bytes());
    if is_for_another || program == settings.command.as_os_str().as_bytes() {
        return None;
    }
    let _slow_path = SlowPathGuard::new();
    let path = guard(|| library.path_for(program, settings))??;

    let ours = variables.iter().filter_map(|entry| Setting::of(entry));
    let ours = ours.filter(move |setting| given.get(setting.name).is_none());
    let hooks = settings.hooks().filter_map(move |hook| {
        let name = hook.name.as_bytes();
        let text = hook.text.map(str::as_bytes);
        let item = text.unwrap_or(path);
        let old_item = text.unwrap_or(library.loaded_path());
        let ahead_of_ours = |list| {
            let parts = split_at(list, item).or_else(|| split_at(list, old_item));
            parts.map_or(list, |(before, _)| before)
        };
        let value = match given.get(name) {
            None => [item, b"", b""],
            Some(theirs) if hook.is_hidden_by(ahead_of_ours(theirs)) => {
                [item, hook.separator?.as_bytes(), theirs]
            }
            Some(theirs) if split_at(theirs, item).is_some() => return None,
            Some(theirs) => match split_at(theirs, old_item) {
                Some((before, after)) => [before, item, after],
                // A variable that names one tool is left to the tool that the program chose.
                None if theirs.is_empty() => hook.separator.and(Some([item, b"", b""]))?,
                None => [theirs, hook.separator?.as_bytes(), item],
            },
        };
        Some(Setting { name, value })
    });
    Some(ours.chain(hooks)).filter(|changes| changes.clone().next().is_some())
}

/// What comes before and after `item` in `list`.
fn split_at<'a>(list: &'a [u8], item: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = (0..list.len()).find(|&at| list[at..].starts_with(item))?;
    Some((&list[..at], &list[at + item.len()..]))
}
