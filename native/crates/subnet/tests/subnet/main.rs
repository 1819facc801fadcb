//! The subnet, driven block by block with real Wasm.

mod policies;
mod properties;
mod streams;
mod support;
