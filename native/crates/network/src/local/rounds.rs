//! Makes things happen: a round on every subnet at once, or the next result of any subnet's model.

use cannery_protocol::Time;
use cannery_subnet::{Event, Observer};

use super::Network;
use crate::Error;
use crate::orderer::{Batch, Certified, Step};

impl Network {
    /// Instant timing. What one subnet sends in a round, another has in the next.
    pub(super) fn round(&mut self, time: Time) -> Result<(), Error> {
        self.world.consult_mock()?;
        (self.world.conductor.now, self.recorder.now) = (time, time);
        let mut slices = Vec::new();
        for subnet in 0..self.world.nodes.len() {
            let orderer = &mut self.world.conductor.orderers[subnet];
            if !orderer.is_halted() {
                let batch = orderer.take_all(self.world.nodes[subnet].state.tip(), time);
                slices.extend(self.execute(subnet, batch, None)?.expect("it has no model").slices);
            }
        }
        self.world.conductor.offer(slices);
        self.tidy();
        Ok(())
    }

    /// Mainnet timing. Returns `false`, at the limit, if nothing happens by then.
    pub(super) fn step(&mut self, limit: Time) -> Result<bool, Error> {
        self.world.consult_mock()?;
        loop {
            let conductor = &mut self.world.conductor;
            let alarm = |(subnet, orderer): (usize, &crate::orderer::Orderer)| {
                Some((orderer.model()?.next_event()?, subnet))
            };
            let alarms = || conductor.orderers.iter().enumerate().filter_map(alarm);
            let first = alarms().min().filter(|(time, _)| *time <= limit);
            let horizon = first.map_or(limit, |(time, _)| time);
            if let Some((time, events)) = self.world.replies.pop_front_if(|it| it.0 <= horizon) {
                (conductor.now, self.recorder.now) = (conductor.now.max(time), time);
                events.into_iter().for_each(|event| self.recorder.observe(event));
                self.tidy();
                return Ok(true);
            }
            let Some((_, subnet)) = first else {
                conductor.now = conductor.now.max(limit);
                return Ok(false);
            };

            // No subnet runs ahead of another, from which a slice might yet come.
            let others = alarms().filter(|it| it.1 != subnet).map(|(time, _)| time);
            let horizon =
                others.chain(self.world.replies.front().map(|it| it.0)).fold(limit, Time::min);
            let (orderer, tip) =
                (&mut conductor.orderers[subnet], self.world.nodes[subnet].state.tip());
            if let Some(step) = orderer.run_until(horizon, tip, |time| time) {
                conductor.now = conductor.now.max(orderer.model().expect("it has just run").now());
                return self.take(subnet, step).map(|()| true);
            }
        }
    }

    /// Brings every model's own clock up to the network's.
    pub(super) fn run_models_to_now(&mut self) -> Result<(), Error> {
        let now = self.time();
        while self.step(now)? {}
        for subnet in 0..self.world.nodes.len() {
            let tip = self.state(subnet).tip();
            let step = self.world.conductor.orderers[subnet].run_until(now, tip, |time| time);
            assert!(step.is_none(), "all that was due has happened");
        }
        Ok(())
    }

    fn take(&mut self, subnet: usize, step: Step) -> Result<(), Error> {
        match step {
            Step::Finalized(batch) => {
                let (height, mut events) = (batch.block.height, Vec::new());
                self.execute(subnet, batch, Some(&mut events))?;
                self.world.uncertified[subnet]
                    .extend((!events.is_empty()).then_some((height, events)));
            }
            Step::Certified(Certified { height, slices }) => {
                let conductor = &mut self.world.conductor;
                conductor.certified[subnet] = height;
                conductor.offer(slices);
                let model = conductor.orderers[subnet].model().expect("it has just run");
                let arrival = conductor.now + model.reply_delay();
                let told = self.world.uncertified[subnet].pop_front_if(|it| it.0 <= height);
                self.world.replies.extend(told.map(|(_, events)| (arrival, events)));
            }
        }
        Ok(())
    }

    /// What happens goes to `withheld`, or else straight to the traces.
    fn execute(
        &mut self,
        subnet: usize,
        Batch { block, tickets }: Batch,
        withheld: Option<&mut Vec<Event>>,
    ) -> Result<Option<Certified>, Error> {
        let Self { world, custody, recorder, .. } = self;
        let (node, conductor) = (&mut world.nodes[subnet], &mut world.conductor);
        for (number, ticket) in (node.state.ingress_count()..).zip(tickets) {
            recorder.open.extend(world.pooled.remove(&(subnet, ticket)).map(|it| (number, it)));
        }
        let observer: &mut dyn Observer = match withheld {
            Some(events) => events,
            None => recorder,
        };
        let mut journal = custody.as_mut().map(|custody| &mut custody.journals[subnet]);
        let effort = match &mut journal {
            Some(journal) => journal.commit(node, block, observer)?,
            None => node.execute(&block, &world.manual, observer),
        };
        let (height, slices) =
            (node.state.height(), node.state.slices(&mut conductor.offered[subnet]));
        if let Some(journal) = journal.filter(|_| !slices.is_empty()) {
            journal.sync(node)?;
        }
        let certified = conductor.orderers[subnet].executed(effort, Certified { height, slices });
        conductor.heights[subnet] = height;
        if certified.is_some() {
            conductor.certified[subnet] = height;
        }
        world.remember(subnet);
        Ok(certified)
    }

    fn tidy(&mut self) {
        if !self.recorder.is_empty() {
            self.recorder.tidy(self.world.is_silent());
        }
    }
}
