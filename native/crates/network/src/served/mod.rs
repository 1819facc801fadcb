//! A served network: each replica of each subnet is a process of its own, which executes the blocks
//! that the sequencer sends it and answers what the gateway passes on.

mod activity;
mod endpoints;
mod executor;
mod frames;
mod inspection;
mod replica;
mod sequencer;
mod traces;
mod wire;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use cannery_certify::Refusal;
use cannery_engine::Engine;
use cannery_storage::{Disk, catch_damage};
use parking_lot::Mutex;

use self::executor::{Executor, Task};
use self::frames::Frame;
use self::replica::Replica;
pub use self::sequencer::Sequencer;
use self::wire::Order;
use crate::Error;
use crate::api::Response;
use crate::journal::Journal;

/// Threads for verifying, querying and signing. Mainnet gives queries four.
const WORKERS: usize = 8;

/// 2f + 1, and in any case a majority.
pub(crate) fn quorum(replicas: usize) -> usize {
    (2 * (replicas.saturating_sub(1) / 3) + 1).max(replicas / 2 + 1)
}

/// The way back to the one who asked.
#[derive(Clone)]
pub struct Responder {
    id: u64,
    gateway: Arc<Mutex<UnixStream>>,
}

impl Responder {
    fn send(&self, response: Response) {
        let (code, payload) = response.unwrap_or_else(|it| (it.status, it.reason.into_bytes()));
        // If the gateway is gone, the reading side sees that too and ends the process.
        let _ = Frame { id: self.id, code, payload }.write(&mut *self.gateway.lock());
    }
}

/// Serves the replica in `folder` until either socket is hung up, or a block cannot be stored.
pub fn serve(
    folder: &Path,
    engine: Engine,
    gateway: UnixStream,
    sequencer: UnixStream,
) -> Result<(), Error> {
    let (journal, node) = Journal::take_over(&Disk::default(), folder, &engine)?;
    let reader = |it: &UnixStream| {
        it.try_clone().map(BufReader::new).map_err(cannery_storage::Error::io(folder))
    };
    let (mut requests, mut orders) = (reader(&gateway)?, reader(&sequencer)?);
    let (assign, tasks) = mpsc::channel();
    let replica = Arc::new(Replica::new(&node, sequencer, assign));
    let executor = Executor::new(replica.clone(), node, journal);

    let (jobs, queue) = mpsc::channel::<Frame>();
    let (queue, gateway) = (Arc::new(Mutex::new(queue)), Arc::new(Mutex::new(gateway)));
    for _ in 0..WORKERS {
        let (replica, queue, gateway) = (replica.clone(), queue.clone(), gateway.clone());
        thread::spawn(move || {
            while let Ok(frame) = { queue.lock().recv() } {
                work(&replica, &frame, &Responder { id: frame.id, gateway: gateway.clone() });
            }
        });
    }
    let listener = replica.clone();
    thread::spawn(move || {
        while Frame::read(&mut requests).is_ok_and(|frame| jobs.send(frame).is_ok()) {}
        listener.assign(Task::Stop(Ok(())));
    });
    thread::spawn(move || {
        while let Ok(order) = wire::read(&mut orders) {
            match order {
                // The executor may be in the middle of a long block.
                Order::Outlook { outlook, asked, height } => {
                    replica.set_outlook(outlook, asked, height)
                }
                Order::Execute(assignment) => replica.assign(Task::Execute(assignment)),
                Order::Publish(height) => replica.assign(Task::Publish(height)),
            }
        }
        replica.assign(Task::Stop(Ok(())));
    });
    executor.run(&tasks)
}

fn work(replica: &Replica, frame: &Frame, responder: &Responder) {
    let handle = || catch_damage(|| replica.handle(frame, responder.clone()));
    match catch_unwind(AssertUnwindSafe(handle)) {
        Ok(Ok(())) => {}
        // The next process recovers, and is asked again.
        Ok(Err(damage)) => replica.assign(Task::Stop(Err(damage.into()))),
        Err(_) => responder.send(Err(Refusal::new(500, "Cannery hit a bug of its own."))),
    }
}

/// Sends a request to the supervisor, and waits until it has been dealt with.
pub fn ask_supervisor(stream: &mut UnixStream, payload: &[u8]) -> io::Result<()> {
    Frame { id: 0, code: 0, payload: payload.into() }.write(stream)?;
    Frame::read(stream).map(drop)
}
