//! `lookup(key, index, node)` in a B+-tree. A key that is not there gives an empty tree.
//!
//! A node is a tree of its index and then its children. The index is a blob of numbers: whether the
//! node is a leaf, and the least key under each child. Only indexes are ever read, so a lookup
//! fetches the nodes on its path and nothing beside them.

use flow::{Call, Value};

flow::procedure!(lookup);

fn lookup(call: Call) -> Value {
    let [key, index, node] = call.arguments();
    let index: Vec<_> =
        index.read().as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
    let (is_leaf, keys, wanted) = (index[0] != 0, &index[1..], key.number());
    let place = keys.partition_point(|&least| least <= wanted);
    let child = node.select(place as u64);
    match keys[..place].last() {
        Some(_) if !is_leaf => call.recurse(&[key, child.select(0).strict(), child.shallow()]),
        Some(&found) if found == wanted => child,
        _ => flow::tree(&[]),
    }
}
