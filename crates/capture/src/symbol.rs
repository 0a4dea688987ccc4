//! The names of a kernel, from its symbol.

use wavetap_model::{KernelCode, Symbol, SymbolId};
use wavetap_wire::spelling::{demangle, truncate};

/// A symbol, from whichever of its names a source has.
pub fn symbol(id: SymbolId, name: &str, code: KernelCode) -> Symbol {
    let demangled = demangle(name);
    let truncated = truncate(&demangled).into();
    Symbol { id, mangled: name.into(), demangled: demangled.into(), truncated, code }
}
