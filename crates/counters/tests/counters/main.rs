//! Expressions, catalogues and passes.

mod catalogues;
mod expressions;
mod passes;

use proptest::test_runner::{Config, RngSeed};
use wavetap_counters::{Evaluator, GpuCounters, Instances, Source, blocks};
use wavetap_model::{Device, DeviceId, DeviceKind};

const ARCHITECTURES: [&str; 5] = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"];

fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn gpu(architecture: &str) -> Device {
    let (simds, waves) = if architecture.starts_with("gfx9") { (4, 8) } else { (2, 16) };
    let properties = [
        ("simd_count", 16 * simds),
        ("simd_per_cu", simds),
        ("max_waves_per_simd", waves),
        ("cu_count", 16),
        ("array_count", 4),
        ("num_shader_banks", 2),
        ("simd_arrays_per_engine", 2),
        ("wave_front_size", 64),
        ("num_xcc", if architecture == "gfx942" { 2 } else { 1 }),
    ];
    let properties = properties.map(|(name, value)| (name.into(), value)).into();
    Device {
        name: architecture.into(),
        properties,
        ..Device::unknown(DeviceId(0), DeviceKind::Gpu)
    }
}

/// A counter's total, where each event and instance has a value of its own.
fn value(gpu_counters: &GpuCounters, name: &str) -> anyhow::Result<Option<f64>> {
    let group = gpu_counters.group(&[name])?;
    let inputs = group.inputs().map(|input| {
        let Source::Event(event) = &input.source else { panic!("{input:?}") };
        let shape = blocks::shape(&event.block, gpu_counters.gpu());
        let seed = event.number * 7
            + event.accumulation as u32
            + event.block.bytes().map(u32::from).sum::<u32>();
        let size = shape.iter().map(|&(_, size)| u32::from(size)).product();
        Instances {
            shape,
            values: (0..size).map(|at| f64::from(seed * seed + at * 13 % 11)).collect(),
        }
    });
    Ok(Evaluator::new(&group).evaluate(&Vec::from_iter(inputs), &gpu_counters.gpu().properties)[0]
        .total())
}
