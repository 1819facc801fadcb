//! Compiled code on disk. It is only a cache: whatever goes wrong here, the code is compiled again.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use cannery_protocol::GIB;

const CAPACITY: u64 = 2 * GIB;

type Compiler = Box<dyn Fn(&[u8]) + Send + Sync>;

pub struct CodeCache {
    folder: PathBuf,
    compiler: Option<Compiler>,
}

impl CodeCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, compiler: None }
    }

    /// A cache that this process only reads. On a miss, `compiler` is given the module so that
    /// another process can fill it.
    pub fn read_only(folder: PathBuf, compiler: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self { folder, compiler: Some(Box::new(compiler)) }
    }

    pub(crate) fn get(&self, key: blake3::Hash, module: &[u8]) -> Option<Vec<u8>> {
        self.read(key).or_else(|| {
            self.compiler.as_ref()?(module);
            self.read(key)
        })
    }

    pub(crate) fn put(&self, key: blake3::Hash, code: &[u8]) {
        if self.compiler.is_none() {
            let _ = self.write(key, code).and_then(|()| self.prune());
        }
    }

    fn path(&self, key: blake3::Hash) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    /// The file ends in a checksum, because damaged machine code must never be run.
    fn read(&self, key: blake3::Hash) -> Option<Vec<u8>> {
        let mut code = fs::read(self.path(key)).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        (blake3::keyed_hash(key.as_bytes(), &code) == *checksum).then_some(code)
    }

    fn write(&self, key: blake3::Hash, code: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), code).as_bytes())?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Removes the oldest files beyond the capacity.
    fn prune(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > CAPACITY {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
