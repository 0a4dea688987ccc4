//! Kernels, and the joining of their counters to them.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::*;
use wavetap_spill::Sorter;

use super::decoder::{Decoder, node, origin, value};
use super::header::{Column, Content};
use super::parts::Part;
use super::sheet::Row;

/// Where the ids start of symbols whose own is another's, as under `--kernel-rename`.
const SPARE_IDS: u32 = 1 << 30;

/// The symbols of one name, each with the id that its rows give.
type Namesakes = Vec<(Option<u32>, Arc<Symbol>)>;

/// The symbols and counters of a process.
#[derive(Default)]
pub struct Code {
    symbols: HashMap<Box<str>, Namesakes>,
    owners: HashMap<u32, Name>,
    counters: HashMap<Box<str>, Arc<Counter>>,
}

impl Code {
    pub fn counter(&mut self, name: &str) -> Arc<Counter> {
        if let Some(counter) = self.counters.get(name) {
            return counter.clone();
        }
        let counter = Counter::named(CounterId(self.counters.len() as u64 + 1), name);
        self.counters.entry(name.into()).or_insert(counter.into()).clone()
    }

    pub fn symbol(&mut self, name: &str, stated: Option<u32>, code: KernelCode) -> Arc<Symbol> {
        let mut alike = self.symbols.get(name).into_iter().flatten();
        if let Some((_, symbol)) = alike.find(|(id, symbol)| (*id, symbol.code) == (stated, code)) {
            return symbol.clone();
        }
        let next = self.owners.len() as u32 + 1;
        let is_free = |id: &u32| self.owners.get(id).is_none_or(|owner| owner.as_str() == name);
        let id = Some(stated.unwrap_or(next)).filter(is_free).unwrap_or(SPARE_IDS + next);
        // The file's spelling is kept, so that names match those in the files beside it.
        let symbol = wavetap_capture::symbol(SymbolId(id), name, code);
        let symbol = Arc::new(Symbol { demangled: symbol.mangled.clone(), ..symbol });
        self.owners.insert(id, symbol.mangled.clone());
        self.symbols.entry(name.into()).or_default().push((stated, symbol.clone()));
        symbol
    }
}

impl Decoder {
    /// A kernel, with the counters that are in its row. Its dispatch is 0 if the row has none.
    pub fn kernel(&mut self, row: Row<'_>) -> Result<Kernel> {
        use Column::{Grid, GridX, GridY, GridZ, Workgroup, WorkgroupX, WorkgroupY, WorkgroupZ};
        let code = KernelCode {
            vector_registers: row.optional(Column::Vgprs)?,
            accumulator_registers: row.optional(Column::AccumulatorVgprs)?,
            scalar_registers: row.optional(Column::Sgprs)?,
            ..KernelCode::default()
        };
        let id = row.nonzero(Column::KernelId)?;
        let symbol = self.code.symbol(&row.text(Column::KernelName), id, code);
        // rocprof counts kernels and queues from 0.
        let first = u8::from(row.has(Column::Index) && !row.has(Column::Dispatch));
        let dispatch = row.optional(if first == 1 { Column::Index } else { Column::Dispatch })?;
        let dispatch = dispatch.map_or(0, |id: u64| id.saturating_add(first.into()));
        let queue = row.optional(Column::Queue)?.map(|id: u32| id.saturating_add(first.into()));
        let counters = self.counters(row)?;
        // Counters are worth having without their times, and Omniperf's files round those away.
        let is_rounded = !counters.is_empty()
            && [Column::Start, Column::End].iter().all(|&time| row.has_lost_digits(time));
        let timed = !is_rounded
            && row.nonzero::<u64>(Column::Start)?.or(row.nonzero(Column::End)?).is_some();
        let span = if timed { row.span()? } else { Span::default() };
        let device = self.device(row, Column::Agent, Some(DeviceKind::Gpu))?;
        Ok(Kernel {
            timed,
            origin: origin(row)?,
            queue: queue.filter(|&id| id != 0).map(QueueId),
            stream: row.optional(Column::Stream)?.map(StreamId),
            grid: sizes(row, Grid, [GridX, GridY, GridZ])?,
            workgroup: sizes(row, Workgroup, [WorkgroupX, WorkgroupY, WorkgroupZ])?,
            lds: row.optional(Column::Lds)?,
            scratch: row.optional(Column::Scratch)?,
            node: node(row)?,
            counters,
            ..Kernel::new(span, symbol, dispatch, device)
        })
    }

    fn counters(&mut self, row: Row<'_>) -> Result<Vec<CounterValue>> {
        let header = &row.sheet.header;
        let instance = Instance { xcc: row.optional(Column::Xcc)?, ..Instance::default() };
        let mut of = |name: &str, value| {
            Ok(CounterValue { counter: self.code.counter(name), instance, value })
        };
        if header.has(Column::CounterName) {
            return Ok(vec![of(row.text(Column::CounterName).trim(), value(row)?)?]);
        }
        header.counters.iter().map(|&at| of(&header.titles[at], row.float_at(at)?)).collect()
    }

    /// Gives each kernel of `parts` once, whichever of them have rows for it.
    pub fn kernels(
        &mut self,
        parts: &[&Part],
        emit: &mut dyn FnMut(Kernel) -> Result<()>,
    ) -> Result<()> {
        // ROCm 6.2 gives a kernel no dispatch id.
        let numbered = |part: &&Part| {
            part.sheet.header.has(Column::Dispatch) || part.sheet.header.has(Column::Index)
        };
        let (numbered, mut count) = (parts.iter().all(numbered), 0);
        let mut emit = |mut kernel: Kernel| {
            count += 1;
            kernel.dispatch = if numbered { kernel.dispatch } else { count };
            kernel.counters.sort_by_key(|value| value.counter.id);
            emit(kernel)
        };
        if parts.iter().all(|part| part.sheet.header.content == Content::Kernels) {
            return parts.iter().try_for_each(|part| part.rows(&mut |row| emit(self.kernel(row)?)));
        }
        self.join(parts, if numbered { Column::Dispatch } else { Column::Correlation }, &mut emit)
    }

    /// Sorts the rows by `key`, with each key's kernels before its counters.
    fn join(
        &mut self,
        parts: &[&Part],
        key: Column,
        emit: &mut dyn FnMut(Kernel) -> Result<()>,
    ) -> Result<()> {
        let (mut sorter, mut bytes) = (Sorter::new(), Vec::new());
        for (number, part) in parts.iter().enumerate() {
            let is_counter = u64::from(part.sheet.header.content == Content::Counters);
            part.rows(&mut |row| {
                let dispatch = row.optional(Column::Dispatch)?.unwrap_or(0);
                bytes.clear();
                bytes = postcard::to_extend(&(number, row.record), std::mem::take(&mut bytes))
                    .at(&part.sheet.path)?;
                sorter.push([row.number(key)?, is_counter, dispatch], &bytes)
            })?;
        }

        let (mut sorted, mut last) = (sorter.finish()?, None::<[u64; 3]>);
        // The kernels of this key that no counter has claimed, and the one that the last did.
        let (mut waiting, mut current) = (VecDeque::new(), None::<Kernel>);
        while let Some((key @ [_, is_counter, _], bytes)) = sorted.pop()? {
            if last != Some(key) {
                current.take().map(&mut *emit).transpose()?;
            }
            if last.replace(key).is_some_and(|last| last[0] != key[0]) {
                waiting.drain(..).try_for_each(&mut *emit)?;
            }
            let (number, record): (usize, _) =
                postcard::from_bytes(bytes).at(&parts[0].sheet.path)?;
            let kernel = self.kernel(Row { sheet: &parts[number].sheet, record: &record })?;
            match &mut current {
                _ if is_counter == 0 => waiting.push_back(kernel),
                Some(current) => current.counters.extend(kernel.counters),
                None => current = Some(merged(waiting.pop_front(), kernel)),
            }
        }
        current.into_iter().chain(waiting).try_for_each(emit)
    }
}

/// A kernel from its own row, if it has one, and the first row of its counters.
fn merged(traced: Option<Kernel>, counted: Kernel) -> Kernel {
    let Some(traced) = traced else { return counted };
    // Before ROCm 7.0, only the counters' rows have registers.
    let fuller = traced.symbol.code.vector_registers.is_none()
        && traced.symbol.mangled == counted.symbol.mangled;
    Kernel {
        symbol: if fuller { counted.symbol } else { traced.symbol },
        origin: Origin { thread: traced.origin.thread.or(counted.origin.thread), ..traced.origin },
        counters: counted.counters,
        ..traced
    }
}

/// A size in three dimensions. Some files have only their product.
fn sizes<T>(row: Row<'_>, product: Column, [x, y, z]: [Column; 3]) -> Result<Option<[T; 3]>>
where
    T: TryFrom<u64> + From<u8> + Default + Eq,
{
    Ok(match row.nonzero(x)? {
        Some(x) => Some([x, row.number(y)?, row.number(z)?]),
        None => row.nonzero(product)?.map(|all| [all, 1.into(), 1.into()]),
    })
}
