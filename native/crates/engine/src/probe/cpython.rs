//! Reads CPython's stack out of a canister's heap, as a debugger would from another process.
//!
//! CPython 3.13 begins its runtime state with a table of where its structures keep their fields
//! (`_Py_DebugOffsets`). The heap is the canister's, so nothing read from it is trusted.

use crate::module::active_segments;
use crate::module::sections::Sections;
use crate::state::Memory;

const COOKIE: &[u8] = b"xdebugpy";
const VERSION: u32 = 0x030d;
const TABLE_WORDS: usize = 71;
/// The owner of the frame that marks an entry from C, and has no function.
const OWNED_BY_C: u8 = 3;
const MAX_FRAMES: usize = 10_000;
const MAX_NAME: u32 = 200;

/// An address, and then offsets.
#[derive(Clone, Copy)]
pub struct Interpreter {
    first_interpreter: u32,
    first_thread: u32,
    current_frame: u32,
    previous: u32,
    code: u32,
    owner: u32,
    file: u32,
    qualified_name: u32,
    text_flags: u32,
    text_length: u32,
    ascii_text: u32,
}

/// Enough of the innermost frame to tell that the stack has changed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Top {
    frame: u32,
    rest: [Option<u32>; 2],
}

impl Interpreter {
    pub fn find(module: &Sections, heap: &Memory) -> Option<Self> {
        let mut cookies = active_segments(module).flat_map(|(start, bytes)| {
            let places = (start..).zip(bytes.windows(COOKIE.len()));
            places.filter(|(_, window)| *window == COOKIE).map(|(address, _)| address)
        });
        cookies.find_map(|address| Self::from_table(address, heap))
    }

    fn from_table(address: u64, heap: &Memory) -> Option<Self> {
        let mut table = [[0; 8]; TABLE_WORDS];
        heap.pages.read(address, table.as_flattened_mut());
        let entry = |place: usize| u64::from_le_bytes(table[place]) as u32;
        (entry(1) >> 16 == VERSION).then_some(Self {
            first_interpreter: u32::try_from(address).ok()?.checked_add(entry(5))?,
            first_thread: entry(9),
            current_frame: entry(23),
            previous: entry(29),
            code: entry(30),
            owner: entry(33),
            file: entry(35),
            qualified_name: entry(37),
            text_flags: entry(68),
            text_length: entry(69),
            ascii_text: entry(70),
        })
    }

    pub fn top(&self, heap: &[u8]) -> Top {
        let read = || {
            let thread = word(heap, word(heap, self.first_interpreter, 0)?, self.first_thread)?;
            let frame = word(heap, thread, self.current_frame)?;
            Some(Top { frame, rest: [self.code, self.previous].map(|it| word(heap, frame, it)) })
        };
        read().unwrap_or_default()
    }

    /// The code objects, innermost first.
    pub fn stack(&self, top: Top, heap: &[u8]) -> Vec<u32> {
        let frames = std::iter::successors(Some(top.frame), |&it| word(heap, it, self.previous));
        let is_python = |&frame: &u32| {
            field(heap, frame, self.owner)
                .and_then(<[u8]>::first)
                .is_some_and(|&it| it != OWNED_BY_C)
        };
        let frames = frames.take(MAX_FRAMES).filter(is_python);
        frames.filter_map(|frame| word(heap, frame, self.code)).collect()
    }

    pub fn name(&self, code: u32, heap: &[u8]) -> String {
        let [name, file] = [self.qualified_name, self.file]
            .map(|it| word(heap, code, it).and_then(|text| self.text(text, heap)));
        format!("{} ({})", name.as_deref().unwrap_or("?"), file.as_deref().unwrap_or("?"))
    }

    fn text(&self, object: u32, heap: &[u8]) -> Option<String> {
        let flags = word(heap, object, self.text_flags)?;
        let (width, is_ascii) = ((flags >> 2 & 7).clamp(1, 4), flags >> 6 & 1 == 1);
        let length = word(heap, object, self.text_length)?.min(MAX_NAME);
        // Other text has two more words in its header, for a copy in UTF-8.
        let bytes =
            field(heap, object, self.ascii_text.checked_add(if is_ascii { 0 } else { 8 })?)?;
        let character = |unit: &[u8]| {
            let point = unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
            char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks_exact(width as usize).take(length as usize).map(character).collect())
    }
}

/// The heap from a field onwards. A null object has none.
fn field(heap: &[u8], object: u32, offset: u32) -> Option<&[u8]> {
    heap.get(object as usize + offset as usize..).filter(|_| object != 0)
}

fn word(heap: &[u8], object: u32, offset: u32) -> Option<u32> {
    field(heap, object, offset)?.first_chunk().copied().map(u32::from_le_bytes)
}
