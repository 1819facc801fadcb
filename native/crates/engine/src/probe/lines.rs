//! Finds the source of each stretch of code in a module's DWARF.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use addr2line::{Context, Location};
use wasmparser::Operator;

use crate::instrument::ends_stretch;
use crate::module::sections::Sections;

/// Visits each stretch's lines, and those that they were inlined at. Debug information is optional,
/// so whatever of it is malformed is passed over.
pub fn lines_of_stretches(module: &Sections, mut visit: impl FnMut(usize, (Arc<str>, u32))) {
    let section = |id: SectionId| {
        Ok::<_, Infallible>(EndianSlice::new(module.custom(id.name()), LittleEndian))
    };
    let Ok(dwarf) = Dwarf::load(section);
    let Ok(context) = Context::from_dwarf(dwarf) else { return };
    let mut files = BTreeSet::<Arc<str>>::new();
    for (stretch, Range { start, end }) in addresses(module).into_iter().enumerate() {
        let rows = context.find_location_range(start, end).into_iter().flatten();
        // A row that began earlier runs on only because nothing ended it.
        for (address, ..) in rows.filter(|row| (start..end).contains(&row.0)) {
            let Ok(mut frames) = context.find_frames(address).skip_all_loads() else { continue };
            while let Ok(Some(frame)) = frames.next() {
                if let Some(Location { file: Some(file), line: Some(line @ 1..), .. }) =
                    frame.location
                {
                    let file = files.get(file).cloned().unwrap_or_else(|| file.into());
                    files.insert(file.clone());
                    visit(stretch, (file, line));
                }
            }
        }
    }
}

/// Where each stretch lies in the code section. An `end` is a label, so it goes with what follows.
fn addresses(module: &Sections) -> Vec<Range<u64>> {
    let address = |offset: usize| (offset - module.code_start) as u64;
    let mut ranges = Vec::new();
    for body in &module.bodies {
        let operators = body.get_operators_reader().expect("it was validated");
        let mut start = address(body.range().start);
        for (operator, offset) in operators.into_iter_with_offsets().flatten() {
            if ends_stretch(&operator) {
                let end = address(offset) + u64::from(operator != Operator::End);
                ranges.push(std::mem::replace(&mut start, end)..end);
            }
        }
    }
    ranges
}
