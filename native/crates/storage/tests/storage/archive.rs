//! A checkpoint travels whole or not at all, and only the chunks that are lacking travel.

use std::fs;
use std::path::Path;

use cannery_pages::PageMap;
use cannery_storage::{Archive, Cut, Disk, Error, Result, export, sync};

use crate::support::{Rig, bytes_of, memories_of, new_folder, noise};

const MIB: usize = 1 << 20;

fn filled(folder: &Path, length: usize) -> Rig {
    let mut rig = Rig::open(folder).unwrap();
    rig.memories = vec![PageMap::default()];
    rig.memories[0].write(0, &noise(0, length));
    rig.checkpoint();
    rig
}

#[test]
fn a_sync_fetches_only_what_is_lacking_or_damaged() {
    let (root, folder) = new_folder();
    let (mut rig, disk) = (filled(&folder, 8 * MIB), Disk::default());
    let fetch = |rig: &Rig, to_hand: &[_], name| {
        let into = root.path().join(name);
        let (copy, moved) = sync(&disk, &rig.last, rig.last.root, to_hand, &into).unwrap();
        copy.verify().unwrap();
        assert!(
            bytes_of(&memories_of(&copy).unwrap()[0], 8 * MIB)
                == bytes_of(&rig.memories[0], 8 * MIB)
        );
        (copy, moved.fetched_bytes as usize / MIB)
    };
    let (first, fetched) = fetch(&rig, &[], "first");
    assert_eq!(fetched, 8);

    let overlay = first.folder.join(rig.memories[0].layers()[0].file.name());
    rig.memories[0].write(3 * MIB as u64, &noise(1, MIB));
    rig.checkpoint();
    let first = [first];
    assert_eq!(fetch(&rig, &first, "second").1, 1);

    let mut bytes = fs::read(&overlay).unwrap();
    bytes[0] ^= 1;
    fs::write(&overlay, bytes).unwrap();
    assert_eq!(fetch(&rig, &first, "third").1, 2);

    let wrong = sync(&disk, &rig.last, first[0].root, &[], &root.path().join("fourth"));
    assert!(matches!(wrong, Err(Error::Damaged { .. })));
}

fn unpack(path: &Path, bytes: &[u8]) -> Result<Cut> {
    fs::write(path, bytes).unwrap();
    let into = path.with_file_name("unpacked");
    let _none_yet = fs::remove_dir_all(&into);
    Ok(Archive::open(path)?.unpack(&Disk::default(), &[], &into)?.0)
}

fn exported(root: &Path, folder: &Path) -> Vec<u8> {
    let cut = Cut { subnets: vec![filled(folder, 10).last], notes: "notes".into() };
    export(&Disk::default(), &cut, &root.join("file")).unwrap();
    fs::read(root.join("file")).unwrap()
}

#[test]
fn no_change_to_an_archive_goes_unnoticed() {
    let (root, folder) = new_folder();
    let (bytes, path) = (exported(root.path(), &folder), root.path().join("file"));
    let cut = unpack(&path, &bytes).unwrap();
    assert_eq!(bytes_of(&memories_of(&cut.subnets[0]).unwrap()[0], 10), noise(0, 10));
    assert_eq!(cut.notes, "notes");

    for position in (0..bytes.len()).filter(|&at| at < 800 || at % 29 == 0) {
        let mut flipped = bytes.clone();
        flipped[position] ^= 0x10;
        assert!(unpack(&path, &flipped).is_err(), "a flip at {position}");
        assert!(unpack(&path, &bytes[..position]).is_err(), "a cut at {position}");
    }
    assert!(unpack(&path, &[&bytes[..], b"more"].concat()).is_err());
}

#[test]
fn a_manifest_with_a_good_seal_still_cannot_name_a_path() {
    let (root, folder) = new_folder();
    let (bytes, path) = (exported(root.path(), &folder), root.path().join("file"));
    let find = |text: &[u8]| bytes.windows(text.len()).position(|it| it == text).unwrap();
    let start = find(b"cannery checkpoint 1\n");
    let seal =
        start + u64::from_le_bytes(bytes[start - 8..start].try_into().unwrap()) as usize - 32;
    for name in [b"../../up", b"/tmp/abs", b"evil.so\0", b"manifest"] {
        let mut forged = bytes.clone();
        forged[find(b"memories")..][..8].copy_from_slice(name);
        let hash = blake3::hash(&forged[start..seal]);
        forged[seal..][..32].copy_from_slice(hash.as_bytes());
        let error = unpack(&path, &forged).err().unwrap().to_string();
        assert!(error.contains("it lists a file"), "{error}");
    }
}
