use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wavetap_spill::Sorter;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_is_a_stable_sort_however_little_memory_there_is(
        mut records in vec(([0..4u64, 0..4u64], vec(any::<u8>(), 0..40)), 0..200),
        memory in 1..12_000usize,
    ) {
        let mut sorter = Sorter::with_memory(memory);
        for (key, record) in &records {
            sorter.push(*key, record).unwrap();
        }
        let mut sorted = sorter.finish().unwrap();
        let next = || sorted.pop().unwrap().map(|(key, record)| (key, record.to_vec()));
        records.sort_by_key(|(key, _)| *key);
        prop_assert_eq!(Vec::from_iter(std::iter::from_fn(next)), records);
    }
}

#[test]
fn typed_records_come_back_in_a_stable_order_whether_few_or_many() {
    for count in [0, 3, 700_000] {
        let records =
            (0..count).map(|number: u64| ([number.wrapping_mul(0x9e37_79b9) % 1000], number));
        let mut sorter = wavetap_spill::RecordSorter::default();
        records.clone().for_each(|(key, number)| sorter.push(key, number).unwrap());
        let mut sorted = sorter.finish().unwrap();
        let mut expected = Vec::from_iter(records);
        expected.sort();
        assert!(std::iter::from_fn(|| sorted.pop().unwrap()).eq(expected));
    }
}
