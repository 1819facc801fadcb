//! Fails each file operation in turn, and finds every answered call there on reopening.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use cannery_engine::Engine;
use cannery_network::{Error, Folder, Genesis, Network, SubnetPlan, Target, UserCall};
use cannery_protocol::{MANAGEMENT, Principal, SubnetKind, Time, canister_id};
use cannery_storage::{Disk, Operation};
use ic_management_canister_types::{
    CanisterInstallMode, InstallCodeArgs, ProvisionalCreateCanisterWithCyclesArgs,
};
use parking_lot::Mutex;
use tempfile::TempDir;

/// Each call counts in the heap, and marks another page of stable memory.
const COUNTER: &str = r#"(module
  (import "ic0" "msg_reply_data_append" (func $append (param i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "stable64_grow" (func $grow (param i64) (result i64)))
  (import "ic0" "stable64_write" (func $write (param i64 i64 i64)))
  (memory 1)
  (func (export "canister_update next")
    (i32.store8 (i32.const 0) (i32.add (i32.load8_u (i32.const 0)) (i32.const 1)))
    (call $write (i64.shl (call $grow (i64.const 1)) (i64.const 16)) (i64.const 0) (i64.const 1))
    (call $get))
  (func $get (export "canister_query get") (call $append (i32.const 0) (i32.const 1)) (call $reply)))"#;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(None));

fn call(receiver: Principal, method: &str, arg: Vec<u8>) -> UserCall {
    UserCall {
        sender_info: None,
        sender: Principal::anonymous(),
        receiver,
        method: method.into(),
        arg: arg.into(),
        via: None,
    }
}

fn update(network: &mut Network, call: UserCall) -> Result<u8, Error> {
    let trace = network.submit(call)?;
    let waited = network.wait(&trace, &mut || true);
    let answer = trace.lock().answer.clone();
    // An answer that can be seen counts as given, whatever else went wrong.
    answer.map(|answer| answer.unwrap()[0]).ok_or_else(|| waited.unwrap_err())
}

fn count(network: &mut Network) -> u8 {
    let trace = network.query(call(canister_id(0), "get", vec![]), &mut || true).unwrap();
    trace.lock().answer.clone().unwrap().unwrap()[0]
}

fn deployed() -> Network {
    let genesis = Genesis {
        cycles_ledger: false,
        house_rules: None,
        profile: "2026-08".into(),
        subnets: vec![SubnetPlan {
            name: None,
            kind: SubnetKind::Application,
            nodes: 13,
            mainnet_ids: vec![],
        }],
        backtraces: false,
        seed: "0".into(),
        time: Time::from_seconds(1_000_000),
    };
    let mut network = Network::new(genesis, ENGINE.clone()).unwrap();
    let create = ProvisionalCreateCanisterWithCyclesArgs {
        specified_id: Some(canister_id(0)),
        ..Default::default()
    };
    let install = InstallCodeArgs {
        mode: CanisterInstallMode::Install,
        canister_id: canister_id(0),
        wasm_module: wat::parse_str(COUNTER).unwrap(),
        arg: vec![],
        sender_canister_version: None,
    };
    for (method, arg) in [
        ("provisional_create_canister_with_cycles", candid::encode_one(create)),
        ("install_code", candid::encode_one(install)),
    ] {
        update(&mut network, call(MANAGEMENT, method, arg.unwrap())).unwrap();
    }
    network
}

/// Calls and checkpoints enough to merge and to prune, and goes on whatever fails.
/// Returns how many calls were answered.
fn work(start: &Network, disk: Disk, root: &Path) -> u8 {
    let Ok(mut network) = start.store_in(disk, root) else { return 0 };
    let mut answered = 0;
    for step in 0..11 {
        if let Ok(reply) = update(&mut network, call(canister_id(0), "next", vec![])) {
            answered += 1;
            assert_eq!(reply, answered);
        }
        assert_eq!(count(&mut network), answered, "what failed must not show");
        let _may_fail = match step {
            3 => network.checkpoint(Some("saved"), ""),
            5 => network.tick(500, &mut || true),
            _ => network.checkpoint(None, ""),
        };
    }
    let _may_fail = network.close();
    answered
}

/// A disk whose operations fail where `fails` says so of their number, and the count of them.
fn failing(
    fails: impl Fn(usize, Operation) -> bool + Send + Sync + 'static,
) -> (Disk, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let hook = move |operation, _: &Path| match fails(counter.fetch_add(1, Relaxed), operation) {
        true => Err(io::Error::from(ErrorKind::StorageFull)),
        false => Ok(()),
    };
    (Disk::watched(hook), count)
}

fn assert_sound(root: &Path) {
    let folder = Folder::new(Disk::default(), root, ENGINE.clone()).unwrap();
    assert_eq!(folder.verify(None).unwrap().1, [""; 0]);
    folder.replay().unwrap();
}

/// Runs `trial` with the first operation at fault, then the second, until there are no more.
fn for_each_operation(fails: fn(usize, usize, Operation) -> bool, trial: impl Fn(Disk, &Path)) {
    for turn in 0.. {
        // In memory, since there are thousands of syncs and no power to lose.
        let root = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let (disk, count) = failing(move |number, operation| fails(turn, number, operation));
        trial(disk, root.path());
        if count.load(Relaxed) <= turn {
            return assert!(turn > 10);
        }
    }
}

fn nothing_answered_is_lost(fails: fn(usize, usize, Operation) -> bool, in_doubt: u8) {
    let start = deployed();
    for_each_operation(fails, |disk, root| {
        let answered = work(&start, disk, root);
        let mut reopened = start.store_in(Disk::default(), root).unwrap();
        assert!((answered..=answered + in_doubt).contains(&count(&mut reopened)));
        assert_eq!(reopened.take_notices(), [""; 0]);
        update(&mut reopened, call(canister_id(0), "next", vec![])).unwrap();
        assert_sound(root);
    });
}

#[test]
fn when_one_operation_fails() {
    nothing_answered_is_lost(|turn, number, _| number == turn, 0);
}

#[test]
fn when_the_disk_fills_up() {
    use Operation::*;
    nothing_answered_is_lost(
        |turn, number, it| number >= turn && matches!(it, MakeFolder | Create | Write | Link),
        0,
    );
}

/// As in a crash, which also leaves a call that was written but never answered.
#[test]
fn when_nothing_works_any_more() {
    nothing_answered_is_lost(|turn, number, _| number >= turn, 1);
}

#[test]
fn where_there_are_no_hard_links() {
    let (root, start) = (TempDir::new().unwrap(), deployed());
    let (disk, _) = failing(|_, operation| operation == Operation::Link);
    assert_eq!(work(&start, disk, root.path()), 11);
    assert_eq!(count(&mut start.store_in(Disk::default(), root.path()).unwrap()), 11);
    assert_sound(root.path());
}

#[test]
fn a_restore_that_is_cut_short_leaves_the_old_network_or_the_new_and_loses_neither() {
    let start = deployed();
    for_each_operation(
        |turn, number, _| number >= turn,
        |disk, root| {
            let mut network = start.store_in(Disk::default(), root).unwrap();
            for name in [Some("early"), None] {
                update(&mut network, call(canister_id(0), "next", vec![])).unwrap();
                network.checkpoint(name, "").unwrap();
            }
            drop(network);

            let folder = Folder::new(disk, root, ENGINE.clone()).unwrap();
            let target = Target::Saved("early".into());
            let restored = folder.lock().and_then(|lock| folder.restore(&lock, &target, ""));

            let now = count(&mut start.store_in(Disk::default(), root).unwrap());
            assert!(now == 1 || (now == 2 && restored.is_err()));
            if now == 1 {
                let kept = folder.saved_path("before-restore-1").unwrap();
                assert_eq!(count(&mut Network::from_checkpoint(&kept, &ENGINE).unwrap().0), 2);
            }
            assert_sound(root);
        },
    );
}

/// Killing a process cannot show this: it takes a loss of power to lose what is not synced.
#[test]
fn a_folder_is_renamed_into_place_only_once_all_that_is_in_it_is_synced() {
    let unsynced = Mutex::new(BTreeSet::<PathBuf>::new());
    let (renames, faults) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (seen, found) = (renames.clone(), faults.clone());
    let disk = Disk::watched(move |operation, path| {
        let mut unsynced = unsynced.lock();
        match operation {
            Operation::Write => _ = unsynced.insert(path.into()),
            Operation::Create | Operation::Link => _ = unsynced.insert(path.with_file_name("")),
            Operation::Sync => _ = unsynced.remove(path),
            Operation::Rename => {
                seen.fetch_add(1, Relaxed);
                found.lock().extend(unsynced.iter().filter(|it| it.starts_with(path)).cloned());
            }
            _ => {}
        }
        Ok(())
    });
    assert_eq!(work(&deployed(), disk, TempDir::new().unwrap().path()), 11);
    assert!(renames.load(Relaxed) > 20);
    assert_eq!(*faults.lock(), [] as [PathBuf; 0]);
}
