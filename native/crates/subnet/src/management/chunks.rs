//! The chunk store, through which a module too large for one message is installed.

use std::sync::Arc;

use cannery_protocol::{ErrorCode, Reject};
use ic_management_canister_types::ChunkHash;
use sha2::{Digest, Sha256};

use super::operation::Operation;
use crate::canister::Canister;
use crate::canister::archive::{CHUNK_BYTES, Chunks};

const MAX_CHUNKS: u64 = 100;
pub const UPLOAD_INSTRUCTIONS: u64 = 200_000_000;

pub fn error(text: impl std::fmt::Display) -> Reject {
    ErrorCode::CanisterContractViolation.reject(format!("Error from Wasm chunk store: {text}."))
}

pub fn upload(
    chunk: Vec<u8>,
    canister: &mut Canister,
    op: &mut Operation,
) -> Result<ChunkHash, Reject> {
    op.work(canister, UPLOAD_INSTRUCTIONS).map_err(|reject| {
        error(format!("Error charging for 'upload_chunk': {}", reject.message))
    })?;
    let stored = canister.chunks.len();
    let hash = insert(&mut canister.chunks, chunk)?;
    if canister.chunks.len() > stored {
        op.check_heap_debt(canister)?;
        op.settle_memory(canister)?;
        canister.add_heap_delta(CHUNK_BYTES, &mut op.draft);
    }
    Ok(ChunkHash { hash: hash.to_vec() })
}

pub fn insert(chunks: &mut Chunks, chunk: Vec<u8>) -> Result<[u8; 32], Reject> {
    let (hash, size) = (Sha256::digest(&chunk).into(), chunk.len());
    if size as u64 > CHUNK_BYTES {
        return Err(error(format!(
            "Wasm chunk size {size} exceeds the maximum chunk size of {CHUNK_BYTES}"
        )));
    }
    if chunks.len() as u64 >= MAX_CHUNKS && !chunks.contains_key(&hash) {
        return Err(error(format!(
            "Wasm chunk store has already reached maximum capacity of {} bytes or the maximum \
             number of entries, {MAX_CHUNKS}",
            MAX_CHUNKS * CHUNK_BYTES
        )));
    }
    Arc::make_mut(chunks).insert(hash, chunk.into());
    Ok(hash)
}

pub fn clear(canister: &mut Canister, op: &mut Operation) -> Result<(), Reject> {
    canister.chunks = Chunks::default();
    op.settle_memory(canister)
}

pub fn hashes(chunks: &Chunks) -> Vec<ChunkHash> {
    chunks.keys().map(|hash| ChunkHash { hash: hash.to_vec() }).collect()
}

/// The module that `list` spells out, if it has the `expected` hash.
pub fn assemble(chunks: &Chunks, list: &[ChunkHash], expected: &[u8]) -> Result<Vec<u8>, Reject> {
    // A chunk may be listed again and again, so the length of the list bounds nothing.
    if list.len() as u64 > MAX_CHUNKS {
        return Err(error(format!("A module has at most {MAX_CHUNKS} chunks, not {}", list.len())));
    }
    let mut module = Vec::new();
    for ChunkHash { hash } in list {
        let key = <&[u8; 32]>::try_from(hash.as_slice())
            .map_err(|_| error("Chunk hash is invalid. The length is not 32"))?;
        let chunk =
            chunks.get(key).ok_or_else(|| error(format!("Chunk hash {key:?} was not found")))?;
        module.extend_from_slice(chunk);
    }
    match &Sha256::digest(&module)[..] {
        actual if actual == expected => Ok(module),
        actual => Err(error(format!(
            "Wasm module hash {actual:?} does not match given hash WasmHash({expected:?})"
        ))),
    }
}
