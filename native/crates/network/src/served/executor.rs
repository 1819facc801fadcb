//! A replica's main thread: executes the blocks that it is sent, and shows each state once its
//! block is on disk and certified.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use cannery_protocol::{RequestId, Time};
use cannery_storage::Hash;
use cannery_subnet::{Effort, Event, Offered, State};

use super::Responder;
use super::activity::BlockSummary;
use super::replica::{Replica, host_time};
use super::wire::{Assignment, Note, Report};
use crate::Error;
use crate::journal::Journal;
use crate::node::Node;

/// How often it looks whether its checkpoint is written, and whether a waiter has waited enough.
const WRITING_POLL: Duration = Duration::from_millis(2);
const WAITER_POLL: Duration = Duration::from_millis(500);

pub enum Task {
    Execute(Box<Assignment>),
    Publish(u64),
    /// Something has changed for the waiters.
    Look,
    /// The responder is told the folder of a checkpoint that holds all that has been executed.
    Checkpoint(Responder),
    Stop(Result<(), Error>),
}

pub struct Executor {
    replica: Arc<Replica>,
    node: Node,
    journal: Journal,
    offered: Vec<Offered>,
    uncertified: VecDeque<Executed>,
    /// Those who want a checkpoint that is yet to be begun, and those for whom one has been.
    ordered: Vec<Responder>,
    promised: Vec<Responder>,
}

struct Executed {
    state: Arc<State>,
    summary: BlockSummary,
    /// The id, the number and the time of submission of each call in the block.
    requests: Vec<(RequestId, u64, Time)>,
    events: Vec<Event>,
}

impl Executor {
    pub fn new(replica: Arc<Replica>, node: Node, journal: Journal) -> Self {
        replica.notices.lock().clone_from(&journal.notices);
        let (offered, uncertified, ordered, promised) = Default::default();
        Self { replica, node, journal, offered, uncertified, ordered, promised }
    }

    pub fn run(mut self, tasks: &Receiver<Task>) -> Result<(), Error> {
        let (genesis, pool) = (self.node.topology.genesis.clone(), self.node.pool.clone());
        let report = self.report(Effort::default(), true, 0);
        self.replica.tell(&Note::Hello { genesis, report, pool });
        loop {
            let is_writing = self.journal.is_writing() || !self.promised.is_empty();
            let patience = match () {
                () if is_writing => WRITING_POLL,
                () if self.replica.has_waiters() => WAITER_POLL,
                () => Duration::MAX,
            };
            match tasks.recv_timeout(patience) {
                Ok(Task::Execute(assignment)) => self.execute(*assignment)?,
                Ok(Task::Publish(height)) => self.publish(height),
                Ok(Task::Checkpoint(responder)) => self.ordered.push(responder),
                Ok(Task::Stop(outcome)) => {
                    outcome?;
                    self.journal.notices.clear();
                    let mut notices = self.journal.close(&mut self.node)?;
                    return notices.pop().map_or(Ok(()), |why| Err(Error::Unsaved(why)));
                }
                Ok(Task::Look) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => unreachable!("the replica has a sender"),
            }
            self.replica.answer_waiters();
            self.tend_checkpoints()?;
        }
    }

    fn execute(&mut self, assignment: Assignment) -> Result<(), Error> {
        let Assignment { block, submitted_at, is_compared, is_certified } = assignment;
        let calls = block.ingress.iter().zip(self.node.state.ingress_count()..).zip(submitted_at);
        let requests =
            calls.filter_map(|((it, number), time)| Some((it.request_id?, number, time)));
        let (height, requests, mut events) = (block.height, requests.collect(), Vec::new());
        let (first_outcall, summary) = (self.node.state.outcalls_made(), BlockSummary::of(&block));
        let effort = self.journal.commit(&mut self.node, block, &mut events)?;
        self.journal.sync(&mut self.node)?;
        let state = Arc::new(self.node.state.clone());
        self.uncertified.push_back(Executed { state, summary, requests, events });
        if is_certified {
            self.publish(height);
        }
        let report = self.report(effort, is_compared, first_outcall);
        self.replica.tell(&Note::Executed(report));
        Ok(())
    }

    fn report(&mut self, effort: Effort, with_hash: bool, first_outcall: u64) -> Report {
        let state = &self.node.state;
        Report {
            height: state.height(),
            time: state.time(),
            hash: with_hash.then(|| Hash(state.hash())),
            effort,
            has_messages: state.has_messages(),
            has_timeouts: state.next_timeout().is_some(),
            is_migrating: state.is_migrating(),
            next_appointment: state.next_appointment(),
            slices: state.slices(&mut self.offered),
            outcalls: state.outcalls(first_outcall).cloned().collect(),
        }
    }

    fn publish(&mut self, height: u64) {
        while let Some(executed) = self.uncertified.pop_front_if(|it| it.state.height() <= height) {
            let Executed { state, summary, requests, events } = executed;
            self.replica.activity.lock().add(summary, &events, &state);
            let (mut traces, now) = (self.replica.traces.lock(), host_time());
            requests.iter().for_each(|&(id, number, time)| traces.begin(id, number, time));
            events.into_iter().for_each(|event| traces.learn(event, now));
            drop(traces);
            self.replica.publish(state, &requests.iter().map(|it| it.0).collect::<Vec<_>>());
        }
    }

    fn tend_checkpoints(&mut self) -> Result<(), Error> {
        let Self { replica, node, journal, ordered, promised, .. } = self;
        // Under a heavy load the journal begins one checkpoint as it ends another, so one that is
        // wanted cannot wait for a pause.
        if !journal.has_written() && (ordered.is_empty() || !promised.is_empty()) {
            return Ok(());
        }
        let was_writing = journal.is_writing();
        if !promised.is_empty() {
            let (status, body) = match journal.finish(node) {
                Ok(checkpoint) => (200, checkpoint.folder.into_os_string().into_encoded_bytes()),
                Err(Error::Unsaved(why)) => (507, why.into_bytes()),
                Err(error) => return Err(error),
            };
            promised.drain(..).for_each(|responder| responder.send(Ok((status, body.clone()))));
        }
        promised.append(ordered);
        if promised.is_empty() {
            journal.tend(node)?
        } else {
            journal.begin(node)?
        }
        if was_writing {
            replica.refresh(&node.state);
        }
        replica.notices.lock().clone_from(&journal.notices);
        Ok(())
    }
}
