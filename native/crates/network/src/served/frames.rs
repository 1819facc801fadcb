//! How a subnet process and its supervisor talk: frames on a socket that the process inherits.
//!
//! A frame is a length (`u32`), an id (`u64`) and a code (`u16`), little-endian, then that many
//! bytes. A request's code is an endpoint, and its bytes are the certified height (`u64`), the
//! length of a principal, the principal from the URL, and the HTTP body. The
//! response has the same id and an HTTP status.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::api::Response;

pub struct Frame {
    pub id: u64,
    pub code: u16,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let (mut length, mut id, mut code) = ([0; 4], [0; 8], [0; 2]);
        for field in [&mut length[..], &mut id, &mut code] {
            stream.read_exact(field)?;
        }
        let mut payload = vec![0; u32::from_le_bytes(length) as usize];
        stream.read_exact(&mut payload)?;
        Ok(Self { id: u64::from_le_bytes(id), code: u16::from_le_bytes(code), payload })
    }

    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        stream.write_all(&self.to_bytes())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let length = (self.payload.len() as u32).to_le_bytes();
        let (id, code) = (self.id.to_le_bytes(), self.code.to_le_bytes());
        [&length[..], &id, &code, &self.payload].concat()
    }
}

/// The way back to the one who asked.
#[derive(Clone)]
pub struct Responder {
    id: u64,
    gateway: Arc<Mutex<UnixStream>>,
}

impl Responder {
    pub fn new(id: u64, gateway: Arc<Mutex<UnixStream>>) -> Self {
        Self { id, gateway }
    }

    pub fn send(&self, response: Response) {
        Self::send_together([(self, response)]);
    }

    /// In one write, so that the gateway wakes once.
    pub fn send_together<'a>(responses: impl IntoIterator<Item = (&'a Self, Response)>) {
        let (mut bytes, mut way) = (Vec::new(), None);
        for (Self { id, gateway }, response) in responses {
            let (code, payload) = response.unwrap_or_else(|it| (it.status, it.reason.into_bytes()));
            bytes.extend(Frame { id: *id, code, payload }.to_bytes());
            way = Some(gateway);
        }
        // If the gateway is gone, the reading side sees that too and ends the process.
        way.map(|gateway| gateway.lock().write_all(&bytes));
    }
}
