//! A `PageMap` behaves as a plain array of bytes, through forks, checkpoints, merges and reopening.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use cannery_pages::{Extent, PAGE_SIZE, PageMap};
use cannery_storage::catch_damage;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Rig, bytes_of, new_folder, noise};

const SIZE: usize = 200 * PAGE_SIZE;
const MEMORIES: usize = 3;

#[derive(Clone, Debug)]
struct Write {
    memory: usize,
    offset: usize,
    length: usize,
    byte: u8,
}

#[derive(Clone, Debug)]
enum Step {
    Write(Write),
    /// Any version that there has been, also one from before a merge, takes a memory's place.
    Fork {
        version: usize,
        onto: usize,
    },
    Checkpoint {
        meanwhile: Vec<Write>,
    },
    Reopen,
}

fn write() -> impl Strategy<Value = Write> {
    let offset = prop_oneof![0..3 * PAGE_SIZE, 0..SIZE / 2];
    let length = prop_oneof![30 => 0..3 * PAGE_SIZE, 1 => 0..SIZE / 2];
    (0..MEMORIES, offset, length, 0..3u8).prop_map(|(memory, offset, length, byte)| Write {
        memory,
        offset,
        length,
        byte,
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => write().prop_map(Step::Write),
        1 => (any::<usize>(), 0..MEMORIES).prop_map(|(version, onto)| Step::Fork { version, onto }),
        8 => prop::collection::vec(write(), 0..3).prop_map(|meanwhile| Step::Checkpoint { meanwhile }),
        1 => Just(Step::Reopen),
    ]
}

impl Write {
    fn apply(&self, memories: &mut [PageMap], models: &mut [Vec<u8>]) {
        memories[self.memory].write(self.offset as u64, &vec![self.byte; self.length]);
        models[self.memory][self.offset..][..self.length].fill(self.byte);
    }
}

fn unstored(bytes: &[u8]) -> PageMap {
    let mut memory = PageMap::default();
    memory.write(0, bytes);
    memory
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_version_matches_its_model(steps in prop::collection::vec(step(), 1..90)) {
        let (_root, folder) = new_folder();
        let mut rig = Rig::open(&folder).unwrap();
        let mut models = vec![noise(1, SIZE), noise(1, SIZE), vec![0; SIZE]];
        rig.memories = models.iter().map(|model| unstored(model)).collect();
        let mut versions = vec![(PageMap::default(), vec![0; SIZE])];
        for step in steps {
            match step {
                Step::Write(write) => {
                    write.apply(&mut rig.memories, &mut models);
                    versions.push((rig.memories[write.memory].clone(), models[write.memory].clone()));
                }
                Step::Fork { version, onto } => {
                    (rig.memories[onto], models[onto]) = versions[version % versions.len()].clone();
                }
                Step::Checkpoint { meanwhile } => rig.checkpoint_while(|memories| {
                    meanwhile.iter().for_each(|write| write.apply(memories, &mut models));
                }),
                Step::Reopen => {
                    rig.checkpoint();
                    drop(rig);
                    rig = Rig::open(&folder).unwrap();
                }
            }
            prop_assert!(rig.last.overlay_count() <= 16);
            for (memory, model) in rig.memories.iter().zip(&models) {
                prop_assert!(bytes_of(memory, SIZE) == *model);
            }
        }

        versions.extend(rig.memories.into_iter().zip(models));
        for ((memory, model), (other, patched)) in versions.iter().zip(versions.iter().rev()) {
            let plain = unstored(model);
            prop_assert!(bytes_of(memory, SIZE) == *model);
            prop_assert_eq!((memory.digest(), memory.page_count()), (plain.digest(), plain.page_count()));

            let mut patched = patched.clone();
            memory.for_each_change_from(other, |Extent { first, pages, .. }| {
                patched.as_chunks_mut().0[first as usize..][..pages.len()].copy_from_slice(pages);
            });
            prop_assert!(patched == *model);
        }
    }
}

#[test]
fn merges_bound_the_number_of_overlays_and_then_their_waste() {
    let (_root, folder) = new_folder();
    let mut rig = Rig::open(&folder).unwrap();
    rig.memories = vec![unstored(&noise(0, SIZE))];
    let (mut counts, mut sizes) = (Vec::new(), Vec::new());
    for round in 1..=60 {
        let pages = if round <= 30 { 1 } else { 20 };
        rig.memories[0]
            .write(u64::from(round) * PAGE_SIZE as u64, &noise(round, pages * PAGE_SIZE));
        rig.checkpoint();
        counts.push(rig.last.overlay_count());
        sizes.push(rig.last.bytes());
    }
    assert_eq!(counts[14..18], [15, 16, 2, 3]);
    assert!(counts[30..].contains(&1));
    assert!(sizes.into_iter().all(|bytes| bytes < SIZE as u64 * 14 / 10));
    assert!(fs::read_dir(folder.join("checkpoints")).unwrap().count() <= 10);
}

#[test]
fn pages_that_memories_have_in_common_are_stored_once_also_after_a_merge() {
    let (_root, folder) = new_folder();
    let mut rig = Rig::open(&folder).unwrap();
    rig.memories = vec![unstored(&noise(0, SIZE)); 20];
    for (number, memory) in (1..).zip(&mut rig.memories) {
        memory.write(0, &[number]);
    }
    rig.checkpoint();
    let alone = rig.last.folder.with_file_name("alone");
    let contents = crate::support::contents(&rig.memories);
    let merged = cannery_storage::write_checkpoint(&Default::default(), &alone, None, &contents);
    for bytes in [rig.last.bytes(), merged.unwrap().bytes()] {
        assert_eq!(bytes / PAGE_SIZE as u64, 199 + 20);
    }
}

fn newest_overlay(rig: &Rig) -> PathBuf {
    rig.last.folder.join(rig.memories[0].layers().last().unwrap().file.name())
}

/// Too large to be checked whole on opening.
#[test]
fn damage_met_while_reading_is_never_data_and_the_next_opening_falls_back() {
    let (_root, folder) = new_folder();
    let mut rig = Rig::open(&folder).unwrap();
    rig.log(b"what wrote it");
    rig.memories = vec![unstored(&vec![7; 260 << 20])];
    rig.checkpoint();
    let overlay = newest_overlay(&rig);
    drop(rig);
    File::options().write(true).open(&overlay).unwrap().write_all_at(&[8], 5 << 20).unwrap();

    let rig = Rig::open(&folder).unwrap();
    assert_eq!(catch_damage(|| rig.memories[0].page(0)[0]).unwrap(), 7);
    let error = catch_damage(|| rig.memories[0].page(5 * 256)[0]).unwrap_err().to_string();
    assert!(error.contains("is damaged: chunk 5 of"), "{error}");
    drop(rig);

    let rig = Rig::open(&folder).unwrap();
    assert_eq!((rig.passed_over, rig.records), (vec![error], vec![b"what wrote it".to_vec()]));
    assert!(folder.join("damaged/checkpoint-1").join(overlay.file_name().unwrap()).exists());
}
