//! Changes that no message could make, for setting a test's scene. None of them runs a round.

use std::time::Duration;

use cannery_protocol::Principal;
use cannery_subnet::Amendment;

use super::Network;
use crate::{Error, Timing};

impl Network {
    /// What falls due on the way waits for the next round. So do queries' and canisters' clocks,
    /// unless it `is_certified`.
    pub fn jump(&mut self, duration: Duration, is_certified: bool) -> Result<(), Error> {
        if self.world.conductor.timing() == Timing::Mainnet {
            return Err(Error::Misuse("Under mainnet timing, only advance() moves time.".into()));
        }
        let now = self.time_after(duration)?;
        if is_certified {
            self.require_no_log("have its time set")?;
            self.world.nodes.iter_mut().for_each(|node| node.state.set_time(now));
            self.world.forget_past();
        }
        self.world.conductor.now = now;
        Ok(())
    }

    pub fn amend(&mut self, canister: Principal, amendment: Amendment) -> Result<(), Error> {
        self.require_no_log("have its canisters changed by hand")?;
        let subnet = self.locate(canister)?.ok_or(Error::Unrouted(canister))?;
        self.world.nodes[subnet].state.amend(canister, amendment).map_err(Error::Misuse)?;
        self.world.forget_past();
        Ok(())
    }
}
