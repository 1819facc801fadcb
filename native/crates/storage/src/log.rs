//! An append-only file of checksummed records.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use crate::{Error, write_durably};

const MAGIC: &[u8; 12] = b"CANNERY LOG\n";
const VERSION: u32 = 1;
const FILE_HEADER: usize = MAGIC.len() + 4;
/// A length, a check on it, and a check on the payload. The length has a check of its own so that
/// damage to it cannot pass for a record that runs off the end of the file.
const RECORD_HEADER: usize = 8 + 2 * CHECK;
const CHECK: usize = 8;

fn check(bytes: &[u8]) -> [u8; CHECK] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash is longer")
}

pub struct Log {
    file: File,
    path: PathBuf,
}

/// A log being read from its start. Only one that was read to its end can be appended to.
pub struct Replay {
    reader: BufReader<File>,
    path: PathBuf,
    /// Where the last whole record ends.
    offset: u64,
    length: u64,
}

impl Replay {
    pub fn create(path: &Path) -> Result<(), Error> {
        write_durably(path, &[MAGIC.as_slice(), &VERSION.to_le_bytes()].concat())
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::options().read(true).append(true).open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        let mut reader = BufReader::new(file);
        let mut header = [0; FILE_HEADER];
        if reader.read_exact(&mut header).is_err() || !header.starts_with(MAGIC) {
            return Err(Error::damaged(path, "it does not begin as a block log does"));
        }
        let found = u32::from_le_bytes(*header.last_chunk().expect("it ends in the version"));
        if found > VERSION {
            return Err(Error::TooNew { path: path.into(), found, supported: VERSION });
        }
        Ok(Self { reader, path: path.into(), offset: FILE_HEADER as u64, length })
    }

    /// `None` at the end, or at a last record that a crash cut short.
    pub fn next_record(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let Some(left) = (self.length - self.offset).checked_sub(RECORD_HEADER as u64) else {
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
            return self.torn_or_damaged(&payload);
        }
        self.offset += RECORD_HEADER as u64 + length;
        Ok(Some(payload))
    }

    /// A file system may lengthen a file before the data arrives, which leaves it ending in zeros.
    fn torn_or_damaged(&mut self, failed: &[u8]) -> Result<Option<Vec<u8>>, Error> {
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

    /// Drops a torn end, which nobody was ever told had been written.
    pub fn finish(self) -> Result<Log, Error> {
        let Self { reader, path, offset, length } = self;
        let file = reader.into_inner();
        if offset < length {
            file.set_len(offset).and_then(|()| file.sync_all()).map_err(Error::io(&path))?;
        }
        Ok(Log { file, path })
    }
}

impl Log {
    /// Returns once the record is on disk. After an error, the log must be opened again.
    pub fn append(&mut self, payload: &[u8]) -> Result<(), Error> {
        let length = (payload.len() as u64).to_le_bytes();
        let record = [&length, &check(&length), &check(payload), payload].concat();
        let mut write = || -> io::Result<()> {
            self.file.write_all(&record)?;
            self.file.sync_data()
        };
        write().map_err(Error::io(&self.path))
    }
}
