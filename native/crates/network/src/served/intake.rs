//! Takes in the gateway's frames. What is quick is done here, for all that have arrived at once,
//! and whatever may have to wait goes to a clerk.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;

use cannery_certify::{Content, Envelope, Refusal};
use cannery_storage::catch_damage;
use parking_lot::Mutex;

use super::executor::Task;
use super::frames::{Frame, Responder};
use super::replica::{Replica, host_time};
use crate::api::Endpoint;

const CLERKS: usize = 8;
const BUFFER_BYTES: usize = 256 << 10;
/// Checking signatures together gains little beyond this many.
const BATCH: usize = 64;
/// A larger body takes long enough to hash that it would hold up the others.
const QUICK_BYTES: usize = 16 << 10;

/// A request as the gateway passed it on.
pub struct Asked {
    pub endpoint: Endpoint,
    /// The answer should be no older than this.
    pub height: u64,
    pub name: Vec<u8>,
    pub body: Vec<u8>,
    pub opened: Option<(Envelope, Content)>,
    pub responder: Responder,
}

/// Returns when the gateway hangs up.
pub fn run(replica: &Arc<Replica>, gateway: UnixStream) -> io::Result<()> {
    let mut frames = BufReader::with_capacity(BUFFER_BYTES, gateway.try_clone()?);
    let (to_clerks, queue) = mpsc::channel();
    let (queue, gateway) = (Arc::new(Mutex::new(queue)), Arc::new(Mutex::new(gateway)));
    for _ in 0..CLERKS {
        let (replica, queue) = (replica.clone(), queue.clone());
        thread::spawn(move || {
            while let Ok(asked) = { queue.lock().recv() } {
                attend(&replica, asked);
            }
        });
    }
    loop {
        let mut batch = Vec::new();
        while batch.is_empty() || (batch.len() < BATCH && !frames.buffer().is_empty()) {
            batch.push(Asked::new(Frame::read(&mut frames)?, &gateway));
        }
        let open = || Envelope::open_together(batch.iter().map(Asked::quick_body), host_time());
        // If this meets a bug, so will one clerk, who tells only the one concerned.
        let mut opened = catch_unwind(AssertUnwindSafe(open)).unwrap_or_default().into_iter();
        for mut asked in batch {
            asked.opened = opened.next().flatten();
            if replica.can_answer_at_once(&asked) {
                attend(replica, asked);
            } else {
                to_clerks.send(asked).expect("the clerks outlive their queue");
            }
        }
    }
}

fn attend(replica: &Arc<Replica>, asked: Asked) {
    guarded(replica, &asked.responder.clone(), || replica.handle(asked));
}

pub fn guarded(replica: &Replica, responder: &Responder, work: impl FnOnce()) {
    match catch_unwind(AssertUnwindSafe(|| catch_damage(work))) {
        Ok(Ok(())) => {}
        // The next process recovers, and is asked again.
        Ok(Err(damage)) => replica.assign(Task::Stop(Err(damage.into()))),
        Err(_) => responder.send(Err(Refusal::new(500, "Cannery hit a bug of its own."))),
    }
}

impl Asked {
    fn new(Frame { id, code, mut payload }: Frame, gateway: &Arc<Mutex<UnixStream>>) -> Self {
        let (height, rest) = payload.split_first_chunk().expect("the gateway framed it");
        let (height, name) = (u64::from_le_bytes(*height), rest[1..][..rest[0].into()].to_vec());
        payload.drain(..size_of_val(&height) + 1 + name.len());
        Self {
            endpoint: Endpoint::from_code(code).expect("the gateway knows the endpoints"),
            height,
            name,
            body: payload,
            opened: None,
            responder: Responder::new(id, gateway.clone()),
        }
    }

    fn quick_body(&self) -> Option<&[u8]> {
        let is_hot = matches!(self.endpoint, Endpoint::Call | Endpoint::SyncCall | Endpoint::Query);
        (is_hot && self.body.len() <= QUICK_BYTES).then_some(&self.body)
    }
}
