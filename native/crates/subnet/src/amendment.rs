//! What a test may do to a canister behind the protocol's back.

use cannery_engine::Memory;
use cannery_protocol::{Cycles, MAX_STABLE_MEMORY, Principal, Time};

use crate::canister::Canister;
use crate::event::Attention;
use crate::state::State;

pub enum Amendment<'a> {
    AddCycles(Cycles),
    /// It is padded with zeros to whole Wasm pages.
    StableMemory(&'a [u8]),
}

impl State {
    /// Queries see it at once, and what falls due by then waits for the next round.
    pub fn set_time(&mut self, time: Time) {
        self.time = self.time.max(time);
    }

    pub fn amend(&mut self, id: Principal, amendment: Amendment) -> Result<(), String> {
        let scope = &mut self.scope(Attention::Nothing);
        let amended = self.update(id, scope, |canister, _| canister.amend(amendment));
        amended.unwrap_or_else(|| Err(format!("There is no canister {id} on this network.")))
    }
}

impl Canister {
    pub fn stable_memory(&self) -> Option<&Memory> {
        self.code.as_ref().map(|code| &code.state.stable)
    }

    fn amend(&mut self, amendment: Amendment) -> Result<(), String> {
        let id = self.id;
        match (amendment, self.is_busy(), &mut self.code) {
            (_, true, _) => return Err(format!("Canister {id} is in the middle of a message.")),
            (Amendment::AddCycles(cycles), ..) => self.account.balance += cycles,
            (Amendment::StableMemory(bytes), ..) if bytes.len() as u64 > MAX_STABLE_MEMORY => {
                return Err(format!("Stable memory holds at most {MAX_STABLE_MEMORY} bytes."));
            }
            (Amendment::StableMemory(bytes), _, Some(code)) => code.state.stable = bytes.into(),
            (Amendment::StableMemory(_), _, None) => {
                return Err(format!("Canister {id} has no module, and so no stable memory."));
            }
        }
        self.refresh();
        Ok(())
    }
}
