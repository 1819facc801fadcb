//! Tests find lines by the comments that end them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[link(wasm_import_module = "ic0")]
unsafe extern "C" {
    fn msg_arg_data_copy(target: *mut u8, offset: usize, size: usize);
    fn msg_reply_data_append(source: *const u8, size: usize);
    fn msg_reply();
}

const NAT64: &[u8] = b"DIDL\x00\x01\x78";

static LONGEST: AtomicU64 = AtomicU64::new(0);

#[unsafe(export_name = "canister_update walk")]
extern "C" fn walk() {
    let mut start = [0; 8];
    unsafe { msg_arg_data_copy(start.as_mut_ptr(), NAT64.len(), start.len()) };
    let steps = steps_from(u64::from_le_bytes(start));
    LONGEST.fetch_max(steps, Relaxed); // after
    reply(steps);
}

#[unsafe(export_name = "canister_query longest")]
extern "C" fn longest() {
    reply(LONGEST.load(Relaxed)); // query
}

#[inline(never)]
fn steps_from(mut number: u64) -> u64 {
    if number == 0 {
        panic!("zero never gets to one"); // trap
    }
    let mut steps = 0;
    while number != 1 {
        if number.is_multiple_of(2) {
            number /= 2; // even
        } else {
            number = 3 * number + 1; // odd
        }
        steps += 1;
    }
    steps
}

fn reply(number: u64) {
    let message = [NAT64, &number.to_le_bytes()].concat();
    unsafe {
        msg_reply_data_append(message.as_ptr(), message.len());
        msg_reply();
    }
}
