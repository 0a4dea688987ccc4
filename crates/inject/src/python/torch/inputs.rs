//! The shapes and types of an operator's inputs, under the names and in the form that PyTorch's own
//! profiler gives them.
//!
//! They are stored as a [signature](wavetap_wire::detail) of constants. So each set of shapes is
//! formatted and written once, and then costs what any other name does.

use std::hash::{BuildHasher, Hasher};
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::layout::{Content, Layout, Value};
use super::{Record, Torch};
use crate::guard;
use crate::state::thread;

/// With `None` if this PyTorch's is unknown.
static LAYOUT: OnceLock<Option<Layout>> = OnceLock::new();
/// How many operators have failed to prove it, or [`PROVEN`].
static TRIALS: AtomicU32 = AtomicU32::new(0);
const PROVEN: u32 = u32::MAX;
const MOST_TRIALS: u32 = 20_000;

const UNKNOWN: &str = "This PyTorch's operators were recorded without their shapes, since wavetap \
                       could not find those in its memory. They are known from PyTorch 2.2.";

/// Of a longer list, as of a large model's parameters, nothing is recorded.
const LONGEST_LIST: usize = 1024;
const MOST_SIGNATURES: usize = 4096;

/// `c10::ScalarType`, by the names that PyTorch's traces have.
#[rustfmt::skip]
const DTYPES: [&str; 27] = [
    "unsigned char", "signed char", "short int", "int", "long int", "c10::Half", "float", "double",
    "c10::complex<c10::Half>", "c10::complex<float>", "c10::complex<double>", "bool", "c10::qint8",
    "c10::quint8", "c10::qint32", "c10::BFloat16", "c10::quint4x2", "c10::quint2x4", "c10::bits1x8",
    "c10::bits2x4", "c10::bits4x2", "c10::bits8", "c10::bits16", "c10::Float8_e5m2",
    "c10::Float8_e4m3fn", "c10::Float8_e5m2fnuz", "c10::Float8_e4m3fnuz",
];
#[rustfmt::skip]
const LATER_DTYPES: [(i32, &str); 5] = [
    (27, "short unsigned int"), (28, "unsigned int"), (29, "long unsigned int"),
    (44, "c10::Float8_e8m0fnu"), (45, "c10::Float4_e2m1fn_x2"),
];

/// The inputs of the operator that is starting.
#[derive(Clone, Copy)]
pub struct Inputs {
    layout: &'static Layout,
    values: &'static [Value],
}

impl Inputs {
    /// # Safety
    /// The record is in its first callback, and the result is used only in that.
    #[inline]
    pub(super) unsafe fn of(torch: &Torch, record: Record) -> Option<Inputs> {
        let layout = LAYOUT.get().unwrap_or_else(|| find_layout(torch)).as_ref()?;
        // SAFETY: the caller's promise.
        let (start, count) = unsafe { layout.inputs(record) }?;
        let is_proven = TRIALS.load(Relaxed) == PROVEN || try_to_prove(layout, (start, count));
        is_proven.then(|| {
            // SAFETY: the layout is right, and the values outlast the callback.
            let values = unsafe { slice::from_raw_parts(start as _, count) };
            Inputs { layout, values }
        })
    }

    fn content(self, value: &'static Value) -> Content<'static> {
        // SAFETY: the promise that `of` was given. It has proven the layout.
        match unsafe { self.layout.content(value) } {
            Content::List(items) if items.len() > LONGEST_LIST => Content::Other,
            content => content,
        }
    }

    fn digest(self, values: &'static [Value], hasher: &mut impl Hasher) {
        for value in values {
            match self.content(value) {
                Content::Tensor { sizes, dtype } => {
                    hasher.write_usize((dtype as usize) << 16 | sizes.len() << 8);
                    sizes.iter().for_each(|&size| hasher.write_i64(size));
                }
                Content::Integer(number) => hasher.write_u128(u128::from(number as u64) << 8 | 1),
                Content::Flag(flag) => hasher.write_u8(2 + u8::from(flag)),
                Content::Real => hasher.write_u8(4),
                Content::Other => hasher.write_u8(5),
                Content::List(items) => {
                    hasher.write_usize(items.len() << 8 | 6);
                    self.digest(items, hasher);
                }
            }
        }
    }

    /// Its dimensions as JSON, its type, and its value if that is a few whole numbers. For a list of
    /// tensors the last is their type, which PyTorch's traces lack.
    fn describe(self, value: &'static Value) -> [String; 3] {
        let plain = |kind: &str, value| ["[]".into(), kind.into(), value];
        match self.content(value) {
            Content::Tensor { sizes, dtype } => {
                let later = LATER_DTYPES.iter().find(|it| it.0 == dtype).map(|it| &it.1);
                let name = DTYPES.get(dtype as usize).or(later).unwrap_or(&"unknown");
                [format!("{sizes:?}").replace(' ', ""), name.to_string(), String::new()]
            }
            Content::Integer(number) => plain("Scalar", number.to_string()),
            Content::Flag(flag) => plain("Scalar", if flag { "True" } else { "False" }.into()),
            Content::Real => plain("Scalar", String::new()),
            Content::List(items) => {
                let all = Vec::from_iter(items.iter().map(|item| self.describe(item)));
                let column = |at: usize| Vec::from_iter(all.iter().map(|item| &*item[at]));
                if all.iter().all(|[_, kind, _]| kind == "Scalar") {
                    let is_whole = all.iter().all(|[.., value]| !value.is_empty());
                    let values = is_whole.then(|| format!("[{}]", column(2).join(", ")));
                    plain("ScalarList", values.unwrap_or_default())
                } else {
                    let dtype = all[0][1].clone();
                    [format!("[{}]", column(0).join(",")), "TensorList".into(), dtype]
                }
            }
            Content::Other => plain("", String::new()),
        }
    }

    #[cold]
    fn signature(self) -> Box<str> {
        let all = Vec::from_iter(self.values.iter().map(|value| self.describe(value)));
        let column =
            |at: usize, between| Vec::from_iter(all.iter().map(|it| &*it[at])).join(between);
        let (dims, types, values) = (column(0, ","), column(1, r#"",""#), column(2, r#"",""#));
        format!(r#"Input Dims||=[{dims}];Input type||=["{types}"];Concrete Inputs||=["{values}"]"#)
            .into()
    }
}

#[cold]
fn find_layout(torch: &Torch) -> &'static Option<Layout> {
    // Not under the cell's lock, which a child that is forked meanwhile would inherit.
    let found = guard(|| Layout::find(torch.library)).flatten();
    let is_unknown = found.is_none();
    if LAYOUT.set(found).is_ok() && is_unknown {
        thread::warn(UNKNOWN);
    }
    LAYOUT.get().unwrap_or(&None)
}

#[cold]
fn try_to_prove(layout: &Layout, inputs: (usize, usize)) -> bool {
    if TRIALS.load(Relaxed) >= MOST_TRIALS {
        return false;
    }
    let is_proven = guard(|| layout.is_proven_by(inputs)) == Some(true);
    let next = |trials: u32| if is_proven { PROVEN } else { trials.saturating_add(1) };
    if next(TRIALS.update(Relaxed, Relaxed, next)) == MOST_TRIALS {
        thread::warn(UNKNOWN);
    }
    is_proven
}

/// The signatures that one thread has formatted lately.
#[derive(Default)]
pub struct Signatures(HashMap<u64, Box<str>>);

impl Signatures {
    #[inline]
    pub fn of(&mut self, inputs: Inputs) -> &str {
        let mut hasher = FixedState::default().build_hasher();
        inputs.digest(inputs.values, &mut hasher);
        if self.0.len() == MOST_SIGNATURES {
            self.0.clear();
        }
        self.0.entry(hasher.finish()).or_insert_with(|| inputs.signature())
    }
}
