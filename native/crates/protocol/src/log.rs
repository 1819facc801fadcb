//! A canister's log: the newest records that fit a budget of bytes.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Blob, Time};

/// What a record costs besides its content: while a message runs, and once it is stored.
const RUNNING_OVERHEAD: u64 = 40;
const STORED_OVERHEAD: u64 = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogRecord {
    pub index: u64,
    pub time: Time,
    pub content: Blob,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    records: VecDeque<LogRecord>,
    content_bytes: u64,
    /// Indices count every record ever written, and never restart.
    next_index: u64,
}

impl Log {
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &LogRecord> {
        self.records.iter()
    }

    pub fn was_written(&self) -> bool {
        self.next_index > 0
    }

    /// Adds a record to the log of a running message.
    pub fn write(&mut self, time: Time, content: &[u8], capacity: u64) {
        let room = capacity.saturating_sub(RUNNING_OVERHEAD) as usize;
        let content = content[..content.len().min(room)].into();
        self.push(LogRecord { index: self.next_index, time, content });
        self.next_index += 1;
        self.evict(capacity, RUNNING_OVERHEAD);
    }

    /// The space left in the log of a running message.
    pub fn free_bytes(&self, capacity: u64) -> u64 {
        capacity.saturating_sub(self.bytes(RUNNING_OVERHEAD))
    }

    /// Stores what one message wrote.
    pub fn append(&mut self, written: Log, capacity: u64) {
        for record in written.records {
            self.push(LogRecord { index: self.next_index + record.index, ..record });
        }
        self.next_index += written.next_index;
        self.shrink_to(capacity);
    }

    pub fn stored_bytes(&self) -> u64 {
        self.bytes(STORED_OVERHEAD)
    }

    pub fn shrink_to(&mut self, capacity: u64) {
        self.evict(capacity, STORED_OVERHEAD);
    }

    fn push(&mut self, record: LogRecord) {
        self.content_bytes += record.content.len() as u64;
        self.records.push_back(record);
    }

    fn bytes(&self, overhead: u64) -> u64 {
        self.content_bytes + overhead * self.records.len() as u64
    }

    fn evict(&mut self, capacity: u64, overhead: u64) {
        while self.bytes(overhead) > capacity
            && let Some(oldest) = self.records.pop_front()
        {
            self.content_bytes -= oldest.content.len() as u64;
        }
    }
}
