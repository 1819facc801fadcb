//! Landlock: which files a process may still open.

use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

/// Before this, nothing could be moved between folders, as a checkpoint is.
const OLDEST: ABI = ABI::V2;
const NEWEST: ABI = ABI::V6;

/// A folder stands for all that is in it. A path that does not exist is passed over.
pub fn confine_files(writable: &[PathBuf], readable: &[PathBuf]) -> Result<(), String> {
    let required = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))
        .map_err(|_| "it takes Linux 5.19 or later, with Landlock switched on")?;
    let restrict = || -> Result<_, RulesetError> {
        required
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(NEWEST)))?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
            .restrict_self()
    };
    restrict().map(drop).map_err(|error| error.to_string())
}
