//! Kernels, and the joining of their counters to them.

use std::collections::VecDeque;

use wavetap_model::*;

use super::code::Numbering;
use super::decoder::{Decoder, node, origin, value};
use super::header::{Column, Content};
use super::parts::Part;
use super::sheet::{Row, Sheet};
use crate::input::store::EventSorter;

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
}

/// The column that tells one kernel of these files from another. ROCm 6.2 gives no dispatch ids.
pub fn join_column<'a>(mut sheets: impl Iterator<Item = &'a Sheet>) -> Column {
    let is_numbered =
        |sheet: &Sheet| sheet.header.has(Column::Dispatch) || sheet.header.has(Column::Index);
    if sheets.all(is_numbered) { Column::Dispatch } else { Column::Correlation }
}

/// Gives each kernel of a process's `parts` once, whichever of them have rows for it.
pub fn each(
    parts: &[Part],
    numbering: &mut Numbering,
    mut emit: impl FnMut(Kernel) -> Result<()>,
) -> Result<()> {
    let is_numbered = join_column(parts.iter().map(|part| part.sheet)) == Column::Dispatch;
    let mut count = 0;
    let mut emit = |mut kernel: Kernel| {
        count += 1;
        kernel.dispatch = if is_numbered { kernel.dispatch } else { count };
        kernel.counters.sort_by_key(|value| value.counter.id);
        emit(kernel)
    };
    let mut numbered = |mut event| {
        numbering.number(&mut event);
        if let Event::Kernel(kernel) = event { Some(kernel) } else { None }
    };
    if parts.iter().all(|part| part.sheet.header.content == Content::Kernels) {
        let mut visit = |event| numbered(event).map_or(Ok(()), &mut emit);
        return parts.iter().try_for_each(|it| it.events.each(Kinds::all(), Span::ALL, &mut visit));
    }

    let mut last_key = None::<[u64; 3]>;
    // The kernels of this id that no counter has claimed, and the one that the last did.
    let mut waiting = VecDeque::new();
    let mut current = None::<Kernel>;
    sorted(parts, is_numbered)?.drain(|key @ [id, is_counter, _], event| {
        if last_key != Some(key) {
            current.take().map(&mut emit).transpose()?;
        }
        if last_key.replace(key).is_some_and(|[last_id, ..]| last_id != id) {
            waiting.drain(..).try_for_each(&mut emit)?;
        }
        let Some(kernel) = numbered(event) else { return Ok(()) };
        match &mut current {
            _ if is_counter == 0 => waiting.push_back(kernel),
            Some(current) => current.counters.extend(kernel.counters),
            None => current = Some(merged(waiting.pop_front(), kernel)),
        }
        Ok(())
    })?;
    current.into_iter().chain(waiting).try_for_each(emit)
}

/// Sorts kernels by dispatch or by correlation, with each id's kernels before its counters.
fn sorted(parts: &[Part], by_dispatch: bool) -> Result<EventSorter<3>> {
    let mut sorter = EventSorter::default();
    for part in parts {
        let is_counter = u64::from(part.sheet.header.content == Content::Counters);
        part.events.each(Kinds::all(), Span::ALL, |event| {
            let Event::Kernel(Kernel { dispatch, origin, .. }) = event else { return Ok(()) };
            let id = if by_dispatch { dispatch } else { origin.correlation.unwrap_or_default().0 };
            sorter.push([id, is_counter, dispatch], &event)
        })?;
    }
    Ok(sorter)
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
