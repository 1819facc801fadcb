//! Heartbeats, timers and the low-memory hook: when each is due, and which runs next.

use cannery_engine::{Context, Hook};
use cannery_protocol::{MANAGEMENT, SubnetSpec, Time};
use serde::{Deserialize, Serialize};

use crate::canister::{Canister, LowMemory};
use crate::scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Timer,
    Heartbeat,
    LowMemory,
}

/// A timer, a heartbeat and the messages take turns to go first, so that none can starve another.
const ROTATION: [Option<Task>; 3] = [Some(Task::Timer), Some(Task::Heartbeat), None];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tasks {
    /// Those added for this round, the next one last.
    waiting: Vec<Task>,
    rotation: usize,
}

impl Task {
    pub fn hook(self) -> Hook {
        match self {
            Self::Timer => Hook::GlobalTimer,
            Self::Heartbeat => Hook::Heartbeat,
            Self::LowMemory => Hook::LowMemory,
        }
    }

    pub fn context(self) -> Context {
        match self {
            Self::Timer => Context::GlobalTimer,
            Self::Heartbeat => Context::Heartbeat,
            Self::LowMemory => Context::LowMemory,
        }
    }

    pub fn export(self) -> &'static str {
        match self {
            Self::Timer => "canister_global_timer",
            Self::Heartbeat => "canister_heartbeat",
            Self::LowMemory => "canister_on_low_wasm_memory",
        }
    }
}

impl Tasks {
    pub fn are_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn drop_waiting(&mut self) {
        self.waiting.clear();
    }
}

impl Canister {
    /// A task that cannot be paid for stays due, and is no work until the canister is topped up.
    fn can_run(&self, task: Task, spec: &SubnetSpec) -> bool {
        let prepayment = || spec.fees.execution(spec.limits.message, self.is_wasm64());
        self.exports(task.hook())
            && self.is_running()
            && self.can_afford(prepayment(), MANAGEMENT, &spec.fees).is_ok()
    }

    pub(crate) fn has_heartbeat(&self, spec: &SubnetSpec) -> bool {
        self.can_run(Task::Heartbeat, spec)
    }

    pub(crate) fn armed_timer(&self, spec: &SubnetSpec) -> Option<Time> {
        self.timer.filter(|_| self.can_run(Task::Timer, spec))
    }

    fn hook_is_due(&self, spec: &SubnetSpec) -> bool {
        self.low_memory == LowMemory::Due && self.can_run(Task::LowMemory, spec)
    }

    pub(crate) fn has_work(&self, spec: &SubnetSpec) -> bool {
        !self.installing
            && (self.long_execution.is_some()
                || !self.inputs.is_empty()
                || self.tasks.are_waiting()
                || self.hook_is_due(spec))
    }

    /// Called once a round, if there is a heartbeat or a timer that is due.
    pub(crate) fn add_tasks(&mut self, scope: &Scope) {
        if self.is_busy() || self.hook_is_due(&scope.spec) {
            return;
        }
        let timer_is_due = self.armed_timer(&scope.spec).is_some_and(|time| time <= scope.time);
        let has_heartbeat = self.has_heartbeat(&scope.spec);
        let is_due = |task: &Task| if *task == Task::Timer { timer_is_due } else { has_heartbeat };
        for _ in ROTATION {
            let first = ROTATION[self.tasks.rotation];
            self.tasks.rotation = (self.tasks.rotation + 1) % ROTATION.len();
            match first {
                Some(task) if is_due(&task) => {
                    let other = if task == Task::Timer { Task::Heartbeat } else { Task::Timer };
                    return self.tasks.waiting.extend([other, task].into_iter().filter(is_due));
                }
                None if !self.inputs.is_empty() => return,
                _ => {}
            }
        }
    }

    pub(crate) fn add_timer(&mut self) {
        self.tasks.waiting.push(Task::Timer);
    }

    /// Takes the next task that can run, and disarms what made it due.
    pub(super) fn next_task(&mut self, spec: &SubnetSpec) -> Option<Task> {
        if self.hook_is_due(spec) {
            self.low_memory = LowMemory::Handled;
            return Some(Task::LowMemory);
        }
        while let Some(task) = self.tasks.waiting.pop() {
            if self.can_run(task, spec) {
                self.timer = self.timer.filter(|_| task != Task::Timer);
                return Some(task);
            }
        }
        None
    }
}
