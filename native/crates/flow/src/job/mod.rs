//! One evaluation, from a value to its result.
//!
//! One thread, the caller's, owns the graph of goals, so the graph has no lock. Other threads only
//! fetch and run.

mod chain;
mod crew;
mod graph;
mod holdings;
mod invocation;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub use self::chain::Failure;
use self::chain::Narrator;
use self::crew::{Crew, Done, Finished};
use self::graph::{Graph, Id, ROOT, Stop};
pub(crate) use self::holdings::Holdings;
use self::holdings::Reach;
use crate::objects::reachable;
use crate::semantics::{Errand, Evaluator, Goal, Reply};
use crate::store::Memo;
use crate::{Backend, Fault, Handle, Kind, Runtime, Value};

/// Between saves, and between looks at the watcher.
const TICK: Duration = Duration::from_millis(100);
const STEPS_PER_LOOK_AT_THE_CLOCK: u32 = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    /// The bill. It counts each invocation once, remembered or not, so every run has the same.
    pub invocations: u64,
    pub input_bytes: u64,
    pub instructions: u64,
    /// What this run did.
    pub waiting: u64,
    pub ran: u64,
    pub fetched: u64,
    pub fetched_bytes: u64,
    pub computing: Duration,
    pub elapsed: Duration,
}

struct Job<'scope, 'a> {
    runtime: &'a Runtime,
    holdings: &'a Holdings<'a>,
    graph: Graph<'a>,
    crew: Crew<'scope, 'a>,
    report: Report,
    began: Instant,
    ticked: Instant,
}

pub(crate) fn run(
    runtime: &Runtime,
    value: &Value,
    backend: &dyn Backend,
    watch: &mut dyn FnMut(&Report) -> bool,
) -> Result<(Value, Report), Failure> {
    let began = Instant::now();
    let encode = match value.handle.kind() {
        Kind::Encode => value.handle,
        _ => value.handle.strict(),
    };
    let holdings = Holdings::new(&runtime.store, backend, value.stock());
    let (result, report) = {
        let holdings = &holdings;
        let evaluator = &Evaluator::new(holdings, runtime.options.ceiling);
        std::thread::scope(|scope| {
            let mut job = Job {
                runtime,
                holdings,
                graph: Graph::new(evaluator, Goal::Deliver(encode), runtime.options.depth),
                crew: Crew::new(scope, runtime, holdings),
                report: Report::default(),
                began,
                ticked: began,
            };
            job.complete(watch).inspect_err(|_| job.crew.cancel())
        })?
    };
    // A Ref keeps all that the job held, since what it leads to is not known without fetching it.
    let mut stock = holdings.into_stock();
    if result.is_object() {
        (stock.objects, stock.sources) = (reachable(result, stock.objects), Vec::new());
    }
    Ok((Value::with_stock(result, stock), report))
}

impl Job<'_, '_> {
    fn complete(
        &mut self,
        watch: &mut dyn FnMut(&Report) -> bool,
    ) -> Result<(Handle, Report), Failure> {
        for step in 1_u32.. {
            if let Some(result) = self.graph.result(ROOT) {
                return Ok((result, self.report()));
            }
            if self.graph.is_idle() && self.crew.is_idle() {
                return Err(self.deadlock());
            }
            let has_waited = self.step().map_err(|(id, it)| self.tell(it, &self.graph.path(id)))?;
            if (has_waited || step.is_multiple_of(STEPS_PER_LOOK_AT_THE_CLOCK))
                && self.ticked.elapsed() >= TICK
            {
                self.runtime.store.save();
                self.ticked = Instant::now();
                if !watch(&self.report()) {
                    break;
                }
            }
        }
        Err(Failure::Interrupted)
    }

    /// Says whether there was nothing to do but wait.
    fn step(&mut self) -> Result<bool, Stop> {
        if let Some((id, errand)) = self.graph.step()? {
            self.take_on(id, errand);
        }
        let mut finished = self.crew.advance(self.graph.is_idle());
        let waits = finished.is_none() && self.graph.is_idle();
        if waits && !self.crew.is_idle() {
            finished = self.crew.wait(TICK);
        }
        finished.map_or(Ok(()), |finished| self.accept(finished)).map(|()| waits)
    }

    fn take_on(&mut self, id: Id, errand: Errand) {
        match (self.graph.goal(id), errand) {
            (_, Errand::Load(object)) if let Ok(data) = self.holdings.load(object, Reach::Near) => {
                self.graph.answer(id, Reply::Data(data));
            }
            (Goal::Run(input), _) if let Some(memo) = self.runtime.store.recall(input) => {
                self.learn(id, input, &memo);
            }
            _ => {
                self.report.waiting += u64::from(matches!(errand, Errand::Invoke(_)));
                self.crew.want(id, errand);
            }
        }
    }

    fn accept(&mut self, (id, done): Finished) -> Result<(), Stop> {
        let goal = self.graph.goal(id);
        self.report.waiting -= u64::from(matches!(goal, Goal::Run(_) | Goal::Rerun(..)));
        match (done, goal) {
            (Ok(Done::Ran(memo, time)), Goal::Run(input) | Goal::Rerun(input, _)) => {
                self.report.ran += 1;
                self.report.computing += time;
                self.learn(id, input, &memo);
            }
            (Ok(Done::Loaded(data)), _) => self.graph.answer(id, Reply::Data(data)),
            (Ok(_), _) => self.graph.answer(id, Reply::Handles(Vec::new())),
            (Err(Fault::Missing(objects)), _) => self.graph.answer(id, Reply::Missing(objects)),
            (Err(fault), _) => return Err((id, fault)),
        }
        Ok(())
    }

    fn learn(&mut self, id: Id, input: Handle, memo: &Memo) {
        if let Goal::Run(_) = self.graph.goal(id) {
            self.report.invocations += 1;
            self.report.input_bytes += memo.input_bytes;
            self.report.instructions += memo.instructions;
        }
        self.holdings.credit(input, &memo.made);
        self.graph.answer(id, Reply::Handle(memo.output));
    }

    fn report(&self) -> Report {
        Report {
            fetched: self.holdings.fetched.load(Relaxed),
            fetched_bytes: self.holdings.fetched_bytes.load(Relaxed),
            elapsed: self.began.elapsed(),
            ..self.report
        }
    }

    fn deadlock(&self) -> Failure {
        let cycle = self.graph.cycle();
        let reason = match self.graph.goal(*cycle.last().expect("it has the root")) {
            Goal::Rerun(..) | Goal::Reselect(..) => {
                "An object is missing, and making it again takes that very object."
            }
            _ => "The recursion is endless: a thunk needs its own value.",
        };
        self.tell(Fault::Failed(reason.into()), &cycle)
    }

    fn tell(&self, fault: Fault, path: &[Id]) -> Failure {
        let path = self.graph.story(path);
        Narrator { holdings: self.holdings, interpreter: &self.runtime.interpreter }
            .tell(fault, &path)
    }
}
