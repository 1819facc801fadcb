//! What a Wasm procedure can import.
//!
//! It knows handles by numbers that it is given, so it cannot make one up. It is given only its
//! input, what lies in the trees that it can read, and what it makes. That is its whole world.

use std::sync::Arc;

use bytes::Bytes;
use cannery_engine::{Guest, Halt, Import, Services};

use crate::objects::reachable;
use crate::{Data, Handle, Kind, Objects, Selector};

pub const MODULE: &str = "flow";
pub const EXPORT: &str = "flow_apply";
/// The input's number. Zero is nothing's, so that a variable which was never set shows up.
pub const INPUT: u64 = 1;

/// In instructions, for a call of any import.
const CALL: u64 = 100;
const MAX_MESSAGE_BYTES: u64 = 4096;

type Result<T> = std::result::Result<T, Halt>;
type Function = fn(&mut Repository, &mut Guest, [u64; 4]) -> Result<u64>;

const FUNCTIONS: [(Import, Function); 15] = [
    (("kind", 1), |it, _, [handle, ..]| Ok(it.handle(handle)?.kind() as u64)),
    (("size", 1), |it, _, [handle, ..]| Ok(it.data(handle, "the size of")?.size())),
    (("name", 2), |it, guest, [handle, target, ..]| {
        guest.write(target, it.data(handle, "the name of")?.object().as_bytes()).map(|()| 0)
    }),
    (("read", 4), Repository::read),
    (("entry", 2), Repository::entry),
    (("blob", 2), Repository::blob),
    (("tree", 2), Repository::tree),
    (("reference", 1), |it, guest, [handle, ..]| it.wrap(guest, handle, Handle::reference)),
    (("apply", 1), Repository::apply),
    (("identify", 1), |it, guest, [handle, ..]| it.wrap(guest, handle, Handle::thunk)),
    (("select", 2), |it, guest, [target, index, ..]| {
        it.select(guest, target, Selector::One(index))
    }),
    (("select_range", 3), |it, guest, [target, start, end, _]| {
        it.select(guest, target, Selector::Range(start..end))
    }),
    (("strict", 1), |it, guest, [handle, ..]| it.wrap(guest, handle, Handle::strict)),
    (("shallow", 1), |it, guest, [handle, ..]| it.wrap(guest, handle, Handle::shallow)),
    (("fail", 2), |_, guest, [start, size, ..]| {
        let message = String::from_utf8_lossy(guest.read(start, size.min(MAX_MESSAGE_BYTES))?);
        Err(Halt::Stopped(format!("The procedure failed: {message}")))
    }),
];

pub fn imports() -> [Import; FUNCTIONS.len()] {
    FUNCTIONS.map(|(import, _)| import)
}

/// One invocation's minimum repository, and what it has added.
pub struct Repository {
    given: Objects,
    made: Objects,
    /// By number, from [`INPUT`].
    handles: Vec<Handle>,
}

impl Services for Repository {
    fn call(&mut self, import: usize, arguments: [u64; 4], guest: &mut Guest) -> Result<u64> {
        guest.charge(CALL)?;
        FUNCTIONS[import].1(self, guest, arguments)
    }
}

impl Repository {
    pub fn new(input: Handle, given: Objects) -> Self {
        let mut handles = Vec::with_capacity(8);
        handles.push(input);
        Self { given, made: Objects::default(), handles }
    }

    /// What was returned, and the new objects that it needs.
    pub fn finish(self, returned: u64) -> Result<(Handle, Objects)> {
        self.handle(returned).map(|output| (output, reachable(output, self.made)))
    }

    fn handle(&self, number: u64) -> Result<Handle> {
        let found = self.handles.get(number.wrapping_sub(INPUT) as usize).copied();
        found.ok_or_else(|| refuse(format!("used a forged handle: it was never given {number}")))
    }

    fn data(&self, number: u64, what: &str) -> Result<Handle> {
        match self.handle(number)? {
            handle if handle.is_data() => Ok(handle),
            handle => Err(refuse(format!("asked {what} {handle}, which is yet to be evaluated"))),
        }
    }

    fn object(&self, number: u64, wanted: Kind) -> Result<Handle> {
        let handle = self.handle(number)?;
        let problem = match handle.kind() {
            kind if kind == wanted => return Ok(handle),
            Kind::Blob => "which is a blob, as a tree",
            Kind::Tree => "which is a tree, as a blob",
            Kind::BlobRef | Kind::TreeRef => "which is a Ref. To read it, ask for it with `strict`",
            Kind::Thunk | Kind::Encode => "which is yet to be evaluated. Ask for it with `strict`",
        };
        Err(refuse(format!("read {handle}, {problem}")))
    }

    fn find(&self, object: Handle) -> Option<&Data> {
        self.given.get(&object).or_else(|| self.made.get(&object))
    }

    fn give(&mut self, guest: &mut Guest, handle: Handle) -> Result<u64> {
        guest.allocate(Handle::BYTES as u64)?;
        self.handles.push(handle);
        Ok(self.handles.len() as u64)
    }

    fn wrap(&mut self, guest: &mut Guest, number: u64, wrap: fn(Handle) -> Handle) -> Result<u64> {
        self.give(guest, wrap(self.handle(number)?))
    }

    fn keep(&mut self, guest: &mut Guest, data: Data) -> Result<Handle> {
        let object = data.handle();
        guest.allocate(object.stored_bytes())?;
        if !self.given.contains_key(&object) {
            self.made.insert(object, data);
        }
        Ok(object)
    }

    fn read(&mut self, guest: &mut Guest, [blob, offset, target, size]: [u64; 4]) -> Result<u64> {
        let blob = self.object(blob, Kind::Blob)?;
        let range = Selector::Range(offset..offset.saturating_add(size));
        let range = range.within(blob).map_err(|_| {
            refuse(format!("read {size} bytes at {offset} of {blob}, which is past its end"))
        })?;
        let content = match (blob.literal(), self.find(blob)) {
            (Some(content), _) => content,
            (_, Some(Data::Blob(content))) => content,
            _ => unreachable!("every object that it can be given was gathered"),
        };
        guest.write(target, &content[range]).map(|()| 0)
    }

    fn entry(&mut self, guest: &mut Guest, [tree, index, ..]: [u64; 4]) -> Result<u64> {
        let tree = self.object(tree, Kind::Tree)?;
        let entries = self.find(tree).expect("every object was gathered").entries();
        let past_end = || refuse(format!("read entry {index} of {tree}, which is past its end"));
        self.give(guest, *entries.get(index as usize).ok_or_else(past_end)?)
    }

    fn blob(&mut self, guest: &mut Guest, [start, size, ..]: [u64; 4]) -> Result<u64> {
        let content = guest.read(start, size)?;
        let blob = match Handle::literal_of(content) {
            Some(literal) => literal,
            None => {
                let content = Bytes::copy_from_slice(content);
                self.keep(guest, Data::Blob(content))?
            }
        };
        self.give(guest, blob)
    }

    fn tree(&mut self, guest: &mut Guest, [start, count, ..]: [u64; 4]) -> Result<u64> {
        let (numbers, _) = guest.read(start, count.saturating_mul(8))?.as_chunks();
        let entries = numbers.iter().map(|number| self.handle(u64::from_le_bytes(*number)));
        let entries = entries.collect::<Result<Arc<[_]>>>()?;
        let tree = self.keep(guest, Data::Tree(entries))?;
        self.give(guest, tree)
    }

    fn apply(&mut self, guest: &mut Guest, [definition, ..]: [u64; 4]) -> Result<u64> {
        match self.handle(definition)? {
            tree if tree.is_data() && tree.is_tree() => self.give(guest, tree.application()),
            other => Err(refuse(format!("applied {other}, which is not a tree"))),
        }
    }

    fn select(&mut self, guest: &mut Guest, target: u64, selector: Selector) -> Result<u64> {
        let entries = [self.handle(target)?.reference(), selector.handle()];
        let definition = self.keep(guest, Data::Tree(entries.into()))?;
        self.give(guest, definition.selection())
    }
}

fn refuse(what: String) -> Halt {
    Halt::Stopped(format!("The procedure {what}."))
}
