//! The kinds of error that a program may want to tell apart.

use serde::Serialize;
use wavetap_analysis::WindowError;
use wavetap_model::{Damage, Interrupted};

/// What an error of the engine is about. Its message says the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The user ended the work.
    Interrupted,
    /// A file is absent or damaged, or can't be written.
    File,
    /// The time window can't be placed in the trace.
    Window,
    /// SQLite refused a statement.
    Query,
    /// The trace lacks what the result needs, such as kernels or some of its ranks.
    Incomplete,
    /// The cluster can't be reached, or can't do the work.
    Cluster,
    Other,
}

/// An error whose kind its type would not tell.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Failure(ErrorKind, String);

impl ErrorKind {
    pub fn of(error: &anyhow::Error) -> ErrorKind {
        let of_file = |error: &wavetap_model::Error| match error.is_interrupt() {
            true => ErrorKind::Interrupted,
            false => ErrorKind::File,
        };
        if let Some(Failure(kind, _)) = error.downcast_ref() {
            *kind
        } else if let Some(error) = error.downcast_ref() {
            of_file(error)
        } else if error.is::<Interrupted>() {
            ErrorKind::Interrupted
        } else if error.is::<Damage>() {
            ErrorKind::File
        } else if error.is::<WindowError>() {
            ErrorKind::Window
        } else {
            ErrorKind::Other
        }
    }

    pub(crate) fn error(self, message: impl Into<String>) -> anyhow::Error {
        Failure(self, message.into()).into()
    }
}
