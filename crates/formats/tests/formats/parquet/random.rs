//! Made-up processes with extreme values.

use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;

use super::*;

fn number() -> impl Strategy<Value = u64> {
    prop_oneof![0..20u64, any::<u64>(), Just(u64::MAX), Just(1 << 63)]
}

fn event() -> impl Strategy<Value = Event> {
    let numbers = ([number(), number()], of(number()), of(number()), of(any::<u32>()));
    (0..4, ".{0,6}", numbers).prop_map(|(kind, name, ([start, end], large, id, small))| {
        let origin = Origin { correlation: id.map(Correlation), thread: small.map(Tid) };
        match kind {
            0 => range(&name, start, end),
            1 => {
                let detail =
                    large.map(|_| CallDetail { result: large, ..CallDetail::default() }.into());
                Event::Call(Call { detail, ..call(Api::CudaDriver, &name, start, end) })
            }
            2 => Event::Kernel(Kernel {
                origin,
                grid: large.map(|side| [side, start, end]),
                lds: small,
                range: id.map(|_| name.as_str().into()),
                ..kernel(small.unwrap_or(0), &name, start, end)
            }),
            _ => Event::Transfer(Transfer {
                origin,
                bytes: large,
                ..transfer(Direction::DeviceToHost, [GPU, CPU], start, end)
            }),
        }
    })
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn any_trace_comes_back(processes in vec((of(0..2u32), vec(event(), 0..60)), 1..4)) {
        let trace = (1..).zip(processes).fold(Trace::default(), |trace, (pid, (rank, events))| {
            let rank = rank.map(|index| Rank { index, size: None });
            trace.with(Process { rank, ..process(pid) }, events)
        });
        assert_holds(&Written::of(&trace).root, &trace);
    }
}
