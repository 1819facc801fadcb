//! The HTTP gateway protocol, by DFINITY's crate: a canister's answer to a browser, verified.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use ic_agent::AgentError;
use ic_agent::export::Principal;
use ic_http_gateway_protocol::{
    CanisterRequest, HttpGatewayClient, HttpGatewayClientArgs, HttpGatewayError,
    HttpGatewayRequestArgs, HttpGatewayResponse,
};
use pyo3::prelude::*;

use crate::errors::UsageError;

/// A canister could stream for ever.
const MAX_BODY_BYTES: usize = 1 << 30;

type Headers = Vec<(String, String)>;
/// The method, the path and query, the headers and the body.
pub type Request = (String, String, Headers, Vec<u8>);
/// The status, the headers, the body, and what went wrong if it is not the canister's own.
pub type Response = (u16, Headers, Vec<u8>, Option<String>);

pub fn parse((method, url, headers, body): Request) -> PyResult<CanisterRequest> {
    let request = http::Request::builder().method(&*method).uri(url);
    let request = headers.iter().fold(request, |it, (name, value)| it.header(name, value));
    request.body(body.into()).map_err(|error| UsageError::new_err(format!("Bad request: {error}.")))
}

/// It begins with its kind, where a gateway has a status for that.
fn explain(error: HttpGatewayError) -> String {
    match &error {
        HttpGatewayError::ResponseVerificationError(why) => format!("verification: {why}"),
        HttpGatewayError::AgentError(why)
            if let AgentError::CertifiedReject { reject, .. }
            | AgentError::UncertifiedReject { reject, .. } = &**why =>
        {
            let (code, error_code) = (reject.reject_code as u8, reject.error_code.as_deref());
            format!("reject {code} {}: {}", error_code.unwrap_or("-"), reject.reject_message)
        }
        _ => error.to_string(),
    }
}

pub async fn fetch(
    agent: ic_agent::Agent,
    canister_id: Principal,
    canister_request: CanisterRequest,
    verify: bool,
) -> Response {
    let client = HttpGatewayClient::new(HttpGatewayClientArgs { agent });
    let mut request = client.request(HttpGatewayRequestArgs { canister_request, canister_id });
    request.unsafe_set_skip_verification(!verify);
    let HttpGatewayResponse { canister_response, metadata } = request.send().await;
    let (head, body) = canister_response.into_parts();
    let text = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let (headers, problem) = (head.headers.iter().map(text).collect(), metadata.internal_error);
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => (head.status.as_u16(), headers, body.to_bytes().into(), problem.map(explain)),
        Err(error) => {
            let problem = match error.is::<LengthLimitError>() {
                true => format!("The response is longer than {MAX_BODY_BYTES} bytes."),
                false => format!("Streaming the response failed: {error}"),
            };
            (502, Vec::new(), problem.clone().into(), Some(problem))
        }
    }
}
