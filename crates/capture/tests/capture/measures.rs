//! Counters and samples, pauses, the wall clock, notes, operators and Python's frames.

use std::path::Path;

use wavetap_capture::Writer;
use wavetap_capture::ledger::{Clock, Ending, Host, LedgerEntry};
use wavetap_model::{self as model, Catalog, Event, Instance, Kind, Span};
use wavetap_wire::activity::{Activity, Kernel, Work};
use wavetap_wire::counters::{self as wire, *};
use wavetap_wire::metadata::Device;
use wavetap_wire::{Api, Metadata, Step, StepKind};

use crate::{read, read_bytes};

/// [`sample`] as format version 1 wrote it. It is never written again.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/capture/v1-measures.wavetap");

fn sample() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    let host = Host { wall_offset: 1000, ..Host::default() };
    writer.entry(&LedgerEntry::Opened { host, trace_domains: 0 });
    writer.entry(&LedgerEntry::Clock(Clock { offset: 1000, error: Some(50) }));
    writer.entry(&LedgerEntry::Began {
        process: 0,
        pid: 10,
        parent_pid: 9,
        exec_count: 0,
        time: 1,
    });
    let properties = vec![("cu_count".into(), 4)];
    let metadata = [
        Metadata::Device(Device { id: 1, is_gpu: true, properties, ..Device::default() }),
        Metadata::Counters { number: 3, group: group() },
        Metadata::Resumed(400),
        Metadata::Paused(300),
        Metadata::Paused(800),
    ];
    metadata
        .into_iter()
        .for_each(|metadata| writer.entry(&LedgerEntry::Metadata { process: 0, metadata }));
    frames(&mut writer);
    measures(&mut writer);
    writer.entry(&LedgerEntry::Ended { process: 0, time: 900, ending: Ending::Exited(0) });
    writer.entry(&LedgerEntry::Note("Only the end was kept.".into()));
    writer.entry(&LedgerEntry::Clock(Clock { offset: 1007, error: Some(60) }));
    writer.entry(&LedgerEntry::Closed);
    writer.flush().unwrap();
    writer.into_inner()
}

/// A frame's steps come after later ones.
fn frames(writer: &mut Writer<Vec<u8>>) {
    for (api, name, start, end, id) in
        [(Api::Operator, "aten::mm", 20, 30, 1), (Api::Python, "step (train.py:7)", 10, 40, 2)]
    {
        let (scope, name) = (api.scope(0), writer.name(name.as_bytes()));
        let enter = Step { kind: StepKind::Enter, scope, name, time: start, id };
        writer.steps(0, 10, &[enter, Step { kind: StepKind::Leave, name: 0, time: end, ..enter }]);
    }
}

fn group() -> Group {
    let event = |name, accumulation| {
        let event = wire::Event { block: "SQ".into(), number: 4, accumulation };
        Definition::new(name, "Waves.", Source::Event(event))
    };
    let counters = vec![
        event("WAVES", Accumulation::None),
        event("LEVEL", Accumulation::EveryFourthCycle),
        event("FINE_LEVEL", Accumulation::EveryCycle),
        Definition { unit: "byte".into(), ..Definition::new("dram__bytes", "", Source::Metric) },
        Definition::new("cu_count", "", Source::Constant),
        Definition::new("PER_CU", "", Source::Expression("reduce(WAVES,sum)/cu_count".into())),
    ];
    Group { counters, shown: vec![0, 3, 5] }
}

/// The last input could be had only if there are `bytes`.
fn counted(waves: [f64; 2], bytes: Option<f64>) -> Counted {
    use Dimension::*;
    let waves = Instances { shape: vec![(Xcc, 1), (ShaderEngine, 2)], values: waves.into() };
    let shape = [Aid, Agent, ShaderArray, Wgp, Instance].map(|dimension| (dimension, 1)).into();
    let level = Instances { shape, values: vec![1.0] };
    let inputs = vec![waves, level, 2.0.into(), bytes.map(Instances::from).unwrap_or_default()];
    Counted { group: 3, shown: 3, inputs }
}

fn measures(writer: &mut Writer<Vec<u8>>) {
    let name = writer.name(b"k");
    for (dispatch, correlation, start) in [(1, 7, 100), (2, 8, 200)] {
        let work = Work::Kernel(Kernel { name, dispatch, device: 1, ..Kernel::UNKNOWN });
        let thread = Some(10);
        writer.activity(0, &Activity { start, end: start + 50, correlation, thread, work });
    }
    let full = Sample {
        time: 120,
        launch: Some(Launch::Dispatch(1)),
        count: 5,
        offset: Some(0x40),
        instruction: Some("LDG".into()),
        source: Some("k.cu:3".into()),
        issued: Some(false),
        stall_reason: Some("long_scoreboard".into()),
    };
    let bare = Sample { time: 220, launch: Some(Launch::Call(8)), count: 1, ..Sample::default() };
    for measure in [
        Measure::Kernel { launch: Launch::Dispatch(1), counted: counted([3.0, 5.0], Some(64.0)) },
        Measure::Kernel { launch: Launch::Call(8), counted: counted([1.0, 1.0], None) },
        Measure::Device { time: 500, device: 1, counted: counted([8.0, 4.0], Some(0.5)) },
        Measure::Sample(full),
        Measure::Sample(bare),
    ] {
        writer.measure(0, &measure);
    }
}

fn stored() -> (Catalog, Vec<Event>) {
    read(Path::new(STORED)).unwrap()
}

macro_rules! stored {
    ($variant:ident) => {{
        let wanted = |event| if let Event::$variant(it) = event { Some(it) } else { None };
        Vec::from_iter(stored().1.into_iter().filter_map(wanted))
    }};
}

#[test]
fn the_stored_sample_opens_whole() {
    let (catalog, events) = stored();
    assert_eq!(events, read_bytes(&sample()).unwrap().1);
    let kinds = [Kind::Call, Kind::Kernel, Kind::Counter, Kind::Reading, Kind::Sample];
    assert_eq!(kinds.map(|kind| catalog.processes[0].kept(kind)), [2, 2, 6, 3, 2]);
}

#[test]
fn a_note_is_told_and_is_no_fault() {
    let (catalog, _) = stored();
    assert_eq!(catalog.missing(), ["Only the end was kept."]);
    assert!(catalog.is_whole());
    assert!(!read_bytes(&crate::sample()).unwrap().0.is_whole());
}

#[test]
fn the_last_pause_ends_with_the_process_and_a_jump_adds_to_the_clocks_error() {
    let process = stored().0.processes.remove(0);
    assert_eq!(process.pauses, [Span::new(300, 400), Span::new(800, 900)]);
    assert_eq!((process.host.wall_offset, process.host.wall_error), (Some(1000), Some(67)));
}

#[test]
fn frames_and_operators_are_calls() {
    let calls = stored!(Call);
    assert_eq!(
        Vec::from_iter(calls.iter().map(|it| (it.api, &*it.name, it.span, it.finished))),
        [
            (model::Api::Operator, "aten::mm", Span::new(20, 30), true),
            (model::Api::Python, "step (train.py:7)", Span::new(10, 40), true),
        ]
    );
}

#[test]
fn counters_find_their_kernels_and_are_derived() {
    let kernels = stored!(Kernel);
    let totals = |at: usize| Vec::from_iter(kernels[at].counter_totals().map(|(_, total)| total));
    assert_eq!(totals(0), [Some(8.0), Some(64.0), Some(2.0)]);
    assert_eq!(totals(1), [Some(2.0), None, Some(0.5)]);
    let [_, waves, bytes, derived] = &kernels[0].counters[..] else { panic!("{kernels:?}") };
    let second = Instance { xcc: Some(0), shader_engine: Some(1), index: None };
    assert_eq!((waves.instance, waves.value), (second, Some(5.0)));
    assert_eq!([&*waves.counter.block, &*waves.counter.description], ["SQ", "Waves."]);
    assert_eq!(bytes.counter.unit, "byte");
    assert_eq!(derived.counter.expression, "reduce(WAVES,sum)/cu_count");
}

#[test]
fn readings_and_samples_keep_their_values() {
    let readings = stored!(Reading);
    assert!(
        readings.iter().all(|it| (it.time.0, it.owner.device()) == (500, Some(model::DeviceId(1))))
    );
    assert_eq!(
        Vec::from_iter(readings.iter().map(|it| (&*it.value.counter.name, it.value.value))),
        [("WAVES", Some(12.0)), ("dram__bytes", Some(0.5)), ("PER_CU", Some(3.0))]
    );
    let [full, bare] = &stored!(Sample)[..] else { panic!("there are two") };
    assert_eq!(
        (full.time.0, full.count, full.dispatch, full.offset),
        (120, 5, Some(1), Some(0x40))
    );
    let texts = [&full.instruction, &full.source, &full.stall_reason].map(Option::as_deref);
    assert_eq!(texts, ["LDG", "k.cu:3", "long_scoreboard"].map(Some));
    assert_eq!((full.issued, bare.issued), (Some(false), None));
    assert_eq!((bare.dispatch, bare.correlation), (None, Some(model::Correlation(8))));
}
