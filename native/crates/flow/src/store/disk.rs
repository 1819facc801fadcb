//! The store's folder: an SQLite database of results and small objects, and a file for each large
//! object. Files arrive by renaming, and SQLite sees to the rest, so processes need no other lock.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use cannery_protocol::{GIB, KIB, MIB};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior, params};
use rustc_hash::FxHashMap;

use super::{Found, Memo};
use crate::{Data, Handle, Objects};

const CAPACITY: u64 = 4 * GIB;
/// How much a process may add before it looks at the total.
const UNCHECKED_BYTES: u64 = 4 * MIB;
const LARGEST_ROW: u64 = 32 * KIB;
/// In seconds. Noting every use would make every read a write.
const USE_PRECISION: i64 = 3600;
const PATIENCE: Duration = Duration::from_secs(60);

const DATABASE: &str = "index.sqlite";
const FILES: &str = "objects";
const DRAFT: &str = ".draft-";
const SCHEMA: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS objects (handle BLOB PRIMARY KEY, used INTEGER, content BLOB);
    CREATE TABLE IF NOT EXISTS results (handle BLOB PRIMARY KEY, used INTEGER, content BLOB)
        WITHOUT ROWID;";

/// The statements for one table.
struct Table {
    get: &'static str,
    put: &'static str,
    remove: &'static str,
    by_use: &'static str,
    evict: &'static str,
}

macro_rules! table {
    ($name:literal) => {
        Table {
            get: concat!("SELECT used, content FROM ", $name, " WHERE handle = ?"),
            put: concat!("INSERT OR REPLACE INTO ", $name, " VALUES (?, ?, ?)"),
            remove: concat!("DELETE FROM ", $name, " WHERE handle = ?"),
            by_use: concat!(
                "SELECT used, count(*), sum(length(handle) + length(content)) FROM ",
                $name,
                " GROUP BY used"
            ),
            evict: concat!("DELETE FROM ", $name, " WHERE used <= ?"),
        }
    };
}

const OBJECTS: Table = table!("objects");
const RESULTS: Table = table!("results");

pub struct Disk {
    folder: PathBuf,
    database: Mutex<Connection>,
    unchecked_bytes: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub results: u64,
    pub objects: u64,
    pub bytes: u64,
}

pub fn is_file(object: Handle) -> bool {
    object.stored_bytes() > LARGEST_ROW
}

impl Disk {
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder.join(FILES))?;
        let database = match connect(folder) {
            Err(error) if is_damage(&error) => start_again(folder),
            other => other,
        };
        let database = Mutex::new(database.map_err(io::Error::other)?);
        // From anywhere, so that many processes which each add little still come to look.
        let unchecked_bytes = (RandomState::new().hash_one(folder) % UNCHECKED_BYTES).into();
        Ok(Self { folder: folder.into(), database, unchecked_bytes })
    }

    /// A database that turns out to be damaged makes way for an empty one.
    fn with<T>(&self, work: impl Fn(&mut Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        let mut database = self.database.lock();
        let done = match work(&mut database) {
            Err(error) if is_damage(&error) => Connection::open_in_memory().and_then(|stand_in| {
                // The old one must be closed first, since closing removes files by their names.
                *database = stand_in;
                *database = start_again(&self.folder)?;
                work(&mut database)
            }),
            other => other,
        };
        done.map_err(io::Error::other)
    }

    fn row(&self, table: &Table, handle: Handle) -> Option<Vec<u8>> {
        let read = |database: &mut Connection| {
            let row: Option<(i64, Vec<u8>)> = database
                .prepare_cached(table.get)?
                .query_row([handle.as_bytes()], |row| row.try_into())
                .optional()?;
            if let Some((_, content)) = row.as_ref().filter(|it| it.0 < now() - USE_PRECISION) {
                let mut put = database.prepare_cached(table.put)?;
                let _at_best = put.execute(params![handle.as_bytes(), now(), content]);
            }
            Ok(row.map(|(_, content)| content))
        };
        self.with(read).ok()?
    }

    fn path(&self, object: Handle) -> PathBuf {
        self.folder.join(FILES).join(hex::encode(object.as_bytes()))
    }

    pub fn recall(&self, input: Handle) -> Option<Memo> {
        Memo::unseal(input, &self.row(&RESULTS, input)?)
    }

    pub fn read(&self, object: Handle) -> Found {
        let bytes = match is_file(object) {
            true => fs::read(self.path(object)).ok().inspect(|_| _ = touch(&self.path(object))),
            false => self.row(&OBJECTS, object),
        };
        match bytes.map(|bytes| Data::checked(object, bytes.into())) {
            None => Found::Nothing,
            Some(Some(data)) => Found::Sound(data),
            Some(None) => {
                let _at_best = match is_file(object) {
                    true => fs::remove_file(self.path(object)),
                    false => {
                        self.with(|it| it.execute(OBJECTS.remove, [object.as_bytes()]).map(drop))
                    }
                };
                Found::Damaged
            }
        }
    }

    /// Nothing is synced: a file that a power cut leaves short fails its hash.
    pub fn write_file(&self, object: Handle, data: &Data) -> io::Result<()> {
        touch(&self.path(object)).or_else(|_| {
            let mut file = tempfile::NamedTempFile::with_prefix_in(DRAFT, self.folder.join(FILES))?;
            file.write_all(&data.to_bytes())?;
            self.unchecked_bytes.fetch_add(object.stored_bytes(), Relaxed);
            Ok(file.persist(self.path(object)).map(drop)?)
        })
    }

    /// In one transaction.
    pub fn write(&self, objects: &Objects, memos: &FxHashMap<Handle, Memo>) -> io::Result<()> {
        for (&object, data) in objects.iter().filter(|(object, _)| is_file(**object)) {
            self.write_file(object, data)?;
        }
        let small = objects.iter().filter(|(object, _)| !is_file(**object));
        let objects = small.map(|(object, data)| (*object, data.to_bytes()));
        let memos = memos.iter().map(|(input, memo)| (*input, memo.seal(*input).into()));
        let mut tables = [(OBJECTS, objects.collect::<Vec<_>>()), (RESULTS, memos.collect())];
        // In the order of the index, each page of it is visited once.
        tables.iter_mut().for_each(|(_, rows)| rows.sort_unstable_by_key(|row| row.0));
        self.with(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let (now, mut bytes) = (now(), 0);
            for (table, rows) in &tables {
                let mut put = transaction.prepare_cached(table.put)?;
                for (handle, content) in rows {
                    put.execute(params![handle.as_bytes(), now, &content[..]])?;
                    bytes += (Handle::BYTES + content.len()) as u64;
                }
            }
            self.unchecked_bytes.fetch_add(bytes, Relaxed);
            transaction.commit()
        })
    }

    pub fn stay_within_capacity(&self) -> io::Result<()> {
        if self.unchecked_bytes.load(Relaxed) < UNCHECKED_BYTES {
            return Ok(());
        }
        self.unchecked_bytes.store(0, Relaxed);
        let files: u64 = self.files()?.iter().map(|file| file.bytes).sum();
        match files + fs::metadata(self.folder.join(DATABASE))?.len() > CAPACITY {
            true => self.collect(CAPACITY / 2),
            false => Ok(()),
        }
    }

    pub fn usage(&self) -> io::Result<Usage> {
        let files =
            self.files()?.into_iter().map(|it| Usage { results: 0, objects: 1, bytes: it.bytes });
        Ok(self.rows_by_use()?.into_values().chain(files).fold(Usage::default(), Usage::plus))
    }

    pub fn collect(&self, keep_bytes: u64) -> io::Result<()> {
        let (rows, mut files) = (self.rows_by_use()?, self.files()?);
        files.sort_by_key(|file| file.used);
        // Rows go by the second in which they were used, and before the files of that second.
        let rows = rows.iter().map(|(&used, usage)| (used, None, usage.bytes));
        let files = files.iter().map(|it| (seconds(it.used), Some(&it.path), it.bytes));
        let mut oldest_first: Vec<_> = rows.chain(files).collect();
        oldest_first.sort_by_key(|it| it.0);
        let mut left: u64 = oldest_first.iter().map(|it| it.2).sum();
        let mut cutoff = None;
        for (used, path, bytes) in oldest_first {
            match path {
                _ if left <= keep_bytes => break,
                Some(path) => _ = fs::remove_file(path),
                None => cutoff = Some(used),
            }
            left -= bytes;
        }
        let Some(cutoff) = cutoff else { return Ok(()) };
        self.with(|database| {
            database.execute(OBJECTS.evict, [cutoff])?;
            database.execute(RESULTS.evict, [cutoff])?;
            // It frees a page for each row that it is asked for.
            database.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
        })
    }

    /// What was last used in each second.
    fn rows_by_use(&self) -> io::Result<BTreeMap<i64, Usage>> {
        let groups = |table: &Table| -> io::Result<Vec<(i64, i64, i64)>> {
            self.with(|it| it.prepare(table.by_use)?.query_map([], |row| row.try_into())?.collect())
        };
        let mut seconds = BTreeMap::<i64, Usage>::new();
        let mut add = |used, results: i64, objects: i64, bytes: i64| {
            let [results, objects, bytes] = [results, objects, bytes].map(i64::unsigned_abs);
            let usage = seconds.entry(used).or_default();
            *usage = usage.plus(Usage { results, objects, bytes });
        };
        groups(&RESULTS)?.into_iter().for_each(|(used, rows, bytes)| add(used, rows, 0, bytes));
        groups(&OBJECTS)?.into_iter().for_each(|(used, rows, bytes)| add(used, 0, rows, bytes));
        Ok(seconds)
    }

    /// Those that a crash left half written are among them, and are evicted like any others.
    fn files(&self) -> io::Result<Vec<Listed>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, metadata) = entry.and_then(|it| Ok((it.path(), it.metadata()?))).ok()?;
            let name = path.file_name()?.to_str()?;
            let is_ours = name.starts_with(DRAFT)
                || hex::decode(name).is_ok_and(|it| it.len() == Handle::BYTES);
            is_ours.then_some(Listed {
                path,
                used: metadata.modified().ok()?,
                bytes: metadata.len(),
            })
        };
        match fs::read_dir(self.folder.join(FILES)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => Ok(entries?.filter_map(describe).collect()),
        }
    }
}

struct Listed {
    path: PathBuf,
    used: SystemTime,
    bytes: u64,
}

impl Usage {
    fn plus(self, other: Self) -> Self {
        Self {
            results: self.results + other.results,
            objects: self.objects + other.objects,
            bytes: self.bytes + other.bytes,
        }
    }
}

fn connect(folder: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open(folder.join(DATABASE))?;
    database.busy_timeout(PATIENCE)?;
    let started = std::time::Instant::now();
    loop {
        match database.execute_batch(SCHEMA) {
            // Of two that make the database at once, SQLite turns one away without waiting.
            Err(error)
                if is(&error, &[ErrorCode::DatabaseBusy]) && started.elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            done => return done.map(|()| database),
        }
    }
}

fn start_again(folder: &Path) -> rusqlite::Result<Connection> {
    for suffix in ["", "-wal", "-shm"] {
        let _if_there = fs::remove_file(folder.join(format!("{DATABASE}{suffix}")));
    }
    connect(folder)
}

fn is_damage(error: &rusqlite::Error) -> bool {
    is(error, &[ErrorCode::DatabaseCorrupt, ErrorCode::NotADatabase])
}

fn is(error: &rusqlite::Error, codes: &[ErrorCode]) -> bool {
    error.sqlite_error_code().is_some_and(|code| codes.contains(&code))
}

fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}

fn now() -> i64 {
    seconds(SystemTime::now())
}

fn seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64)
}
