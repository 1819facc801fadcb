//! Which worker takes what. Jobs are held at a gate, so nothing here depends on how long they take.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use cannery_query::Length::{Long, Short};
use cannery_query::{Length, Pool, Sharding};

struct Bench {
    pool: Pool,
    started: (Sender<u32>, Receiver<u32>),
}

impl Bench {
    fn new(workers: usize, sharding: Sharding) -> Self {
        Self { pool: Pool::new(workers, sharding), started: channel() }
    }

    /// The job ends when its gate is dropped.
    fn job(&self, number: u32) -> (Sender<()>, impl FnOnce() + Send + use<>) {
        let ((gate, opened), started) = (channel(), self.started.0.clone());
        (gate, move || _ = (started.send(number), opened.recv()))
    }

    fn submit(&self, length: Length, number: u32) -> Sender<()> {
        let (gate, job) = self.job(number);
        self.pool.submit(length, job).unwrap();
        gate
    }

    fn start(&self, length: Length, number: u32) -> Sender<()> {
        let gate = self.submit(length, number);
        assert_eq!(self.next(), number);
        gate
    }

    fn next(&self) -> u32 {
        self.started.1.recv_timeout(Duration::from_secs(60)).unwrap()
    }
}

#[test]
fn short_work_passes_long_work_that_waits() {
    for sharding in [Sharding::Soft, Sharding::Hard] {
        let bench = Bench::new(2, sharding);
        let (first, _second) = (bench.start(Long, 1), bench.submit(Long, 2));
        drop(bench.start(Short, 3));
        drop(bench.start(Short, 4));
        assert_eq!(bench.pool.waiting(), 1);
        drop(first);
        assert_eq!(bench.next(), 2);
    }
}

#[test]
fn one_line_serves_in_order_of_arrival() {
    let bench = Bench::new(2, Sharding::None);
    let (first, _second) = (bench.start(Long, 1), bench.start(Long, 2));
    for (length, number) in [(Long, 3), (Short, 4), (Long, 5)] {
        bench.submit(length, number);
    }
    drop(first);
    assert_eq!([bench.next(), bench.next(), bench.next()], [3, 4, 5]);
}

#[test]
fn only_soft_sharding_lends_short_work_the_other_workers() {
    let soft = Bench::new(2, Sharding::Soft);
    let _both = (soft.start(Short, 1), soft.start(Short, 2));

    let hard = Bench::new(2, Sharding::Hard);
    let (first, _second) = (hard.start(Short, 1), hard.submit(Short, 2));
    let _long = hard.start(Long, 3);
    assert_eq!(hard.pool.waiting(), 1);
    drop(first);
    assert_eq!(hard.next(), 2);
}

#[test]
fn work_goes_to_the_worker_that_is_free_first() {
    for freed in 0..3 {
        let bench = Bench::new(4, Sharding::Soft);
        let mut running: Vec<_> = (0..3).map(|number| bench.start(Long, number)).collect();
        let _waiting = bench.submit(Long, 3);
        running.remove(freed);
        assert_eq!(bench.next(), 3);
    }
}

#[test]
fn spare_work_waits_for_all_other_and_is_taken_from_the_end() {
    let bench = Bench::new(1, Sharding::Soft);
    let first = bench.start(Short, 1);
    [2, 3].into_iter().for_each(|number| bench.pool.offer(Short, bench.job(number).1));
    drop(bench.submit(Long, 4));
    drop(first);
    assert_eq!([bench.next(), bench.next(), bench.next()], [4, 3, 2]);
}

#[test]
fn a_full_line_refuses_only_its_own_kind() {
    let bench = Bench::new(2, Sharding::Soft);
    let _running = bench.start(Long, 1);
    let taken = (0..1000).take_while(|_| bench.pool.submit(Long, || ()).is_ok()).count();
    assert_eq!(taken, 200);
    bench.start(Short, 2);
}
