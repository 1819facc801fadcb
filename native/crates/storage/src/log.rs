//! A segment of the block log: a file of checksummed records that only grows.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::disk::Output;
use crate::format::Format;
use crate::{Disk, Error, Result};

const FORMAT: Format = Format { kind: "log", version: 1 };
/// A length, a check on it, and a check on the payload. The length has a check of its own so that
/// damage to it cannot pass for a record that runs off the end of the file.
const RECORD_HEADER: usize = 8 + 2 * CHECK;
const CHECK: usize = 8;
const MAX_PENDING: usize = 1 << 20;

fn check(bytes: &[u8]) -> [u8; CHECK] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash is longer")
}

/// After an error it takes no more, and the log must be read again.
pub struct Log {
    output: Output,
    pending: Vec<u8>,
    /// With what is pending.
    pub bytes: u64,
    synced_bytes: u64,
}

impl Log {
    /// After a crash it is there with its first line, or not at all.
    pub fn create(disk: &Disk, path: &Path) -> Result<Self> {
        let (draft, header) = (path.with_file_name("draft"), FORMAT.header());
        disk.remove(&draft)?;
        let mut output = disk.create(&draft)?;
        output.write(&header)?;
        output.sync()?;
        disk.rename(&draft, path)?;
        output.path = path.into();
        Ok(Self::at(output, header.len() as u64))
    }

    /// Drops what lies beyond `end`: a torn record, which nobody was ever told had been written.
    pub fn resume(disk: &Disk, path: &Path, end: u64) -> Result<Self> {
        Ok(Self::at(disk.resume(path, end)?, end))
    }

    fn at(output: Output, bytes: u64) -> Self {
        Self { output, pending: Vec::new(), bytes, synced_bytes: bytes }
    }

    /// The record is safe only after the next `sync`.
    pub fn append(&mut self, payload: &[u8]) -> Result<()> {
        let length = (payload.len() as u64).to_le_bytes();
        for part in [&length, &check(&length), &check(payload), payload] {
            self.pending.extend(part);
        }
        self.bytes += (RECORD_HEADER + payload.len()) as u64;
        if self.pending.len() > MAX_PENDING { self.sync() } else { Ok(()) }
    }

    pub fn sync(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let written = self.output.write(&self.pending).and_then(|()| self.output.sync());
        self.pending.clear();
        // Whoever is told of a failure should not find, later, that the call was made after all.
        written.inspect_err(|_| drop(self.output.truncate(self.synced_bytes)))?;
        self.synced_bytes = self.bytes;
        Ok(())
    }
}

pub struct Reader {
    reader: BufReader<File>,
    pub path: PathBuf,
    /// Where the last whole record ends.
    pub offset: u64,
    length: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::reading(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        let mut reader = BufReader::new(file);
        let header = FORMAT.check_header(reader.fill_buf().map_err(Error::io(path))?, path)?;
        reader.consume(header);
        Ok(Self { reader, path: path.into(), offset: header as u64, length })
    }

    /// `None` at the end, or at a last record that a crash cut short.
    pub fn next_record(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(left) = self.length.checked_sub(self.offset + RECORD_HEADER as u64) else {
            return Ok(None);
        };
        let mut header = [[0; 8]; 3];
        self.reader.read_exact(header.as_flattened_mut()).map_err(Error::io(&self.path))?;
        let [length, length_check, payload_check] = header;
        if check(&length) != length_check {
            return self.torn_or_damaged(header.as_flattened());
        }
        let length = u64::from_le_bytes(length);
        if length > left {
            return Ok(None);
        }
        let mut payload = vec![0; length as usize];
        self.reader.read_exact(&mut payload).map_err(Error::io(&self.path))?;
        if check(&payload) != payload_check {
            return self.torn_or_damaged(&[header.as_flattened(), &payload].concat());
        }
        self.offset += RECORD_HEADER as u64 + length;
        Ok(Some(payload))
    }

    /// A file system may lengthen a file before the data arrives, which leaves it ending in zeros.
    fn torn_or_damaged(&mut self, failed: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut is_blank = failed.iter().rev().take(CHECK).all(|&byte| byte == 0);
        while is_blank {
            let rest = self.reader.fill_buf().map_err(Error::io(&self.path))?;
            if rest.is_empty() {
                return Ok(None);
            }
            let length = rest.len();
            is_blank = rest.iter().all(|&byte| byte == 0);
            self.reader.consume(length);
        }
        let problem = format!("the record at byte {} fails its checksum", self.offset);
        Err(Error::damaged(&self.path, problem))
    }
}
