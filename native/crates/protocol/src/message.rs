//! What travels between users, canisters and subnets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Cause, Cycles, ErrorCode, Principal, Reject, RequestId, Time};

pub type Blob = Arc<[u8]>;

/// A reply or a reject.
pub type Answer = Result<Blob, Reject>;

/// An update call from a user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ingress {
    /// Only a message that came in an envelope has one, and only those enter the ingress history.
    pub request_id: Option<RequestId>,
    pub sender: Principal,
    pub sender_info: Option<Arc<SenderInfo>>,
    pub receiver: Principal,
    pub method: Arc<str>,
    pub arg: Blob,
    pub expiry: Time,
    /// The size of the signed envelope, which is what the receiver pays for.
    pub envelope_bytes: u64,
    /// The canister or the subnet in its URL, through which alone its status can be read.
    #[serde(default)]
    pub address: Option<Principal>,
}

/// Statements about a user, signed by a canister.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SenderInfo {
    pub data: Blob,
    pub signer: Principal,
}

/// A call from one canister to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub cause: Cause,
    pub receiver: Principal,
    pub method: Arc<str>,
    pub arg: Blob,
    pub cycles: Cycles,
    /// Set on bounded-wait calls.
    pub deadline: Option<Time>,
}

impl Request {
    pub fn sender(&self) -> Principal {
        self.cause.call.issuer
    }

    pub fn payload_bytes(&self) -> u64 {
        (self.method.len() + self.arg.len()) as u64
    }

    pub fn unroutable(&self) -> Response {
        let text = format!("No route to canister {}", self.receiver);
        self.bounce(ErrorCode::CanisterNotFound.reject(text))
    }

    /// Turns the request back unserved, with all its cycles.
    pub fn bounce(&self, reject: Reject) -> Response {
        Response {
            cause: self.cause,
            responder: self.receiver,
            answer: Err(reject),
            refund: self.cycles,
            deadline: self.deadline,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    pub cause: Cause,
    pub responder: Principal,
    pub answer: Answer,
    pub refund: Cycles,
    pub deadline: Option<Time>,
}

impl Response {
    /// What ends a bounded wait that its callee has not.
    pub fn overdue(cause: Cause, responder: Principal, deadline: Option<Time>) -> Self {
        let answer = Err(ErrorCode::DeadlineExpired.reject("Call deadline has expired."));
        Self { cause, responder, answer, refund: Cycles::ZERO, deadline }
    }

    pub fn payload_bytes(&self) -> u64 {
        // The replica counts a reject's code as one byte.
        self.answer.as_ref().map_or_else(|reject| reject.message.len() + 1, |reply| reply.len())
            as u64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Request(Request),
    Response(Response),
}

impl Message {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Request(Request { cause, .. }) | Self::Response(Response { cause, .. }) => *cause,
        }
    }

    pub fn sender(&self) -> Principal {
        match self {
            Self::Request(request) => request.sender(),
            Self::Response(response) => response.responder,
        }
    }

    pub fn receiver(&self) -> Principal {
        match self {
            Self::Request(request) => request.receiver,
            Self::Response(response) => response.cause.call.issuer,
        }
    }

    pub fn cycles(&self) -> Cycles {
        match self {
            Self::Request(request) => request.cycles,
            Self::Response(response) => response.refund,
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        match self {
            Self::Request(request) => request.deadline,
            Self::Response(response) => response.deadline,
        }
    }

    pub fn payload_bytes(&self) -> u64 {
        match self {
            Self::Request(request) => request.payload_bytes(),
            Self::Response(response) => response.payload_bytes(),
        }
    }
}
