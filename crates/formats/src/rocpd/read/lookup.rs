//! What the ids in rows refer to.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use wavetap_model::{
    CodeObjectId, DeviceId, KernelCode, Name, Process, Result, Span, Stack, StackFrame, Symbol,
    SymbolId, Tid,
};

use crate::input::tables::{Query, Row, Scope, small};
use crate::rocm::code;

/// Some producers make a string of every marker's text, so caches start afresh at this size.
pub const CACHED_NAMES: usize = 1 << 16;

/// rocprofv3 gives the rows of threads and agents their real ids. Other producers number them.
pub struct Ids {
    threads: HashMap<u64, u64>,
    agents: HashMap<u64, u64>,
}

impl Ids {
    pub fn read(scope: Scope) -> Result<Ids> {
        let pairs = |sql| -> Result<_> {
            let pairs = scope.all(sql, |mut row| row.number().zip(row.number()))?;
            Ok(pairs.into_iter().flatten().filter(|(row, real)| row != real).collect())
        };
        Ok(Ids {
            threads: pairs("SELECT id, tid FROM info_thread")?,
            agents: pairs("SELECT id, absolute_index FROM info_agent")?,
        })
    }

    /// No real thread has the id 0, which our writer gives to those that are unknown.
    #[inline]
    pub fn thread(&self, row: Option<u64>) -> Option<Tid> {
        let tid = row.map(|row| self.threads.get(&row).copied().unwrap_or(row));
        tid.filter(|&tid| tid != 0).map(|tid| Tid(small(tid)))
    }

    #[inline]
    pub fn device(&self, row: u64) -> DeviceId {
        DeviceId(small(self.agents.get(&row).copied().unwrap_or(row)))
    }
}

/// Strings and symbols, each fetched when it is first needed: most symbols never run.
pub struct Lookup<'a> {
    pub scope: Scope<'a>,
    pub ids: &'a Ids,
    pub process: &'a Process,
    /// Rows that do not touch this may be skipped.
    span: Span,
    string_query: Query<'a>,
    strings: HashMap<u64, Option<Name>>,
    symbol_query: Query<'a>,
    symbols: HashMap<u64, Arc<Symbol>>,
    stacks: HashMap<Name, Option<Stack>>,
}

impl<'a> Lookup<'a> {
    pub fn new(
        scope: Scope<'a>,
        ids: &'a Ids,
        process: &'a Process,
        span: Span,
    ) -> Result<Lookup<'a>> {
        let symbol = "
            SELECT code_object_id, kernel_object, kernarg_segment_size, kernarg_segment_alignment,
                group_segment_size, private_segment_size, arch_vgpr_count, accum_vgpr_count,
                sgpr_count, coalesce(nullif(kernel_name, ''), display_name), extdata
            FROM info_kernel_symbol WHERE id = ?";
        Ok(Lookup {
            scope,
            ids,
            process,
            span,
            string_query: scope.prepare("SELECT string FROM string WHERE id = ?")?,
            strings: HashMap::default(),
            symbol_query: scope.prepare(symbol)?,
            symbols: HashMap::default(),
            stacks: HashMap::default(),
        })
    }

    /// The clause that keeps the rows which touch the span. No file has an index of times, but to
    /// scan a row costs far less than to join and decode it.
    pub fn during(&self) -> String {
        if self.span == Span::ALL {
            return String::new();
        }
        let [from, to] = [self.span.start.0, self.span.end.0].map(|time| time.min(i64::MAX as u64));
        // A row whose time is no number is kept, so that the damage is found.
        let is_later = format!("start > {to} AND start < ''");
        format!("WHERE ({is_later} OR start < {from} AND end < {from}) IS NOT TRUE")
    }

    /// The stack whose frames are the string `id`.
    pub fn stack(&mut self, id: Option<u64>) -> Result<Option<Stack>> {
        let Some(json) = self.string(id)? else { return Ok(None) };
        if self.stacks.len() == CACHED_NAMES {
            self.stacks.clear();
        }
        let parse =
            |json: &Name| serde_json::from_str::<Vec<StackFrame>>(json).ok().map(Stack::from);
        Ok(self.stacks.entry(json).or_insert_with_key(parse).clone())
    }

    /// `None` if it is empty.
    #[inline]
    pub fn string(&mut self, id: Option<u64>) -> Result<Option<Name>> {
        let Some(id) = id else { return Ok(None) };
        if let Some(known) = self.strings.get(&id) {
            return Ok(known.clone());
        }
        if self.strings.len() == CACHED_NAMES {
            self.strings.clear();
        }
        let found = self.string_query.find(id, |mut row| Name::from(row.text()))?;
        Ok(self.strings.entry(id).or_insert(found.filter(|name| !name.is_empty())).clone())
    }

    #[inline]
    pub fn symbol(&mut self, row: u64) -> Result<Arc<Symbol>> {
        if let Some(known) = self.symbols.get(&row) {
            return Ok(known.clone());
        }
        let id = SymbolId(small(row));
        let unknown = || wavetap_capture::symbol(id, "<unknown kernel>", KernelCode::default());
        let found = self.symbol_query.find(row, |row| symbol(id, row))?.unwrap_or_else(unknown);
        Ok(self.symbols.entry(row).or_insert(found.into()).clone())
    }
}

/// The numbers are those of the columns, which unlike `extdata` can say that one is unknown.
fn symbol(id: SymbolId, mut row: Row) -> Symbol {
    let [code_object, descriptor] = row.numbers();
    let [argument_bytes, argument_alignment, static_lds, static_scratch] = row.sizes();
    let [vector_registers, accumulator_registers, scalar_registers] = row.sizes();
    let name = row.text();
    let extdata = row.text().parse::<Value>().unwrap_or_default();
    let described = code::parse_symbol(&extdata);
    let code = KernelCode {
        code_object: code_object.filter(|&id| id != 0).map(|id| CodeObjectId(small(id))),
        descriptor,
        entry_offset: described.as_ref().and_then(|symbol| symbol.code.entry_offset),
        argument_bytes,
        argument_alignment,
        static_lds,
        static_scratch,
        vector_registers,
        accumulator_registers,
        scalar_registers,
    };
    match described {
        Some(symbol) => Symbol { id, code, ..symbol },
        None => wavetap_capture::symbol(id, &name, code),
    }
}
