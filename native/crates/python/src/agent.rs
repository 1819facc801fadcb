//! A client of the IC's HTTP API: `ic-agent`, with every certificate and signature verified.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use cannery_network::STUCK;
use ic_agent::agent::{CallResponse, EnvelopeContent, RejectResponse, RequestStatusResponse};
use ic_agent::hash_tree::LookupResult;
use ic_agent::{AgentError, RequestId};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{CanneryError, Halted, UsageError, guard, principal};
use crate::identity::Identity;
use crate::web;

/// How often a wait looks for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

type Answer = Result<Vec<u8>, RejectResponse>;
/// A request id, and the answer if there is one yet.
type Sent = (Vec<u8>, Option<Py<PyAny>>);

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Agent {
    url: String,
    http: reqwest::Client,
    agent: ic_agent::Agent,
    runtime: tokio::runtime::Runtime,
}

/// A call's sender, its canister, its effective canister, its method and its argument.
#[derive(FromPyObject)]
struct Request<'py>(PyRef<'py, Identity>, Vec<u8>, Vec<u8>, String, Bound<'py, PyBytes>);

impl Agent {
    fn signing_as(&self, identity: &Identity) -> ic_agent::Agent {
        let mut agent = self.agent.clone();
        agent.set_arc_identity(identity.0.clone());
        agent
    }

    fn run<T: Send>(
        &self,
        py: Python,
        work: impl Future<Output = Result<T, AgentError>> + Send,
    ) -> PyResult<T> {
        let interruptible = async {
            let mut work = pin!(work);
            loop {
                match tokio::time::timeout(SIGNAL_PERIOD, &mut work).await {
                    Ok(result) => return result.map_err(|error| self.explain(error)),
                    Err(_) => Python::attach(|py| py.check_signals())?,
                }
            }
        };
        py.detach(|| guard(|| self.runtime.block_on(interruptible)))
    }

    fn explain(&self, error: AgentError) -> PyErr {
        let url = &self.url;
        if let AgentError::HttpError(refusal) = &error
            && refusal.status == STUCK
        {
            return Halted::new_err(format!("{:.500}", String::from_utf8_lossy(&refusal.content)));
        }
        CanneryError::new_err(match error {
            AgentError::HttpError(it) => {
                let reason = String::from_utf8_lossy(&it.content);
                format!("{url} refused the request ({}): {reason:.500}", it.status)
            }
            AgentError::TransportError(ic_agent::agent_error::TransportError::Reqwest(error)) => {
                let causes = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
                format!("{url} did not answer: {}.", causes.last().expect("there is the first"))
            }
            other => format!("The exchange with {url} failed: {other}"),
        })
    }

    fn sign_call(
        &self,
        request: &Request,
    ) -> PyResult<(ic_agent::Agent, ic_agent::agent::signed::SignedUpdate)> {
        let Request(identity, canister, effective, method, arg) = request;
        let agent = self.signing_as(identity);
        let call = agent.update(&principal(canister)?, method).with_arg(arg.as_bytes());
        let signed = call.with_effective_canister_id(principal(effective)?).sign();
        Ok((agent, signed.map_err(|error| self.explain(error))?))
    }
}

/// A reject is an answer, where the agent calls it an error.
fn answer(result: Result<Vec<u8>, AgentError>) -> Result<Answer, AgentError> {
    match result {
        Err(
            AgentError::CertifiedReject { reject, .. }
            | AgentError::UncertifiedReject { reject, .. },
        ) => Ok(Err(reject)),
        other => other.map(Ok),
    }
}

fn to_python(py: Python, answer: Answer) -> PyResult<Py<PyAny>> {
    match answer {
        Ok(reply) => reply.into_py_any(py),
        Err(it) => (it.reject_code as u8, it.error_code, it.reject_message).into_py_any(py),
    }
}

fn sent(py: Python, id: RequestId, answer: Option<Answer>) -> PyResult<Sent> {
    Ok((id.to_vec(), answer.map(|answer| to_python(py, answer)).transpose()?))
}

fn transport(error: reqwest::Error) -> AgentError {
    AgentError::TransportError(ic_agent::agent_error::TransportError::Reqwest(error))
}

/// The status and the body, where the status is not an error's.
async fn send(request: reqwest::RequestBuilder) -> Result<(u16, Vec<u8>), AgentError> {
    let response = request.send().await.map_err(transport)?;
    let status = response.status().as_u16();
    let content = response.bytes().await.map_err(transport)?.to_vec();
    if status >= 400 {
        let payload =
            ic_agent::agent_error::HttpErrorPayload { status, content_type: None, content };
        return Err(AgentError::HttpError(payload));
    }
    Ok((status, content))
}

#[pyfunction]
pub fn effective_canister(receiver: &[u8], method: &str, arg: &[u8]) -> PyResult<Option<Vec<u8>>> {
    let canister = cannery_subnet::address_of(principal(receiver)?, method, arg);
    Ok(canister.map(|id| id.as_slice().to_vec()))
}

#[pymethods]
impl Agent {
    #[new]
    fn new(url: &str, is_loopback: bool, root_key: Option<Vec<u8>>) -> PyResult<Self> {
        let unusable = |error: &dyn Error| UsageError::new_err(format!("{url} is no use: {error}"));
        // The agent's builder would panic on it.
        reqwest::Url::parse(url).map_err(|error| unusable(&error))?;
        let mut http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT);
        // Nothing runs between calls to notice that the server has closed an idle connection.
        http = http.pool_idle_timeout(IDLE_TIMEOUT);
        if is_loopback {
            http = http.no_proxy().pool_max_idle_per_host(0);
        }
        if url.starts_with("http:") {
            // Loading the system's certificates would take longer than a local call does.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| unusable(&error))?;
        let agent = ic_agent::Agent::builder().with_url(url).with_http_client(http.clone());
        let agent = agent.with_max_polling_time(Duration::from_secs(3600)).build();
        let agent = agent.map_err(|error| unusable(&error))?;
        if let Some(key) = root_key {
            agent.set_root_key(key);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { url: url.trim_end_matches('/').into(), http, agent, runtime })
    }

    fn fetch_root_key(&self, py: Python) -> PyResult<()> {
        self.run(py, self.agent.fetch_root_key())
    }

    fn update(&self, py: Python, request: Request) -> PyResult<Sent> {
        let (agent, call) = self.sign_call(&request)?;
        let (id, effective) = (call.request_id, call.effective_canister_id);
        let exchange = async {
            match agent.update_signed(effective, call.signed_update).await? {
                CallResponse::Response(reply) => Ok(reply),
                CallResponse::Poll(id) => Ok(agent.wait(&id, effective).await?.0),
            }
        };
        sent(py, id, Some(self.run(py, async { answer(exchange.await) })?))
    }

    /// The agent has no call that does not wait, so this posts to the endpoint that does not.
    fn submit(&self, py: Python, request: Request) -> PyResult<Sent> {
        let (_, call) = self.sign_call(&request)?;
        let url = format!("{}/api/v2/canister/{}/call", self.url, call.effective_canister_id);
        let post = self.http.post(url).header("content-type", "application/cbor");
        let exchange = async {
            match send(post.body(call.signed_update)).await? {
                (202, _) => Ok(None),
                (_, body) => Ok(Some(Err(serde_cbor::from_slice(&body)?))),
            }
        };
        sent(py, call.request_id, self.run(py, exchange)?)
    }

    fn query(&self, py: Python, request: Request) -> PyResult<Sent> {
        let Request(identity, canister, effective, method, arg) = request;
        let agent = self.signing_as(&identity);
        let query = agent.query(&principal(&canister)?, method).with_arg(arg.as_bytes());
        let query = query.with_effective_canister_id(principal(&effective)?).sign();
        let query = query.map_err(|error| self.explain(error))?;
        let content = EnvelopeContent::Query {
            ingress_expiry: query.ingress_expiry,
            sender: query.sender,
            canister_id: query.canister_id,
            method_name: query.method_name,
            arg: query.arg,
            nonce: query.nonce,
            sender_info: None,
        };
        let exchange = agent.query_signed(query.effective_canister_id, query.signed_query);
        sent(py, content.to_request_id(), Some(self.run(py, async { answer(exchange.await) })?))
    }

    fn status(
        &self,
        py: Python,
        identity: &Identity,
        request_id: [u8; 32],
        effective: &[u8],
        wait: bool,
    ) -> PyResult<Option<Py<PyAny>>> {
        let (agent, id) = (self.signing_as(identity), RequestId::new(&request_id));
        let effective = principal(effective)?;
        let exchange = async {
            if wait {
                return answer(agent.wait(&id, effective).await.map(|(reply, _)| reply)).map(Some);
            }
            Ok(match agent.request_status_raw(&id, effective).await?.0 {
                RequestStatusResponse::Replied(reply) => Some(Ok(reply.arg)),
                RequestStatusResponse::Rejected(reject) => Some(Err(reject)),
                _ => None,
            })
        };
        self.run(py, exchange)?.map(|answer| to_python(py, answer)).transpose()
    }

    fn read_canister(
        &self,
        py: Python,
        identity: &Identity,
        canister: &[u8],
        labels: Vec<String>,
    ) -> PyResult<Option<Vec<u8>>> {
        let (agent, id) = (self.signing_as(identity), principal(canister)?);
        let start = [b"canister".as_slice(), canister].into_iter();
        let path: Vec<&[u8]> = start.chain(labels.iter().map(String::as_bytes)).collect();
        let paths = vec![path.iter().map(|label| label.to_vec().into()).collect()];
        match self.run(py, agent.read_state_raw(paths, id))?.tree.lookup_path(path) {
            LookupResult::Found(value) => Ok(Some(value.to_vec())),
            _ => Ok(None),
        }
    }

    fn subnet_of(&self, py: Python, canister: &[u8]) -> PyResult<Vec<u8>> {
        let subnet = self.run(py, self.agent.get_subnet_by_canister(&principal(canister)?))?;
        Ok(subnet.id().as_slice().to_vec())
    }

    fn http(
        &self,
        py: Python,
        canister: &[u8],
        request: web::Request,
        verify: bool,
    ) -> PyResult<web::Response> {
        let fetch =
            web::fetch(self.agent.clone(), principal(canister)?, web::parse(request)?, verify);
        py.detach(|| guard(|| Ok(self.runtime.block_on(fetch))))
    }

    fn get(&self, py: Python, path: &str) -> PyResult<Option<Vec<u8>>> {
        let request = self.http.get(format!("{}{path}", self.url));
        self.run(py, async {
            match send(request).await {
                Err(AgentError::HttpError(it)) if it.status < 500 => Ok(None),
                other => other.map(|(_, body)| Some(body)),
            }
        })
    }
}
