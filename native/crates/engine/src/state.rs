//! What persists of a Wasm instance between messages.

use std::sync::Arc;

use cannery_pages::PageMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WasmState {
    pub heap: Memory,
    pub stable: Memory,
    /// The exported globals and then the other mutable ones, as snapshots list them.
    pub globals: Arc<[Global]>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    #[serde(deserialize_with = "crate::Parts::memory")]
    pub pages: PageMap,
    /// A multiple of the Wasm page size. Everything beyond it is zero.
    pub bytes: u64,
}

/// Floats are kept as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Global {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
}
