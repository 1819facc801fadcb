//! What is remembered of an invocation, and its form on disk.

use crate::Handle;

/// Changes when a procedure could return or cost something else, which voids what is remembered.
const VERSION: [u32; 2] = [1, cannery_engine::VERSION];
const CHECKSUM_BYTES: usize = 16;

#[derive(Clone)]
pub struct Memo {
    pub output: Handle,
    /// The objects that running it again would bring back.
    pub made: Vec<Handle>,
    pub instructions: u64,
    pub input_bytes: u64,
}

impl Memo {
    pub fn seal(&self, input: Handle) -> Vec<u8> {
        let mut bytes = [self.instructions, self.input_bytes].map(u64::to_le_bytes).concat();
        bytes.extend(self.output.as_bytes());
        bytes.extend(Handle::join(&self.made));
        bytes.extend(checksum(input, &bytes));
        bytes
    }

    pub fn unseal(input: Handle, bytes: &[u8]) -> Option<Self> {
        let (bytes, _) = bytes.split_last_chunk().filter(|it| *it.1 == checksum(input, it.0))?;
        let (instructions, bytes) = bytes.split_first_chunk()?;
        let (input_bytes, bytes) = bytes.split_first_chunk()?;
        let (output, made) = bytes.split_at_checked(Handle::BYTES)?;
        Some(Self {
            output: Handle::from_bytes(output)?,
            made: Handle::split(made)?,
            instructions: u64::from_le_bytes(*instructions),
            input_bytes: u64::from_le_bytes(*input_bytes),
        })
    }
}

fn checksum(input: Handle, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = blake3::Hasher::new_keyed(input.as_bytes());
    let hash = hasher.update(VERSION.map(u32::to_le_bytes).as_flattened()).update(bytes).finalize();
    *hash.as_bytes().first_chunk().expect("a hash is longer")
}
