//! Data, and collections of it by handle.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::{Fault, Handle};

#[derive(Clone, Debug)]
pub enum Data {
    Blob(Bytes),
    Tree(Arc<[Handle]>),
}

/// By [`Handle::object`]. Blobs that fit in their handles are left out.
pub type Objects = FxHashMap<Handle, Data>;

/// Somewhere that objects may be had from, at a cost. What it gives is checked.
pub trait Source: Send + Sync {
    fn fetch(&self, object: Handle) -> Result<Option<Bytes>, Fault>;
}

impl Data {
    pub fn handle(&self) -> Handle {
        match self {
            Self::Blob(content) => Handle::of_blob(content),
            Self::Tree(entries) => Handle::of_tree(entries),
        }
    }

    pub fn of_literal(handle: Handle) -> Option<Self> {
        handle.literal().map(|content| Self::Blob(Bytes::copy_from_slice(content)))
    }

    /// `None` unless these are the bytes of that object.
    pub fn checked(object: Handle, bytes: Bytes) -> Option<Self> {
        let data = match object.is_tree() {
            true => Self::Tree(Handle::split(&bytes)?.into()),
            false => Self::Blob(bytes),
        };
        (data.handle() == object).then_some(data)
    }

    pub fn to_bytes(&self) -> Bytes {
        match self {
            Self::Blob(content) => content.clone(),
            Self::Tree(entries) => Handle::join(entries).into(),
        }
    }

    /// A blob has none.
    pub fn entries(&self) -> &[Handle] {
        match self {
            Self::Blob(_) => &[],
            Self::Tree(entries) => entries,
        }
    }
}

/// Those of `objects` that `root` leads to, through handles of any kind.
pub fn reachable(root: Handle, mut objects: Objects) -> Objects {
    let mut found = Objects::default();
    let mut ahead = if objects.is_empty() { Vec::new() } else { vec![root] };
    while let Some(handle) = ahead.pop() {
        if let Some((object, data)) = objects.remove_entry(&handle.object()) {
            ahead.extend(data.entries());
            found.insert(object, data);
        }
    }
    found
}
