//! Reading a span of time: it gives just what a whole read gives, and skips the chunks outside it.

use std::fs;
use std::os::unix::fs::FileExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavetap_capture::ledger::{Ending, LedgerEntry};
use wavetap_capture::{Capture, Writer};
use wavetap_model::{Event, Kind, Kinds, ProcessId, Source, Span};
use wavetap_wire::activity::{Action, Activity, Allocation, Kernel, Work};
use wavetap_wire::counters::{Measure, Sample};
use wavetap_wire::detail::{OF_NEXT_STEP, Part};
use wavetap_wire::{Api, Detail, Step, StepKind};

use crate::stored;

/// A run that is being made up, one choice at a time.
struct Run {
    writer: Writer<Vec<u8>>,
    now: u64,
    last_id: u64,
    /// For each thread, the beginnings that are open.
    open: [Vec<Step>; 2],
    started: Vec<Step>,
}

impl Run {
    fn new() -> Run {
        let writer = Writer::new(Vec::new());
        Run { writer, now: 100, last_id: 0, open: Default::default(), started: Vec::new() }
    }

    fn step(&mut self, thread: usize, kind: StepKind, scope: u16, id: u64) -> Step {
        let name = self.writer.name(format!("name {}", self.now % 7).as_bytes());
        let step = Step { kind, scope, name, time: self.now, id };
        self.writer.steps(0, thread as u32, &[step]);
        step
    }

    fn begin(&mut self, thread: usize, api: Option<Api>, domain: u16) {
        let depth = |step: Step| {
            self.open[thread].iter().filter(|open| open.place().0 == step.place().0).count()
        };
        let first = |kind, scope| Step { kind, scope, name: 0, time: 0, id: 0 };
        let step = match api {
            Some(api) => {
                let scope = api.scope(depth(first(StepKind::Enter, api.scope(0))) as u8);
                let id = if api == Api::Python { 0 } else { self.last_id };
                self.step(thread, StepKind::Enter, scope, id)
            }
            None => {
                let depth = depth(first(StepKind::Push, domain)) as u64;
                self.step(thread, StepKind::Push, domain, depth)
            }
        };
        self.open[thread].push(step);
    }

    fn end(&mut self, thread: usize, begin: Step) {
        let kind = match begin.kind {
            StepKind::Push => StepKind::Pop,
            StepKind::Start => StepKind::Stop,
            _ => StepKind::Leave,
        };
        self.step(thread, kind, begin.scope, begin.id);
    }

    fn activity(&mut self, start: u64, length: u64, thread: Option<u32>, work: Work) {
        let correlation = self.last_id;
        self.writer
            .activity(0, &Activity { start, end: start + length, correlation, thread, work });
    }

    fn act(&mut self, action: u8, thread: usize, amount: u64) {
        // Some steps share a time.
        self.now += amount % 4;
        self.last_id += u64::from(action < 17);
        let name = self.writer.name(format!("function {}", amount % 5).as_bytes());
        let kernel = Work::Kernel(Kernel { name, dispatch: self.now, ..Kernel::UNKNOWN });
        match action {
            0..=1 => self.begin(thread, None, action.into()),
            2 => self.begin(thread, Some(Api::HipRuntime), 0),
            3 => self.begin(thread, Some(Api::Python), 0),
            4..=7 => self.open[thread].pop().into_iter().for_each(|it| self.end(thread, it)),
            // Its end is lost.
            8 => drop(self.open[thread].pop_if(|_| amount < 20)),
            9 => {
                let start = self.step(thread, StepKind::Start, 0, self.last_id);
                self.started.push(start);
            }
            10 => self.started.pop().into_iter().for_each(|it| self.end(thread, it)),
            11 if amount < 8 => {
                self.step(thread, StepKind::Exit, 0, 0);
                self.open[thread].clear();
            }
            11 => drop(self.step(thread, StepKind::Mark, 0, 0)),
            12 => {
                let scope = Api::HipRuntime.scope(0);
                self.writer.detail(0, thread as u32, &Detail { scope, part: Part::Result(amount) });
            }
            13 => {
                let signature = self.writer.name(b"n|long|unsigned");
                let part = Part::Arguments { signature, values: &[amount as u8] };
                self.writer.detail(0, thread as u32, &Detail { scope: OF_NEXT_STEP, part });
            }
            14 => {
                let call = Work::Call { api: Api::CudaRuntime, name };
                self.activity(self.now, amount, Some(thread as u32), call);
            }
            15 => self.activity(self.now - amount, 5, Some(thread as u32), Work::Launch),
            16 => {
                let sample = Sample { time: self.now, count: 1, ..Sample::default() };
                self.writer.measure(0, &Measure::Sample(sample));
            }
            17 => self.activity(self.now + amount, amount, None, kernel),
            18 => {
                let start = self.now + 2 * amount;
                let timed = Activity { start, end: 0, correlation: 0, thread: None, work: kernel };
                self.writer.activity(0, &timed.untimed());
            }
            19 => {
                let action = Action::Allocate;
                let memory =
                    Allocation { action, device: None, address: 1, bytes: None, stream: None };
                self.activity(self.now + amount, 0, None, Work::Allocation(memory));
            }
            _ => self.writer.flush().unwrap(),
        }
    }

    fn open(mut self) -> (Capture, tempfile::NamedTempFile) {
        self.writer.entry(&LedgerEntry::Ended {
            process: 0,
            time: self.now + 5,
            ending: Ending::Gone,
        });
        self.writer.flush().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, self.writer.into_inner()).unwrap();
        (Capture::open(file.path()).unwrap(), file)
    }
}

fn read_during(capture: &Capture, process: ProcessId, kinds: Kinds, span: Span) -> Vec<Event> {
    let mut events = Vec::new();
    let mut keep = |batch: &[Event]| {
        events.extend(batch.iter().filter(|event| event.span().touches(span)).cloned());
        Ok(())
    };
    capture.read_during(process, kinds, span, &mut keep).unwrap();
    events
}

fn assert_agrees_with_a_whole_read(capture: &Capture, windows: &[(Kinds, Span)]) {
    for process in &capture.catalog().processes {
        let all = read_during(capture, process.id, Kinds::all(), Span::ALL);
        for &(kinds, span) in windows {
            let is_wanted = |it: &&Event| kinds.contains(it.kind()) && it.span().touches(span);
            let expected = Vec::from_iter(all.iter().filter(is_wanted).cloned());
            let found =
                read_during(capture, process.id, kinds | Kind::Detail | Kind::Counter, span);
            assert_eq!(found, expected, "{span:?}");
        }
        let timed = all.iter().filter(|event| event.is_timed()).map(Event::span);
        assert_eq!(capture.extent(process.id).unwrap(), timed.reduce(Span::union));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_window_has_the_events_of_a_whole_read(
        choices in vec((0..23u8, 0..2usize, 0..60u64), 0..300),
        windows in vec((any::<u16>(), any::<bool>(), 80..600u64, 0..20u64), 12),
    ) {
        let mut run = Run::new();
        choices.into_iter().for_each(|(action, thread, amount)| run.act(action, thread, amount));
        let window = |(bits, is_all, start, length)| {
            let kinds = if is_all { Kinds::all() } else { Kinds::from_u16_truncated(bits) };
            (kinds, Span::new(start, start + length))
        };
        let windows = Vec::from_iter(windows.into_iter().map(window));
        assert_agrees_with_a_whole_read(&run.open().0, &windows);
    }
}

#[test]
fn stored_captures_have_windows_too() {
    let window = |start| (Kinds::all(), Span::new(start, start + 10));
    let windows = Vec::from_iter((0..2500).step_by(10).map(window));
    for name in ["v1", "v1-domains", "v1-errors", "v1-measures", "v2"] {
        let capture = Capture::open(&stored(&format!("{name}.wavetap"))).unwrap();
        assert_agrees_with_a_whole_read(&capture, &windows);
    }
}

#[test]
fn more_unpaired_steps_than_a_header_holds_are_found_in_the_payload() {
    let mut run = Run::new();
    for action in [9, 0, 10] {
        (0..3000).for_each(|_| run.act(action, 0, 1));
        run.writer.flush().unwrap();
    }
    let windows = [50, 200, 4000, 9050].map(|time| (Kinds::all(), Span::new(time, time)));
    assert_agrees_with_a_whole_read(&run.open().0, &windows);
}

/// The middle of the file is cut out from under the open capture, so to read any of it would show.
#[test]
fn a_window_inside_a_long_range_needs_only_its_own_chunks_and_the_ranges_ends() {
    let mut run = Run::new();
    run.begin(0, None, 0);
    for _ in 0..100 {
        [1, 2, 12, 4, 17, 4, 20].into_iter().for_each(|action| run.act(action, 0, 1));
    }
    run.act(4, 0, 1);
    let (capture, file) = run.open();
    let process = ProcessId(0);
    let window = Span::new(750, 757);
    let expected = read_during(&capture, process, Kinds::all(), window);
    let extent = capture.extent(process).unwrap();
    assert!(expected.iter().any(|event| Some(event.span()) == extent), "{expected:?}");

    let length = file.as_file().metadata().unwrap().len();
    file.as_file().write_all_at(&vec![0; length as usize / 2], length / 4).unwrap();
    assert_eq!(read_during(&capture, process, Kinds::all(), window), expected);
    assert_eq!(capture.extent(process).unwrap(), extent);
}
