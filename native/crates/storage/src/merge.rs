//! Which overlays a checkpoint folds into its own, to bound their number and their waste.

/// A read looks through this many at most.
const MAX_OVERLAYS: usize = 16;
/// Two checkpoints are kept, so just after a merge the disk holds this and the merged copy.
const MAX_PERCENT_OF_LIVE: u64 = 135;

/// How many of the `overlays`, given as bytes and oldest first, stay as they are.
pub fn overlays_to_keep(overlays: &[u64], new_bytes: u64, live_bytes: u64) -> usize {
    if (overlays.iter().sum::<u64>() + new_bytes) * 100 > live_bytes * MAX_PERCENT_OF_LIVE {
        return 0;
    }
    if overlays.len() < MAX_OVERLAYS || new_bytes == 0 {
        return overlays.len();
    }
    // An older one joins in only when the rest come to half of it, so a page is seldom rewritten.
    let mut kept = overlays.len() - 1;
    let mut merged = new_bytes + overlays[kept];
    while kept > 0 && overlays[kept - 1] <= 2 * merged {
        kept -= 1;
        merged += overlays[kept];
    }
    kept
}
