//! An item of `traceEvents`.

use serde::Deserialize;
use serde_json::value::RawValue;
use wavetap_model::{Api, Span, Tid};

use super::args::Args;
use super::time::nanos;
use crate::json::stream::Text;

/// An event of the Chrome trace format, with the keys that the file has for it.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct TraceEvent<'a> {
    pub ph: Text<'a>,
    pub cat: Text<'a>,
    pub name: Text<'a>,
    /// These four are numbers or text, depending on the event and on PyTorch's version.
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    pub args: Args<'a>,
}

/// Which of the model's events a [`TraceEvent`] becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Range,
    /// An operator or a Python function.
    Frame(Api),
    /// Into the GPU's runtime or driver.
    Call(Api),
    Kernel,
    Transfer,
    Memory,
    /// Any other stretch of time, such as a garbage collection or the profiler's overhead.
    Slice,
}

impl TraceEvent<'_> {
    /// `None` for arrows, the profiler's own spans, and the copies of ranges on the GPU's tracks.
    /// The categories with a capital are those before PyTorch 1.13.
    pub fn class(&self) -> Option<Class> {
        Some(match (&*self.ph, &*self.cat) {
            ("X", "user_annotation") => Class::Range,
            ("X", "cpu_op" | "Operator") if self.is_label() => Class::Range,
            ("X", "cpu_op" | "Operator") => Class::Frame(Api::Operator),
            ("X", "python_function") => Class::Frame(Api::Python),
            ("X", "cuda_runtime" | "cuda_driver" | "Runtime") if self.name.contains("hip") => {
                Class::Call(Api::HipRuntime)
            }
            ("X", "cuda_runtime" | "Runtime") => Class::Call(Api::CudaRuntime),
            ("X", "cuda_driver") => Class::Call(Api::CudaDriver),
            ("X", "kernel" | "Kernel") => Class::Kernel,
            ("X", "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset") => Class::Transfer,
            ("i", _) if matches!(&*self.name, "[memory]" | "[OutOfMemory]") => Class::Memory,
            ("X", "Trace" | "gpu_user_annotation" | "") => return None,
            ("X", _) if self.span().is_ok() => Class::Slice,
            _ => return None,
        })
    }

    /// Early versions file the labels of `record_function` among the operators. These are PyTorch's own.
    fn is_label(&self) -> bool {
        let starts = ["ProfilerStep#", "Optimizer.", "enumerate(DataLoader)", "nccl:"];
        starts.iter().any(|start| self.name.starts_with(start))
    }

    /// In a file of several ranks, the `TP01` of a pid such as `[TP01] 4100`. Otherwise it is empty.
    pub fn rank_tag(&self) -> &str {
        split_tag(self.pid).0
    }

    pub fn pid(&self) -> u32 {
        id(self.pid)
    }

    pub fn thread(&self) -> Tid {
        Tid(id(self.tid))
    }

    pub fn span(&self) -> Result<Span, String> {
        let wrong = |key, text| format!("`{key}` is {text:.40}, which is no time in microseconds");
        let ts = self.ts.map_or("absent", bare);
        let dur = self.dur.map_or("0", bare);
        let start = nanos(ts).ok_or_else(|| wrong("ts", ts))?;
        let end = nanos(dur).map(|length| start + length).filter(|&end| i64::try_from(end).is_ok());
        Ok(Span::new(start, end.ok_or_else(|| wrong("dur", dur))?))
    }
}

fn bare(value: &RawValue) -> &str {
    value.get().trim_matches('"')
}

/// The tag of an id, which may be empty, and the rest.
fn split_tag(id: Option<&RawValue>) -> (&str, &str) {
    let text = id.map_or("", bare);
    text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).unwrap_or(("", text))
}

/// Some versions print a thread's id as a signed or a 64-bit number. A title counts as 0.
fn id(value: Option<&RawValue>) -> u32 {
    split_tag(value).1.parse::<i128>().unwrap_or(0) as u32
}
