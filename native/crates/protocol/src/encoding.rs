//! The one encoding of whatever is stored, or passes between Cannery's processes: MessagePack.

use rmp_serde::config::BytesMode;
pub use rmp_serde::from_slice as decode;
use serde::Serialize;

/// Fields go by name, so that a later version can add to them and still read these.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoder = rmp_serde::Serializer::new(&mut bytes);
    let mut encoder = encoder.with_struct_map().with_bytes(BytesMode::ForceIterables);
    value.serialize(&mut encoder).expect("it is plain data");
    bytes
}
