//! A handle, with whatever this process has of the data behind it.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashSet;

use crate::definition::limits_handle;
use crate::objects::reachable;
use crate::{Data, Handle, Limits, Objects, Selector, Source};

/// It belongs to no runtime: it carries what it was made from.
#[derive(Clone)]
pub struct Value {
    pub handle: Handle,
    supply: Option<Arc<Supply>>,
}

enum Supply {
    Blob(Bytes),
    Tree(Vec<Value>),
    Stock(Stock),
}

#[derive(Default)]
pub(crate) struct Stock {
    pub objects: Objects,
    pub sources: Vec<Arc<dyn Source>>,
}

impl From<Handle> for Value {
    fn from(handle: Handle) -> Self {
        Self { handle, supply: None }
    }
}

impl Value {
    pub fn blob(content: impl AsRef<[u8]> + Into<Bytes>) -> Self {
        let handle = Handle::of_blob(content.as_ref());
        let supply = handle.literal().is_none().then(|| Supply::Blob(content.into()).into());
        Self { handle, supply }
    }

    pub fn tree(entries: Vec<Self>) -> Self {
        let handles: Vec<_> = entries.iter().map(|entry| entry.handle).collect();
        Self { handle: Handle::of_tree(&handles), supply: Some(Supply::Tree(entries).into()) }
    }

    pub fn apply(limits: Limits, procedure: Self, arguments: Vec<Self>) -> Self {
        let head = [limits_handle(limits).into(), procedure];
        Self::tree(head.into_iter().chain(arguments).collect()).map(Handle::application)
    }

    pub fn select(self, selector: &Selector) -> Self {
        let entries = vec![self.map(Handle::reference), selector.handle().into()];
        Self::tree(entries).map(Handle::selection)
    }

    /// The same data under another kind of handle.
    pub fn map(self, wrap: impl FnOnce(Handle) -> Handle) -> Self {
        Self { handle: wrap(self.handle), ..self }
    }

    pub fn with_objects(handle: Handle, objects: Objects) -> Self {
        Self::with_stock(handle, Stock { objects, sources: Vec::new() })
    }

    pub(crate) fn with_stock(handle: Handle, stock: Stock) -> Self {
        Self { handle, supply: handle.literal().is_none().then(|| Supply::Stock(stock).into()) }
    }

    /// `None` if it is not a blob, or is not carried.
    pub fn content(&self) -> Option<&[u8]> {
        match self.supply.as_deref() {
            None => self.handle.literal(),
            Some(Supply::Blob(content)) => Some(content),
            Some(Supply::Tree(_)) => None,
            Some(Supply::Stock(stock)) => match stock.objects.get(&self.handle.object()) {
                Some(Data::Blob(content)) => Some(content),
                _ => self.handle.literal(),
            },
        }
    }

    /// `None` if it is not a tree with so many entries, or is not carried.
    pub fn entry(&self, index: usize) -> Option<Self> {
        match self.supply.as_deref()? {
            Supply::Blob(_) => None,
            Supply::Tree(entries) => entries.get(index).cloned(),
            Supply::Stock(stock) => {
                let handle = *stock.objects.get(&self.handle.object())?.entries().get(index)?;
                Some(Self { handle, supply: self.supply.clone() })
            }
        }
    }

    /// What it carries and leads to.
    pub fn objects(&self) -> Objects {
        reachable(self.handle, self.stock().objects)
    }

    pub(crate) fn stock(&self) -> Stock {
        let (mut stock, mut seen) = (Stock::default(), FxHashSet::default());
        let mut ahead = vec![self];
        while let Some(Self { handle, supply }) = ahead.pop() {
            let is_new = |it: &&Arc<_>| Arc::strong_count(it) == 1 || seen.insert(Arc::as_ptr(it));
            let data = match supply.as_ref().filter(is_new).map(|it| &**it) {
                None => continue,
                Some(Supply::Blob(content)) => Data::Blob(content.clone()),
                Some(Supply::Tree(entries)) => {
                    ahead.extend(entries);
                    Data::Tree(entries.iter().map(|entry| entry.handle).collect())
                }
                Some(Supply::Stock(other)) => {
                    stock
                        .objects
                        .extend(other.objects.iter().map(|(it, data)| (*it, data.clone())));
                    stock.sources.extend(other.sources.iter().cloned());
                    continue;
                }
            };
            stock.objects.insert(handle.object(), data);
        }
        stock
    }
}

/// Without recursion, since a chain of thunks can be as long as a program likes.
impl Drop for Supply {
    fn drop(&mut self) {
        let Self::Tree(entries) = self else { return };
        while let Some(entry) = entries.pop() {
            if let Some(Self::Tree(inner)) = &mut entry.supply.and_then(Arc::into_inner) {
                entries.append(inner);
            }
        }
    }
}
