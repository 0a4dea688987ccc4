//! CUPTI's functions for counters. Each takes one block of parameters, which starts with its size.

use std::ffi::c_char;

pub use wavetap_counters::nvidia::TOO_OLD;
use wavetap_counters::nvidia::remedy;

use crate::nvidia::cupti::{Cupti, Handle, Status};
use crate::sys::library::{self, Library};

/// That of CUDA 12.6, whose updates brought the range profiler.
const OLDEST_VERSION: u32 = 24;

pub const EACH_KERNEL: u32 = 1;
pub const REPLAY_KERNELS: u32 = 2;

/// Declares C structs: `name: type = the name in C`.
macro_rules! structs {
    ($list:ident: $($name:ident is $c_type:literal { $($field:ident: $type:ty = $c_name:literal,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Default)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        /// The C type, name, offset and size of each field.
        #[cfg(test)]
        pub const $list: &[(&str, &str, usize, usize)] =
            &[$($(($c_type, $c_name, std::mem::offset_of!($name, $field), size_of::<$type>()),)*)*];
    };
}

/// Declares the blocks of some functions, each with a method that calls its function.
macro_rules! blocks {
    ($list:ident: $($name:ident for $symbol:literal is $c_type:literal { $($field:ident: $type:ty = $c_name:literal,)* })*) => {
        $crate::nvidia::counters::api::structs! { $list: $($name is $c_type { $($field: $type = $c_name,)* })* }

        $(impl $name {
            /// Gives the block back, with what CUPTI wrote in it.
            ///
            /// # Safety
            /// Its handles are live, and its pointers are to as much as it says.
            pub unsafe fn call(mut self, cupti: &$crate::nvidia::cupti::Cupti) -> Result<$name, String> {
                type Function = unsafe extern "C" fn(*mut $name) -> $crate::nvidia::cupti::Status;
                static FUNCTION: std::sync::OnceLock<Option<Function>> = std::sync::OnceLock::new();
                // SAFETY: this is its signature.
                let function = FUNCTION.get_or_init(|| unsafe { cupti.library.function($symbol) });
                let function = function.ok_or($crate::nvidia::counters::api::TOO_OLD)?;
                // Without any padding at its end, which is how CUPTI tells versions apart.
                let [.., end] = [$(std::mem::offset_of!($name, $field) + size_of::<$type>(),)*];
                self.size = end;
                let mut block = wavetap_counters::nvidia::WithRoom::new(self);
                // SAFETY: the caller's promise.
                $crate::nvidia::counters::api::explain(cupti, unsafe { function(block.as_mut_ptr()) })?;
                Ok(block.0)
            }
        })*
    };
}

/// The same, for the blocks that start with a size and a word that is reserved.
macro_rules! functions {
    ($list:ident, $size:literal: $($name:ident for $symbol:literal is $c_type:literal { $($fields:tt)* })*) => {
        $crate::nvidia::counters::api::blocks! { $list: $($name for $symbol is $c_type {
            size: usize = $size,
            reserved: usize = "pPriv",
            $($fields)*
        })* }
    };
}

/// `call!(cupti, Block { field: value })` leaves the other fields zero, and has to be in an
/// `unsafe` block.
macro_rules! call {
    ($cupti:expr, $name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $name { $($field $(: $value)?,)* ..Default::default() }.call($cupti)
    };
}

pub(in crate::nvidia) use {blocks, call, functions, structs};

functions! { FIELDS, "structSize":
    Initialise for c"cuptiProfilerInitialize" is "CUpti_Profiler_Initialize_Params" {}
    ChipName for c"cuptiDeviceGetChipName" is "CUpti_Device_GetChipName_Params" {
        ordinal: usize = "deviceIndex",
        chip: *const c_char = "pChipName",
    }
    OpenHost for c"cuptiProfilerHostInitialize" is "CUpti_Profiler_Host_Initialize_Params" {
        profiler: u32 = "profilerType",
        chip: *const c_char = "pChipName",
        availability: *const u8 = "pCounterAvailabilityImage",
        host: Handle = "pHostObject",
    }
    AddMetrics for c"cuptiProfilerHostConfigAddMetrics" is "CUpti_Profiler_Host_ConfigAddMetrics_Params" {
        host: Handle = "pHostObject",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
    }
    ProgramSize for c"cuptiProfilerHostGetConfigImageSize" is "CUpti_Profiler_Host_GetConfigImageSize_Params" {
        host: Handle = "pHostObject",
        bytes: usize = "configImageSize",
    }
    Program for c"cuptiProfilerHostGetConfigImage" is "CUpti_Profiler_Host_GetConfigImage_Params" {
        host: Handle = "pHostObject",
        bytes: usize = "configImageSize",
        program: *mut u8 = "pConfigImage",
    }
    Evaluate for c"cuptiProfilerHostEvaluateToGpuValues" is "CUpti_Profiler_Host_EvaluateToGpuValues_Params" {
        host: Handle = "pHostObject",
        counts: *const u8 = "pCounterDataImage",
        bytes: usize = "counterDataImageSize",
        range: usize = "rangeIndex",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
        values: *mut f64 = "pMetricValues",
    }
    Enable for c"cuptiRangeProfilerEnable" is "CUpti_RangeProfiler_Enable_Params" {
        context: Handle = "ctx",
        profiler: Handle = "pRangeProfilerObject",
    }
    Disable for c"cuptiRangeProfilerDisable" is "CUpti_RangeProfiler_Disable_Params" {
        profiler: Handle = "pRangeProfilerObject",
    }
    CountsSize for c"cuptiRangeProfilerGetCounterDataSize" is "CUpti_RangeProfiler_GetCounterDataSize_Params" {
        profiler: Handle = "pRangeProfilerObject",
        names: *const *const c_char = "pMetricNames",
        count: usize = "numMetrics",
        ranges: usize = "maxNumOfRanges",
        nodes: u32 = "maxNumRangeTreeNodes",
        bytes: usize = "counterDataSize",
    }
    ClearCounts for c"cuptiRangeProfilerCounterDataImageInitialize" is "CUpti_RangeProfiler_CounterDataImage_Initialize_Params" {
        profiler: Handle = "pRangeProfilerObject",
        bytes: usize = "counterDataSize",
        counts: *mut u8 = "pCounterData",
    }
    Configure for c"cuptiRangeProfilerSetConfig" is "CUpti_RangeProfiler_SetConfig_Params" {
        profiler: Handle = "pRangeProfilerObject",
        program_bytes: usize = "configSize",
        program: *const u8 = "pConfig",
        bytes: usize = "counterDataImageSize",
        counts: *mut u8 = "pCounterDataImage",
        range: u32 = "range",
        replay: u32 = "replayMode",
        ranges: usize = "maxRangesPerPass",
        levels: u16 = "numNestingLevels",
        first_level: u16 = "minNestingLevel",
        pass: usize = "passIndex",
        level: u16 = "targetNestingLevel",
    }
    Start for c"cuptiRangeProfilerStart" is "CUpti_RangeProfiler_Start_Params" {
        profiler: Handle = "pRangeProfilerObject",
    }
    Stop for c"cuptiRangeProfilerStop" is "CUpti_RangeProfiler_Stop_Params" {
        profiler: Handle = "pRangeProfilerObject",
        pass: usize = "passIndex",
        level: usize = "targetNestingLevel",
        is_complete: u8 = "isAllPassSubmitted",
    }
    Decode for c"cuptiRangeProfilerDecodeData" is "CUpti_RangeProfiler_DecodeData_Params" {
        profiler: Handle = "pRangeProfilerObject",
        dropped: usize = "numOfRangeDropped",
    }
    CountRanges for c"cuptiRangeProfilerGetCounterDataInfo" is "CUpti_RangeProfiler_GetCounterDataInfo_Params" {
        counts: *const u8 = "pCounterDataImage",
        bytes: usize = "counterDataImageSize",
        ranges: usize = "numTotalRanges",
    }
}

/// Refuses a CUPTI that is too old, and finds for it the library that knows the chips.
pub fn prepare(cupti: &Cupti) -> Result<(), String> {
    if cupti.release() < OLDEST_VERSION {
        return Err(TOO_OLD.into());
    }
    // CUPTI asks for it by name alone, and a wheel's folder is not on the loader's path.
    library::loaded_paths("libcupti.so")
        .next()
        .and_then(|path| Library::open(&path.with_file_name("libnvperf_host.so")));
    Ok(())
}

/// With the remedy, for the failures that have one.
pub fn explain(cupti: &Cupti, status: Status) -> Result<(), String> {
    remedy(status).map_or_else(|| cupti.check(status), |remedy| Err(remedy.into()))
}
