//! A call as its callee sees it, whether a user or a canister made it.

use std::sync::Arc;

use cannery_engine::MessageView;
use cannery_protocol::{
    Blob, Cause, Cycles, Ingress, Principal, Request, RequestId, SenderInfo, Time,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub origin: Origin,
    pub method: Arc<str>,
    pub arg: Blob,
    pub cycles: Cycles,
    /// For a call to the management canister, the canister that it is about.
    pub subject: Option<Principal>,
}

/// Who is waiting for the answer, and how it reaches them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub cause: Cause,
    pub caller: Principal,
    pub callee: Principal,
    pub route: Route,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Route {
    User {
        request_id: Option<RequestId>,
        expiry: Time,
        info: Option<Arc<SenderInfo>>,
    },
    Canister {
        deadline: Option<Time>,
    },
    /// A heartbeat, a timer or a hook, whose answer goes nowhere.
    System,
}

impl Call {
    pub fn from_user(cause: Cause, ingress: &Ingress) -> Self {
        let Ingress { request_id, expiry, .. } = *ingress;
        let route = Route::User { request_id, expiry, info: ingress.sender_info.clone() };
        Self {
            origin: Origin { cause, caller: ingress.sender, callee: ingress.receiver, route },
            method: ingress.method.clone(),
            arg: ingress.arg.clone(),
            cycles: Cycles::ZERO,
            subject: None,
        }
    }

    pub fn from_canister(request: Request) -> Self {
        let origin = Origin {
            cause: request.cause,
            caller: request.sender(),
            callee: request.receiver,
            route: Route::Canister { deadline: request.deadline },
        };
        Self {
            origin,
            method: request.method,
            arg: request.arg,
            cycles: request.cycles,
            subject: None,
        }
    }
}

impl Origin {
    pub fn is_user(&self) -> bool {
        matches!(self.route, Route::User { .. })
    }

    pub fn deadline(&self) -> Option<Time> {
        match self.route {
            Route::Canister { deadline } => deadline,
            _ => None,
        }
    }

    /// The first moment at which the call is too old to start.
    pub fn stale_at(&self) -> Time {
        match self.route {
            Route::User { expiry, .. } => Time(expiry.0.saturating_add(1)),
            _ => self.deadline().map_or(Time::NEVER, overdue_at),
        }
    }

    pub fn view(&self) -> MessageView {
        let caller_info = match &self.route {
            Route::User { info, .. } => info.clone(),
            _ => None,
        };
        MessageView { caller_info, deadline: self.deadline(), ..MessageView::from(self.caller) }
    }
}

/// Deadlines are whole seconds, and one has passed only when its second is over.
pub fn overdue_at(deadline: Time) -> Time {
    deadline + std::time::Duration::from_secs(1)
}
