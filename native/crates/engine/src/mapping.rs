//! Address space that Cannery owns and lends to wasmtime as a linear memory.
//!
//! Owning it lets a heap outlive its instance. wasmtime cannot shrink a memory, so undoing growth
//! takes a new instance, and this way that costs no copy.

use std::cell::RefCell;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cannery_pages::{Extent, PAGE_SIZE};
use cannery_protocol::{MAX_WASM64_HEAP, MIB};
use wasmtime::{LinearMemory, MemoryCreator, MemoryType};

/// Compiled code counts on this much address space, in which all that is not memory faults.
pub const RESERVATION: u64 = MAX_WASM64_HEAP;
pub const GUARD: u64 = 32 * MIB;
const SPAN: usize = (RESERVATION + GUARD) as usize;
/// Less is copied, since a process may have only so many mappings.
const WORTH_MAPPING: usize = MIB as usize;

pub struct Mapping {
    base: *mut u8,
    /// How much can be read and written.
    length: AtomicUsize,
}

// SAFETY: address space is not tied to a thread.
unsafe impl Send for Mapping {}
// SAFETY: safe methods only add to what is accessible. The bytes are reached by Wasm and through
// the unsafe ones, whose callers see to exclusive access.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Arc<Self>> {
        // SAFETY: with no address given, the kernel picks space that nothing else uses.
        let base = unsafe { reserve(std::ptr::null_mut(), SPAN, 0)? };
        let mapping = Self { base, length: AtomicUsize::new(0) };
        mapping.extend(length)?;
        Ok(Arc::new(mapping))
    }

    pub fn len(&self) -> usize {
        self.length.load(Relaxed)
    }

    /// Makes at least `length` bytes accessible. New bytes are zero.
    fn extend(&self, length: usize) -> io::Result<()> {
        let old = self.len();
        if length > old {
            assert!(length as u64 <= RESERVATION);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: the range lies inside this mapping.
            if unsafe { libc::mprotect(self.base.add(old).cast(), length - old, access) } != 0 {
                return Err(io::Error::last_os_error());
            }
            self.length.store(length, Relaxed);
        }
        Ok(())
    }

    /// Discards what lies beyond `length`.
    ///
    /// # Safety
    /// No slice of this mapping is alive, and no instance that knew it as longer runs again.
    pub unsafe fn truncate(&self, length: usize) -> io::Result<()> {
        let old = self.len();
        if length < old {
            self.length.store(length, Relaxed);
            // SAFETY: the range lies inside this mapping, and the caller vouches that it is unused.
            unsafe { reserve(self.base.add(length), old - length, libc::MAP_FIXED)? };
        }
        Ok(())
    }

    /// Puts pages where they belong, as far as the memory goes. Those in a file are mapped
    /// privately, so they take no memory of the process's own until they are written.
    ///
    /// # Safety
    /// As for [`Self::bytes`].
    pub unsafe fn place(&self, Extent { first, pages, origin }: Extent) {
        // SAFETY: passed on to the caller.
        let beyond = unsafe { self.bytes() }.get_mut(first as usize * PAGE_SIZE..);
        let Some(target) = beyond else { return };
        let length = target.len().min(size_of_val(pages));
        // SAFETY: it has no preconditions.
        let host_page = || unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        if let Some((file, offset)) = origin
            && length >= WORTH_MAPPING
            && (target.as_ptr().addr() | offset as usize | length).is_multiple_of(host_page())
        {
            let (address, file) = (target.as_mut_ptr().cast(), file.as_raw_fd());
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_NORESERVE;
            // SAFETY: the range lies inside this mapping, and what it held is to be replaced. The
            // file holds all of `pages` and never changes, so no later read finds it short.
            let mapped = unsafe { libc::mmap(address, length, access, flags, file, offset as _) };
            // A fixed mapping that fails may leave a hole, so there is no falling back on a copy.
            assert_ne!(mapped, libc::MAP_FAILED, "mapping a heap: {}", io::Error::last_os_error());
        } else {
            target[..length].copy_from_slice(&pages.as_flattened()[..length]);
        }
    }

    /// # Safety
    /// While the slice lives, no other does, and no Wasm runs on this mapping.
    #[expect(clippy::mut_from_ref, reason = "wasmtime holds the other reference")]
    pub unsafe fn bytes(&self) -> &mut [u8] {
        // SAFETY: that many bytes are mapped for reading and writing, and the caller vouches that
        // nothing else reaches them.
        unsafe { std::slice::from_raw_parts_mut(self.base, self.len()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every user of the space held a reference to this mapping, and all are gone.
        unsafe { libc::munmap(self.base.cast(), SPAN) };
    }
}

/// # Safety
/// With `MAP_FIXED`, the range is the caller's own and not in use, since what was there is lost.
unsafe fn reserve(address: *mut u8, length: usize, flags: i32) -> io::Result<*mut u8> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: passed on to the caller.
    match unsafe { libc::mmap(address.cast(), length, libc::PROT_NONE, flags, -1, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        base => Ok(base.cast()),
    }
}

thread_local! {
    /// wasmtime's request for a memory carries no context, so the mappings wait here.
    static ON_OFFER: RefCell<Vec<Arc<Mapping>>> = const { RefCell::new(Vec::new()) };
}

/// Runs `instantiate`, whose memories are to be `mappings` in order.
pub fn lend<T>(mappings: [&Arc<Mapping>; 2], instantiate: impl FnOnce() -> T) -> T {
    ON_OFFER.set(mappings.into_iter().rev().cloned().collect());
    let instance = instantiate();
    ON_OFFER.take();
    instance
}

pub struct Lender;

// SAFETY: each memory has the reservation and guard that the engine is configured with, and never
// moves. It is not zeroed, which only the canister could tell, and is the point.
unsafe impl MemoryCreator for Lender {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        _: Option<usize>,
        reservation: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        assert!(reservation.unwrap_or(0) + guard <= SPAN);
        let mapping = ON_OFFER.with_borrow_mut(Vec::pop).ok_or("no memory was lent")?;
        let mut loan = Loan { mapping, size: 0 };
        loan.grow_to(minimum).map_err(|error| error.to_string())?;
        Ok(Box::new(loan))
    }
}

struct Loan {
    mapping: Arc<Mapping>,
    size: usize,
}

// SAFETY: the first `size` bytes are accessible, the base address is fixed, and the loan keeps the
// space mapped. The rest faults, since `Instance::load` brings `size` up to the mapping's length
// before any Wasm runs.
unsafe impl LinearMemory for Loan {
    fn byte_size(&self) -> usize {
        self.size
    }

    fn byte_capacity(&self) -> usize {
        RESERVATION as usize
    }

    fn grow_to(&mut self, size: usize) -> wasmtime::Result<()> {
        self.mapping.extend(size)?;
        self.size = size;
        Ok(())
    }

    fn as_ptr(&self) -> *mut u8 {
        self.mapping.base
    }
}
