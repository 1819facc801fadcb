//! Who may do what to a canister, and where a call to the management canister is turned away.

use cannery_protocol::{ErrorCode, Ingress, Principal, Reject, Request, SubnetSpec};

use super::Command;
use crate::canister::{Canister, not_found};
use crate::state::State;

/// These carry the sender's version, so they are decoded before they are routed.
const VERSIONED: [&str; 8] = [
    "create_canister",
    "install_chunked_code",
    "install_code",
    "load_canister_snapshot",
    "provisional_create_canister_with_cycles",
    "take_canister_snapshot",
    "uninstall_code",
    "update_settings",
];
/// These stay on their own subnet whatever their argument is.
const UNDECODED: [&str; 2] = ["http_request", "raw_rand"];

impl Command {
    /// Whether `caller` may do this to `canister`.
    pub(super) fn authorize(
        &self,
        method: &str,
        caller: Principal,
        canister: &Canister,
    ) -> Result<(), Reject> {
        let (settings, is_self) = (&canister.settings, caller == canister.id);
        let unless = |allowed: bool, code: ErrorCode, what: &str| match allowed {
            true => Ok(()),
            false => Err(code.reject(format!("Caller {caller} is not allowed to {what}"))),
        };
        match self {
            Self::Deposit(_) | Self::ProvisionalTopUp(_) | Self::Info(_) | Self::Metadata(_) => {
                Ok(())
            }
            Self::UploadChunk(_) | Self::ClearChunks(_) | Self::StoredChunks(_) if is_self => {
                Ok(())
            }
            Self::Delete(_) if is_self => Err(ErrorCode::CanisterInvalidController
                .reject(format!("Canister {caller} cannot delete itself."))),
            Self::Status(_) => unless(
                is_self || settings.may_see(&settings.status_visibility, caller),
                ErrorCode::CanisterStatusAccessDenied,
                "read the canister status",
            ),
            Self::Logs(_) => unless(
                settings.may_see(&settings.log_visibility, caller),
                ErrorCode::CanisterRejectedMessage,
                "access canister logs",
            ),
            Self::ListSnapshots(_) | Self::ReadSnapshotMetadata(_) | Self::ReadSnapshotData(_) => {
                unless(
                    settings.may_see(&settings.snapshot_visibility, caller),
                    ErrorCode::CanisterRejectedMessage,
                    &format!("call {method}"),
                )
            }
            _ => check_controller(canister, caller),
        }
    }

    /// Whether house rules keep `caller` from this.
    pub(super) fn is_barred(&self, caller: Principal, spec: &SubnetSpec) -> bool {
        spec.house_rules.is_some_and(|rules| caller != rules.operator)
            && matches!(
                self,
                Self::Create(_)
                    | Self::ProvisionalCreate(_)
                    | Self::ProvisionalTopUp(_)
                    | Self::UpdateSettings(_)
                    | Self::Install(_)
                    | Self::InstallChunked(_)
                    | Self::UploadChunk(_)
                    | Self::TakeSnapshot(_)
                    | Self::LoadSnapshot(_)
                    | Self::UploadSnapshotMetadata(_)
                    | Self::UploadSnapshotData(_)
            )
    }

    /// The check that a node makes of a user's call before it goes into a block.
    pub fn admit(&self, state: &State, ingress: &Ingress) -> Result<(), Reject> {
        let Ingress { sender, method, .. } = ingress;
        if self.is_barred(*sender, &state.spec) {
            return Err(ErrorCode::CanisterRejectedMessage
                .reject(format!("Caller {sender} is not allowed to call ic00 method {method}")));
        }
        let Some(id) = self.subject() else { return Ok(()) };
        let canister = state.canisters.get(&id).ok_or_else(|| not_found(id))?;
        self.authorize(method, *sender, canister).map_err(|reject| match self {
            Self::Start(_) | Self::Stop(_) | Self::Delete(_) | Self::Uninstall(_) => reject,
            Self::Metrics(_) => reject,
            _ if reject.error != ErrorCode::CanisterInvalidController => reject,
            _ => (reject.error)
                .reject(format!("Only controllers of canister {id} can call ic00 method {method}")),
        })
    }
}

pub(super) fn check_controller(canister: &Canister, caller: Principal) -> Result<(), Reject> {
    if canister.settings.is_controller(caller) {
        return Ok(());
    }
    let controllers: Vec<_> =
        canister.settings.controllers.iter().map(Principal::to_text).collect();
    Err(ErrorCode::CanisterInvalidController.reject(format!(
        "Only the controllers of the canister {} can control it.\nCanister's controllers: {}\n\
         Sender's ID: {caller}",
        canister.id,
        controllers.join(" ")
    )))
}

/// The checks made as a canister's call leaves it, when it is at `version`.
pub fn check_outgoing(request: &Request, version: u64, spec: &SubnetSpec) -> Result<(), Reject> {
    let method = &*request.method;
    if UNDECODED.contains(&method) {
        return Ok(());
    }
    let unroutable = |reason: String| {
        ErrorCode::CanisterNotFound
            .reject(format!("Unable to route management canister request {method}: {reason}"))
    };
    let command = Command::decode(method, &request.arg).map_err(|reject| match reject.error {
        ErrorCode::InvalidManagementPayload if !VERSIONED.contains(&method) => unroutable(format!(
            "UserError(UserError {{ code: InvalidManagementPayload, description: {:?} }})",
            reject.message
        )),
        _ => reject.with_code_in_text(),
    })?;
    if let Some(claimed) = command.sender_version().filter(|&claimed| claimed != version) {
        let text = format!(
            "Management canister call payload includes sender canister version {claimed} that \
             does not match the actual sender canister version {version}."
        );
        return Err(ErrorCode::CanisterContractViolation.reject(text).with_code_in_text());
    }
    if let Some(why) = command.missing_key() {
        return Err(unroutable(why));
    }
    match command.subject() {
        Some(id) if spec.home_of(id).is_none() => Err(unroutable(format!("SubnetNotFound({id})"))),
        _ => Ok(()),
    }
}
