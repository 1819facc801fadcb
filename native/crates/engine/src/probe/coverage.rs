//! Adds up, over all executions, how often each line of source has run.

use std::collections::BTreeMap;
use std::sync::Arc;

use cannery_protocol::Blob;

use super::Watch;
use super::lines::lines_of_stretches;
use crate::Module;
use crate::module::decompress;
use crate::module::sections::Sections;

/// How a print begins that is meant for this, from an interpreter that watches its own lines.
pub const NOTE: &[u8] = b"\0cannery ";

#[derive(Default)]
pub struct Coverage {
    /// By hash, the bytes of each module that has DWARF, and the runs of its stretches.
    modules: BTreeMap<[u8; 32], (Blob, BTreeMap<usize, u64>)>,
    notes: BTreeMap<([u8; 32], Blob), u64>,
}

#[derive(Default)]
pub struct Covered {
    /// The runs of each line that has code, by file.
    pub lines: BTreeMap<Arc<str>, BTreeMap<u32, u64>>,
    /// How often each module, by hash, sent each note.
    pub notes: BTreeMap<([u8; 32], Blob), u64>,
}

impl Coverage {
    pub fn add(&mut self, module: &Module, watch: Watch) {
        for note in watch.notes.into_iter().flatten() {
            *self.notes.entry((module.hash, note)).or_default() += 1;
        }
        if module.has_dwarf {
            let new = || (module.bytes.clone(), BTreeMap::new());
            let (_, runs) = self.modules.entry(module.hash).or_insert_with(new);
            watch.runs.into_iter().for_each(|(it, times)| *runs.entry(it).or_default() += times);
        }
    }

    /// A line has run as often as the most-run stretch that has code of it, in each module.
    pub fn report(self) -> Covered {
        let mut covered = Covered { notes: self.notes, ..Covered::default() };
        for (bytes, runs) in self.modules.into_values() {
            let wasm = decompress(&bytes).expect("it was loaded");
            let mut most = BTreeMap::new();
            lines_of_stretches(&Sections::parse(&wasm).expect("it was loaded"), |stretch, line| {
                let times = most.entry(line).or_default();
                *times = runs.get(&stretch).copied().unwrap_or(0).max(*times);
            });
            for ((file, line), times) in most {
                *covered.lines.entry(file).or_default().entry(line).or_default() += times;
            }
        }
        covered
    }
}
