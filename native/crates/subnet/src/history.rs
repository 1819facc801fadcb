//! The ingress history: what became of each signed request, for as long as its sender may ask.

use std::collections::BTreeMap;

use cannery_protocol::{Answer, MAX_INGRESS_TTL, Principal, RequestId, Time};
use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

/// Beyond this the oldest answers are dropped, and only the fact that they were given is kept.
const MAX_ANSWER_BYTES: usize = 4 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum IngressStatus {
    Received,
    Processing,
    Answered(Answer),
    Done,
}

impl IngressStatus {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Answered(_) | Self::Done)
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Answered(Ok(reply)) => reply.len(),
            Self::Answered(Err(reject)) => reject.message.len(),
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IngressRecord {
    pub sender: Principal,
    pub receiver: Principal,
    /// The canister that it is about, and moves between subnets with.
    pub effective_canister: Option<Principal>,
    #[serde(default)]
    pub address: Option<Principal>,
    pub status: IngressStatus,
    pub(crate) expiry: Time,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct IngressHistory {
    pub records: OrdMap<RequestId, IngressRecord>,
    to_forget: OrdSet<(Time, RequestId)>,
    /// Those of `to_forget` that still hold their answers, and the size of those.
    answered: OrdSet<(Time, RequestId)>,
    answer_bytes: usize,
}

impl IngressHistory {
    pub fn set_status(&mut self, id: RequestId, status: IngressStatus, now: Time) {
        let record = self.records.get_mut(&id).expect("a request is recorded on arrival");
        if status.is_final() {
            // Until it has expired, only this record keeps a request from running twice.
            let until = record.expiry.max(now + MAX_INGRESS_TTL);
            self.to_forget.insert((until, id));
            self.answered.insert((until, id));
            self.answer_bytes += status.bytes();
        }
        record.status = status;
    }

    /// Takes out the records of the requests that were addressed through `canister`.
    pub fn take_about(&mut self, canister: Principal) -> Vec<(RequestId, IngressRecord)> {
        let about = self.records.iter().filter(|(_, it)| it.effective_canister == Some(canister));
        let taken: BTreeMap<_, _> = about.map(|(id, record)| (*id, record.clone())).collect();
        for (id, record) in &taken {
            self.records.remove(id);
            self.answer_bytes -= record.status.bytes();
        }
        for set in [&mut self.to_forget, &mut self.answered] {
            *set = set.iter().filter(|(_, id)| !taken.contains_key(id)).copied().collect();
        }
        taken.into_iter().collect()
    }

    pub fn adopt(&mut self, id: RequestId, record: IngressRecord, now: Time) {
        let status = record.status.clone();
        self.records.insert(id, record);
        self.set_status(id, status, now);
    }

    pub fn prune(&mut self, now: Time) {
        while let Some(&(time, id)) = self.answered.get_min()
            && (time < now || self.answer_bytes > MAX_ANSWER_BYTES)
        {
            self.answered.remove_min();
            let status = &mut self.records[&id].status;
            self.answer_bytes -= std::mem::replace(status, IngressStatus::Done).bytes();
        }
        while let Some(&(time, id)) = self.to_forget.get_min()
            && time < now
        {
            self.to_forget.remove_min();
            self.records.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use cannery_protocol::{Blob, MANAGEMENT};

    use super::*;

    #[test]
    fn the_oldest_answers_make_room_and_all_are_forgotten_in_time() {
        let (mut history, reply) = (IngressHistory::default(), Blob::from(vec![0; 64 << 20]));
        for number in 0..66 {
            let (id, now) = ([number; 32], Time(number.into()));
            let record = IngressRecord {
                sender: MANAGEMENT,
                receiver: MANAGEMENT,
                effective_canister: None,
                address: None,
                status: IngressStatus::Received,
                expiry: now,
            };
            history.records.insert(id, record);
            history.set_status(id, IngressStatus::Answered(Ok(reply.clone())), now);
            history.prune(now);
        }
        let done = history.records.iter().filter(|it| matches!(it.1.status, IngressStatus::Done));
        assert_eq!(done.map(|(id, _)| id[0]).collect::<Vec<_>>(), [0, 1]);

        history.prune(Time(66) + MAX_INGRESS_TTL);
        assert_eq!((history.records.len(), history.answer_bytes), (0, 0));
    }
}
