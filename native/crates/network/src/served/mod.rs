//! A served network: each replica of each subnet is a process of its own, which executes the blocks
//! that the sequencer sends it and answers what the gateway passes on.

mod activity;
mod endpoints;
mod executor;
mod frames;
mod inspection;
mod intake;
mod replica;
mod sequencer;
mod traces;
mod wire;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use cannery_engine::Engine;
use cannery_query::Queries;
use cannery_storage::Disk;

use self::executor::{Executor, Task};
use self::frames::{Frame, Responder};
use self::replica::Replica;
pub use self::replica::STUCK;
pub use self::sequencer::Sequencer;
use self::wire::Order;
use crate::Error;
use crate::journal::Journal;

/// 2f + 1, and in any case a majority.
pub(crate) fn quorum(replicas: usize) -> usize {
    (2 * (replicas.saturating_sub(1) / 3) + 1).max(replicas / 2 + 1)
}

/// Serves the replica in `folder` until either socket is hung up, or a block cannot be stored.
pub fn serve(
    folder: &Path,
    engine: Engine,
    queries: Queries,
    gateway: UnixStream,
    sequencer: UnixStream,
) -> Result<(), Error> {
    let (journal, node) = Journal::take_over(&Disk::default(), folder, &engine)?;
    let orders = sequencer.try_clone().map_err(cannery_storage::Error::io(folder))?;
    let (mut orders, (assign, tasks)) = (BufReader::new(orders), mpsc::channel());
    let replica = Arc::new(Replica::new(&node, queries, sequencer, assign));
    let executor = Executor::new(replica.clone(), node, journal);

    let listener = replica.clone();
    thread::spawn(move || {
        let _hung_up = intake::run(&listener, gateway);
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

/// Sends a request to the supervisor, and waits until it has been dealt with.
pub fn ask_supervisor(stream: &mut UnixStream, payload: &[u8]) -> io::Result<()> {
    Frame { id: 0, code: 0, payload: payload.into() }.write(stream)?;
    Frame::read(stream).map(drop)
}
