//! The state as certificates show it.

use std::sync::{Arc, LazyLock};

use cannery_certify::{Path, Tree, cbor};
use cannery_engine::Certificate;
use cannery_protocol::{Blob, Principal, RequestId, SubnetKind, SubnetSpec, Time};
use cannery_subnet::{Canister, IngressStatus, State};
use serde_bytes::ByteBuf;

use crate::genesis::Keys;

pub fn path<const N: usize>(labels: [&[u8]; N]) -> Path {
    labels.map(Vec::from).into()
}

/// The one canister and the one request that a certificate may be about.
#[derive(Default)]
pub struct Subjects {
    pub canister: Option<Principal>,
    pub request: Option<RequestId>,
}

/// A certificate that reveals `paths` and the time.
pub fn certify(
    state: &State,
    keys: &Keys,
    now: Time,
    about: Subjects,
    mut paths: Vec<Path>,
) -> Vec<u8> {
    let spec = state.spec();
    let canister = about.canister.map_or(Tree::excerpt(&[], None), |id| {
        Tree::excerpt(id.as_slice(), state.canister(id).map(|canister| canister_tree(&canister)))
    });
    let request = about.request.map_or(Tree::excerpt(&[], None), |id| {
        Tree::excerpt(&id, state.ingress(&id).map(|record| status_tree(&record.status)))
    });
    let shard = Tree::branch([(spec.ranges[0].first().as_slice(), ranges(spec))]);
    let tree = Tree::branch([
        ("api_boundary_nodes", Tree::excerpt(&[], None)),
        ("canister", canister),
        ("canister_ranges", Tree::branch([(spec.id.as_slice(), shard)])),
        ("request_status", request),
        ("subnet", Tree::branch([(spec.id.as_slice(), subnet_tree(state, keys))])),
        ("time", Tree::number(now.0)),
    ]);
    paths.push(path([b"time"]));
    keys.subnet.certify(&tree, &paths)
}

/// What a query can ask for to prove its canister's certified data. Signing waits until it does.
pub fn data_certificate(
    state: &State,
    keys: &Arc<Keys>,
    id: Principal,
    now: Time,
) -> Option<Certificate> {
    let (keys, data): (_, Blob) = (keys.clone(), state.canister(id)?.certified_data.clone());
    Some(Arc::new(LazyLock::new(Box::new(move || {
        let canister = Tree::branch([("certified_data", Tree::leaf(data))]);
        let canisters = Tree::excerpt(id.as_slice(), Some(canister));
        let tree = Tree::branch([("canister", canisters), ("time", Tree::number(now.0))]);
        keys.subnet.certify(&tree, &[Path::new()])
    }))))
}

fn blob(principal: Principal) -> ByteBuf {
    ByteBuf::from(principal.as_slice())
}

fn ranges(spec: &SubnetSpec) -> Tree {
    let ends = spec.ranges.iter().map(|range| [range.first(), range.last()].map(blob));
    Tree::leaf(cbor(&ends.collect::<Vec<_>>()))
}

fn subnet_tree(state: &State, keys: &Keys) -> Tree {
    let spec = state.spec();
    let node = Tree::branch([("public_key", Tree::leaf(&keys.node.public_der))]);
    let kind = if spec.kind == SubnetKind::System { "system" } else { "application" };
    Tree::branch([
        ("canister_ranges", ranges(spec)),
        ("node", Tree::branch([(keys.node.id.as_slice(), node)])),
        ("public_key", Tree::leaf(&keys.subnet.public_der)),
        ("type", Tree::leaf(kind)),
    ])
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
