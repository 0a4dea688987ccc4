//! What stays bounded as threads, time and versions add up. The benchmark has the full sizes.

use std::fs::{self, File, FileTimes};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::readers::listing;

use crate::support::*;

#[test]
fn many_busy_threads_share_memory_and_lose_nothing() {
    let folder = Folder::new();
    let mut command = folder.record("--strict -qt markers", marker_program("threads.c"));
    let output = succeed(command.args(["3000", "600", "200000"]));
    let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
    // They write 84 MiB between them.
    assert!(figures["shared"].as_u64().unwrap() < 64 << 10, "{figures}");
    let counts = &folder.json("info run.wavetap")["processes"][0]["counts"];
    assert_eq!(counts["markers"]["kept"], 3000 * 600 + 1);
    let summary = folder.json("summary run.wavetap").to_string();
    assert!(summary.contains(&format!("\"{}\"", "x".repeat(200_000))));
}

#[test]
fn an_idle_process_adds_ever_less_and_its_last_watermark_is_still_kept() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let mut job = Job::start(sim.apply(&mut folder.record("", Stack::current().program("idle"))));
    wait_until(|| !sim.log().dispatches.is_empty() && !folder.trace().kernels.is_empty());
    let mut watermarks = Vec::new();
    let began = folder.trace().processes[0].watermark.unwrap().0;
    wait_until(|| {
        std::thread::sleep(Duration::from_millis(40));
        watermarks.push(folder.trace().processes[0].watermark.unwrap().0);
        watermarks.last().unwrap() - began > 2_500_000_000
    });
    watermarks.dedup();
    assert!(watermarks.len() < 14, "{watermarks:?}");

    std::thread::sleep(Duration::from_millis(300));
    signal(folder.trace().processes[0].pid as i32, libc::SIGKILL);
    job.0.wait().unwrap();
    assert!(folder.trace().processes[0].watermark.unwrap().0 > *watermarks.last().unwrap());
}

fn set_age(path: &Path, days: u64) {
    let time = SystemTime::now() - Duration::from_hours(24 * days);
    let times = FileTimes::new().set_accessed(time).set_modified(time);
    File::open(path).unwrap().set_times(times).unwrap();
}

#[test]
fn the_cache_loses_only_libraries_that_no_job_can_need() {
    let folder = Folder::new();
    let cache = folder.join("cache");
    let record = || succeed(folder.record("--force", "true").env("WAVETAP_CACHE", &cache));
    record();
    let own = listing(&cache);
    let library = cache.join(only(own.iter().filter(|name| name.ends_with(".so"))));

    let loaded = format!("libwavetap-{:08x}.so", std::process::id());
    fs::copy(&library, cache.join(&loaded)).unwrap();
    let job = Job::start(folder.command("sleep").arg("600").env("LD_PRELOAD", cache.join(&loaded)));
    wait_until(|| {
        fs::read_to_string(format!("/proc/{}/maps", job.pid())).unwrap().contains(&loaded)
    });

    let expired = ["libwavetap-dead0001.so", "libwavetap-dead0001.1f.openmpi"];
    let leased = ["libwavetap-dead0002.so", "libwavetap-dead0002.1f.openmpi"];
    let foreign = ["libwavetap-mine.so", "notes.txt"];
    let planted = [expired, leased, foreign].concat();
    planted.iter().for_each(|name| fs::write(cache.join(name), "").unwrap());
    listing(&cache).iter().for_each(|name| set_age(&cache.join(name), 40));
    set_age(&cache.join(leased[0]), 20);

    record();
    let kept = own.iter().map(String::as_str).chain(leased).chain(foreign).chain([&*loaded]);
    assert_eq!(listing(&cache), sorted(kept));
    let age = library.metadata().unwrap().modified().unwrap().elapsed().unwrap_or_default();
    assert!(age < Duration::from_hours(1), "its lease is renewed");
}
