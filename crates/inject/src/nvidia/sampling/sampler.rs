//! Samples one launch at a time. CUPTI runs its kernels to their end within the call.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use super::api::*;
use crate::lossy;
use crate::nvidia::counters::api::call;
use crate::nvidia::cupti::{Cupti, Handle};

/// How many instructions one fetch takes.
const ROOM: usize = 4096;
const REASON_PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";
/// These count again some of the samples of the reason that they are named after.
const SUBSET_SUFFIX: &str = "_not_issued";

/// The PC sampler of one GPU, which can sample in one of its contexts at a time.
pub struct Sampler {
    cupti: &'static Cupti,
    /// Between samples. The hardware takes a power of two.
    cycles: Option<u64>,
    context: Handle,
    reasons: BTreeMap<u32, Arc<str>>,
    /// One that CUPTI keeps and fills, and one to fetch into.
    buffers: Option<[Buffer; 2]>,
}

/// What was seen at one instruction.
pub struct InstructionSamples {
    /// Its checksum.
    pub module: u64,
    pub function: Arc<CStr>,
    pub offset: u64,
    pub stalls: Vec<(Arc<str>, u32)>,
}

/// All the samples of one launch.
#[derive(Default)]
pub struct LaunchSamples {
    pub hits: Vec<InstructionSamples>,
    /// How many samples the hardware had no room for.
    pub dropped: u64,
}

impl Sampler {
    pub fn new(cupti: &'static Cupti, cycles: Option<u64>) -> Sampler {
        Sampler {
            cupti,
            cycles,
            context: Handle::default(),
            reasons: BTreeMap::new(),
            buffers: None,
        }
    }

    /// # Safety
    /// `context` is current, and lasts until [`Sampler::leave`].
    pub unsafe fn enter(&mut self, context: Handle) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.cupti, Enable { context }) }?;
        self.context = context;
        self.configure().inspect_err(|_| self.leave())
    }

    pub fn leave(&mut self) {
        // SAFETY: the context is still live.
        let _ =
            unsafe { call!(self.cupti, Disable { context: std::mem::take(&mut self.context) }) };
    }

    pub fn start(&mut self) -> Result<(), String> {
        // SAFETY: the context is live.
        unsafe { call!(self.cupti, Start { context: self.context }) }.map(drop)
    }

    pub fn stop(&mut self) -> Result<LaunchSamples, String> {
        let cupti = self.cupti;
        let context = self.context;
        let mut samples = LaunchSamples::default();
        // SAFETY: the context is live.
        unsafe { call!(cupti, Stop { context }) }?;
        while let Some([_, buffer]) = &mut self.buffers {
            buffer.data.filled = 0;
            buffer.data.dropped = 0;
            // SAFETY: the context is live, and the buffer has the room that it says.
            unsafe { call!(cupti, Fetch { context, data: &mut *buffer.data }) }?;
            samples.dropped += buffer.data.dropped;
            if buffer.data.filled == 0 {
                break;
            }
            buffer.read(&self.reasons, &mut samples.hits);
        }
        Ok(samples)
    }

    fn configure(&mut self) -> Result<(), String> {
        let all = self.all_reasons()?;
        let [kept, _] =
            self.buffers.get_or_insert_with(|| [(); 2].map(|()| Buffer::new(all.len())));
        let short = |(number, name): (u32, String)| {
            let name = name.strip_prefix(REASON_PREFIX)?;
            (!name.ends_with(SUBSET_SUFFIX)).then(|| (number, name.into()))
        };
        self.reasons = all.into_iter().filter_map(short).collect();
        let numbers: Vec<u32> = self.reasons.keys().copied().collect();
        let period = self.cycles.map(|cycles| cycles.max(1).ilog2().clamp(5, 31) as usize);
        let settings = [
            (setting::REASONS, [numbers.len(), numbers.as_ptr() as usize, 0]),
            (setting::MODE, [ONE_KERNEL_AT_A_TIME, 0, 0]),
            (setting::BUFFER, [&raw mut *kept.data as usize, 0, 0]),
            (setting::ON_DEMAND, [1, 0, 0]),
        ];
        let settings =
            period.map(|power| (setting::PERIOD, [power, 0, 0])).into_iter().chain(settings);
        let mut settings: Vec<_> =
            settings.map(|(kind, value)| Setting { kind, status: 0, value }).collect();
        let context = self.context;
        let count = settings.len();
        let settings = settings.as_mut_ptr();
        // SAFETY: the context is live, there are that many settings, and the buffer is never freed.
        unsafe { call!(self.cupti, Configure { context, count, settings }) }.map(drop)
    }

    fn all_reasons(&self) -> Result<Vec<(u32, String)>, String> {
        let cupti = self.cupti;
        let context = self.context;
        let mut count = 0;
        // SAFETY: the context is live, and `count` is writable.
        unsafe { call!(cupti, CountReasons { context, count: &mut count }) }?;
        let (mut numbered, mut texts) = (vec![0; count], vec![[0; NAME_BYTES]; count]);
        let mut pointers: Vec<_> = texts.iter_mut().map(|text| text.as_mut_ptr()).collect();
        let numbers = numbered.as_mut_ptr();
        let names = pointers.as_mut_ptr();
        // SAFETY: there is room for that many numbers and names.
        unsafe { call!(cupti, Reasons { context, count, numbers, names }) }?;
        let name = |text: &[u8; _]| lossy(text.split(|&byte| byte == 0).next().unwrap_or_default());
        Ok(numbered.into_iter().zip(texts.iter().map(name)).collect())
    }
}

/// Each part points into the next.
struct Buffer {
    data: Box<Data>,
    instructions: Vec<Instruction>,
    stalls: Vec<Stall>,
}

impl Buffer {
    fn new(reasons: usize) -> Buffer {
        let mut stalls = vec![Stall::default(); ROOM * reasons.max(1)];
        let instruction = |own: &mut [Stall]| Instruction {
            size: size_of::<Instruction>(),
            stalls: own.as_mut_ptr(),
            ..Instruction::default()
        };
        let mut instructions: Vec<_> = stalls.chunks_mut(reasons.max(1)).map(instruction).collect();
        let size = size_of::<Data>();
        let first = instructions.as_mut_ptr();
        let data = Data { size, room: ROOM, instructions: first, ..Data::default() };
        Buffer { data: Box::new(data), instructions, stalls }
    }

    fn read(&self, reasons: &BTreeMap<u32, Arc<str>>, hits: &mut Vec<InstructionSamples>) {
        let all = self.instructions.iter().zip(self.stalls.chunks(self.stalls.len() / ROOM));
        for (at, stalls) in all.take(self.data.filled).filter(|(at, _)| !at.function.is_null()) {
            // SAFETY: CUPTI's names are C strings, which it never frees.
            let name = unsafe { CStr::from_ptr(at.function) };
            let function = match hits.last() {
                Some(last) if *last.function == *name => last.function.clone(),
                _ => name.into(),
            };
            let named = |stall: &Stall| Some((reasons.get(&stall.reason)?.clone(), stall.samples));
            let stalls = stalls.iter().take(at.count).filter_map(named).collect();
            hits.push(InstructionSamples {
                module: at.module,
                function,
                offset: at.offset,
                stalls,
            });
        }
    }
}
