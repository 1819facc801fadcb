//! What evaluating a value means.
//!
//! Each [`Goal`] is reached by a coroutine, which stops wherever it needs other goals, data or a
//! procedure's result. So nothing here recurses on the stack, waits, or knows of threads.

use std::cell::Cell;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;

use crate::definition::{self, Selector};
use crate::handle::Style;
use crate::job::Holdings;
use crate::{Data, Fault, Handle, Kind};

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
    Missing(Handle),
}

/// Where the coroutines meet the job, one at a time.
pub struct Evaluator<'a> {
    pub holdings: &'a Holdings<'a>,
    pub request: Cell<Option<Request>>,
    pub reply: Cell<Option<Reply>>,
}

type Result<T> = std::result::Result<T, Fault>;

impl Evaluator<'_> {
    pub async fn reach(&self, goal: Goal) -> Result<Handle> {
        match goal {
            Goal::Deliver(encode) => {
                let value = self.resolve(encode).await;
                self.errand(Errand::Gather(value)).await.map(|_| value)
            }
            Goal::Force(thunk) => self.force(thunk).await,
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
                self.goal(Goal::Run(input)).await
            }
            Style::Selection => {
                let definition = self.load(definition).await?;
                let (target, selector) = definition::selection(definition.entries())?;
                self.select(self.weaken(target).await, &selector).await?
            }
        };
        Ok(self.weaken(next).await)
    }

    async fn select(&self, target: Handle, selector: &Selector) -> Result<Handle> {
        let range = selector.within(target)?;
        Ok(self.holdings.keep(match (self.load(target).await?, selector) {
            (Data::Tree(entries), Selector::One(_)) => return Ok(entries[range.start]),
            (Data::Tree(entries), _) => Data::Tree(entries[range].into()),
            // A copy, or a few bytes would keep the whole blob in memory.
            (Data::Blob(content), _) => Data::Blob(Bytes::copy_from_slice(&content[range])),
        }))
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
        let mut lost = Vec::new();
        loop {
            let object = match self.ask(Request::Errand(errand)).await {
                Reply::Missing(object) => object,
                reply => return Ok(reply),
            };
            let times = lost.iter().filter(|&&it| it == object).count() as u8;
            let maker = self.holdings.maker(object).filter(|_| times < REMAKES);
            self.goal(Goal::Rerun(maker.ok_or(Fault::Missing(object))?, times)).await;
            lost.push(object);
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
