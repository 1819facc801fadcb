//! Traces a past call by running the log again. The network may be running.

use std::collections::BTreeMap;

use cannery_engine::Frames;
use cannery_protocol::{CallId, Ingress, MANAGEMENT, RequestId, Time};
use cannery_storage::{self as storage, History, Replay, catch_damage, decode};
use cannery_subnet::{Block, Event, Observer};
use serde_json::{Value, json};

use super::Folder;
use super::past::starting_point;
use crate::Error;
use crate::node::{Node, Record};
use crate::trace::{TRACE_BYTES, Trace};

const MIN_DIGITS: usize = 8;
/// Callbacks may still be queued when every call has its answer, so it runs this many blocks more.
const QUIET_BLOCKS: usize = 100;

/// A user's call, where the log has it.
struct Logged {
    root: CallId,
    request_id: Option<RequestId>,
    time: Time,
}

/// One subnet, and the block that it is to run next.
struct Rerun<'a> {
    history: &'a History,
    node: Node,
    log: Replay<'a>,
    next: Option<Record>,
}

struct Follower {
    root: CallId,
    trace: Trace,
    quiet_blocks: usize,
}

impl Folder {
    /// `name` is the start of a request id, or a call's own id. With none, it is the last call.
    pub fn trace(&self, name: Option<&str>, profiling: Option<Frames>) -> Result<Trace, Error> {
        let scratch = self.home.scratch()?;
        let histories = self.freeze(&scratch)?;
        let call = self.find(&histories, name)?;
        let start = |history| -> storage::Result<_> {
            let earlier = starting_point(history, |(_, time_ns)| time_ns < call.time.0)?;
            self.rerun(history, earlier.map_or(history.checkpoints[0], |(serial, _)| serial))
        };
        let mut reruns = histories.iter().map(start).collect::<Result<Vec<_>, _>>()?;
        let mut follower =
            Follower { root: call.root, trace: Trace::new(TRACE_BYTES), quiet_blocks: 0 };
        follower.trace.request_id = call.request_id;
        while !follower.is_done()
            && let Some((time, rerun)) = reruns
                .iter_mut()
                .filter_map(|it| Some((it.next.as_ref()?.block.time, it)))
                .min_by_key(|it| it.0)
        {
            rerun.node.engine.set_profiling(profiling.filter(|_| time >= call.time));
            follower.quiet_blocks += 1;
            rerun.run_block(&mut follower)?;
        }
        Ok(follower.trace)
    }

    fn rerun<'a>(&self, history: &'a History, serial: u64) -> storage::Result<Rerun<'a>> {
        let open = || {
            let node = Node::unpack(&history.checkpoint(serial)?, &self.engine)?;
            let mut rerun = Rerun { history, node, log: history.replay(serial)?, next: None };
            rerun.take_record().map(|_| rerun)
        };
        catch_damage(open).flatten().map_err(|error| history.as_in_original(error))
    }

    /// The newest of the users' calls that the logs hold.
    pub fn calls(&self, limit: usize) -> Result<Value, Error> {
        let (scratch, mut newest) = (self.home.scratch()?, BTreeMap::new());
        self.each_call(&self.freeze(&scratch)?, |root, ingress, block| {
            let line = json!({
                "id": root.to_string(),
                "request_id": ingress.request_id.map(hex::encode),
                "caller": ingress.sender.to_text(),
                "canister": ingress.receiver.to_text(),
                "method": ingress.method,
                "time_ns": block.time,
                "height": block.height,
            });
            newest.insert((block.time, root), line);
            if newest.len() > limit {
                newest.pop_first();
            }
        })?;
        Ok(newest.into_values().rev().collect())
    }

    fn each_call(
        &self,
        histories: &[History],
        mut visit: impl FnMut(CallId, &Ingress, &Block),
    ) -> storage::Result<()> {
        for history in histories {
            let mut rerun = self.rerun(history, history.checkpoints[0])?;
            let mut numbers = rerun.node.state.ingress_count()..;
            while let Some(Record { block, .. }) =
                rerun.take_record().map_err(|it| history.as_in_original(it))?
            {
                for (ingress, number) in block.ingress.iter().zip(&mut numbers) {
                    visit(CallId { issuer: MANAGEMENT, number }, ingress, &block);
                }
            }
        }
        Ok(())
    }

    fn find(&self, histories: &[History], name: Option<&str>) -> Result<Logged, Error> {
        let (root, digits) = (name.and_then(CallId::parse), name.map(str::to_ascii_lowercase));
        let is_prefix =
            |it: &str| it.len() >= MIN_DIGITS && it.chars().all(|it| it.is_ascii_hexdigit());
        if let Some(name) = name.filter(|&name| root.is_none() && !is_prefix(name)) {
            return Err(Error::Misuse(format!(
                "{name:?} is neither a call's id nor {MIN_DIGITS} or more digits of a request id."
            )));
        }
        let is_wanted = |call: &Logged| match (root, &digits) {
            (Some(root), _) => call.root == root,
            (_, Some(digits)) => {
                call.request_id.is_some_and(|id| hex::encode(id).starts_with(digits))
            }
            _ => true,
        };
        let mut found = Vec::new();
        self.each_call(histories, |root, ingress, block| {
            let call = Logged { root, request_id: ingress.request_id, time: block.time };
            found.extend(Some(call).filter(is_wanted));
        })?;
        found.sort_by_key(|call| call.time);
        match name {
            None => found.pop().ok_or_else(|| Error::NotLogged("any call".into())),
            Some(name) if found.iter().any(|it| it.request_id != found[0].request_id) => Err(
                Error::Misuse(format!("Several request ids begin with {name}. Give more of it.")),
            ),
            // A request that is in a second block does not run again.
            Some(name) => {
                found.into_iter().next().ok_or_else(|| Error::NotLogged(format!("the call {name}")))
            }
        }
    }
}

impl Rerun<'_> {
    fn take_record(&mut self) -> storage::Result<Option<Record>> {
        let following = self.log.next_record()?.map(|bytes| decode(&bytes, self.log.path()));
        Ok(std::mem::replace(&mut self.next, following.transpose()?))
    }

    fn run_block(&mut self, observer: &mut dyn Observer) -> storage::Result<()> {
        let history = self.history;
        let run = || {
            let path = self.log.path().to_owned();
            self.take_record()?.map_or(Ok(()), |record| self.node.replay(record, &path, observer))
        };
        catch_damage(run).flatten().map_err(|error| history.as_in_original(error))
    }
}

impl Follower {
    fn is_done(&self) -> bool {
        self.quiet_blocks > QUIET_BLOCKS
            && self.trace.answer.is_some()
            && self.trace.is_all_answered()
    }
}

impl Observer for Follower {
    fn observe(&mut self, event: Event) {
        match event.cause() {
            Some(cause) if cause.root == self.root => self.quiet_blocks = 0,
            None if matches!(event, Event::Round(_)) => {}
            _ => return,
        }
        self.trace.observe(event);
    }
}
