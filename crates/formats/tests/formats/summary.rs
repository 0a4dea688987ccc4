use wavetap_analysis::{Domain, Statistics};
use wavetap_formats::summary::{Medium, Scope, Summary, Unit};
use wavetap_model::{Event, Naming};

use crate::trace::*;

fn table(trace: &Trace, scope: Scope, medium: Medium) -> String {
    let statistics = &Statistics::of_trace(trace, Naming::default()).unwrap();
    Summary { statistics, scope, medium }.to_string()
}

#[test]
fn a_name_in_two_domains_has_two_rows() {
    let trace = Trace::of([
        range("add", 0, 1000),
        range("add", 0, 2000),
        Event::Kernel(kernel(1, "add", 0, 1000)),
    ]);
    let expected = "
    ROCPROFV3 SUMMARY:

    |                   NAME                   |     DOMAIN      |      CALLS      | DURATION (nsec) | AVERAGE (nsec)  | PERCENT (INC) |   MIN (nsec)    |   MAX (nsec)    |     STDDEV      |
    |------------------------------------------|-----------------|-----------------|-----------------|-----------------|---------------|-----------------|-----------------|-----------------|
    | add                                      | MARKER_API      |               2 |            3000 |       1.500e+03 |     75.000000 |            1000 |            2000 |       7.071e+02 |
    | add                                      | KERNEL_DISPATCH |               1 |            1000 |       1.000e+03 |     25.000000 |            1000 |            1000 |       0.000e+00 |

";
    assert_eq!(table(&trace, Scope::Overall, Medium::Console), expected);
}

#[test]
fn times_are_exact_in_every_unit() {
    let trace = Trace::of([range("a", 0, 50), range("a", 0, 2_000_000_000)]);
    let statistics = &Statistics::of_trace(&trace, Naming::default()).unwrap();
    let summary = Summary { statistics, scope: Scope::Overall, medium: Medium::File };
    for (unit, expected) in [
        ("nsec", "2000000050 1.000e+09 100.000000 50 2000000000 1.414e+09"),
        ("usec", "2000000.05 1.000e+06 100.000000 0.05 2000000 1.414e+06"),
        ("msec", "2000.00005 1.000e+03 100.000000 0.00005 2000 1.414e+03"),
        ("sec", "2.00000005 1.000e+00 100.000000 0.00000005 2 1.414e+00"),
    ] {
        let text = summary.in_unit(Unit::named(unit).unwrap()).to_string();
        assert!(text.contains(&format!(" DURATION ({unit}) ")), "{text}");
        let row = text.lines().find(|line| line.starts_with("| a ")).unwrap().replace('|', " ");
        assert_eq!(Vec::from_iter(row.split_whitespace().skip(3)).join(" "), expected);
    }
}

#[test]
fn a_group_is_named_in_the_title_and_an_empty_one_is_left_out() {
    let scope = Scope::Only(Domain::Kernel | Domain::Transfer);
    let title = "\nROCPROFV3 KERNEL_DISPATCH + MEMORY_COPY SUMMARY:\n";
    assert!(table(&tour(), scope, Medium::File).starts_with(title));
    assert_eq!(table(&Trace::of([range("a", 0, 1)]), scope, Medium::File), "");
}

#[test]
fn awkward_names_neither_bend_the_table_nor_reach_the_terminal() {
    let names = awkward_names();
    let trace = Trace::of(names.iter().map(|name| range(name, 0, 1)));
    let text = table(&trace, Scope::Overall, Medium::File);
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    let lines = text.lines().filter(|line| line.starts_with('|'));
    let widths: Vec<_> = lines.map(|line| line.chars().count()).collect();
    assert_eq!(widths, vec![widths[0]; names.len() + 2]);
}
