//! Work for the processor and for memory, built both as a canister and as a native library.

use std::cell::RefCell;

const WORDS: usize = 50_000_000 / size_of::<u64>();

thread_local! {
    static MEMORY: RefCell<Vec<u64>> = RefCell::new(vec![1; WORDS]);
}

/// By trial division with every smaller number, which takes about as long as in the IC's paper.
#[unsafe(no_mangle)]
pub extern "C" fn count_primes(limit: u64) -> u64 {
    let is_prime = |number: &u32| (2..*number).all(|divisor| !number.is_multiple_of(divisor));
    (2..=limit as u32).filter(is_prime).count() as u64
}

// The accesses are volatile so that they are of 8 bytes in both builds, and not vectorised in one.

#[unsafe(no_mangle)]
pub extern "C" fn read_memory(start: u64) -> u64 {
    // SAFETY: it is a reference.
    let read = |word: &u64| unsafe { std::ptr::read_volatile(word) };
    MEMORY.with_borrow(|memory| memory.iter().map(read).fold(start, u64::wrapping_add))
}

#[unsafe(no_mangle)]
pub extern "C" fn write_memory(value: u64) -> u64 {
    // SAFETY: it is a reference.
    let write = |word: &mut u64| unsafe { std::ptr::write_volatile(word, value) };
    MEMORY.with_borrow_mut(|memory| memory.iter_mut().for_each(write));
    value
}

#[cfg(target_arch = "wasm32")]
mod canister {
    /// The argument and the reply are each 8 bytes, little-endian.
    fn serve(work: extern "C" fn(u64) -> u64) {
        let mut argument = [0; 8];
        ic0::msg_arg_data_copy(&mut argument, 0);
        ic0::msg_reply_data_append(&work(u64::from_le_bytes(argument)).to_le_bytes());
        ic0::msg_reply();
    }

    #[unsafe(export_name = "canister_update count_primes")]
    extern "C" fn primes() {
        serve(super::count_primes);
    }

    #[unsafe(export_name = "canister_update read_memory")]
    extern "C" fn read() {
        serve(super::read_memory);
    }

    #[unsafe(export_name = "canister_update write_memory")]
    extern "C" fn write() {
        serve(super::write_memory);
    }
}
