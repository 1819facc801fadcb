//! Printing, trapping and counting.

use cannery_protocol::{KIB, MIB, SubnetKind};

use super::{Api, CALL, SENT_BYTE, Width};
use crate::Error;
use crate::context::Contexts;
use crate::host::{Host, Result};
use crate::probe::NOTE;

const MAX_TEXT: usize = 32 * KIB as usize;
/// How much of one message's printing is handed to observers, each print counted with an overhead.
const MAX_PRINTED: usize = 16 * MIB as usize;
const PRINT_OVERHEAD: usize = 64;

pub fn define<I: Width>(api: &mut Api<I>) {
    api.define("debug_print", debug_print);
    api.define("trap", trap);
    api.define("performance_counter", performance_counter);
}

/// The price of putting `size` bytes in the log.
fn logging(host: &Host, size: usize) -> usize {
    let capacity = host.invocation.canister.settings.log_capacity;
    2 * size.min(capacity as usize) + SENT_BYTE * size.min(host.log.free_bytes(capacity) as usize)
}

fn debug_print(host: &mut Host, src: usize, size: usize) -> Result<()> {
    // Only system subnets write prints out in full, and they charge for that.
    let written = if host.invocation.subnet.kind == SubnetKind::System { size } else { 0 };
    host.enter(Contexts::ANY, (100 + logging(host, size)).saturating_add(written))?;
    let text =
        host.heap.read("", src, size).unwrap_or(b"(debug_print message out of memory bounds)");
    if let Some((notes, note)) = host.watch.notes.as_mut().zip(text.strip_prefix(NOTE)) {
        if host.watch.noted_bytes < MAX_PRINTED {
            host.watch.noted_bytes += note.len() + PRINT_OVERHEAD;
            notes.push(note.into());
        }
        return Ok(());
    }
    host.log.write(host.invocation.time, text, host.invocation.canister.settings.log_capacity);
    if host.printed_bytes < MAX_PRINTED {
        let text = &text[..text.len().min(MAX_TEXT)];
        host.printed_bytes += text.len() + PRINT_OVERHEAD;
        host.prints.push(text.into());
    }
    Ok(())
}

fn trap(host: &mut Host, src: usize, size: usize) -> Result<()> {
    host.enter(Contexts::ANY, (CALL + logging(host, size)).saturating_add(size))?;
    let text = host.heap.read("", src, size.min(MAX_TEXT));
    let text = String::from_utf8_lossy(text.unwrap_or(b"(trap message out of memory bounds)"));
    Err(Error::CalledTrap(text.into_owned(), Default::default()))
}

fn performance_counter(host: &mut Host, counter: u32) -> Result<u64> {
    host.settle_pages();
    host.enter(Contexts::ANY, 200)?;
    match counter {
        0 => Ok(host.meter.used()),
        1 => Ok(host.meter.used() + host.invocation.message.earlier_instructions),
        _ => Err(Error::contract(format!("Error getting performance counter type {counter}"))),
    }
}
