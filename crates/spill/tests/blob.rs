use wavetap_spill::Blob;

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

#[test]
fn blobs_beyond_the_budget_share_a_few_files_and_give_them_back() {
    let before = descriptors();
    let content = |number: u32| number.to_le_bytes().repeat(30_000 + number as usize);
    let blobs = Vec::from_iter((0..1000).map(|number| Blob::new(&content(number)).unwrap()));
    assert_eq!(descriptors(), before + 2);
    let check = || {
        let mut buffer = Vec::new();
        for (number, blob) in (0..).zip(&blobs) {
            assert!(blob.read(&mut buffer).unwrap() == content(number));
        }
    };
    std::thread::scope(|threads| {
        threads.spawn(check);
        check();
    });
    drop(blobs);
    let _in_memory_again = Blob::new(&content(0)).unwrap();
    assert_eq!(descriptors(), before);
}
