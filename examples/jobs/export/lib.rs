//! `export(chunks, start, length)`: that part of a memory or a file, as a tree of its pieces.
//!
//! It reads no chunk itself. It only selects, so the chunks outside the range stay where they are.

use flow::{Call, Value};

flow::procedure!(export);

fn export(call: Call) -> Value {
    let [chunks, start, length] = call.arguments();
    let (start, end) = (start.number(), start.number().saturating_add(length.number()));
    let (mut pieces, mut offset) = (Vec::new(), 0);
    for chunk in chunks.entries() {
        let within = |position: u64| position.saturating_sub(offset).min(chunk.size());
        if within(start) < within(end) {
            pieces.push(chunk.select_range(within(start)..within(end)));
        }
        offset += chunk.size();
    }
    if end > offset {
        flow::fail(&format!("The range ends at {end}, and there are {offset} bytes."));
    }
    flow::tree(&pieces)
}
