//! A log gives back what was appended, drops a torn end, and names any other damage.

use std::fs;
use std::path::PathBuf;

use cannery_storage::Error;
use tempfile::TempDir;

use crate::support::{Rig, new_folder};

const RECORDS: [&[u8]; 3] = [b"the first record", b"the second", b"the third and last"];

/// The subnet's folder, its one segment, and the bytes of that.
fn written() -> (TempDir, PathBuf, PathBuf, Vec<u8>) {
    let (root, folder) = new_folder();
    let mut rig = Rig::open(&folder).unwrap();
    RECORDS.iter().for_each(|record| rig.log(record));
    let segment = folder.join("log/00000000");
    let bytes = fs::read(&segment).unwrap();
    (root, folder, segment, bytes)
}

#[test]
fn a_last_record_cut_anywhere_is_dropped_and_the_log_goes_on() {
    let (_root, folder, segment, bytes) = written();
    for missing in 1..=24 + RECORDS[2].len() {
        fs::write(&segment, &bytes[..bytes.len() - missing]).unwrap();
        let mut rig = Rig::open(&folder).unwrap();
        assert_eq!(rig.records, RECORDS[..2]);
        rig.log(b"again");
        drop(rig);
        assert_eq!(Rig::open(&folder).unwrap().records, [RECORDS[0], RECORDS[1], b"again"]);
    }
}

#[test]
fn zeros_where_the_last_write_should_be_are_a_torn_end() {
    let (_root, folder, segment, bytes) = written();
    fs::write(&segment, [&bytes[..bytes.len() - 10], &[0; 10]].concat()).unwrap();
    assert_eq!(Rig::open(&folder).unwrap().records, RECORDS[..2]);
    fs::write(&segment, [&bytes[..], &[0; 20_000]].concat()).unwrap();
    assert_eq!(Rig::open(&folder).unwrap().records, RECORDS);
}

#[test]
fn a_flipped_bit_anywhere_is_reported_and_nothing_is_cut() {
    let (_root, folder, segment, bytes) = written();
    for position in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[position] ^= 0x10;
        fs::write(&segment, &damaged).unwrap();
        let error = Rig::open(&folder).err().unwrap_or_else(|| panic!("byte {position} passed"));
        assert!(matches!(&error, Error::Damaged { path, .. } if *path == segment), "{error}");
        assert_eq!(fs::read(&segment).unwrap(), damaged);
    }
}

#[test]
fn records_run_on_through_segments_whose_checkpoints_were_never_written() {
    let (_root, folder, first, bytes) = written();
    let mut rig = Rig::open(&folder).unwrap();
    let _never_used = rig.store.begin_checkpoint().unwrap();
    rig.log(b"later");
    drop(rig);
    assert_eq!(Rig::open(&folder).unwrap().records, [&RECORDS[..], &[b"later"]].concat());

    let whole = fs::read(&first).unwrap();
    fs::write(&first, bytes).unwrap();
    assert!(
        Rig::open(&folder).err().unwrap().to_string().ends_with("00 is damaged: it is cut short.")
    );

    fs::write(&first, whole).unwrap();
    fs::remove_file(folder.join("log/00000001")).unwrap();
    assert!(
        Rig::open(&folder).err().unwrap().to_string().ends_with("01 is damaged: it is missing.")
    );
}

#[test]
fn a_folder_has_one_holder_at_a_time() {
    let (_root, folder) = new_folder();
    let rig = Rig::open(&folder).unwrap();
    assert!(matches!(Rig::open(&folder), Err(Error::Locked(_))));
    drop(rig);
    assert!(Rig::open(&folder).is_ok());
}
