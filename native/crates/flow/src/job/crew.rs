//! Decides when and on which thread each errand is run.
//!
//! An invocation takes a worker only once its inputs are here. It begins on the job's own thread,
//! and moves to another if it outlasts its first slice, so short ones pay for no thread.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use cannery_engine::finish;
use cannery_protocol::MIB;

use super::graph::Id;
use super::holdings::{Holdings, Reach};
use super::invocation::{Invocation, Run};
use crate::semantics::Errand;
use crate::store::Memo;
use crate::{Data, Fault, Runtime};

/// As a main thread has, since host procedures run on these.
const STACK_BYTES: usize = 8 * MIB as usize;

pub enum Done {
    Loaded(Data),
    Gathered,
    /// With the time for which it computed.
    Ran(Memo, Duration),
}

pub type Finished = (Id, Result<Done, Fault>);

enum Progress {
    Ready(Invocation),
    Done(Done),
}

#[derive(Clone, Copy)]
enum Role {
    Worker,
    Fetcher,
}

type Message = (Id, Role, thread::Result<Result<Progress, Fault>>);

pub struct Crew<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    hands: Hands<'a>,
    /// A stack, for the same reason as the graph's.
    wanted: Vec<(Id, Errand)>,
    ready: VecDeque<(Id, Invocation)>,
    /// By [`Role`], the threads that are out.
    busy: [usize; 2],
    /// Made with the first thread.
    channel: Option<(Sender<Message>, Receiver<Message>)>,
}

/// What each thread works with.
#[derive(Clone, Copy)]
struct Hands<'a> {
    runtime: &'a Runtime,
    holdings: &'a Holdings<'a>,
}

impl<'scope, 'a> Crew<'scope, 'a> {
    pub fn new(
        scope: &'scope Scope<'scope, 'a>,
        runtime: &'a Runtime,
        holdings: &'a Holdings<'a>,
    ) -> Self {
        let (wanted, ready, busy, channel) = Default::default();
        Self { scope, hands: Hands { runtime, holdings }, wanted, ready, busy, channel }
    }

    pub fn want(&mut self, id: Id, errand: Errand) {
        self.wanted.push((id, errand));
    }

    pub fn is_idle(&self) -> bool {
        self.busy == [0, 0] && self.wanted.is_empty() && self.ready.is_empty()
    }

    /// Starts all that there is room for, until something is finished. `is_all` says that the job
    /// has nothing else to do meanwhile.
    pub fn advance(&mut self, is_all: bool) -> Option<Finished> {
        let options = self.hands.runtime.options;
        loop {
            let has_worker = self.busy[Role::Worker as usize] < options.workers.get();
            let may_fetch = match options.fetchers {
                0 => has_worker,
                most => self.busy[Role::Fetcher as usize] + self.ready.len() < most,
            };
            let finished = if has_worker && let Some((id, invocation)) = self.ready.pop_front() {
                self.begin(id, invocation, is_all)
            } else if may_fetch && let Some((id, errand)) = self.wanted.pop() {
                self.stage(id, errand)
            } else {
                let message = self.channel.as_ref()?.1.try_recv().ok()?;
                self.receive(message)
            };
            if finished.is_some() {
                return finished;
            }
        }
    }

    pub fn wait(&mut self, patience: Duration) -> Option<Finished> {
        let message = self.channel.as_ref()?.1.recv_timeout(patience).ok()?;
        self.receive(message)
    }

    pub fn cancel(&self) {
        if self.busy != [0, 0] {
            self.hands.holdings.is_cancelled.store(true, Relaxed);
            self.hands.holdings.backend.cancel();
        }
    }

    fn receive(&mut self, (id, role, progress): Message) -> Option<Finished> {
        self.busy[role as usize] -= 1;
        let progress = progress.unwrap_or_else(|panic| {
            self.cancel();
            resume_unwind(panic)
        });
        self.take(id, progress)
    }

    fn take(&mut self, id: Id, progress: Result<Progress, Fault>) -> Option<Finished> {
        match progress {
            Ok(Progress::Ready(invocation)) => self.ready.push_back((id, invocation)),
            Ok(Progress::Done(done)) => return Some((id, Ok(done))),
            Err(fault) => return Some((id, Err(fault))),
        }
        None
    }

    fn stage(&mut self, id: Id, errand: Errand) -> Option<Finished> {
        let hands = self.hands;
        match hands.fetch(errand, Reach::Near) {
            Err(Fault::Missing(_)) if hands.runtime.options.fetchers > 0 => {
                self.send(id, Role::Fetcher, move || hands.fetch(errand, Reach::Far))
            }
            Err(Fault::Missing(_)) => {
                self.send(id, Role::Worker, move || match hands.fetch(errand, Reach::Far)? {
                    Progress::Ready(invocation) => hands.complete(hands.run(invocation)),
                    done => Ok(done),
                })
            }
            progress => self.take(id, progress),
        }
    }

    fn begin(&mut self, id: Id, invocation: Invocation, is_all: bool) -> Option<Finished> {
        let hands = self.hands;
        let begins_here = match invocation.is_wasm() {
            true => invocation.is_small(),
            // It cannot move later, but this is the thread on which Python hears Ctrl-C.
            false => is_all && self.is_idle(),
        };
        if begins_here && !invocation.is_wasm() {
            hands.runtime.store.save();
        }
        let (mut run, began) = (hands.run(invocation), Instant::now());
        let context = &mut Context::from_waker(Waker::noop());
        match begins_here.then(|| run.as_mut().poll(context)) {
            Some(Poll::Ready(memo)) => Some((id, memo.map(|it| Done::Ran(it, began.elapsed())))),
            _ => self.send(id, Role::Worker, move || hands.complete(run)),
        }
    }

    fn send(
        &mut self,
        id: Id,
        role: Role,
        work: impl FnOnce() -> Result<Progress, Fault> + Send + 'scope,
    ) -> Option<Finished> {
        let sender = self.channel.get_or_insert_with(channel).0.clone();
        let report = move || _ = sender.send((id, role, catch_unwind(AssertUnwindSafe(work))));
        match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(self.scope, report) {
            Ok(_) => self.busy[role as usize] += 1,
            Err(error) => return Some((id, Err(format!("No thread starts: {error}.").into()))),
        }
        None
    }
}

impl<'a> Hands<'a> {
    fn fetch(self, errand: Errand, reach: Reach) -> Result<Progress, Fault> {
        let Self { runtime, holdings } = self;
        Ok(match errand {
            Errand::Load(object) => Progress::Done(Done::Loaded(holdings.load(object, reach)?)),
            Errand::Gather(root) => {
                holdings.keep_all(holdings.gather(root, reach, |_| false)?.objects);
                Progress::Done(Done::Gathered)
            }
            Errand::Invoke(input) => {
                Progress::Ready(Invocation::gather(input, reach, runtime, holdings)?)
            }
        })
    }

    fn run(self, invocation: Invocation) -> Run<'a> {
        invocation.run(self.runtime, self.holdings)
    }

    fn complete(self, run: Run) -> Result<Progress, Fault> {
        let began = Instant::now();
        let memo = finish(run, &mut || !self.holdings.is_cancelled.load(Relaxed));
        Ok(Progress::Done(Done::Ran(memo.unwrap_or(Err(Fault::Interrupted))?, began.elapsed())))
    }
}
