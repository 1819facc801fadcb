//! The ingress history: what became of each signed request, for as long as its sender may ask.

use cannery_protocol::{Answer, MAX_INGRESS_TTL, Principal, RequestId, Time};
use imbl::{OrdMap, OrdSet};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub enum IngressStatus {
    Received,
    Processing,
    Answered(Answer),
}

#[derive(Clone, Debug, Serialize)]
pub struct IngressRecord {
    pub sender: Principal,
    pub receiver: Principal,
    /// The canister that the request was addressed through, where that is fixed.
    pub effective_canister: Option<Principal>,
    pub status: IngressStatus,
    pub(crate) expiry: Time,
}

#[derive(Clone, Default, Serialize)]
pub struct IngressHistory {
    pub records: OrdMap<RequestId, IngressRecord>,
    to_forget: OrdSet<(Time, RequestId)>,
}

impl IngressHistory {
    pub fn set_status(&mut self, id: RequestId, status: IngressStatus, now: Time) {
        let record = self.records.get_mut(&id).expect("a request is recorded on arrival");
        if let IngressStatus::Answered(_) = status {
            // Until it has expired, only this record keeps a request from running twice.
            self.to_forget.insert((record.expiry.max(now + MAX_INGRESS_TTL), id));
        }
        record.status = status;
    }

    pub fn prune(&mut self, now: Time) {
        while let Some(&(time, id)) = self.to_forget.get_min()
            && time < now
        {
            self.to_forget.remove_min();
            self.records.remove(&id);
        }
    }
}
