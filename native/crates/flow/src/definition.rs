//! The trees that define thunks.
//!
//! An application is `[limits, procedure, arguments...]`, and a selection is `[target, selector]`.
//! Limits and selectors are blobs of little-endian 64-bit numbers.

use std::fmt;
use std::ops::Range;

use crate::{Handle, Kind, Limits};

/// The procedure's blob begins so if it names one of the host's, and is Wasm otherwise.
pub const HOST_PREFIX: &[u8] = b"host ";

#[derive(Clone, Debug)]
pub enum Selector {
    /// An entry of a tree, or a byte of a blob.
    One(u64),
    Range(Range<u64>),
}

fn pair(first: u64, second: u64) -> Handle {
    Handle::of_blob([first, second].map(u64::to_le_bytes).as_flattened())
}

fn numbers<const N: usize>(handle: Handle) -> Option<[u64; N]> {
    let (numbers, []) = handle.literal().filter(|_| handle.is_data())?.as_chunks() else {
        return None;
    };
    Some(<[_; N]>::try_from(numbers).ok()?.map(u64::from_le_bytes))
}

pub fn limits_handle(limits: Limits) -> Handle {
    pair(limits.instructions, limits.memory)
}

/// The limits and the procedure of an application whose encodes have been evaluated.
pub fn application(entries: &[Handle]) -> Result<(Limits, Handle), String> {
    let [limits, procedure, ..] = *entries else {
        return Err("An application is a tree of limits, a procedure and its arguments.".into());
    };
    let [instructions, memory] = numbers(limits)
        .ok_or_else(|| format!("An application begins with its limits, not with {limits}."))?;
    match procedure.kind() {
        Kind::Blob => Ok((Limits { instructions, memory }, procedure)),
        _ => Err(format!("A procedure is a blob that can be read, and {procedure} is not.")),
    }
}

pub fn check_within(entries: &[Handle], ceiling: Limits) -> Result<(), String> {
    let (asked, _) = application(entries)?;
    let (what, asked, most) = match asked.instructions > ceiling.instructions {
        true => ("instructions", asked.instructions, ceiling.instructions),
        false => ("bytes of memory", asked.memory, ceiling.memory),
    };
    let refusal = || format!("A thunk asks for {asked} {what}, and the runtime allows {most}.");
    (asked <= most).then_some(()).ok_or_else(refusal)
}

pub fn selection(entries: &[Handle]) -> Result<(Handle, Selector), String> {
    let read = || {
        let [target, selector] = *entries else { return None };
        let range = || numbers(selector).map(|[start, end]| Selector::Range(start..end));
        Some((target, numbers(selector).map(|[index]| Selector::One(index)).or_else(range)?))
    };
    read().ok_or_else(|| "A selection is a tree of a target and a selector.".into())
}

impl Selector {
    pub fn handle(&self) -> Handle {
        match self {
            Self::One(index) => Handle::of_blob(&index.to_le_bytes()),
            Self::Range(range) => pair(range.start, range.end),
        }
    }

    /// Its handle is enough to tell, so nothing is fetched in vain.
    pub fn within(&self, data: Handle) -> Result<Range<usize>, String> {
        let Range { start, end } = match self {
            Self::One(index) => *index..index.saturating_add(1),
            Self::Range(range) => range.clone(),
        };
        let (size, what) = (data.size(), if data.is_tree() { "tree" } else { "blob" });
        match start <= end && end <= size && (start < end || matches!(self, Self::Range(_))) {
            true => Ok(start as usize..end as usize),
            false => {
                Err(format!("The selection {self} is out of range in a {what} of size {size}."))
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(index) => write!(f, "{index}"),
            Self::Range(range) => write!(f, "{range:?}"),
        }
    }
}
