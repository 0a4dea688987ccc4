use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use wavetap_counters::preset::{self, Bound, Tally};
use wavetap_counters::{
    Evaluator, Fit, Instances, Library, RequestedCounter, Source, blocks, plan,
};
use wavetap_model::Device;

use crate::{ARCHITECTURES, gpu, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_split_has_each_counter_once_and_fits(
        architecture in select(&ARCHITECTURES[..]),
        picks in prop::collection::vec(any::<Index>(), 1..40),
    ) {
        let gpu_counters = Library::default().gpu_counters(&gpu(architecture));
        let all = Vec::from_iter(gpu_counters.definitions().map(|counter| counter.name.as_str()));
        let names = Vec::from_iter(BTreeSet::from_iter(picks.iter().map(|pick| *pick.get(&all))));
        let passes = gpu_counters.split(&names).unwrap();
        prop_assert_eq!(gpu_counters.check_fit(&names).is_ok(), passes.len() == 1);
        let mut joined = passes.concat();
        joined.sort();
        prop_assert_eq!(joined, names);
        for pass in passes {
            let mut used = BTreeMap::<_, usize>::new();
            for input in gpu_counters.group(&pass).unwrap().inputs() {
                let Source::Event(event) = &input.source else { panic!() };
                *used.entry(event.block.clone()).or_default() += 1 + input.name.matches("accumulate").count();
            }
            prop_assert!(used.iter().all(|(block, &count)| Some(count) <= blocks::limit(block)));
        }
    }
}

#[test]
fn the_preset_takes_two_passes_everywhere() {
    for architecture in ARCHITECTURES {
        let sets = [RequestedCounter::list(&[preset::NAME]).unwrap()];
        let (request, warnings) =
            plan(&Library::default(), &[(&gpu(architecture), 1)], &sets, Fit::Split).unwrap();
        let shown: usize = request.groups.iter().map(|group| group.shown.len()).sum();
        let expected = if architecture.starts_with("gfx9") { 6 } else { 5 };
        assert_eq!(
            (request.passes().len(), shown, warnings.len()),
            (2, expected, 0),
            "{architecture}"
        );
    }
}

#[test]
fn a_request_to_memory_has_its_architectures_size() {
    // The events that one of the widest requests raises.
    for (architecture, name, raised, bytes) in [
        ("gfx90a", preset::READ, "TCC_EA_RDREQ", 64.0),
        ("gfx942", preset::READ, "TCC_EA0_RDREQ TCC_BUBBLE", 128.0),
        ("gfx950", preset::READ, "TCC_EA0_RDREQ TCC_EA0_RDREQ_128B", 128.0),
        ("gfx1100", preset::READ, "GL2C_EA_RDREQ_128B", 128.0),
        ("gfx1201", preset::READ, "GL2C_EA_RDREQ_256B", 256.0),
        ("gfx950", preset::WRITTEN, "TCC_EA0_WRREQ TCC_EA0_WRREQ_64B", 64.0),
        ("gfx1201", preset::WRITTEN, "GL2C_EA_WRREQ", 256.0),
    ] {
        let gpu = gpu(architecture);
        let group = Library::default().gpu_counters(&gpu).group(&[name]).unwrap();
        let times = |event: &str| raised.split(' ').filter(|&own| own == event).count() as f64;
        let inputs =
            Vec::from_iter(group.inputs().map(|input| Instances::from(times(&input.name))));
        let found = Evaluator::new(&group).evaluate(&inputs, &gpu.properties)[0].total();
        assert_eq!(found, Some(bytes), "{name} on {architecture}");
    }
}

#[test]
fn a_partition_is_not_held_to_the_whole_gpus_peak() {
    for (architecture, product, dies, peak) in [
        ("gfx942", 0x74a1, 8, Some(5300e9)),
        ("gfx942", 0x74a1, 4, None),
        ("gfx942", 0x74a2, 4, Some(5300e9)),
        ("gfx942", 0x74a2, 1, None),
        ("gfx942", 0x74b9, 8, Some(6000e9)),
        ("gfx950", 0x75a0, 8, Some(8000e9)),
        ("gfx950", 0x75a0, 2, None),
    ] {
        let mut gpu = gpu(architecture);
        gpu.product.clear();
        gpu.properties.remove("cu_count");
        gpu.properties.extend([("device_id".into(), product), ("num_xcc".into(), dies)]);
        assert_eq!(
            wavetap_model::Peaks::of(&gpu).bytes_per_second,
            peak,
            "{product:#x} with {dies}"
        );
    }
}

#[test]
fn a_gpu_that_lacks_a_counter_goes_without_unless_it_was_named() {
    let (integrated, big) = (gpu("gfx1036"), Device { kind_index: 1, ..gpu("gfx942") });
    let planned = |words: &str| {
        let sets = [RequestedCounter::list(&[words]).unwrap()];
        plan(&Library::default(), &[(&integrated, 1), (&big, 2)], &sets, Fit::Whole)
    };
    let (request, warnings) = planned("SQ_WAVES,GPU_UTIL").unwrap();
    assert_eq!(Vec::from_iter(request.plans.iter().map(|plan| plan.groups[0])), [None, Some(0)]);
    assert_eq!(warnings, ["GPU 0 (gfx1036) lacks SQ_WAVES, GPU_UTIL."]);
    assert!(
        planned("SQ_WAVES:device=1,device=0")
            .unwrap_err()
            .to_string()
            .starts_with("GPU 0 (gfx1036) has no")
    );
    assert!(planned("SQ_WAVS").unwrap_err().to_string().contains("Near matches: SQ_WAVES"));
}

#[test]
fn the_verdict_needs_figures_that_settle_it() {
    use preset::{MATRIX, READ, VECTOR, WRITTEN};
    // Each launch takes a microsecond, in which the memory could move 1,000 bytes.
    for (launches, bound) in [
        (&[&[(READ, 400.0), (WRITTEN, 400.0), (VECTOR, 70.0)][..]][..], Some(Bound::Memory)),
        (&[&[(READ, 400.0), (VECTOR, 5.0)], &[(WRITTEN, 400.0)]], Some(Bound::Memory)),
        (&[&[(READ, 700.0), (WRITTEN, 0.0), (VECTOR, 5.0), (MATRIX, 90.0)]], Some(Bound::Compute)),
        (&[&[(VECTOR, 100.0)], &[(VECTOR, 40.0)]], Some(Bound::Compute)),
        (&[&[(READ, 100.0), (WRITTEN, 100.0), (VECTOR, 30.0)]], Some(Bound::Latency)),
        (&[&[(READ, 100.0), (VECTOR, 30.0)]], None),
        (&[&[(MATRIX, 90.0)]], Some(Bound::Compute)),
        (&[&[(READ, 100.0), (WRITTEN, 100.0), (MATRIX, 5.0)]], None),
    ] {
        let mut tally = Tally::default();
        for values in launches {
            tally.add(Some(1000), |name| {
                values.iter().find(|value| value.0 == name).map(|value| value.1)
            });
        }
        assert_eq!(tally.figures(Some(1e9)).bound(), bound, "{launches:?}");
    }
}

/// The figures are an H200's, for bank conflicts, a loop in L2, a loop of `exp2`, and a large product.
#[test]
fn the_verdict_names_the_busiest_unit() {
    use preset::{ISSUE, L1, L2, MATRIX, MEMORY, SPECIAL, VECTOR};
    for (values, bound, unit) in [
        (&[(L1, 100.0), (VECTOR, 5.0)][..], Bound::Memory, "L1 and shared memory"),
        (&[(L2, 84.0), (L1, 26.0), (VECTOR, 27.0)], Bound::Memory, "L2"),
        (
            &[(SPECIAL, 99.0), (VECTOR, 99.0), (ISSUE, 13.0)],
            Bound::Compute,
            "special function units",
        ),
        (&[(L1, 94.0), (MATRIX, 93.0), (VECTOR, 20.0)], Bound::Compute, "matrix units"),
        (&[(L1, 31.0), (VECTOR, 20.0)], Bound::Latency, "L1 and shared memory"),
    ] {
        let mut tally = Tally::default();
        let all = || values.iter().chain(&[(MEMORY, 1.0)]);
        tally.add(Some(1000), |name| all().find(|it| it.0 == name).map(|it| it.1));
        let figures = tally.figures(None);
        assert_eq!((figures.bound(), figures.busiest.unwrap().name), (Some(bound), unit));
    }
}
