//! The state as certificates show it.

use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};

use cannery_certify::{Path, Signed, Tree, cbor};
use cannery_engine::Certificate;
use cannery_protocol::{Blob, Principal, RequestId, SubnetKind, Time};
use cannery_subnet::{Canister, IngressStatus, Metrics, State};
use serde_bytes::ByteBuf;
use serde_cbor::Value;

use crate::genesis::{ROOT, Topology};

pub fn path<const N: usize>(labels: [&[u8]; N]) -> Path {
    labels.map(Vec::from).into()
}

/// What a certificate may be about: at most one canister and one request.
#[derive(Default)]
pub struct Subjects {
    pub canister: Option<Principal>,
    pub request: Option<RequestId>,
    /// They take a pass over every canister, so they are in the tree only when asked for.
    pub metrics: bool,
    /// The newer endpoints list only the root subnet's ranges under `/subnet`.
    pub is_sharded: bool,
}

/// A certificate that reveals `paths` and the time.
pub fn certify(
    state: &State,
    topology: &Topology,
    now: Time,
    about: Subjects,
    mut paths: Vec<Path>,
) -> Vec<u8> {
    paths.push(path([b"time"]));
    sign(state, topology, now, &about, about.request.as_slice()).certificate(&paths)
}

/// A certificate for the status of each request. As on mainnet, all have one signature.
pub fn certify_requests(
    state: &State,
    topology: &Topology,
    now: Time,
    requests: &[RequestId],
) -> Vec<Vec<u8>> {
    let signed = LazyCell::new(|| sign(state, topology, now, &Subjects::default(), requests));
    let paths = |id: &RequestId| [path([b"request_status", id]), path([b"time"])];
    requests.iter().map(|id| signed.certificate(&paths(id))).collect()
}

fn sign(
    state: &State,
    topology: &Topology,
    now: Time,
    about: &Subjects,
    requests: &[RequestId],
) -> Signed {
    let canister = about.canister.and_then(|id| Some((id, canister_tree(&*state.canister(id)?))));
    let status = |id| Some((id, status_tree(&state.ingress(id)?.status)));
    let own = [
        ("api_boundary_nodes", Tree::Branch(Default::default())),
        ("canister", Tree::excerpt(canister)),
        ("request_status", Tree::excerpt(requests.iter().filter_map(status))),
    ];
    let tree = Tree::branch(own.into_iter().chain(shared_branches(state, topology, now, about)));
    topology.keys[state.spec().index].subnet.sign(tree, delegation(state, topology, now))
}

/// What a query can ask for to prove its canister's certified data. Signing waits until it does.
pub fn data_certificate(
    state: &State,
    topology: &Arc<Topology>,
    id: Principal,
    now: Time,
) -> Option<Certificate> {
    let (subnet, data): (_, Blob) =
        (state.spec().index, state.canister(id)?.certified_data.clone());
    let (topology, delegate) = (topology.clone(), (subnet != ROOT).then(|| state.clone()));
    Some(Arc::new(LazyLock::new(Box::new(move || {
        let canister = Tree::branch([("certified_data", Tree::leaf(data))]);
        let canisters = Tree::excerpt([(id, canister)]);
        let tree = Tree::branch([("canister", canisters), ("time", Tree::number(now.0))]);
        let delegation = delegate.and_then(|state| delegation(&state, &topology, now));
        topology.keys[subnet].subnet.sign(tree, delegation).certificate(&[Path::new()])
    }))))
}

/// The root subnet's word for another's key and ranges, in both of the forms that agents read.
fn delegation(state: &State, topology: &Topology, now: Time) -> Option<(Principal, Vec<u8>)> {
    let id = (state.spec().index != ROOT).then_some(state.spec().id)?;
    let paths = [
        path([b"canister_ranges", id.as_slice()]),
        path([b"subnet", id.as_slice(), b"canister_ranges"]),
        path([b"subnet", id.as_slice(), b"public_key"]),
        path([b"subnet", id.as_slice(), b"type"]),
        path([b"time"]),
    ];
    let tree = Tree::branch(shared_branches(state, topology, now, &Subjects::default()));
    Some((id, topology.keys[ROOT].subnet.sign(tree, None).certificate(&paths)))
}

fn shared_branches(
    state: &State,
    topology: &Topology,
    now: Time,
    about: &Subjects,
) -> [(&'static str, Tree); 3] {
    let (mut shards, mut subnets) = (Vec::new(), Vec::new());
    for (spec, keys) in topology.specs.iter().zip(&topology.keys) {
        let ranges = state.ranges_of(spec.index);
        let ends = ranges.iter().map(|range| [range.first(), range.last()].map(blob));
        let listed = cbor(&ends.collect::<Vec<_>>());
        shards.push((spec.id, Tree::branch([(ranges[0].first(), Tree::leaf(&listed))])));

        let node = Tree::branch([("public_key", Tree::leaf(&keys.node.public_der))]);
        let kind = if spec.kind == SubnetKind::System { "system" } else { "application" };
        let is_own = spec.index == state.spec().index;
        let is_listed = !about.is_sharded || spec.index == ROOT;
        let facts = [
            is_listed.then(|| ("canister_ranges", Tree::leaf(listed))),
            (is_own && about.metrics).then(|| ("metrics", metrics_leaf(state))),
            is_own.then(|| ("node", Tree::branch([(keys.node.id, node)]))),
            Some(("public_key", Tree::leaf(&keys.subnet.public_der))),
            Some(("type", Tree::leaf(kind))),
        ];
        subnets.push((spec.id, Tree::branch(facts.into_iter().flatten())));
    }
    [
        ("canister_ranges", Tree::branch(shards)),
        ("subnet", Tree::branch(subnets)),
        ("time", Tree::number(now.0)),
    ]
}

/// The replica numbers the fields, where the specification names them.
fn metrics_leaf(state: &State) -> Tree {
    let Metrics { canisters, memory_bytes, consumed, transactions } = state.metrics();
    let record =
        |fields: &[Value]| Value::Map((0..).map(Value::Integer).zip(fields.to_vec()).collect());
    let cycles = record(&[(consumed.0 as u64).into(), ((consumed.0 >> 64) as u64).into()]);
    let fields = record(&[canisters.into(), memory_bytes.into(), cycles, transactions.into()]);
    Tree::leaf(serde_cbor::to_vec(&fields).expect("a Vec takes every write"))
}

fn blob(principal: Principal) -> ByteBuf {
    ByteBuf::from(principal.as_slice())
}

fn canister_tree(canister: &Canister) -> Tree {
    let controllers: Vec<_> = canister.settings.controllers.iter().copied().map(blob).collect();
    let mut children = vec![
        ("canister_creation_timestamp", Tree::number(canister.created_at.0)),
        ("controllers", Tree::leaf(cbor(&controllers))),
    ];
    if let Some((module, installed_at)) = canister.module().zip(canister.installed_at()) {
        let sections = module.metadata.iter().map(|(name, it)| (name, Tree::leaf(&it.content)));
        children.extend([
            ("certified_data", Tree::leaf(&canister.certified_data)),
            ("last_install_timestamp", Tree::number(installed_at.0)),
            ("metadata", Tree::branch(sections)),
            ("module_hash", Tree::leaf(module.hash)),
        ]);
    }
    Tree::branch(children)
}

fn status_tree(status: &IngressStatus) -> Tree {
    let (name, details) = match status {
        IngressStatus::Received => ("received", vec![]),
        IngressStatus::Processing => ("processing", vec![]),
        IngressStatus::Done => ("done", vec![]),
        IngressStatus::Answered(Ok(reply)) => ("replied", vec![("reply", Tree::leaf(reply))]),
        IngressStatus::Answered(Err(reject)) => (
            "rejected",
            vec![
                ("error_code", Tree::leaf(reject.error.to_string())),
                ("reject_code", Tree::number(reject.code() as u64)),
                ("reject_message", Tree::leaf(&reject.message)),
            ],
        ),
    };
    Tree::branch(details.into_iter().chain([("status", Tree::leaf(name))]))
}
