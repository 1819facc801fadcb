//! What a subnet begins with. With its blocks, this determines all that it ever holds.

use std::sync::Arc;

use cannery_certify::{NodeKey, SubnetKey};
use cannery_protocol::{
    CanisterRange, Fees, Limits, Principal, Profile, SubnetKind, SubnetSpec, Time,
};
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_NODES: u32 = 100;
/// Mainnet's ids are hosted too, so that a canister can be created at the id that it has there.
const MAINNET_IDS: CanisterRange = CanisterRange(0..=u32::MAX as u64);
/// From `lxzze-o7777-77777-aaaaa-cai`, as in PocketIC.
const NEW_IDS: CanisterRange = CanisterRange(0xffff_ffff_ffe0_0000..=0xffff_ffff_ffef_ffff);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Genesis {
    pub profile: String,
    pub kind: SubnetKind,
    pub nodes: u32,
    pub backtraces: bool,
    /// The keys and `raw_rand` are derived from it.
    pub seed: String,
    pub time: Time,
}

pub struct Keys {
    pub subnet: SubnetKey,
    pub node: NodeKey,
}

impl Genesis {
    fn secret(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, self.seed.as_bytes())
    }

    pub(crate) fn unfold(&self) -> Result<(Arc<SubnetSpec>, Arc<Keys>), Error> {
        let profile = Profile::named(&self.profile).ok_or_else(|| {
            let known = Profile::ALL.map(|profile| profile.name).join(" and ");
            Error::Misuse(format!("There is no profile {:?}. There are {known}.", self.profile))
        })?;
        if !(1..=MAX_NODES).contains(&self.nodes) {
            let nodes = self.nodes;
            return Err(Error::Misuse(format!(
                "A subnet has 1 to {MAX_NODES} nodes, not {nodes}."
            )));
        }
        let keys = Keys {
            subnet: SubnetKey::from_seed(&self.secret("cannery subnet key")),
            node: NodeKey::from_seed(&self.secret("cannery node key")),
        };
        let spec = SubnetSpec {
            // The only subnet is the root subnet, whose id agents derive from the root key.
            id: Principal::self_authenticating(&keys.subnet.public_der),
            kind: self.kind,
            profile,
            fees: Fees::new(profile, self.kind, self.nodes),
            limits: if self.kind == SubnetKind::System {
                Limits::SYSTEM
            } else {
                Limits::APPLICATION
            },
            ranges: vec![MAINNET_IDS, NEW_IDS],
            root_key: keys.subnet.public_der.as_slice().into(),
            seed: self.secret("cannery raw_rand"),
            backtraces: self.backtraces,
        };
        Ok((Arc::new(spec), Arc::new(keys)))
    }
}
