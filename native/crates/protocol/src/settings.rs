//! The settings of a canister that are not about cycles; those are in its `Account`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Cycles, Principal};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub controllers: BTreeSet<Principal>,
    pub log_visibility: Visibility,
    pub snapshot_visibility: Visibility,
    pub status_visibility: Visibility,
    pub log_capacity: u64,
    /// Zero means no limit.
    pub heap_limit: u64,
    pub heap_threshold: u64,
    pub minimum_call_cycles: Cycles,
    pub variables: BTreeMap<String, String>,
}

/// Who may see something besides the controllers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Controllers,
    Public,
    Viewers(Vec<Principal>),
}

impl Settings {
    pub fn is_controller(&self, principal: Principal) -> bool {
        self.controllers.contains(&principal)
    }

    pub fn may_see(&self, visibility: &Visibility, principal: Principal) -> bool {
        match visibility {
            Visibility::Public => true,
            Visibility::Viewers(viewers) if viewers.contains(&principal) => true,
            _ => self.is_controller(principal),
        }
    }
}
