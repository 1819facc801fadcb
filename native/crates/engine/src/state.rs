//! What persists of a Wasm instance between messages.

use std::sync::Arc;

use cannery_pages::PageMap;
use cannery_protocol::WASM_PAGE;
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
    /// Everything beyond it is zero. For a heap or stable memory, a multiple of the Wasm page size.
    pub bytes: u64,
}

impl From<&[u8]> for Memory {
    fn from(content: &[u8]) -> Self {
        let mut pages = PageMap::default();
        pages.write(0, content);
        Self { pages, bytes: (content.len() as u64).next_multiple_of(WASM_PAGE) }
    }
}

impl Memory {
    /// A memory that holds one string of bytes, after its length.
    pub fn of_record(record: &[u8]) -> Self {
        Self::from(&*[&(record.len() as u64).to_le_bytes(), record].concat())
    }

    /// An empty memory holds an empty one.
    pub fn record(&self) -> Vec<u8> {
        let mut length = [0; 8];
        self.pages.read(0, &mut length);
        let mut record = vec![0; u64::from_le_bytes(length).min(self.bytes) as usize];
        self.pages.read(8, &mut record);
        record
    }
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
