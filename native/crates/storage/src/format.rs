//! What the files have in common: a first line with their kind and version, and MessagePack.

use std::path::Path;

use cannery_protocol::encoding::{self, encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Hash, Result};

/// More than any first line takes.
pub const MAX_HEADER: usize = 64;

pub struct Format {
    pub kind: &'static str,
    pub version: u32,
}

impl Format {
    pub fn header(&self) -> Vec<u8> {
        format!("cannery {} {}\n", self.kind, self.version).into_bytes()
    }

    /// Returns the length of the first line.
    pub fn check_header(&self, bytes: &[u8], path: &Path) -> Result<usize> {
        let line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let version = || {
            let rest = str::from_utf8(line).ok()?.strip_prefix("cannery ")?;
            rest.strip_prefix(self.kind)?.strip_prefix(' ')?.strip_suffix('\n')?.parse().ok()
        };
        match version() {
            Some(found) if found > self.version => {
                Err(Error::TooNew { path: path.into(), found, supported: self.version })
            }
            Some(1..) => Ok(line.len()),
            _ => Err(Error::damaged(path, format!("it does not begin as a {} does", self.kind))),
        }
    }

    /// A small file that ends in the hash of the rest of it.
    pub fn seal(&self, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = [self.header(), encode(value)].concat();
        bytes.extend(Hash::of(&bytes).0);
        bytes
    }

    pub fn unseal<T: DeserializeOwned>(&self, bytes: &[u8], path: &Path) -> Result<(T, Hash)> {
        let start = self.check_header(bytes, path)?;
        match bytes[start..].split_last_chunk() {
            Some((body, &seal)) if Hash::of(&bytes[..start + body.len()]) == Hash(seal) => {
                Ok((decode(body, path)?, Hash(seal)))
            }
            _ => Err(Error::damaged(path, "it fails its checksum")),
        }
    }
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8], path: &Path) -> Result<T> {
    encoding::decode(bytes)
        .map_err(|error| Error::damaged(path, format!("it cannot be read ({error})")))
}
