//! Many writers in one data set, and what it replaces.

use std::thread;

use wavetap_formats::parquet::{Draft, Writer};
use wavetap_formats::{Format, Options, convert};
use wavetap_harness::readers::listing;

use super::*;

/// Ranks with one pid, each on a host of its own.
pub fn job(ranks: u32) -> Trace {
    (0..ranks).fold(Trace::default(), |trace, index| {
        let mut process = Process { rank: Some(Rank { index, size: None }), ..process(PID) };
        process.host.name = format!("node{index}");
        trace.with(process, tour().events.remove(0))
    })
}

fn writer(draft: &Path) -> Writer<'_> {
    Writer {
        draft,
        tables: Tables::all(),
        naming: Naming::default(),
        operators: parquet::NO_OPERATORS,
    }
}

#[test]
fn parts_written_twice_and_at_once_give_the_same_files_as_one_writer() {
    let (trace, alone) = (&job(3), Written::of(&job(3)));
    let root = alone.folder.path().join("shared");
    let draft = Draft::begin(&root, [""; 0]).unwrap();
    let writer = writer(draft.path());
    thread::scope(|scope| {
        for process in trace.catalog.processes.iter().cycle().take(6) {
            scope.spawn(move || writer.write(process.id.0, trace, [process]).unwrap());
        }
    });
    assert!(!root.exists());
    draft.finish(&trace.catalog).unwrap();
    assert_eq!(files(&root), files(&alone.root));
    for file in files(&root) {
        assert!(fs::read(root.join(&file)).unwrap() == fs::read(alone.root.join(&file)).unwrap());
    }
}

#[test]
fn a_part_that_fails_or_comes_late_leaves_nothing() {
    let (folder, trace) = (TempDir::new().unwrap(), job(2));
    let root = folder.path().join("run");
    let draft = Draft::begin(&root, [""; 0]).unwrap();
    let (path, all) = (draft.path().to_owned(), &trace.catalog.processes);
    writer(&path).write(0, &trace, &all[..1]).unwrap();
    writer(&path).write(1, &Trace { damaged: true, ..job(2) }, &all[1..]).unwrap_err();
    let mut expected = job(1);
    expected.catalog.warn(DiagnosticCode::FileDamaged, "Rank 1 is damaged.");
    draft.finish(&expected.catalog).unwrap();
    writer(&path).write(1, &trace, &all[1..]).unwrap_err();

    assert_holds(&root, &expected);
    assert_eq!(files(&root), files(&Written::of(&expected).root));
    assert_eq!(listing(folder.path()), ["run"]);
}

#[test]
fn a_data_set_is_replaced_whole_or_not_at_all() {
    let Written { root, folder } = Written::of(&job(3));
    let write = |trace: &dyn Source| parquet::write(trace, &root, Tables::all(), Naming::default());
    write(&Trace { damaged: true, ..job(1) }).unwrap_err();
    assert!(write(&open(&[&root]).unwrap()).unwrap_err().to_string().contains("this is an input"));
    assert_holds(&root, &job(3));

    write(&job(1)).unwrap();
    assert_holds(&root, &job(1));
    assert_eq!(listing(&root.join("kernels")), ["rank=0"]);
    assert_eq!(listing(folder.path()), ["run.parquet"]);

    for mine in ["notes.txt", "kernels/slow.parquet", "kernels/rank=0/notes.txt"] {
        fs::write(root.join(mine), "mine").unwrap();
        let said = write(&job(2)).unwrap_err().to_string();
        assert!(said.contains(&format!("{mine} is no part of a data set")), "{said}");
        assert_holds(&root, &job(1));
        fs::remove_file(root.join(mine)).unwrap();
    }
}

#[test]
fn a_folder_that_is_not_ours_is_refused_before_any_format_is_written() {
    let output = Output(TempDir::new().unwrap());
    fs::create_dir_all(output.file("results.parquet/kernels/rank=0")).unwrap();
    let options = Options { formats: Format::Json | Format::Parquet, ..Options::default() };
    let said = convert(&job(1), &output.aim(options)).unwrap_err().to_string();
    assert!(said.contains("kernels is no part of a data set"), "{said}");
    assert_eq!(listing(output.0.path()), ["out_results.parquet"]);
}

#[test]
fn a_rank_whose_process_is_gone_is_named() {
    let written = Written::of(&job(3));
    fs::remove_dir_all(written.root.join("processes/rank=2")).unwrap();
    let trace = open(&[&written.root]).unwrap();
    assert_eq!(contents(&trace).unwrap(), contents(&job(2)).unwrap());
    let said = trace.catalog().missing().concat();
    assert!(said.contains("kernels/rank=2 has 1 rows of no known process"), "{said}");
}

#[test]
fn one_rank_opens_without_a_look_at_the_others() {
    let written = Written::of(&job(11));
    for file in files(&written.root).iter().filter(|it| it.contains('=') && !it.contains("=10/")) {
        fs::write(written.root.join(file), "damaged").unwrap();
    }
    let expected = contents(&job(11)).unwrap().split_off(10);
    let kernels = written.root.join("kernels/rank=10");
    for path in [kernels.join("10-0.parquet"), kernels] {
        let trace = open(&[path]).unwrap();
        assert_eq!(
            (contents(&trace).unwrap(), trace.catalog().missing()),
            (expected.clone(), vec![])
        );
    }
    // Together, the damaged ones are named and the sound one is used.
    let trace = open(&[&written.root]).unwrap();
    assert_eq!(contents(&trace).unwrap(), expected);
    assert!(trace.catalog().missing().concat().contains("rank=9/9-0.parquet"));
}

#[test]
fn a_data_set_is_found_in_a_folder_and_counted_once() {
    let output =
        job(2).write(Options { formats: Format::Parquet | Format::Rocpd, ..Options::default() });
    let root = output.file("results.parquet");
    assert_holds(output.0.path(), &job(2));
    let parts = Vec::from_iter(listing(&root).iter().map(|name| root.join(name)));
    assert_eq!(open(&parts).unwrap().catalog().processes.len(), 2);
}

#[test]
fn ranks_that_convert_apart_get_their_own_folders_and_ids() {
    let output = Output(TempDir::new().unwrap());
    let options =
        Options { formats: Format::Parquet.into(), has_other_ranks: true, ..Options::default() };
    for process in job(2).catalog.processes {
        let trace = Trace::default().with(process, [range("step", 1, 2)]);
        convert(&trace, &output.aim(options.clone())).unwrap();
    }
    let all = files(output.0.path());
    assert!(all.contains("out_rank0_results.parquet/ranges/rank=0/0-0.parquet"));
    assert!(all.contains("out_rank1_results.parquet/ranges/rank=1/1-0.parquet"));
}
