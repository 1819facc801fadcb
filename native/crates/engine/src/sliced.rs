//! Work that spans rounds.
//!
//! A job is a future that yields at the end of each slice. It is a function of its starting state,
//! so the forks of a network share one run of it, and each remembers only how far it has got. That
//! is also all that a checkpoint keeps: the job is made again, and run to the same point.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

type Job<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub enum Progress<T> {
    Done(T),
    Paused(Paused<T>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Paused<T> {
    #[serde(skip)]
    run: Arc<Mutex<Option<Run<T>>>>,
    slices: u64,
}

struct Run<T> {
    job: Job<T>,
    slices: u64,
    output: Option<T>,
}

impl<T: Clone> Progress<T> {
    /// Runs the first slice.
    pub fn start(job: impl Future<Output = T> + Send + 'static) -> Self {
        let mut job: Job<T> = Box::pin(job);
        match poll(job.as_mut()) {
            Poll::Ready(output) => Self::Done(output),
            Poll::Pending => {
                let run = Arc::new(Mutex::new(Some(Run { job, slices: 1, output: None })));
                Self::Paused(Paused { run, slices: 1 })
            }
        }
    }
}

impl<T: Clone> Paused<T> {
    pub fn slices_done(&self) -> u64 {
        self.slices
    }

    /// Runs the next slice, unless a fork has already. `job` makes the job as it first was.
    pub fn resume<F>(mut self, job: impl FnOnce() -> F) -> Progress<T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.slices += 1;
        let mut guard = self.run.lock();
        let run =
            guard.get_or_insert_with(|| Run { job: Box::pin(job()), slices: 0, output: None });
        while run.slices < self.slices && run.output.is_none() {
            run.slices += 1;
            if let Poll::Ready(output) = poll(run.job.as_mut()) {
                run.output = Some(output);
            }
        }
        let output = run.output.as_ref().filter(|_| run.slices <= self.slices).cloned();
        drop(guard);
        output.map_or(Progress::Paused(self), Progress::Done)
    }
}

pub(crate) async fn end_slice() {
    let mut yielded = false;
    std::future::poll_fn(|_| match std::mem::replace(&mut yielded, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

/// Runs a job that nobody shares. `None` if `keep_going`, asked between slices, says no.
pub fn finish<T>(job: impl Future<Output = T>, keep_going: &mut dyn FnMut() -> bool) -> Option<T> {
    let mut job = pin!(job);
    loop {
        match poll(job.as_mut()) {
            Poll::Ready(output) => return Some(output),
            Poll::Pending => keep_going().then_some(())?,
        }
    }
}

/// Finishes a future that has nothing to wait for.
pub(crate) fn now<T>(future: impl Future<Output = T>) -> T {
    match poll(pin!(future)) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("only the end of a slice yields"),
    }
}

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}
