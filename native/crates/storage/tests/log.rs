//! A log gives back what was appended, drops a torn end, and names any other damage.

use std::fs;
use std::path::{Path, PathBuf};

use cannery_storage::{Error, Lock, Log, Replay};
use tempfile::TempDir;

const RECORDS: [&[u8]; 3] = [b"the first record", b"the second", b"the third and last"];

fn read(path: &Path) -> Result<(Vec<Vec<u8>>, Log), Error> {
    let mut replay = Replay::open(path)?;
    let mut records = Vec::new();
    while let Some(record) = replay.next_record()? {
        records.push(record);
    }
    Ok((records, replay.finish()?))
}

fn written() -> (TempDir, PathBuf, Vec<u8>) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("log");
    Replay::create(&path).unwrap();
    let (_, mut log) = read(&path).unwrap();
    RECORDS.iter().for_each(|record| log.append(record).unwrap());
    let bytes = fs::read(&path).unwrap();
    (folder, path, bytes)
}

#[test]
fn a_last_record_cut_anywhere_is_dropped_and_the_log_goes_on() {
    let (_folder, path, bytes) = written();
    for missing in 1..=24 + RECORDS[2].len() {
        fs::write(&path, &bytes[..bytes.len() - missing]).unwrap();
        let (records, mut log) = read(&path).unwrap();
        assert_eq!(records, RECORDS[..2]);
        log.append(b"again").unwrap();
        assert_eq!(read(&path).unwrap().0, [RECORDS[0], RECORDS[1], b"again"]);
    }
}

#[test]
fn zeros_where_the_last_write_should_be_are_a_torn_end() {
    let (_folder, path, bytes) = written();
    fs::write(&path, [&bytes[..bytes.len() - 10], &[0; 10]].concat()).unwrap();
    assert_eq!(read(&path).unwrap().0, RECORDS[..2]);
    fs::write(&path, [&bytes[..], &[0; 20_000]].concat()).unwrap();
    assert_eq!(read(&path).unwrap().0, RECORDS);
}

#[test]
fn a_flipped_bit_anywhere_is_reported_and_nothing_is_cut() {
    let (_folder, path, bytes) = written();
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= 0x10;
        fs::write(&path, &damaged).unwrap();
        let error = read(&path).err().unwrap_or_else(|| panic!("byte {position} went unnoticed"));
        assert!(matches!(error, Error::Damaged { .. } | Error::TooNew { .. }), "{error}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn a_folder_has_one_holder_at_a_time() {
    let folder = TempDir::new().unwrap();
    let lock = Lock::take(folder.path()).unwrap();
    assert!(matches!(Lock::take(folder.path()), Err(Error::Locked(_))));
    drop(lock);
    assert!(Lock::take(folder.path()).is_ok());
}
