//! The rows of counters, of their readings over time, and of samples of the program counter.

use wavetap_model::{
    CounterValue, Event, Instance, Kernel, Kind, Reading, Result, Sample, SamplingMethod, Source,
    Span,
};

use super::{Cells, File, Rows};
use crate::rocm::names::{INSTRUCTION_TYPE, STALL_REASON};
use crate::rocm::{number, product};

impl Rows<'_> {
    pub(super) fn counters(&mut self, kernel: &Kernel) -> Result<()> {
        for (counter, value) in kernel.counter_totals() {
            let place = self.dispatch(kernel);
            self.cells.text(&counter.name);
            self.value(value)
                .optional(kernel.timed.then_some(kernel.span.start.0))
                .optional(kernel.timed.then_some(kernel.span.end.0));
            let name = kernel.name(self.options.naming);
            self.end_named(File::Counters, kernel.span, place, Some(name))?;
        }
        Ok(())
    }

    /// A reading's row describes its kernel too. Few kernels are sampled, each very many times, so
    /// those can be kept.
    pub(super) fn find_sampled(&mut self, source: &dyn Source) -> Result<()> {
        if self.process.kept(Kind::Reading) == 0 {
            return Ok(());
        }
        for kind in [Kind::Reading, Kind::Kernel] {
            source.read(self.process.id, kind.into(), &mut |events| {
                events.iter().for_each(|event| self.note_sampled(event));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn note_sampled(&mut self, event: &Event) {
        match event {
            Event::Reading(reading) => self.sampled.extend(reading.dispatch.map(|id| (id, None))),
            Event::Kernel(kernel) => {
                self.sampled.entry(kernel.dispatch).and_modify(|kept| *kept = Some(kernel.clone()));
            }
            _ => {}
        }
    }

    pub(super) fn reading(&mut self, reading: &Reading) -> Result<()> {
        let kernel = reading.dispatch.and_then(|dispatch| self.sampled.get(&dispatch)?.clone());
        let place = match &kernel {
            Some(kernel) => self.dispatch(kernel),
            None => self.unknown_dispatch(reading),
        };
        self.cells.text(&instance_name(&reading.value));
        self.value(reading.value.value).number(reading.time.0);
        let name = kernel.as_ref().map(|kernel| kernel.name(self.options.naming));
        self.end_named(File::Readings, Span::new(reading.time.0, reading.time.0), place, name)
    }

    /// The cells before a counter's name. Returns the place of the kernel's.
    fn dispatch(&mut self, kernel: &Kernel) -> usize {
        self.cells.number(kernel.origin.correlation.unwrap_or_default().0).number(kernel.dispatch);
        self.agent(Some(kernel.device)).number(kernel.queue.unwrap_or_default().0);
        self.cells.number(self.process.pid).number(kernel.origin.thread.unwrap_or_default().0);
        self.cells.number(kernel.grid.map_or(0, product));
        let place = self.cells.number(kernel.symbol.id.0).bytes.len();
        self.cells.number(kernel.workgroup.map_or(0, product));
        self.resources(kernel);
        place
    }

    fn unknown_dispatch(&mut self, reading: &Reading) -> usize {
        self.cells.number(0).number(reading.dispatch.unwrap_or(0));
        self.agent(reading.owner.device()).number(0);
        self.cells.number(self.process.pid).number(reading.owner.thread().unwrap_or_default().0);
        self.cells.bare(r#"0,0,"",0,0,0,0,0,0"#).bytes.len()
    }

    fn value(&mut self, value: Option<f64>) -> &mut Cells {
        let Some(value) = value else { return self.cells.bare("") };
        let converted = self.converted();
        // Most values are counts, and integers are much quicker to print.
        if (0.0..1e15).contains(&value) && value.fract() == 0.0 {
            let fraction = match value as u64 {
                _ if converted => ".0",
                0 => ".00000000e+00",
                _ => ".000000",
            };
            return self.cells.word(itoa::Buffer::new().format(value as u64)).bare(fraction);
        }
        self.cells.bare(&if converted { format!("{value:?}") } else { number::counter(value) })
    }

    /// Scripts count rows, so a sample that stands for many has as many.
    pub(super) fn sample(&mut self, sample: &Sample) -> Result<()> {
        for _ in 0..sample.count {
            let row = self.cells.number(sample.time.0).number(sample.exec_mask.unwrap_or(0));
            row.number(sample.dispatch.unwrap_or(0));
            row.text(sample.instruction.as_deref().unwrap_or(""));
            match (&sample.instruction, &sample.source, sample.offset) {
                (None, None, Some(offset)) => {
                    row.member("Unknown instruction at ", Some(itoa::Buffer::new().format(offset)))
                }
                (_, source, _) => row.text(source.as_deref().unwrap_or("")),
            };
            row.number(sample.correlation.unwrap_or_default().0);
            if sample.method == SamplingMethod::Stochastic {
                row.optional(sample.issued.map(u8::from))
                    .member(INSTRUCTION_TYPE, sample.instruction_type.as_deref())
                    .member(STALL_REASON, sample.stall_reason.as_deref())
                    .number(sample.waves.unwrap_or(0));
            }
            self.end(File::Samples(sample.method), Span::new(sample.time.0, sample.time.0))?;
        }
        Ok(())
    }
}

/// `NAME[XCC: 0, SE: 1, Instance: 2]`, with the parts that are known.
fn instance_name(value: &CounterValue) -> String {
    let Instance { xcc, shader_engine, index } = value.instance;
    let parts = [("XCC", xcc), ("SE", shader_engine), ("Instance", index)];
    let known = parts.iter().filter_map(|&(part, at)| Some(format!("{part}: {}", at?)));
    match Vec::from_iter(known).join(", ").as_str() {
        "" => value.counter.name.to_string(),
        place => format!("{}[{place}]", value.counter.name),
    }
}
