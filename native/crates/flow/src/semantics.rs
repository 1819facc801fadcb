//! What evaluating a value means.
//!
//! Each [`Goal`] is reached by a coroutine, which stops wherever it needs other goals, data or a
//! procedure's result. So nothing here recurses on the stack, waits, or knows of threads.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use crate::definition::{self, Selector};
use crate::handle::Style;
use crate::job::Holdings;
use crate::{Data, Fault, Handle, Kind, Limits};

/// An object that is lost again this often after it was made again is given up.
const REMAKES: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// The job itself: an encode's value, and if it is strict, all the data in it.
    Deliver(Handle),
    /// From a thunk, the first data that it comes to.
    Force(Handle),
    /// From a tree, the one that has objects in place of all else, however deep.
    Deepen(Handle),
    /// From a tree, the one that has values in place of encodes.
    Prepare(Handle),
    /// From a prepared application, what its procedure returns.
    Run(Handle),
    /// The same whatever is remembered, for the sake of the objects that it makes.
    Rerun(Handle, u8),
    /// A selection again, for the same reason.
    Reselect(Handle, u8),
}

pub enum Request {
    Goals(Vec<Goal>),
    Errand(Errand),
}

#[derive(Clone, Copy)]
pub enum Errand {
    Load(Handle),
    /// Has the job hold on to every object that this one leads to.
    Gather(Handle),
    Invoke(Handle),
}

pub enum Reply {
    Handles(Vec<Handle>),
    Handle(Handle),
    Data(Data),
    Missing(Vec<Handle>),
}

/// Where the coroutines meet the job, one at a time.
pub struct Evaluator<'a> {
    holdings: &'a Holdings<'a>,
    ceiling: Option<Limits>,
    pub request: Cell<Option<Request>>,
    pub reply: Cell<Option<Reply>>,
}

type Result<T> = std::result::Result<T, Fault>;

impl<'a> Evaluator<'a> {
    pub fn new(holdings: &'a Holdings<'a>, ceiling: Option<Limits>) -> Self {
        Self { holdings, ceiling, request: None.into(), reply: None.into() }
    }

    pub async fn reach(&self, goal: Goal) -> Result<Handle> {
        match goal {
            Goal::Deliver(encode) => {
                let value = self.resolve(encode).await;
                self.errand(Errand::Gather(value)).await.map(|_| value)
            }
            Goal::Force(thunk) | Goal::Reselect(thunk, _) => self.force(thunk).await,
            Goal::Deepen(tree) => self.rebuild(tree, Handle::strict).await,
            Goal::Prepare(tree) => self.rebuild(tree, |entry| entry).await,
            Goal::Run(input) | Goal::Rerun(input, _) => {
                let Reply::Handle(output) = self.errand(Errand::Invoke(input)).await? else {
                    unreachable!("an invocation gives a handle")
                };
                Ok(output)
            }
        }
    }

    async fn force(&self, thunk: Handle) -> Result<Handle> {
        let definition = thunk.object();
        let next = match thunk.style().expect("it is a thunk") {
            Style::Identification => definition,
            Style::Application => {
                let input = self.follow(definition, preparing).await;
                // Before what is remembered, so that the store has no say in whether a job fails.
                if let Some(ceiling) = self.ceiling {
                    definition::check_within(self.load(input).await?.entries(), ceiling)?;
                }
                self.goal(Goal::Run(input)).await
            }
            Style::Selection => self.select(thunk).await?,
        };
        Ok(self.weaken(next).await)
    }

    async fn select(&self, thunk: Handle) -> Result<Handle> {
        let (target, selector) = definition::selection(self.load(thunk.object()).await?.entries())?;
        let target = self.weaken(target).await;
        let range = selector.within(target)?;
        let selected = match (self.load(target).await?, selector) {
            (Data::Tree(entries), Selector::One(_)) => return Ok(entries[range.start]),
            _ if range.len() as u64 == target.size() => return Ok(target),
            (Data::Tree(entries), _) => Data::Tree(entries[range].into()),
            // A copy, or a few bytes would keep the whole blob in memory.
            (Data::Blob(content), _) => Data::Blob(Bytes::copy_from_slice(&content[range])),
        };
        Ok(self.holdings.keep_selected(selected, thunk))
    }

    /// The least that makes data of a handle.
    async fn weaken(&self, handle: Handle) -> Handle {
        match handle.kind() {
            Kind::Encode => self.resolve(handle).await.object(),
            _ => self.follow(handle.shallow(), forcing).await.object(),
        }
    }

    async fn resolve(&self, encode: Handle) -> Handle {
        let forced = self.follow(encode, forcing).await;
        self.follow(forced, deepening).await
    }

    /// The tree with each entry asked for as `ask` says, and all encodes then evaluated. The
    /// entries take each step together, so that they can take it in parallel.
    async fn rebuild(&self, tree: Handle, ask: fn(Handle) -> Handle) -> Result<Handle> {
        let tree = self.load(tree).await?;
        let mut entries: Vec<_> = tree.entries().iter().map(|&entry| ask(entry)).collect();
        for stage in [forcing, deepening, preparing] {
            let goals: Vec<_> = entries.iter().filter_map(|&entry| stage(entry).0).collect();
            let mut reached = self.goals(goals).await.into_iter();
            for entry in &mut entries {
                let (goal, wrap) = stage(*entry);
                *entry = wrap(goal.and_then(|_| reached.next()).unwrap_or(*entry));
            }
        }
        Ok(self.holdings.keep(Data::Tree(Arc::from(entries))))
    }

    async fn follow(&self, handle: Handle, stage: fn(Handle) -> Step) -> Handle {
        match stage(handle) {
            (Some(goal), wrap) => wrap(self.goal(goal).await),
            (None, wrap) => wrap(handle),
        }
    }

    async fn load(&self, object: Handle) -> Result<Data> {
        match self.errand(Errand::Load(object)).await? {
            Reply::Data(data) => Ok(data),
            _ => unreachable!("a load gives data"),
        }
    }

    /// Whatever turns out to be missing is made again, if this job has met what made it.
    async fn errand(&self, errand: Errand) -> Result<Reply> {
        let mut losses = FxHashMap::<Handle, u8>::default();
        loop {
            let missing = match self.ask(Request::Errand(errand)).await {
                Reply::Missing(missing) => missing,
                reply => return Ok(reply),
            };
            let remake = |object| {
                let times = *losses.entry(object).and_modify(|times| *times += 1).or_default();
                match self.holdings.maker(object).filter(|_| times < REMAKES) {
                    Some(input) if input.is_data() => Ok(Goal::Rerun(input, times)),
                    Some(selection) => Ok(Goal::Reselect(selection, times)),
                    None => Err(Fault::missing(object)),
                }
            };
            self.goals(missing.into_iter().map(remake).collect::<Result<_>>()?).await;
        }
    }

    async fn goal(&self, goal: Goal) -> Handle {
        self.goals(vec![goal]).await[0]
    }

    async fn goals(&self, goals: Vec<Goal>) -> Vec<Handle> {
        if goals.is_empty() {
            return Vec::new();
        }
        match self.ask(Request::Goals(goals)).await {
            Reply::Handles(handles) => handles,
            _ => unreachable!("goals give handles"),
        }
    }

    async fn ask(&self, request: Request) -> Reply {
        self.request.set(Some(request));
        std::future::poll_fn(|_| self.reply.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}

/// The goal, if any, that takes a handle through a stage, and what is then made of the result.
type Step = (Option<Goal>, fn(Handle) -> Handle);

const UNCHANGED: Step = (None, |handle| handle);

/// A shallow encode becomes a Ref, and a strict one a strict encode of plain data.
fn forcing(handle: Handle) -> Step {
    let is_plain = matches!(handle.style(), Some(Style::Identification));
    let goal = (!is_plain).then(|| Goal::Force(handle.thunk()));
    match handle.kind() {
        Kind::Encode if handle.is_strict() => (goal, |data| data.object().strict()),
        Kind::Encode => (goal, |data| data.object().reference()),
        _ => UNCHANGED,
    }
}

/// A strict encode of plain data becomes an object.
fn deepening(handle: Handle) -> Step {
    match handle.kind() {
        Kind::Encode => (handle.is_lazy().then(|| Goal::Deepen(handle.object())), Handle::object),
        _ => UNCHANGED,
    }
}

fn preparing(handle: Handle) -> Step {
    match handle.kind() {
        Kind::Tree if handle.has_encodes() => (Some(Goal::Prepare(handle)), |tree| tree),
        _ => UNCHANGED,
    }
}
