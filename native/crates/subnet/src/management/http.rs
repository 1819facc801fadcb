//! `http_request`: takes an outcall on, for the host to fetch.

use std::sync::Arc;

use cannery_protocol::{ErrorCode, Usage};
use ic_management_canister_types::HttpRequestArgs;

use super::Reply;
use super::operation::Operation;
use crate::outcall::{Headers, MAX_BYTES, Outcall, Waiting, check_request};
use crate::state::State;

const MAX_IN_FLIGHT: usize = 3_000;

impl State {
    pub(super) fn begin_outcall(&mut self, args: HttpRequestArgs, op: &mut Operation) -> Reply {
        let refuse = |text| ErrorCode::CanisterRejectedMessage.reject(text);
        let headers: Headers =
            args.headers.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        check_request(&args, &headers, op.caller()).map_err(refuse)?;
        if self.outcalls.waiting.len() >= MAX_IN_FLIGHT {
            return Err(refuse(format!(
                "max number ({MAX_IN_FLIGHT}) of http requests in-flight reached."
            )));
        }
        // `await_outcall` gives it its id and its nodes.
        let request = Outcall {
            id: 0,
            canister: op.caller(),
            method: format!("{:?}", args.method),
            url: args.url,
            headers,
            body: args.body.unwrap_or_default().into(),
            max_response_bytes: args.max_response_bytes,
            nodes: 0,
        };
        let transform = args.transform.map(|it| (it.function.0.method, it.context));
        let headers = request.headers.iter().map(|(name, value)| name.len() + value.len());
        let extra = transform.iter().map(|(method, context)| method.len() + context.len());
        let bytes = request.url.len() + request.body.len() + headers.chain(extra).sum::<usize>();
        let response_bytes = args.max_response_bytes.unwrap_or(MAX_BYTES);
        let usage = Usage::Outcall { request_bytes: bytes as u64, response_bytes };
        op.require_payment(usage.price(self.spec.tariff()).1)?;
        self.collect(usage, op);

        self.await_outcall(Waiting {
            request: Arc::new(request),
            transform: transform.map(|(method, context)| (method.into(), context.into())),
            is_replicated: args.is_replicated != Some(false),
            origin: op.call.origin.clone(),
            refund: op.cycles,
            made_at: self.time,
        });
        Ok(None)
    }
}
