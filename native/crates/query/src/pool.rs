//! Threads that keep long work out of the way of short work.
//!
//! A job waits in line until a worker that may take it is free. So it goes to the worker that is
//! free first, also when the time of the work ahead of it was misjudged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Deserialize;

/// For each worker, how many jobs of one length may wait.
const LINE_PER_WORKER: usize = 100;
/// A worker's thread ends when it has been idle for this long, so an unused pool has none.
const PATIENCE: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Short,
    Long,
}

/// A quarter of the workers, and at least one, are reserved for short work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharding {
    /// None is reserved: there is one line for all.
    None,
    /// Short work may also use the others.
    #[default]
    Soft,
    /// It may not.
    Hard,
}

/// The line is full.
#[derive(Debug)]
pub struct Busy;

pub struct Pool(Arc<Shared>);

struct Shared {
    sharding: Sharding,
    /// The first this many workers.
    reserved: usize,
    bells: Vec<Condvar>,
    floor: Mutex<Floor>,
}

struct Floor {
    workers: Vec<Worker>,
    /// By length, each job with its number in the order of arrival.
    lines: [VecDeque<(u64, Job)>; 2],
    arrivals: u64,
    /// Work that need not be done, for when there is no other.
    spare: Vec<(Length, Job)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Worker {
    Absent,
    Asleep,
    Awake,
}

impl Pool {
    pub fn new(workers: usize, sharding: Sharding) -> Self {
        let sharding = if workers > 1 { sharding } else { Sharding::None };
        let reserved = if sharding == Sharding::None { 0 } else { (workers / 4).max(1) };
        let (lines, arrivals, spare) = Default::default();
        let floor = Floor { workers: vec![Worker::Absent; workers], lines, arrivals, spare };
        let bells = (0..workers).map(|_| Condvar::new()).collect();
        Self(Arc::new(Shared { sharding, reserved, bells, floor: Mutex::new(floor) }))
    }

    pub fn workers(&self) -> usize {
        self.0.bells.len()
    }

    pub fn waiting(&self) -> usize {
        self.0.floor.lock().lines.iter().map(VecDeque::len).sum()
    }

    /// The job must not unwind.
    pub fn submit(&self, length: Length, job: impl FnOnce() + Send + 'static) -> Result<(), Busy> {
        let mut floor = self.0.floor.lock();
        if floor.lines[length as usize].len() >= LINE_PER_WORKER * self.workers() {
            return Err(Busy);
        }
        floor.arrivals += 1;
        let number = floor.arrivals;
        floor.lines[length as usize].push_back((number, Box::new(job)));
        self.rouse(length, floor);
        Ok(())
    }

    /// The newest is taken first, since whoever offers these works through them from the oldest.
    pub fn offer(&self, length: Length, job: impl FnOnce() + Send + 'static) {
        let mut floor = self.0.floor.lock();
        floor.spare.push((length, Box::new(job)));
        self.rouse(length, floor);
    }

    fn rouse(&self, length: Length, mut floor: MutexGuard<Floor>) {
        let is_free =
            |&it: &usize| self.0.may_take(it, length) && floor.workers[it] != Worker::Awake;
        let Some(worker) = (0..self.workers()).find(is_free) else { return };
        let before = std::mem::replace(&mut floor.workers[worker], Worker::Awake);
        drop(floor);
        if before == Worker::Absent {
            let shared = self.0.clone();
            thread::spawn(move || shared.work(worker));
        } else {
            self.0.bells[worker].notify_one();
        }
    }
}

impl Shared {
    fn may_take(&self, worker: usize, length: Length) -> bool {
        match length {
            Length::Long => worker >= self.reserved,
            Length::Short => worker < self.reserved || self.sharding != Sharding::Hard,
        }
    }

    fn work(&self, worker: usize) {
        let mut floor = self.floor.lock();
        while floor.workers[worker] == Worker::Awake {
            if let Some(job) = self.next(worker, &mut floor) {
                MutexGuard::unlocked(&mut floor, job);
            } else {
                floor.workers[worker] = Worker::Asleep;
                self.bells[worker].wait_for(&mut floor, PATIENCE);
            }
        }
        floor.workers[worker] = Worker::Absent;
    }

    /// Long work comes first for a worker that may take it, unless none is reserved. A short job
    /// that arrived beside it has roused another, or will soon have a reserved one.
    fn next(&self, worker: usize, floor: &mut Floor) -> Option<Job> {
        let lengths = [Length::Short, Length::Long].into_iter();
        let heads = lengths.filter(|&length| self.may_take(worker, length)).filter_map(|length| {
            let (number, _) = floor.lines[length as usize].front()?;
            Some((self.reserved > 0 && length == Length::Short, *number, length as usize))
        });
        if let Some((_, _, line)) = heads.min() {
            return floor.lines[line].pop_front().map(|(_, job)| job);
        }
        let place = floor.spare.iter().rposition(|(length, _)| self.may_take(worker, *length))?;
        Some(floor.spare.remove(place).1)
    }
}
