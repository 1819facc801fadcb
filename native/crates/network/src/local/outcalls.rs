//! In process nothing is fetched. A test answers outcalls, one by one or with a mock.

use std::sync::Arc;

use cannery_subnet::{Fetch, Fetched, Outcall};

use super::Network;
use super::world::World;
use crate::Error;

/// What the nodes get, as [`Fetched::new`] takes it. `None` interrupts the network.
pub type Mock = Arc<dyn Fn(&Outcall) -> Option<Vec<Fetch>> + Send + Sync>;

impl World {
    /// With their subnets.
    pub fn unanswered(&self) -> impl Iterator<Item = (usize, &Arc<Outcall>)> {
        let subnets = self.nodes.iter().zip(&self.conductor.orderers).enumerate();
        subnets.flat_map(|(subnet, (node, orderer))| {
            let waiting = node.state.outcalls(0).filter(|it| !orderer.has_fetched(it.id));
            waiting.map(move |outcall| (subnet, outcall))
        })
    }

    fn answer(&mut self, subnet: usize, outcall: &Outcall, fetches: &[Fetch]) {
        let (fetched, now) = (Fetched::new(outcall.id, outcall.nodes, fetches), self.conductor.now);
        self.conductor.orderers[subnet].deliver(fetched, now);
    }

    pub fn consult_mock(&mut self) -> Result<(), Error> {
        let Some(mock) = self.mock.clone() else { return Ok(()) };
        let unanswered: Vec<_> =
            self.unanswered().map(|(subnet, it)| (subnet, it.clone())).collect();
        for (subnet, outcall) in unanswered {
            self.answer(subnet, &outcall, &mock(&outcall).ok_or(Error::Interrupted)?);
        }
        Ok(())
    }
}

impl Network {
    /// Returns the one that it replaces.
    pub fn set_mock(&mut self, mock: Option<Mock>) -> Option<Mock> {
        std::mem::replace(&mut self.world.mock, mock)
    }

    pub fn outcalls(&self) -> Vec<(usize, Arc<Outcall>)> {
        self.world.unanswered().map(|(subnet, outcall)| (subnet, outcall.clone())).collect()
    }

    /// It takes effect in the next round.
    pub fn answer_outcall(
        &mut self,
        subnet: usize,
        id: u64,
        fetches: &[Fetch],
    ) -> Result<(), Error> {
        let found = self.world.unanswered().find(|it| (it.0, it.1.id) == (subnet, id));
        let gone = || Error::Misuse("That outcall has been answered, or has timed out.".into());
        let outcall = found.ok_or_else(gone)?.1.clone();
        self.world.answer(subnet, &outcall, fetches);
        Ok(())
    }

    pub(super) fn awaited_outcall(&self) -> Option<String> {
        let (_, outcall) = self.world.unanswered().next()?;
        Some(format!(
            "Canister {} is waiting for {} {:?}, and a network in this process fetches nothing. \
             Answer it with net.mock_http(handler), or through net.outcalls().",
            outcall.canister, outcall.method, outcall.url
        ))
    }
}
