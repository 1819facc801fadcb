//! The goals of a job, and which wait for which. Each is reached once, however many ask for it.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::semantics::{Errand, Evaluator, Goal, Reply, Request};
use crate::{Fault, Handle};

pub type Id = usize;
pub const ROOT: Id = 0;

type Coroutine<'a> = Pin<Box<dyn Future<Output = Result<Handle, Fault>> + 'a>>;

pub struct Graph<'a> {
    evaluator: &'a Evaluator<'a>,
    max_depth: u32,
    nodes: Vec<Node<'a>>,
    ids: FxHashMap<Goal, Id>,
    /// A stack, so that the job goes deep before it goes wide, and has few goals under way.
    runnable: Vec<(Id, Option<Reply>)>,
}

struct Node<'a> {
    goal: Goal,
    state: State<'a>,
    /// The first that asked for it, and those that did later.
    parent: Option<Id>,
    others: Vec<Id>,
    needs: Vec<Id>,
    unmet: usize,
    /// Thunks from the root to here, and on the longest way from here down.
    depth: u32,
    height: u32,
}

enum State<'a> {
    New,
    Begun(Coroutine<'a>),
    Reached(Handle),
}

/// Where a job failed, and why.
pub type Stop = (Id, Fault);

impl<'a> Graph<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, root: Goal, max_depth: u32) -> Self {
        let (nodes, ids) = (Vec::with_capacity(4), FxHashMap::default());
        let mut graph = Self { evaluator, max_depth, nodes, ids, runnable: Vec::new() };
        graph.add(root, None);
        graph
    }

    pub fn goal(&self, id: Id) -> Goal {
        self.nodes[id].goal
    }

    pub fn result(&self, id: Id) -> Option<Handle> {
        match self.nodes[id].state {
            State::Reached(handle) => Some(handle),
            _ => None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.runnable.is_empty()
    }

    pub fn answer(&mut self, id: Id, reply: Reply) {
        self.runnable.push((id, Some(reply)));
    }

    /// Takes one goal as far as it can go. If it then waits for an errand, that is returned.
    pub fn step(&mut self) -> Result<Option<(Id, Errand)>, Stop> {
        let Some((id, reply)) = self.runnable.pop() else { return Ok(None) };
        let node = &mut self.nodes[id];
        if node.depth > self.max_depth {
            return Err(self.too_deep(id));
        }
        if let State::New = node.state {
            node.state = State::Begun(Box::pin(self.evaluator.reach(node.goal)));
        }
        let State::Begun(coroutine) = &mut node.state else { unreachable!("it is runnable") };
        self.evaluator.reply.set(reply);
        match coroutine.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => self.finish(id, result.map_err(|fault| (id, fault))?)?,
            Poll::Pending => match self.evaluator.request.take().expect("it stops only to ask") {
                Request::Errand(errand) => return Ok(Some((id, errand))),
                Request::Goals(goals) => self.demand(id, goals),
            },
        }
        Ok(None)
    }

    fn add(&mut self, goal: Goal, parent: Option<Id>) -> Id {
        let id = self.nodes.len();
        let depth = parent.map_or(0, |it| self.nodes[it].depth) + weight(goal);
        let (others, needs, unmet, height) = Default::default();
        self.nodes.push(Node {
            goal,
            state: State::New,
            parent,
            others,
            needs,
            unmet,
            depth,
            height,
        });
        self.runnable.push((id, None));
        id
    }

    fn demand(&mut self, id: Id, goals: Vec<Goal>) {
        let (mut needs, mut unmet) = (vec![0; goals.len()], 0);
        // The last is put on the stack first.
        for (goal, need) in goals.into_iter().zip(&mut needs).rev() {
            *need = *self.ids.entry(goal).or_insert(self.nodes.len());
            match self.nodes.get_mut(*need) {
                None => _ = self.add(goal, Some(id)),
                Some(Node { state: State::Reached(_), .. }) => continue,
                Some(node) => node.others.push(id),
            }
            unmet += 1;
        }
        (self.nodes[id].needs, self.nodes[id].unmet) = (needs, unmet);
        self.wake_if_met(id);
    }

    fn wake_if_met(&mut self, id: Id) {
        if self.nodes[id].unmet == 0 {
            let needs = std::mem::take(&mut self.nodes[id].needs);
            let below = needs.iter().map(|&need| self.nodes[need].height);
            self.nodes[id].height = below.fold(self.nodes[id].height, u32::max);
            let results = needs.into_iter().map(|need| self.result(need).expect("it is met"));
            self.answer(id, Reply::Handles(results.collect()));
        }
    }

    fn finish(&mut self, id: Id, result: Handle) -> Result<(), Stop> {
        let node = &mut self.nodes[id];
        node.state = State::Reached(result);
        node.height += weight(node.goal);
        // A long chain that was reached in pieces fails too, so that the order decides nothing.
        if node.height > self.max_depth {
            return Err(self.too_deep(id));
        }
        for waiter in node.parent.into_iter().chain(std::mem::take(&mut node.others)) {
            self.nodes[waiter].unmet -= 1;
            self.wake_if_met(waiter);
        }
        Ok(())
    }

    fn too_deep(&self, id: Id) -> Stop {
        let limit = self.max_depth;
        (id, Fault::Failed(format!("The recursion may be endless: it is {limit} thunks deep.")))
    }

    /// From the root to `id`.
    pub fn path(&self, id: Id) -> Vec<Id> {
        let mut path: Vec<_> =
            std::iter::successors(Some(id), |&it| self.nodes[it].parent).collect();
        path.reverse();
        path
    }

    /// The goals on a path. A tree that is being deepened stands for the thunk that gave it.
    pub fn story(&self, path: &[Id]) -> Vec<Goal> {
        let gave = |node: &Node| match (node.goal, &node.state) {
            (Goal::Force(_), State::Reached(tree)) => Some((Goal::Deepen(*tree), node.goal)),
            _ => None,
        };
        let givers: FxHashMap<_, _> = self.nodes.iter().filter_map(gave).collect();
        let goals = path.iter().map(|&id| self.goal(id));
        goals.map(|goal| givers.get(&goal).copied().unwrap_or(goal)).collect()
    }

    /// When nothing can go on: from the root, round a cycle, and to its first goal again.
    pub fn cycle(&self) -> Vec<Id> {
        let (mut path, mut seen) = (vec![ROOT], FxHashSet::default());
        while let Some(&last) = path.last().filter(|&&last| seen.insert(last)) {
            let mut needs = self.nodes[last].needs.iter().copied();
            path.push(needs.find(|&it| self.result(it).is_none()).expect("it waits for one"));
        }
        path
    }
}

/// A tree can be endless too, if each level is a thunk that gives the next.
fn weight(goal: Goal) -> u32 {
    matches!(goal, Goal::Force(_) | Goal::Deepen(_)).into()
}
