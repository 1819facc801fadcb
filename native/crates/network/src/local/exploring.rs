//! Lends a network to a search, so that a test can look at each position through its own handles.

use std::sync::Arc;

use cannery_subnet::State;

use super::Network;
use crate::Error;
use crate::search::{Position, Scenario};
use crate::trace::SharedTrace;

impl Network {
    /// Takes the calls that are submitted, with their traces. The network is of no use afterwards
    /// but to be shown positions and then restored.
    pub fn begin_search(&mut self) -> Result<(Scenario, Vec<SharedTrace>), Error> {
        let pooled = std::mem::take(&mut self.world.pooled);
        let mut calls = Vec::new();
        for (subnet, orderer) in self.world.conductor.orderers.iter_mut().enumerate() {
            let batch = orderer.take_all((0, Default::default()), Default::default());
            let traces = batch.tickets.iter().map(|ticket| pooled.get(&(subnet, *ticket)).cloned());
            calls.extend(
                batch
                    .block
                    .ingress
                    .into_iter()
                    .zip(traces)
                    .map(|(it, trace)| ((subnet, it), trace)),
            );
            if !batch.block.slices.iter().all(|slice| slice.is_empty()) {
                return Err(under_way());
            }
        }
        if self.states().any(|state| {
            state.has_messages() || state.is_migrating() || state.outcalls(0).next().is_some()
        }) {
            return Err(under_way());
        }
        let (calls, traces): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let traces = traces.into_iter().collect::<Option<_>>().ok_or_else(under_way)?;
        let states = self.states().cloned().map(Arc::new).collect();
        let (engine, mock) = (self.world.nodes[0].engine.clone(), self.world.mock.clone());
        Ok((Scenario::new(engine, mock, states, calls), traces))
    }

    pub fn show(&mut self, position: &Position, traces: &[SharedTrace]) {
        for (node, state) in self.world.nodes.iter_mut().zip(&position.states) {
            node.state = State::clone(state);
        }
        for (trace, answer) in traces.iter().zip(&position.answers) {
            trace.lock().answer.clone_from(answer);
        }
    }

    /// Changes whenever a round is run or a call is submitted.
    pub fn activity(&self) -> u64 {
        self.world.conductor.heights.iter().sum::<u64>() + self.world.pooled.len() as u64
    }
}

fn under_way() -> Error {
    Error::Misuse(
        "The scenario leaves messages under way. It should end by submitting calls, with \
         `.submit(...)`, and run no round after that."
            .into(),
    )
}
