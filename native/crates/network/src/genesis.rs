//! What a network begins with. With its blocks, this determines all that it ever holds.

use std::sync::Arc;

use cannery_certify::{NodeKey, SubnetKey};
use cannery_consensus::{Config, MAX_NODES};
use cannery_protocol::{
    CanisterRange, Fees, HouseRules, Limits, Peer, Principal, Profile, SubnetKind, SubnetSpec, Time,
};
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_SUBNETS: usize = 32;
const IDS_PER_SUBNET: u64 = 1 << 20;
/// The first subnet's new ids are from `lxzze-o7777-77777-aaaaa-cai`, as in PocketIC. Each further
/// subnet has the range below.
const FIRST_NEW_ID: u64 = 0xffff_ffff_ffe0_0000;
/// Mainnet's ids are hosted too, so that a canister can be created at the id that it has there.
const NNS_IDS: CanisterRange = CanisterRange(0..=IDS_PER_SUBNET - 1);
const OTHER_MAINNET_IDS: CanisterRange = CanisterRange(IDS_PER_SUBNET..=u32::MAX as u64);
/// The first subnet's key is the network's root key.
pub const ROOT: usize = 0;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Genesis {
    pub profile: String,
    pub subnets: Vec<SubnetPlan>,
    pub backtraces: bool,
    /// The keys, `raw_rand` and the consensus models' choices are derived from it.
    pub seed: String,
    pub time: Time,
    /// Whether it begins with stand-ins for the cycles ledger and the minting canister.
    #[serde(default)]
    pub cycles_ledger: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub house_rules: Option<HouseRules>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubnetPlan {
    pub name: Option<String>,
    pub kind: SubnetKind,
    pub nodes: u32,
    /// The first and last index of each range of mainnet's ids that it hosts. Once any subnet lists
    /// some, no others are hosted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mainnet_ids: Vec<(u64, u64)>,
}

pub struct Keys {
    pub subnet: SubnetKey,
    pub node: NodeKey,
}

/// All that follows from a genesis. Subnets go by their places in it.
pub struct Topology {
    pub genesis: Genesis,
    pub specs: Vec<Arc<SubnetSpec>>,
    pub keys: Vec<Keys>,
}

impl Genesis {
    pub(crate) fn secret(&self, purpose: &str, number: u64) -> [u8; 32] {
        blake3::derive_key(purpose, &[&number.to_le_bytes(), self.seed.as_bytes()].concat())
    }

    pub(crate) fn random(&self, purpose: &str, number: u64) -> u64 {
        u64::from_le_bytes(*self.secret(purpose, number).first_chunk().expect("it is longer"))
    }

    pub(crate) fn consensus(&self, subnet: usize) -> Config {
        let SubnetPlan { kind, nodes, .. } = self.subnets[subnet];
        Config::mainnet(nodes as usize, kind, self.random("cannery consensus", subnet as u64))
    }

    /// A subnet as a message names it.
    pub(crate) fn label(&self, subnet: usize) -> String {
        self.subnets[subnet].name.clone().unwrap_or_else(|| subnet.to_string())
    }

    fn check(&self) -> Result<&'static Profile, String> {
        let count = self.subnets.len();
        if !(1..=MAX_SUBNETS).contains(&count) {
            return Err(format!("A network has 1 to {MAX_SUBNETS} subnets, not {count}."));
        }
        for (index, SubnetPlan { name, nodes, .. }) in self.subnets.iter().enumerate() {
            if !(1..=MAX_NODES).contains(&(*nodes as usize)) {
                return Err(format!("A subnet has 1 to {MAX_NODES} nodes, not {nodes}."));
            }
            if name.is_some() && self.subnets[..index].iter().any(|other| other.name == *name) {
                return Err(format!("Two subnets are called {}.", self.label(index)));
            }
        }
        let mut listed: Vec<_> = self.subnets.iter().flat_map(|it| &it.mainnet_ids).collect();
        listed.sort();
        let is_sound =
            |(first, last): &&(u64, u64)| first <= last && last <= OTHER_MAINNET_IDS.0.end();
        if !listed.iter().all(is_sound) || listed.windows(2).any(|pair| pair[0].1 >= pair[1].0) {
            return Err(
                "The subnets' ranges of mainnet's ids overlap, or are not mainnet's.".into()
            );
        }
        Profile::named(&self.profile).ok_or_else(|| {
            let known = Profile::ALL.map(|profile| profile.name).join(" and ");
            format!("There is no profile {:?}. There are {known}.", self.profile)
        })
    }

    fn ranges(&self, subnet: usize) -> Vec<CanisterRange> {
        let nns = self.subnets.iter().position(|it| it.kind == SubnetKind::System).unwrap_or(ROOT);
        let first = FIRST_NEW_ID - subnet as u64 * IDS_PER_SUBNET;
        let own = CanisterRange(first..=first + IDS_PER_SUBNET - 1);
        if self.subnets.iter().any(|it| !it.mainnet_ids.is_empty()) {
            let listed = self.subnets[subnet].mainnet_ids.iter();
            return listed.map(|&(first, last)| CanisterRange(first..=last)).chain([own]).collect();
        }
        let all = [(nns, NNS_IDS), (ROOT, OTHER_MAINNET_IDS), (subnet, own)];
        all.into_iter().filter(|(host, _)| *host == subnet).map(|(_, range)| range).collect()
    }

    pub(crate) fn unfold(self) -> Result<Arc<Topology>, Error> {
        let profile = self.check().map_err(Error::Misuse)?;
        let derive = |index| Keys {
            subnet: SubnetKey::from_seed(&self.secret("cannery subnet key", index)),
            node: NodeKey::from_seed(&self.secret("cannery node key", index)),
        };
        let keys: Vec<_> = (0..self.subnets.len() as u64).map(derive).collect();
        let peer = |(index, plan): (usize, &SubnetPlan)| Peer {
            // Agents derive the root subnet's id from the root key in this way.
            id: Principal::self_authenticating(&keys[index].subnet.public_der),
            kind: plan.kind,
            ranges: self.ranges(index),
        };
        let peers: Arc<[Peer]> = self.subnets.iter().enumerate().map(peer).collect();
        let spec = |(index, &SubnetPlan { kind, nodes, .. }): (usize, &SubnetPlan)| {
            Arc::new(SubnetSpec {
                id: peers[index].id,
                kind,
                nodes,
                profile,
                fees: Fees::new(profile, kind, nodes),
                limits: self.house_rules.map_or(Limits::of(kind), |_| Limits::SHARED),
                peers: peers.clone(),
                index,
                root_key: keys[ROOT].subnet.public_der.as_slice().into(),
                seed: self.secret("cannery raw_rand", index as u64),
                backtraces: self.backtraces,
                house_rules: self.house_rules,
            })
        };
        let specs = self.subnets.iter().enumerate().map(spec).collect();
        Ok(Arc::new(Topology { genesis: self, specs, keys }))
    }
}
