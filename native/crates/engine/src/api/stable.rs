//! Stable memory, read and written through its `PageMap`, so that size alone costs nothing.

use std::ops::Range;

use cannery_pages::PAGE_SIZE;
use cannery_protocol::{GIB, KIB, MAX_STABLE_MEMORY, WASM_PAGE};

use super::{Api, Width};
use crate::context::Contexts;
use crate::error::Trap;
use crate::footprint::Touch;
use crate::host::{Host, Result};
use crate::{Context, Error};

const COPY: u64 = 20;
const GROW: usize = 100;
const MAX_32_BIT: u64 = 4 * GIB;
/// How much one execution may touch.
const MESSAGE_LIMIT: u64 = 2 * GIB;
const UPGRADE_LIMIT: u64 = 8 * GIB;
const QUERY_LIMIT: u64 = GIB;

pub fn define<I: Width>(api: &mut Api<I>) {
    api.define("stable64_size", |host: &mut Host| Ok(host.stable.bytes / WASM_PAGE));
    api.define("stable64_grow", |host: &mut Host, pages: u64| grow(host, pages, MAX_STABLE_MEMORY));
    api.define("stable64_read", |host: &mut Host, dst: u64, offset: u64, size: u64| {
        read(host, dst, offset, size, MAX_STABLE_MEMORY)
    });
    api.define("stable64_write", |host: &mut Host, offset: u64, src: u64, size: u64| {
        write(host, offset, src, size, MAX_STABLE_MEMORY)
    });
}

pub fn define_wasm32_only(api: &mut Api<u32>) {
    api.define("stable_size", |host: &mut Host| {
        check_reach(host, MAX_32_BIT).map(|()| (host.stable.bytes / WASM_PAGE) as u32)
    });
    api.define("stable_grow", |host: &mut Host, pages: u32| {
        grow(host, pages.into(), MAX_32_BIT).map(|old| old as u32)
    });
    api.define("stable_read", |host: &mut Host, dst: u32, offset: u32, size: u32| {
        read(host, dst.into(), offset.into(), size.into(), MAX_32_BIT)
    });
    api.define("stable_write", |host: &mut Host, offset: u32, src: u32, size: u32| {
        write(host, offset.into(), src.into(), size.into(), MAX_32_BIT)
    });
}

/// `reach` is the largest memory that the function in use can address.
fn check_reach(host: &Host, reach: u64) -> Result<()> {
    if host.stable.bytes > reach { Err(Trap::StableTooBig.into()) } else { Ok(()) }
}

/// Returns the old size in pages, or -1.
fn grow(host: &mut Host, pages: u64, reach: u64) -> Result<u64> {
    host.enter(Contexts::ANY, GROW)?;
    check_reach(host, reach)?;
    let (old, added) = (host.stable.bytes, pages.saturating_mul(WASM_PAGE));
    if added > reach - old {
        return Ok(u64::MAX);
    }
    match host.allocate(added) {
        Err(Error::OutOfMemory) => return Ok(u64::MAX),
        other => other?,
    }
    host.stable.bytes += added;
    Ok(old / WASM_PAGE)
}

fn read(host: &mut Host, dst: u64, offset: u64, size: u64, reach: u64) -> Result<()> {
    let Some(range) = begin_copy(host, offset, size, reach)? else { return Ok(()) };
    let mapped = host.stable_footprint.overlaps(range.clone());
    touch(host, range, if mapped { Touch::Read } else { Touch::UnmappedRead }, dst)?;
    host.stable.pages.read(offset, host.heap.write("", dst as usize, size as usize)?);
    Ok(())
}

fn write(host: &mut Host, offset: u64, src: u64, size: u64, reach: u64) -> Result<()> {
    let Some(range) = begin_copy(host, offset, size, reach)? else { return Ok(()) };
    touch(host, range, Touch::Write, src)?;
    host.stable.pages.write(offset, host.heap.read("", src as usize, size as usize)?);
    Ok(())
}

/// Pays for a copy and finds its range of stable memory. An empty copy is never out of bounds.
fn begin_copy(host: &mut Host, offset: u64, size: u64, reach: u64) -> Result<Option<Range<u64>>> {
    let may_be_free = host.invocation.subnet.profile.empty_stable64_copy_is_free;
    if !(may_be_free && size == 0 && reach > MAX_32_BIT) {
        host.meter.charge(COPY.saturating_add(size))?;
    }
    if size == 0 {
        return Ok(None);
    }
    check_reach(host, reach)?;
    match offset.checked_add(size) {
        Some(end) if end <= host.stable.bytes => Ok(Some(offset..end)),
        _ => Err(Trap::StableOutOfBounds.into()),
    }
}

/// Checks the heap's side of a copy, and counts the stable side against the message's limit.
fn touch(host: &mut Host, range: Range<u64>, touch: Touch, heap_address: u64) -> Result<()> {
    let size = (range.end - range.start) as usize;
    host.heap.check("", heap_address as usize, size).map_err(|_| Trap::HeapOutOfBounds)?;
    host.stable_footprint.add(range, touch);

    let limit = match host.invocation.context {
        Context::Init | Context::PreUpgrade => UPGRADE_LIMIT,
        context if context.is_sliced() => MESSAGE_LIMIT,
        _ => QUERY_LIMIT,
    };
    let counts = host.stable_footprint.counts;
    let kind = match limit / PAGE_SIZE as u64 {
        pages if counts.pages_written > pages => "modified",
        pages if counts.pages_accessed > pages => "accessed",
        _ => return Ok(()),
    };
    let [message, upgrade, query] = [MESSAGE_LIMIT, UPGRADE_LIMIT, QUERY_LIMIT].map(|n| n / KIB);
    Err(Error::MemoryAccessLimit(format!(
        "Exceeded the limit for the number of {kind} pages in the stable memory in a single \
         message execution: limit {message} KB for regular messages, {upgrade} KB for upgrade \
         messages and {query} KB for queries."
    )))
}
