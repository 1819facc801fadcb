//! `words(chunks)`: how many runs of bytes there are between whitespace and zeros.
//!
//! Each chunk is counted by itself. A word that a boundary cuts is counted on both sides, so the
//! sum takes those off again.

use flow::{Call, Kind, Value};

flow::procedure!(words);

fn words(call: Call) -> Value {
    match call.all_arguments()[..] {
        [chunks] if chunks.kind() == Kind::Tree => {
            let filled = chunks.entries().filter(|chunk| chunk.size() > 0);
            let counts = filled.map(|chunk| call.recurse(&[chunk.strict()]).strict());
            call.recurse(&[flow::blob(b"sum"), flow::tree(&Vec::from_iter(counts))])
        }
        [chunk] => count(chunk),
        [_, counts] => flow::number(sum(counts)),
        _ => flow::fail("It takes a tree of chunks."),
    }
}

/// Three numbers in one blob: the words, and whether it begins and ends within one.
fn count(chunk: Value) -> Value {
    let is_letter = |byte: u8| byte != 0 && !byte.is_ascii_whitespace();
    let (mut buffer, size) = ([0; 16 << 10], chunk.size());
    let (mut words, mut begins_within, mut is_within) = (0, false, false);
    for offset in (0..size).step_by(buffer.len()) {
        let length = buffer.len().min((size - offset) as usize);
        chunk.read_at(offset, &mut buffer[..length]);
        begins_within |= offset == 0 && is_letter(buffer[0]);
        for letter in buffer[..length].iter().copied().map(is_letter) {
            words += u64::from(letter && !is_within);
            is_within = letter;
        }
    }
    flow::blob([words, begins_within.into(), is_within.into()].map(u64::to_le_bytes).as_flattened())
}

fn sum(counts: Value) -> u64 {
    let (mut total, mut was_within) = (0, 0);
    for count in counts.entries() {
        let mut numbers = [[0; 8]; 3];
        count.read_at(0, numbers.as_flattened_mut());
        let [words, begins_within, ends_within] = numbers.map(u64::from_le_bytes);
        total += words - (was_within & begins_within);
        was_within = ends_within;
    }
    total
}
