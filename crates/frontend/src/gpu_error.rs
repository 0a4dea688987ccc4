//! The CUDA or HIP error that ended a process, in words.

use wavetap_model::{Catalog, GpuError, Process, Span, UntimedKernel};
use wavetap_wire::spelling::truncate;

use crate::text;

/// How many suspects are named in text. JSON has them all.
const SUSPECTS: usize = 5;

/// A sentence or two for each process that has one.
pub fn sentences(catalog: &Catalog) -> impl Iterator<Item = String> {
    catalog.processes.iter().filter_map(|process| {
        let error = process.error.as_ref()?;
        let mut text = format!("{} failed with {}.", process.label(), describe(process, error));
        if let Some(suspects) = suspects(error) {
            text += &format!(" The kernels that may have caused it, in order: {suspects}.");
        }
        Some(text::printable(&text).into())
    })
}

pub fn describe(process: &Process, error: &GpuError) -> String {
    let age = text::duration(Span { start: process.span.start, end: error.time }.nanos() as f64);
    let origin = match error.call.as_ref().zip(error.thread) {
        Some((call, thread)) => format!("which {call} returned on thread {}", thread.0),
        None => "which wavetap found".into(),
    };
    format!("{} ({}), {origin} after {age}", error.name, error.code)
}

pub fn suspects(error: &GpuError) -> Option<String> {
    let name = |kernel: &UntimedKernel| match kernel.launches {
        1 => truncate(&kernel.name).to_string(),
        launches => format!("{} ({launches} launches)", truncate(&kernel.name)),
    };
    let mut names = Vec::from_iter(error.suspects().take(SUSPECTS).map(name));
    if let more @ 1.. = error.suspects().count() - names.len() {
        names.push(format!("and {more} more in `wavetap info --json`"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
