//! What CUPTI knows of one kind of chip.

use std::ffi::{CStr, CString, c_char};

use super::cupti::Cupti;
use crate::{Definition, Source};

/// A chip of each compute capability. The others have its metrics, or nearly all of them.
const CHIPS: [(&str, &CStr); 12] = [
    ("sm_70", c"GV100"),
    ("sm_75", c"TU104"),
    ("sm_80", c"GA100"),
    ("sm_86", c"GA102"),
    ("sm_87", c"GA10B"),
    ("sm_89", c"AD102"),
    ("sm_90", c"GH100"),
    ("sm_100", c"GB100"),
    ("sm_103", c"GB110"),
    ("sm_110", c"GB10B"),
    ("sm_120", c"GB202"),
    ("sm_121", c"GB20B"),
];

/// For counters, ratios and throughputs, in the order of CUPTI's numbers for them.
const USUAL_SUFFIXES: [&str; 3] = [".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"];

/// Lists and checks the metrics of one kind of NVIDIA chip.
pub struct Chip {
    cupti: &'static Cupti,
    name: &'static CStr,
    /// CUPTI's "host object".
    handle: usize,
}

impl Chip {
    /// `None` without a CUPTI that knows it.
    pub fn of(architecture: &str) -> Option<Chip> {
        let &(_, name) = CHIPS.iter().find(|&&(known, _)| known == architecture)?;
        Chip::open(Cupti::installed()?, name)
    }

    fn open(cupti: &'static Cupti, name: &'static CStr) -> Option<Chip> {
        // SAFETY: it takes the kind of profiler, the chip, what is available (all), and the result.
        let [.., handle] = unsafe { cupti.call("Initialize", [0, name.as_ptr() as usize, 0, 0]) }?;
        Some(Chip { cupti, name, handle })
    }

    /// Each with its usual suffix. Those with a prefix are copies, for another profiler.
    pub fn metrics(&self) -> Vec<Definition> {
        let of_kind = |(kind, suffix)| {
            // SAFETY: it gives that many names.
            let bases = unsafe {
                let [.., names, count] =
                    self.cupti.call("GetBaseMetrics", [self.handle, kind, 0, 0])?;
                texts(names, count)
            };
            let bases = bases.into_iter().filter(|base| !base.contains('.'));
            Some(bases.filter_map(move |base| self.describe(&format!("{base}{suffix}"))))
        };
        USUAL_SUFFIXES.into_iter().enumerate().filter_map(of_kind).flatten().collect()
    }

    pub fn describe(&self, name: &str) -> Option<Definition> {
        let (_, description, unit) = self.properties(name)?;
        Some(Definition { unit, ..Definition::new(name, &description, Source::Metric) })
    }

    pub fn suffixes(&self, base: &str) -> Option<Vec<String>> {
        let ((kind, ..), base) = (self.properties(base)?, CString::new(base).ok()?);
        // SAFETY: it takes a C string, and gives that many.
        unsafe {
            let parameters = [self.handle, kind, base.as_ptr() as usize, 0, 0];
            let [.., count, suffixes] = self.cupti.call("GetSubMetrics", parameters)?;
            Some(texts(suffixes, count))
        }
    }

    /// `None` if any of them can't be counted.
    pub fn passes(&self, names: &[&str]) -> Option<usize> {
        let names: Vec<_> =
            names.iter().map(|&name| CString::new(name).ok()).collect::<Option<_>>()?;
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // Metrics can't be taken out of a host object again.
        let Chip { cupti, handle, .. } = &Chip::open(self.cupti, self.name)?;
        // SAFETY: there are that many names, and the image has the size that CUPTI asked for.
        unsafe {
            cupti.call("ConfigAddMetrics", [*handle, names.as_ptr() as usize, names.len()])?;
            let [_, bytes] = cupti.call("GetConfigImageSize", [*handle, 0])?;
            let mut image = vec![0_u8; bytes];
            let image = image.as_mut_ptr() as usize;
            cupti.call("GetConfigImage", [*handle, bytes, image])?;
            cupti.call("GetNumOfPasses", [bytes, image, 0]).map(|[.., passes]| passes)
        }
    }

    /// Its kind, description and unit.
    fn properties(&self, name: &str) -> Option<(usize, String, String)> {
        let name = CString::new(name).ok()?;
        // SAFETY: it takes a C string, and gives three that last as long as the handle.
        unsafe {
            let parameters = [self.handle, name.as_ptr() as usize, 0, 0, 0, 0];
            let [.., description, _, unit, kind] =
                self.cupti.call("GetMetricProperties", parameters)?;
            Some((kind, text(description), text(unit)))
        }
    }
}

impl Drop for Chip {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and this has the only copy of it.
        unsafe { self.cupti.call("Deinitialize", [self.handle]) };
    }
}

/// # Safety
/// `address` is 0, or that of a C string.
unsafe fn text(address: usize) -> String {
    // SAFETY: the caller's promise.
    let text = (address != 0).then(|| unsafe { CStr::from_ptr(address as *const c_char) });
    text.unwrap_or_default().to_string_lossy().into()
}

/// # Safety
/// `address` is that of so many addresses of C strings.
unsafe fn texts(address: usize, count: usize) -> Vec<String> {
    // SAFETY: the caller's promise.
    (0..count).map(|at| unsafe { text(*(address as *const usize).add(at)) }).collect()
}
