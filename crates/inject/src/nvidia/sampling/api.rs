//! CUPTI's functions for PC sampling.

use std::ffi::c_char;

use crate::nvidia::counters::api::{blocks, functions, structs};
use crate::nvidia::cupti::Handle;

pub const NAME_BYTES: usize = 128;
pub const ONE_KERNEL_AT_A_TIME: usize = 2;

pub mod setting {
    pub const PERIOD: u32 = 1;
    pub const REASONS: u32 = 2;
    pub const MODE: u32 = 5;
    pub const ON_DEMAND: u32 = 6;
    pub const BUFFER: u32 = 8;
}

structs! { DATA_FIELDS:
    Setting is "CUpti_PCSamplingConfigurationInfo" {
        kind: u32 = "attributeType",
        status: u32 = "attributeStatus",
        value: [usize; 3] = "attributeData",
    }
    Data is "CUpti_PCSamplingData" {
        size: usize = "size",
        room: usize = "collectNumPcs",
        samples: u64 = "totalSamples",
        dropped: u64 = "droppedSamples",
        filled: usize = "totalNumPcs",
        remaining: usize = "remainingNumPcs",
        range: u64 = "rangeId",
        instructions: *mut Instruction = "pPcData",
        foreign: u64 = "nonUsrKernelsTotalSamples",
        has_overflowed: u8 = "hardwareBufferFull",
    }
    Instruction is "CUpti_PCSamplingPCData" {
        size: usize = "size",
        module: u64 = "cubinCrc",
        offset: u64 = "pcOffset",
        function_index: u32 = "functionIndex",
        padding: u32 = "pad",
        function: *const c_char = "functionName",
        count: usize = "stallReasonCount",
        stalls: *mut Stall = "stallReason",
        correlation: u32 = "correlationId",
    }
    Stall is "CUpti_PCSamplingStallReason" {
        reason: u32 = "pcSamplingStallReasonIndex",
        samples: u32 = "samples",
    }
    Module is "CUpti_ModuleResourceData" {
        id: u32 = "moduleId",
        bytes: usize = "cubinSize",
        code: *const u8 = "pCubin",
    }
}

functions! { FIELDS, "size":
    Enable for c"cuptiPCSamplingEnable" is "CUpti_PCSamplingEnableParams" {
        context: Handle = "ctx",
    }
    Disable for c"cuptiPCSamplingDisable" is "CUpti_PCSamplingDisableParams" {
        context: Handle = "ctx",
    }
    Start for c"cuptiPCSamplingStart" is "CUpti_PCSamplingStartParams" {
        context: Handle = "ctx",
    }
    Stop for c"cuptiPCSamplingStop" is "CUpti_PCSamplingStopParams" {
        context: Handle = "ctx",
    }
    CountReasons for c"cuptiPCSamplingGetNumStallReasons" is "CUpti_PCSamplingGetNumStallReasonsParams" {
        context: Handle = "ctx",
        count: *mut usize = "numStallReasons",
    }
    Reasons for c"cuptiPCSamplingGetStallReasons" is "CUpti_PCSamplingGetStallReasonsParams" {
        context: Handle = "ctx",
        count: usize = "numStallReasons",
        numbers: *mut u32 = "stallReasonIndex",
        names: *mut *mut u8 = "stallReasons",
    }
    Configure for c"cuptiPCSamplingSetConfigurationAttribute" is "CUpti_PCSamplingConfigurationInfoParams" {
        context: Handle = "ctx",
        count: usize = "numAttributes",
        settings: *mut Setting = "pPCSamplingConfigurationInfo",
    }
    Fetch for c"cuptiPCSamplingGetData" is "CUpti_PCSamplingGetDataParams" {
        context: Handle = "ctx",
        data: *mut Data = "pcSamplingData",
    }
}

blocks! { MODULE_FIELDS:
    Checksum for c"cuptiGetCubinCrc" is "CUpti_GetCubinCrcParams" {
        size: usize = "size",
        bytes: usize = "cubinSize",
        code: *const u8 = "cubin",
        checksum: u64 = "cubinCrc",
    }
    Source for c"cuptiGetSassToSourceCorrelation" is "CUpti_GetSassToSourceCorrelationParams" {
        size: usize = "size",
        code: *const u8 = "cubin",
        function: *const c_char = "functionName",
        bytes: usize = "cubinSize",
        line: u32 = "lineNumber",
        offset: u64 = "pcOffset",
        file: *mut c_char = "fileName",
        folder: *mut c_char = "dirName",
    }
}
