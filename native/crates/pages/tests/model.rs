//! A `PageMap` behaves as a plain array of bytes, through writes and copies.

use cannery_pages::{Extent, PAGE_SIZE, PageMap, Patch, Version};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SIZE: usize = 300 * PAGE_SIZE;

fn write() -> impl Strategy<Value = (usize, usize, u8)> {
    (prop_oneof![0..3 * PAGE_SIZE, 0..SIZE - 10_000], 0..10_000usize, 0..3u8)
}

fn content(map: &PageMap) -> Vec<u8> {
    let mut bytes = vec![0xff; SIZE];
    map.read(0, &mut bytes);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default()
    })]

    #[test]
    fn versions_match_their_models(steps in prop::collection::vec((any::<usize>(), write()), 1..12)) {
        let mut versions = vec![(PageMap::default(), vec![0; SIZE])];
        for (parent, (offset, length, byte)) in steps {
            let (mut map, mut model) = versions[parent % versions.len()].clone();
            // Hashing first shows up a digest that a write fails to forget.
            map.digest();
            map.write(offset as u64, &vec![byte; length]);
            model[offset..offset + length].fill(byte);
            versions.push((map, model));
        }
        let (last, last_model) = versions.last().unwrap();
        for (map, model) in &versions {
            prop_assert!(content(map) == *model);
            prop_assert_eq!(map.digest() == last.digest(), model == last_model);

            let mut patched = last_model.clone();
            map.for_each_change_from(last, |Extent { first, pages, .. }| {
                patched.as_chunks_mut().0[first as usize..][..pages.len()].copy_from_slice(pages);
            });
            prop_assert!(patched == *model);
        }
    }
}

#[test]
fn the_digest_ignores_history() {
    let (mut direct, mut detour) = (PageMap::default(), PageMap::default());
    direct.write(7, b"x");
    detour.write(400 << 30, b"far");
    detour.digest();
    detour.write(7, b"x");
    detour.write(400 << 30, &[0; 3]);
    assert_eq!(direct.digest(), detour.digest());
}

#[test]
fn a_comparison_visits_only_what_changed() {
    let mut old = PageMap::default();
    old.write(0, &vec![1; SIZE]);
    let mut new = old.clone();
    new.write(5 * PAGE_SIZE as u64 - 1, &[2, 2]);
    let mut visited = Vec::new();
    new.for_each_change_from(&old, |extent| visited.push(extent.first));
    assert_eq!(visited, [4, 5]);
}

#[test]
fn memories_that_were_written_apart_can_share_what_is_alike() {
    let (mut one, mut other) = (PageMap::default(), PageMap::default());
    one.write(0, &vec![1; SIZE]);
    other.write(0, &vec![1; SIZE - PAGE_SIZE]);
    other.write(5 * PAGE_SIZE as u64, &[2]);
    let before = content(&other);
    other.share_with(&one);
    let mut unshared = Vec::new();
    other.for_each_change_from(&one, |extent| unshared.push(extent.first));
    assert_eq!(unshared, [5, 299]);
    assert!(content(&other) == before);
}

#[test]
fn a_version_knows_copies_and_misses_no_write() {
    for size in [0, 1, SIZE] {
        let mut only_owner = PageMap::default();
        only_owner.write(0, &vec![1; size]);
        let version = Version::of(&only_owner);
        assert!(version.is(&only_owner.clone()));
        only_owner.write(0, &[2]);
        assert!(!version.is(&only_owner));
    }
}

#[test]
fn a_patch_holds_only_what_was_written() {
    let mut old = PageMap::default();
    old.write(0, &vec![1; SIZE]);
    let mut new = old.clone();
    new.write(5 * PAGE_SIZE as u64 - 1, &[2, 2]);
    let patch = Patch::between(&old, &new);
    patch.apply(&mut old);
    assert_eq!((patch.bytes(), old.digest()), (2 * PAGE_SIZE, new.digest()));
}
