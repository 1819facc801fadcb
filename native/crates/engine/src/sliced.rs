//! Work that spans rounds.
//!
//! A job is a future that yields at the end of each slice. It is a function of its starting state,
//! so the forks of a network share one run of it, and each remembers only how far it has got.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

type Job<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub enum Progress<T> {
    Done(T),
    Paused(Paused<T>),
}

#[derive(Clone)]
pub struct Paused<T> {
    run: Arc<Mutex<Run<T>>>,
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
                let run = Arc::new(Mutex::new(Run { job, slices: 1, output: None }));
                Self::Paused(Paused { run, slices: 1 })
            }
        }
    }
}

impl<T: Clone> Paused<T> {
    pub fn slices_done(&self) -> u64 {
        self.slices
    }

    /// Runs the next slice, unless a fork has already.
    pub fn resume(mut self) -> Progress<T> {
        self.slices += 1;
        let mut run = self.run.lock();
        if run.slices < self.slices {
            run.slices = self.slices;
            if let Poll::Ready(output) = poll(run.job.as_mut()) {
                run.output = Some(output);
            }
        }
        let output = run.output.as_ref().filter(|_| run.slices == self.slices).cloned();
        drop(run);
        output.map_or(Progress::Paused(self), Progress::Done)
    }
}

/// In a state hash, the rest of a paused job follows from the state that it started in.
impl<T> serde::Serialize for Paused<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.slices.serialize(serializer)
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
