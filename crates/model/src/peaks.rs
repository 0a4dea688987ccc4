//! The most that each GPU can do.
//!
//! The figures are the dense ones, without sparsity, of the makers' data sheets: NVIDIA's for the
//! V100, T4, A10, A100, L4, L40S, H100, H200, GH200, HGX B200 and GB200 NVL72, and AMD's for the
//! Instinct MI200, MI300 and MI350 series and the Radeon RX 9070. An MI250 counts as two GPUs.

use serde::{Deserialize, Serialize};

use crate::Device;

/// The kinds of arithmetic that have a peak rate of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Precision {
    Fp64,
    Fp32,
    Tf32,
    /// This and the rest are on the matrix units. It stands for bfloat16 too.
    Fp16,
    /// And for 8-bit integers.
    Fp8,
    Fp4,
}

/// One GPU's peak rates, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peaks {
    /// By [`Precision`], and 0 for one that is unknown.
    teraflops: [f64; 6],
    pub bytes_per_second: Option<f64>,
}

/// Words of the product's name, its compute units, its memory's GB a second, and its teraflops.
/// The first that fits counts. A partition of a GPU has fewer units, and so fits none.
#[rustfmt::skip]
const GPUS: [(&str, u64, f64, [f64; 6]); 29] = [
    ("V100 PCIE",       80,  900.0, [  7.0,  14.0,    0.0,  112.0,    0.0,     0.0]),
    ("V100",            80,  900.0, [  7.8,  15.7,    0.0,  125.0,    0.0,     0.0]),
    ("T4",              40,  320.0, [  0.0,   8.1,    0.0,   65.0,  130.0,     0.0]),
    ("A10",             72,  600.0, [  0.0,  31.2,   62.5,  125.0,  250.0,     0.0]),
    ("A100 80GB PCIE", 108, 1935.0, [ 19.5,  19.5,  156.0,  312.0,  624.0,     0.0]),
    ("A100 80GB",      108, 2039.0, [ 19.5,  19.5,  156.0,  312.0,  624.0,     0.0]),
    ("A100",           108, 1555.0, [ 19.5,  19.5,  156.0,  312.0,  624.0,     0.0]),
    ("L4",              58,  300.0, [  0.0,  30.3,   60.0,  121.0,  242.5,     0.0]),
    ("L40S",           142,  864.0, [  0.0,  91.6,  183.0,  362.0,  733.0,     0.0]),
    ("H100 PCIE",      114, 2000.0, [ 51.0,  51.0,  378.0,  756.0, 1513.0,     0.0]),
    ("H100 NVL",       132, 3900.0, [ 60.0,  60.0,  417.5,  835.5, 1670.5,     0.0]),
    ("H100",           132, 3350.0, [ 67.0,  67.0,  494.5,  989.5, 1979.0,     0.0]),
    ("H200 NVL",       132, 4800.0, [ 60.0,  60.0,  417.5,  835.5, 1670.5,     0.0]),
    ("H200",           132, 4800.0, [ 67.0,  67.0,  494.5,  989.5, 1979.0,     0.0]),
    ("GH200 HBM3E",    132, 4900.0, [ 67.0,  67.0,  494.5,  989.5, 1979.0,     0.0]),
    ("GH200",          132, 4000.0, [ 67.0,  67.0,  494.5,  989.5, 1979.0,     0.0]),
    ("B200",           148, 7700.0, [ 37.0,  75.0, 1125.0, 2250.0, 4500.0,  9000.0]),
    ("GB200",          152, 8000.0, [ 40.0,  80.0, 1250.0, 2500.0, 5000.0, 10000.0]),
    ("MI250X",         110, 1638.4, [ 47.9,  47.9,    0.0,  191.5,  191.5,     0.0]),
    ("MI210",          104, 1638.4, [ 45.3,  45.3,    0.0,  181.0,  181.0,     0.0]),
    ("MI250",          104, 1638.4, [ 45.3,  45.3,    0.0,  181.0,  181.0,     0.0]),
    ("MI300A",         228, 5300.0, [122.6, 122.6,  490.3,  980.6, 1961.2,     0.0]),
    ("MI308X",          80, 5300.0, [0.0; 6]),
    ("MI325X",         304, 6000.0, [163.4, 163.4,  653.7, 1307.4, 2614.9,     0.0]),
    ("MI300X",         304, 5300.0, [163.4, 163.4,  653.7, 1307.4, 2614.9,     0.0]),
    ("MI355X",         256, 8000.0, [ 78.6, 157.3,    0.0, 2516.6, 5033.2, 10066.3]),
    ("MI350X",         256, 8000.0, [ 72.1, 144.2,    0.0, 2306.9, 4613.7,  9227.5]),
    ("9070",            64,  640.0, [  0.0,  48.7,    0.0,  195.0,  389.0,     0.0]),
    ("9070",            56,  640.0, [  0.0,  36.1,    0.0,  145.0,  289.0,     0.0]),
];

impl Peaks {
    /// The bandwidth is the driver's, where that gives one.
    pub fn of(gpu: &Device) -> Peaks {
        let get = |name: &str| gpu.properties.get(name).copied();
        let product = gpu.product.to_ascii_uppercase();
        let mut words = Vec::from_iter(product.split([' ', '-', '/']));
        words.extend(products_of_chip(gpu));
        let fits = |(name, units, ..): &&(&str, u64, _, _)| {
            name.split(' ').all(|word| words.contains(&word))
                && get("cu_count").is_none_or(|count| count == *units)
        };
        let listed = GPUS.iter().find(fits);
        let reported = get("memory_kb_per_second").map(|kilobytes| kilobytes as f64 * 1e3);
        Peaks {
            teraflops: listed.map_or([0.0; 6], |gpu| gpu.3),
            bytes_per_second: reported.or(listed.map(|gpu| gpu.2 * 1e9)),
        }
    }

    pub fn flops_per_second(&self, precision: Precision) -> Option<f64> {
        Some(self.teraflops[precision as usize] * 1e12).filter(|&rate| rate > 0.0)
    }
}

/// AMD's driver often gives no product's name, and then the chip and its PCI id tell.
fn products_of_chip(gpu: &Device) -> &'static [&'static str] {
    let get = |name: &str| gpu.properties.get(name).copied();
    match (&*gpu.name, get("device_id"), get("num_xcc")) {
        ("gfx90a", ..) => &["MI250X", "MI250"],
        ("gfx942", Some(0x74a5 | 0x74b9), Some(8)) => &["MI325X"],
        ("gfx942", Some(0x74a0), Some(6)) => &["MI300A"],
        ("gfx942", Some(0x74a2), Some(4)) => &["MI308X"],
        ("gfx942", _, Some(8)) => &["MI300X"],
        ("gfx950", Some(0x75a3), Some(8)) => &["MI355X"],
        ("gfx950", _, Some(8)) => &["MI350X"],
        ("gfx1201", ..) => &["9070"],
        _ => &[],
    }
}
