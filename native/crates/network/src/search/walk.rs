//! Goes through the positions that can be reached: all of them, or seeded samples.
//!
//! The full search is depth first. It skips a position that it has seen, and with sleep sets, a
//! choice that commutes with all that was taken since a branch in which it was tried. Together
//! these still reach every position (Godefroid, *Partial-Order Methods*, 5.2).

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use cannery_protocol::CallId;
use serde::{Deserialize, Serialize};

use super::memo::Memo;
use super::{Choice, Injected, Position, Scenario};

/// A sample demotes up to this many of its calls on the way, so bugs that need no more changes of
/// lead than that are found often (Burckhardt et al., ASPLOS 2010).
const MAX_DEMOTIONS: u64 = 4;
/// The budget counts schedules, and each allows this many steps towards others that go nowhere new.
const STEPS_PER_SCHEDULE: u64 = 100;

#[derive(Clone, Deserialize)]
pub struct Bounds {
    pub faults: Vec<Injected>,
    pub max_faults: usize,
    pub max_steps: usize,
    /// The full search gives up after this many schedules.
    pub budget: u64,
    /// How many schedules are then sampled.
    pub samples: u64,
    pub seed: u64,
    /// Shows every position, and not only the quiet ones.
    pub every_step: bool,
    /// Without it, every order is run, however many come to the same.
    pub reduce: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    /// Those that ended in a position of their own.
    pub schedules: u64,
    pub steps: u64,
    pub is_over_budget: bool,
    /// Schedules that were given up at `max_steps`.
    pub cut_short: u64,
}

pub struct Walk {
    scenario: Arc<Scenario>,
    bounds: Bounds,
    pub tally: Tally,
    stack: Vec<Frame>,
    /// The choices that lead to the position last shown.
    pub path: Vec<Choice>,
    /// With the choices that were left asleep there.
    seen: HashMap<[u8; 32], Vec<Choice>>,
    ends: HashSet<[u8; 32]>,
    memo: Option<Memo>,
    sample: Option<Sample>,
    draws: u64,
    sampled: u64,
    /// The length of a typical schedule.
    typical: u64,
}

struct Frame {
    position: Position,
    /// The next one last.
    untried: Vec<Choice>,
    asleep: Vec<Choice>,
}

struct Sample {
    position: Position,
    priorities: BTreeMap<CallId, i64>,
    /// The steps at which the call in the lead falls to the back, and at which a fault is due.
    demotions: Vec<u64>,
    faults: Vec<u64>,
}

/// What one step came to.
pub enum Progress {
    Judge { position: Position, is_quiet: bool },
    Nothing,
    Done,
}

impl Walk {
    pub fn new(scenario: Arc<Scenario>, bounds: Bounds, typical: usize) -> Self {
        let (stack, path, seen, ends, tally) = Default::default();
        let typical = typical.max(1) as u64;
        let mut walk = Self {
            memo: bounds.reduce.then(Memo::default),
            scenario,
            bounds,
            tally,
            stack,
            path,
            seen,
            ends,
            sample: None,
            draws: 0,
            sampled: 0,
            typical,
        };
        walk.enter(Position::start(&walk.scenario), Vec::new());
        walk
    }

    /// Takes one step.
    pub fn advance(&mut self) -> Progress {
        let Tally { schedules, steps, .. } = self.tally;
        let budget = self.bounds.budget;
        if !self.stack.is_empty()
            && (schedules >= budget || steps >= budget.saturating_mul(STEPS_PER_SCHEDULE))
        {
            self.tally.is_over_budget = self.stack.drain(..).any(|frame| !frame.untried.is_empty());
        }
        match self.stack.is_empty() {
            false => self.search(),
            true if self.tally.is_over_budget && self.sampled < self.bounds.samples => {
                self.sample()
            }
            true => Progress::Done,
        }
    }

    fn choices(&self, position: &Position) -> Vec<Choice> {
        let mut choices = position.choices(&self.scenario, &self.bounds.faults);
        choices.retain(|it| position.faults < self.bounds.max_faults || !it.counts_as_fault());
        choices
    }

    fn search(&mut self) -> Progress {
        self.path.truncate(self.stack.len() - 1);
        let frame = self.stack.last_mut().expect("it is not empty");
        let Some(choice) = frame.untried.pop() else {
            self.stack.pop();
            return Progress::Nothing;
        };
        let asleep = frame.asleep.iter().filter(|it| it.commutes_with(&choice)).copied().collect();
        frame.asleep.extend(self.bounds.reduce.then_some(choice));
        let mut position = frame.position.clone();
        position.take_with(&self.scenario, choice, &mut (), self.memo.as_mut());
        self.tally.steps += 1;
        self.path.push(choice);
        self.enter(position, asleep)
    }

    fn enter(&mut self, position: Position, mut asleep: Vec<Choice>) -> Progress {
        let (key, mut untried) = (position.key(), self.choices(&position));
        let is_quiet = untried.iter().all(|choice| choice.fault.is_some());
        let mut is_new = true;
        match self.bounds.reduce.then(|| self.seen.entry(key)) {
            // Only what was asleep the last time, and is not now, is yet to be tried from here.
            Some(Entry::Occupied(mut seen)) => {
                untried.retain(|choice| seen.get().contains(choice));
                seen.get_mut().retain(|choice| asleep.contains(choice));
                untried.retain(|choice| !asleep.contains(choice));
                (asleep, is_new) = (seen.get().clone(), false);
            }
            Some(Entry::Vacant(unseen)) => {
                untried.retain(|choice| !asleep.contains(choice));
                unseen.insert(asleep.clone());
            }
            None => {}
        }
        if position.steps >= self.bounds.max_steps {
            self.tally.cut_short += u64::from(!is_quiet && is_new);
            untried.clear();
        }
        untried.reverse();
        let progress = self.show(&position, key, is_quiet, is_new);
        self.stack.push(Frame { position, untried, asleep });
        progress
    }

    fn show(
        &mut self,
        position: &Position,
        key: [u8; 32],
        is_quiet: bool,
        is_new: bool,
    ) -> Progress {
        let is_end =
            is_quiet && position.steps > 0 && (self.ends.insert(key) || !self.bounds.reduce);
        self.tally.schedules += u64::from(is_end);
        match is_end || (is_new && !is_quiet && self.bounds.every_step) {
            true => Progress::Judge { position: position.clone(), is_quiet },
            false => Progress::Nothing,
        }
    }

    fn draw(&mut self, below: u64) -> u64 {
        self.draws += 1;
        let hash =
            blake3::hash([self.bounds.seed, self.draws].map(u64::to_le_bytes).as_flattened());
        u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is longer")) % below
    }

    /// Up to `most` steps of a typical schedule.
    fn draw_steps(&mut self, most: u64) -> Vec<u64> {
        (0..self.draw(most + 1)).map(|_| self.draw(self.typical)).collect()
    }

    fn sample(&mut self) -> Progress {
        let mut sample = self.sample.take().unwrap_or_else(|| {
            self.path.clear();
            let (demotions, faults) =
                (self.draw_steps(MAX_DEMOTIONS), self.draw_steps(self.bounds.max_faults as u64));
            Sample {
                position: Position::start(&self.scenario),
                priorities: BTreeMap::new(),
                demotions,
                faults,
            }
        });
        let choice = self.pick(&mut sample);
        sample.position.take_with(&self.scenario, choice, &mut (), self.memo.as_mut());
        self.tally.steps += 1;
        self.path.push(choice);

        let is_quiet = sample.position.oldest(&self.scenario).is_none();
        let key = sample.position.key();
        let progress = self.show(&sample.position, key, is_quiet, !self.seen.contains_key(&key));
        match is_quiet || sample.position.steps >= self.bounds.max_steps {
            true => self.sampled += 1,
            false => self.sample = Some(sample),
        }
        progress
    }

    fn pick(&mut self, sample: &mut Sample) -> Choice {
        let step = sample.position.steps as u64;
        let (faulty, mut choices): (Vec<_>, _) =
            self.choices(&sample.position).into_iter().partition(Choice::counts_as_fault);
        if let Some(due) =
            sample.faults.iter().position(|&at| at <= step).filter(|_| !faulty.is_empty())
        {
            sample.faults.swap_remove(due);
            return faulty[self.draw(faulty.len() as u64) as usize];
        }
        for choice in &choices {
            sample.priorities.entry(choice.root).or_insert_with(|| self.draw(1 << 32) as i64);
        }
        let lead = choices.iter().map(|it| it.root).max_by_key(|root| sample.priorities[root]);
        let lead = lead.expect("the network is not quiet");
        if sample.demotions.contains(&step) {
            sample.priorities.insert(lead, -(step as i64));
        }
        choices.retain(|choice| choice.root == lead);
        choices[self.draw(choices.len() as u64) as usize]
    }
}
