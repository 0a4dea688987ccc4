//! The statuses that are returned here. The header has more.

use std::ffi::c_char;

use crate::amd::rocprofiler::{self, INVALID_AGENT, INVALID_ARGUMENT, print_warning};

macro_rules! statuses {
    ($($name:ident = $number:literal: $meaning:literal,)*) => {
        /// `rocprofiler_status_t`.
        #[repr(i32)]
        #[derive(Clone, Copy, Debug)]
        pub enum Status {
            $($name = $number,)*
        }

        pub const ALL: &[(Status, &std::ffi::CStr)] = &[$((Status::$name, $meaning)),*];
    };
}

statuses! {
    Success = 0: c"Success",
    Error = -1: c"It failed, and standard error says why",
    AlreadyInitialized = -2: c"rocprofiler_initialize has been called already",
    NotInitialized = -3: c"rocprofiler_initialize has not been called",
    SessionMissingBuffer = -4: c"A filter of the session has no buffer",
    AgentNotFound = -6: c"There is no such agent",
    QueueNotFound = -8: c"No record has had that queue",
    KernelNotFound = -10: c"No record has had that kernel",
    CounterNotFound = -12: c"The GPU has no such counter",
    SessionNotFound = -17: c"There is no such session",
    RecordCorrupted = -19: c"That is not a record that a callback is being given",
    IncorrectReplayMode = -20: c"The only replay mode is ROCPROFILER_NONE_REPLAY_MODE",
    SessionMissingFilter = -21: c"The session has no filter",
    IncorrectSize = -22: c"The buffer is too small for one record",
    IncorrectFlushInterval = -23: c"The interval must be at least 1 millisecond",
    SessionFilterDataMismatch = -24: c"That property is not for that kind of filter",
    HasActiveSession = -29: c"A session is active",
    SessionNotActive = -30: c"The session is not active",
    FilterNotFound = -31: c"The session has no such filter",
    BufferNotFound = -32: c"The session has no such buffer",
    FilterNotSupported = -33: c"wavetap's librocprofiler64 does not support that filter",
    InvalidArguments = -34: c"An argument is null, or is not valid",
    InvalidOperationId = -35: c"The domain has no such operation",
    InvalidDomainId = -36: c"There is no such domain, or it can't be traced",
    NotImplemented = -37: c"wavetap's librocprofiler64 does not support this function",
}

/// This version has no place for the cause, so that is printed.
impl From<rocprofiler::Error> for Status {
    fn from(error: rocprofiler::Error) -> Status {
        print_warning(&error.text);
        match error.status {
            INVALID_AGENT => Status::AgentNotFound,
            INVALID_ARGUMENT => Status::CounterNotFound,
            _ => Status::Error,
        }
    }
}

pub extern "C" fn error_str(status: i32) -> *const c_char {
    let known = ALL.iter().find(|&&(known, _)| known as i32 == status);
    known.map_or(c"A status that wavetap's librocprofiler64 never gives", |it| it.1).as_ptr()
}
