//! rocmProfileData's databases.

use std::fs::File;
use std::process::Command;

use tempfile::NamedTempFile;
use wavetap_harness::corpus;
use wavetap_harness::readers::rows;
use wavetap_model::*;

use crate::rocpd::read::{Read, copy, made, refusal, totals};

const MATMUL: &str = "rpd/matmul/matmul_result.rpd";
const PYTORCH: &str = "rpd/pytorch-autograd/mytrace.rpd.gz";

#[test]
fn every_database_has_the_events_of_its_own_views() {
    let Some(corpus) = corpus() else { return };
    let unpacked = NamedTempFile::new().unwrap();
    let mut gzip = Command::new("gzip");
    gzip.arg("-dc").arg(corpus.join(PYTORCH)).stdout(File::create(&unpacked).unwrap());
    assert!(gzip.status().unwrap().success());
    for (name, plain) in [(MATMUL, copy(&corpus.join(MATMUL))), (PYTORCH, unpacked)] {
        let (read, plain) = (Read::of(&corpus.join(name)), plain.path());
        assert_eq!(read.totals(Kind::Call | Kind::Marker), totals(plain, "api"));
        let is_kernel = "opType IN ('KernelExecution', 'Task')";
        assert_eq!(read.totals(Kind::Kernel), totals(plain, &format!("op WHERE {is_kernel}")));
        assert_eq!(
            read.totals(Kind::Transfer),
            totals(plain, &format!("op WHERE NOT {is_kernel}"))
        );
        assert_eq!(read.totals(Kind::Reading)[0], totals(plain, "rocpd_monitor")[0]);
        let bytes: u64 = read.transfers().filter_map(|copy| copy.bytes).sum();
        let sql = "SELECT sum(size) FROM rocpd_copyapi JOIN rocpd_api_ops ON api_id = api_ptr_id";
        assert_eq!(rows(plain, sql)[0][0], bytes);
        if name == PYTORCH {
            let operators = read.calls().filter(|call| call.api == Api::Operator).count();
            assert_eq!(rows(plain, "SELECT count(*) FROM ext_autogradapi")[0][0], operators);
            assert!(read.markers().any(|marker| marker.name.as_str() == "execute_model"));
        }
    }
}

#[test]
fn work_has_its_call_and_its_sizes() {
    let Some(corpus) = corpus() else { return };
    let read = Read::of(&corpus.join(MATMUL));
    let call =
        |origin: Origin| read.calls().find(|call| Some(call.correlation) == origin.correlation);
    let shown =
        read.kernels().take(2).map(|k| (call(k.origin).unwrap().name.as_str(), k.grid.unwrap()));
    let expected = [("hipExtModuleLaunchKernel", [1792, 782, 1]), ("hipLaunchKernel", [128, 2, 1])];
    assert_eq!(Vec::from_iter(shown), expected);
    let copy = read.transfers().next().unwrap();
    assert_eq!((copy.direction, copy.bytes), (Direction::HostToDevice, Some(2_000_000_000)));
    assert_eq!((copy.from.device, copy.to.device), (DeviceId(0), DeviceId(2)));
    assert_eq!(copy.stream, Some(StreamId(0)));
    let malloc = read.calls().find(|call| call.name.as_str() == "hipMalloc").unwrap();
    let size = &malloc.detail.as_ref().unwrap().arguments[1];
    assert_eq!((size.name.as_str(), &*size.value), ("size", "0x77400000"));
}

/// Schema 1, with none of the tables that can be done without but the links.
const OLDEST: &str = "
    CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
    INSERT INTO rocpd_string VALUES (1, ''), (2, 'hipLaunchKernel'), (3, 'UserMarker'), (4, 'step'),
        (5, 'aten::mm, seq = 3, sizes = [[1, 2], [2, 3]]'), (6, 'KernelExecution'), (7, 'k()');
    CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
    INSERT INTO rocpd_api VALUES (1, 7, 7, 1, 9, 3, 4), (2, 7, 7, 2, 8, 3, 5), (3, 9, 9, 3, 4, 2, 1);
    CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId, start, end, description_id, opType_id);
    INSERT INTO rocpd_op VALUES (1, 0, 10, 20, 7, 6), (2, 0, 20, 30, 7, 6);
    CREATE TABLE rocpd_api_ops (api_id, op_id);
    INSERT INTO rocpd_api_ops VALUES (3, 1), (3, 1);";

#[test]
fn work_goes_to_the_process_of_its_call_or_else_to_the_first() {
    let read = Read::of(made(OLDEST).path());
    let kinds = read.events.iter().map(|events| Vec::from_iter(events.iter().map(Event::kind)));
    let expected = [vec![Kind::Marker, Kind::Call, Kind::Kernel], vec![Kind::Call, Kind::Kernel]];
    assert_eq!(Vec::from_iter(kinds), expected);
    assert_eq!(read.catalog.processes[1].span, Span::new(3, 20));
    let operator = read.calls().next().unwrap();
    assert_eq!((operator.api, operator.name.as_str()), (Api::Operator, "aten::mm"));
    assert_eq!(&*operator.detail.as_ref().unwrap().arguments[1].value, "[[1, 2], [2, 3]]");
}

#[test]
fn schema_3_has_its_own_table_of_arguments_and_has_counters() {
    let additions = "
        CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string);
        INSERT INTO rocpd_ustring VALUES (4, 'epoch'), (5, 'aten::add');
        INSERT INTO rocpd_string VALUES (8, 'SQ_WAVES');
        CREATE TABLE rocpd_counter AS SELECT 1 AS op_id, 8 AS name_id, 2.5 AS value;
        CREATE TABLE rocpd_kernelapi (api_ptr_id INTEGER PRIMARY KEY, stream,
            gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ);
        INSERT INTO rocpd_kernelapi VALUES (3, '0x7f00', 512, 1, 1, 256, 1, 1)";
    let read = Read::of(made(&[OLDEST, additions].concat()).path());
    assert_eq!(read.markers().next().unwrap().name.as_str(), "epoch");
    let kernel = read.kernels().last().unwrap();
    assert_eq!((kernel.grid, kernel.stream), (Some([512, 1, 1]), Some(StreamId(1))));
    let values = kernel.counter_totals().map(|(counter, value)| (counter.name.as_str(), value));
    assert_eq!(Vec::from_iter(values), [("SQ_WAVES", Some(2.5))]);
}

#[test]
fn a_schema_that_takes_away_is_refused_by_its_number() {
    let changes = "
        CREATE TABLE rocpd_metadata AS SELECT 'schema_version' AS tag, '4' AS value;
        ALTER TABLE rocpd_op DROP COLUMN gpuId";
    assert_eq!(
        refusal(made(&[OLDEST, changes].concat()).path()),
        "cannot read .rpd schema version 4 (wavetap knows 1 to 3): rocpd_op has no column gpuId"
    );
}
