//! Counts the lines in a tree of chunks.

use flow::{Call, Kind, Value};

flow::procedure!(count);

fn count(call: Call) -> Value {
    let arguments = call.all_arguments();
    match arguments[..] {
        // The chunks are Refs, so none has been read. Each gets an invocation of its own, which is
        // remembered for as long as that chunk stays the same.
        [chunks] if chunks.kind() == Kind::Tree => {
            let counts = chunks
                .entries()
                .map(|chunk| call.recurse(&[chunk.strict()]).strict());
            call.recurse(&[flow::blob(b"sum"), flow::tree(&Vec::from_iter(counts))])
        }
        [chunk] => flow::number(lines_in(&chunk.read())),
        [_, counts] => flow::number(counts.entries().map(Value::number).sum()),
        _ => flow::fail("It takes a tree of chunks."),
    }
}

fn lines_in(text: &[u8]) -> u64 {
    text.iter().filter(|&&byte| byte == b'\n').count() as u64
}
