//! Chooses, among the errors that CUDA or HIP gave a process, the one that ended it.
//!
//! A sticky error ends the process's use of its GPU, whatever follows, so the first is stored at
//! once. Any other counts only if it was the last, and the process failed soon after it without
//! giving the GPU more work. Errors come from several rings, and so in no order.

use wavetap_capture::ledger::Ending;
use wavetap_wire::metadata::GpuError;

/// A process that fails more nanoseconds than this after an error had handled it.
const LONGEST_EXIT: u64 = 60_000_000_000;
/// The signals that a program brings on itself. Others say nothing of how it was doing.
const CRASHES: [i32; 6] =
    [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

/// The errors of one process that may yet turn out to have ended it.
#[derive(Clone, Default)]
pub struct Errors {
    first_sticky: Option<GpuError>,
    last_other: Option<GpuError>,
    recovered_at: u64,
}

impl Errors {
    /// Gives the error back if it is to be stored now.
    pub fn add(&mut self, error: GpuError) -> Option<GpuError> {
        if !error.is_sticky {
            if self.last_other.as_ref().is_none_or(|last| last.time < error.time) {
                self.last_other = Some(error);
            }
            return None;
        }
        let is_first = self.first_sticky.as_ref().is_none_or(|first| replaces(&error, first));
        is_first.then(|| self.first_sticky.insert(error).clone())
    }

    pub fn add_recovery(&mut self, time: u64) {
        self.recovered_at = self.recovered_at.max(time);
    }

    /// The error that is still to be stored, of a process that ended in that way at that time.
    pub fn finish(self, ending: Ending, time: u64) -> Option<GpuError> {
        let has_failed = match ending {
            Ending::Exited(status) => status != 0,
            Ending::Signalled(signal) => CRASHES.contains(&signal),
            Ending::Exec | Ending::Gone => false,
        };
        let error = self.last_other.filter(|_| has_failed && self.first_sticky.is_none())?;
        let is_last_act =
            self.recovered_at <= error.time && time.saturating_sub(error.time) < LONGEST_EXIT;
        is_last_act.then_some(error)
    }
}

/// A driver's call inside a runtime's has its correlation and returns first, but the program sees
/// the outer one.
fn replaces(error: &GpuError, first: &GpuError) -> bool {
    match (&error.call, &first.call) {
        (Some(new), Some(old)) if new.correlation == old.correlation && new.correlation != 0 => {
            new.name != old.name && error.time > first.time
        }
        (Some(_), None) => true,
        _ => error.time < first.time,
    }
}

#[cfg(test)]
mod tests {
    use wavetap_wire::metadata::FailedCall;

    use super::*;

    fn error(is_sticky: bool, function: &str, correlation: u64, time: u64) -> GpuError {
        let call = Some(FailedCall { name: function.into(), thread: 1, correlation });
        GpuError { name: "anError".into(), code: 1, is_sticky, time, call }
    }

    #[test]
    fn the_first_sticky_error_is_stored_with_the_programs_own_call() {
        let mut errors = Errors::default();
        let all = [("late", 9, 90), ("inner", 5, 50), ("outer", 5, 51), ("later", 6, 60)];
        let stored = all.map(|(name, id, time)| errors.add(error(true, name, id, time)).is_some());
        assert_eq!(stored, [true, true, true, false]);
        assert_eq!(errors.add(error(false, "other", 10, 100)), None);
        assert_eq!(errors.finish(Ending::Exited(1), 110), None);
    }

    #[test]
    fn another_error_is_stored_only_if_the_process_failed_right_after_it() {
        let stored = |recovered_at, ending, time| {
            let mut errors = Errors::default();
            errors.add_recovery(recovered_at);
            errors.add(error(false, "last", 2, 20));
            errors.add(error(false, "first", 1, 10));
            errors.finish(ending, time).map(|error| error.time)
        };
        assert_eq!(stored(15, Ending::Exited(1), 30), Some(20));
        assert_eq!(stored(0, Ending::Signalled(libc::SIGABRT), 30), Some(20));
        assert_eq!(stored(25, Ending::Exited(1), 30), None);
        assert_eq!(stored(0, Ending::Exited(0), 30), None);
        assert_eq!(stored(0, Ending::Signalled(libc::SIGTERM), 30), None);
        assert_eq!(stored(0, Ending::Exited(1), 20 + LONGEST_EXIT), None);
    }
}
