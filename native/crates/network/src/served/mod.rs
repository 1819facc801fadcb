//! A subnet as a process of its own, on the host's clock, answering what the gateway passes on.

mod endpoints;
mod frames;
mod read_state;
mod replica;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use cannery_certify::Refusal;
use cannery_engine::Engine;
use cannery_storage::Error::Locked;
use cannery_storage::{Disk, catch_damage};
use parking_lot::Mutex;

use self::frames::Frame;
use self::replica::Replica;
use crate::Error;
use crate::journal::Journal;

/// Threads for verifying, querying and signing. Mainnet gives queries four.
const WORKERS: usize = 8;
/// A subnet process whose supervisor was killed holds its folder until it has checkpointed.
const HANDOVER: Duration = Duration::from_secs(60);

/// The way back to the one who asked.
#[derive(Clone)]
struct Responder {
    id: u64,
    gateway: Arc<Mutex<UnixStream>>,
}

impl Responder {
    fn send(&self, response: Result<(u16, Vec<u8>), Refusal>) {
        let (code, payload) = response.unwrap_or_else(|it| (it.status, it.reason.into_bytes()));
        // If the gateway is gone, the reading side sees that too and ends the process.
        let _ = Frame { id: self.id, code, payload }.write(&mut *self.gateway.lock());
    }
}

/// Serves the subnet in `folder` until the gateway hangs up, or a block cannot be stored.
pub fn serve(folder: &Path, engine: Engine, gateway: UnixStream) -> Result<(), Error> {
    let deadline = Instant::now() + HANDOVER;
    let (journal, node) = loop {
        match Journal::open(&Disk::default(), folder, &engine) {
            Err(Error::Storage(Locked(_))) if Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(20));
            }
            opened => break opened?,
        }
    };
    let replica = Arc::new(Replica::new(&node, &journal));
    let reader = gateway.try_clone().map_err(cannery_storage::Error::io(folder))?;
    let gateway = Arc::new(Mutex::new(gateway));

    let (jobs, queue) = mpsc::channel::<Frame>();
    let queue = Arc::new(Mutex::new(queue));
    for _ in 0..WORKERS {
        let (replica, queue, gateway) = (replica.clone(), queue.clone(), gateway.clone());
        thread::spawn(move || {
            while let Ok(frame) = { queue.lock().recv() } {
                let responder = || Responder { id: frame.id, gateway: gateway.clone() };
                let handle = || catch_damage(|| replica.handle(&frame, responder()));
                match catch_unwind(AssertUnwindSafe(handle)) {
                    Ok(Ok(())) => {}
                    // The next process recovers, and is asked again.
                    Ok(Err(damage)) => replica.stop(Err(damage.into())),
                    Err(_) => {
                        responder().send(Err(Refusal::new(500, "Cannery hit a bug of its own.")))
                    }
                }
            }
        });
    }
    let listener = replica.clone();
    thread::spawn(move || {
        let mut reader = BufReader::new(reader);
        while Frame::read(&mut reader).is_ok_and(|frame| jobs.send(frame).is_ok()) {}
        listener.stop(Ok(()));
    });
    replica.make_blocks(node, journal)
}

/// Sends a request to the supervisor, and waits until it has been dealt with.
pub fn ask_supervisor(stream: &mut UnixStream, payload: &[u8]) -> io::Result<()> {
    Frame { id: 0, code: 0, payload: payload.into() }.write(stream)?;
    Frame::read(stream).map(drop)
}
