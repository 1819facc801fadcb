//! How a subnet process and its supervisor talk: frames on a socket that the process inherits.
//!
//! A frame is a length (`u32`), an id (`u64`) and a code (`u16`), little-endian, then that many
//! bytes. A request's code is an endpoint, and its bytes are the certified height (`u64`), the
//! length of a principal, the principal from the URL, and the HTTP body. The
//! response has the same id and an HTTP status.

use std::io::{self, Read, Write};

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
