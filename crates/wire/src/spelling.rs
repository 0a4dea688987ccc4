//! The names of a kernel. A process that chooses kernels by name must spell them as readers do.

use serde::{Deserialize, Serialize};

/// Which of a kernel's names to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spelling {
    #[default]
    Demangled,
    Mangled,
    Truncated,
}

impl Spelling {
    pub fn of(self, symbol: &str) -> String {
        match self {
            Spelling::Demangled => demangle(symbol),
            Spelling::Mangled => symbol.into(),
            Spelling::Truncated => truncate(&demangle(symbol)).into(),
        }
    }
}

/// A symbol that is not mangled is its own name. AMD's `.kd` is dropped.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
    let symbol = without_file(symbol).unwrap_or(symbol);
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let mangled =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    mangled.and_then(|mangled| mangled.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}

/// nvcc puts `__nv_static_N_`, N letters that name the file, and `_` before a static kernel's symbol.
fn without_file(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

/// The bare function name: `k` for `void ns::k<int>(int*)`.
pub fn truncate(demangled: &str) -> &str {
    let mut depth = 0usize;
    let bare = demangled.trim_end_matches(|letter| {
        match letter {
            ')' | '>' | ']' => depth += 1,
            '(' | '<' | '[' if depth > 0 => depth -= 1,
            _ => return depth > 0 || letter == ' ',
        }
        true
    });
    bare.rsplit([' ', ':']).next().filter(|name| !name.is_empty()).unwrap_or(demangled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_get_their_three_names() {
        for (symbol, demangled, truncated) in [
            ("_Z5saxpyfPKfPf.kd", "saxpy(float, float const*, float*)", "saxpy"),
            ("_ZN3ops5scaleIfEEvPT_S1_", "void ops::scale<float>(float*, float)", "scale"),
            ("_ZN12_GLOBAL__N_11kEv", "(anonymous namespace)::k()", "k"),
            ("__amd_rocclr_copyBuffer.kd", "__amd_rocclr_copyBuffer", "__amd_rocclr_copyBuffer"),
            ("__nv_static_32__b4148644_10_onerank_cu_fdf47990__Z1kv", "k()", "k"),
            ("f", "f", "f"),
            ("_Zbroken", "_Zbroken", "_Zbroken"),
            ("<unknown kernel>", "<unknown kernel>", "<unknown kernel>"),
        ] {
            assert_eq!(demangle(symbol), demangled);
            assert_eq!(truncate(demangled), truncated);
        }
    }
}
