//! What the recorder that started this process asked for, through the environment.

use std::sync::LazyLock;

use wavetap_wire::Settings;

static SETTINGS: LazyLock<Option<Settings>> = LazyLock::new(Settings::from_environment);

/// `None` if no recorder started this process.
pub fn get() -> Option<&'static Settings> {
    SETTINGS.as_ref()
}

/// Whether no recorder started this process, so that it records only during an attach.
///
/// It then does without the hooks that a runtime offers as it starts. Those can't be taken out
/// again, so a runtime that starts during an attach is not given them either.
pub fn is_attach_mode() -> bool {
    SETTINGS.is_none()
}
