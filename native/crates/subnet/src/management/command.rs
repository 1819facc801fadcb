//! The management canister's methods: their arguments, who may call them, and when they must wait.

use candid::types::{FuncMode, Function, Type, TypeInner};
use candid::{CandidType, DecoderConfig, Deserialize};
use cannery_protocol::{ErrorCode, Principal, Reject};
use ic_management_canister_types::*;

use crate::outcall;

/// Methods that mainnet has and Cannery does not.
const LACKING: [&str; 10] = [
    "bitcoin_get_balance",
    "bitcoin_get_block_headers",
    "bitcoin_get_current_fee_percentiles",
    "bitcoin_get_utxos",
    "bitcoin_send_transaction",
    "flexible_http_request",
    "list_canisters",
    "node_metrics_history",
    "rename_canister",
    "subnet_metrics",
];
/// So that a frozen canister can be thawed, settings this small are paid for once they apply.
const MAX_DEFERRED_SETTINGS: usize = 366;

/// The crate's own type reads the module a byte at a time.
#[derive(CandidType, Deserialize)]
pub struct InstallCodeArgs {
    pub mode: CanisterInstallMode,
    pub canister_id: Principal,
    pub wasm_module: serde_bytes::ByteBuf,
    pub arg: serde_bytes::ByteBuf,
    pub sender_canister_version: Option<u64>,
}

/// Lists each method once: its name, its `Command`, its argument and result, and its mode.
macro_rules! commands {
    ($($name:literal $Command:ident($($Argument:ty)?) -> ($($Result:ty)?) $($mode:ident)?;)*) => {
        pub enum Command {
            $($Command$(($Argument))?,)*
            Lacking,
        }

        impl Command {
            pub fn decode(method: &str, arg: &[u8]) -> Result<Self, Reject> {
                match method {
                    $($name => {
                        let _arguments: ($($Argument,)?) = decode(arg)?;
                        Self::$Command$((_arguments.0 as $Argument))?.within_bounds()
                    })*
                    _ if LACKING.contains(&method) => Ok(Self::Lacking),
                    _ => Err(ErrorCode::CanisterMethodNotFound
                        .reject(format!("Management canister has no method '{method}'"))),
                }
            }
        }

        /// The management canister's Candid.
        pub fn service() -> Type {
            let mut methods = vec![$(($name.to_owned(), TypeInner::Func(Function {
                modes: vec![$(FuncMode::$mode)?],
                args: vec![$(<$Argument>::ty())?],
                rets: vec![$(<$Result>::ty())?],
            }).into())),*];
            // With no types of their own, a call to these gets far enough to be told.
            let anything = || vec![TypeInner::Reserved.into()];
            let untyped = || TypeInner::Func(Function { modes: vec![], args: anything(), rets: anything() });
            methods.extend(LACKING.map(|name| (name.to_owned(), untyped().into())));
            methods.sort_by(|(a, _), (b, _)| a.cmp(b));
            TypeInner::Service(methods).into()
        }
    };
}

commands! {
    "create_canister" Create(CreateCanisterArgs) -> (CanisterIdRecord);
    "update_settings" UpdateSettings(UpdateSettingsArgs) -> ();
    "install_code" Install(InstallCodeArgs) -> ();
    "install_chunked_code" InstallChunked(InstallChunkedCodeArgs) -> ();
    "uninstall_code" Uninstall(UninstallCodeArgs) -> ();
    "start_canister" Start(CanisterIdRecord) -> ();
    "stop_canister" Stop(CanisterIdRecord) -> ();
    "delete_canister" Delete(CanisterIdRecord) -> ();
    "deposit_cycles" Deposit(CanisterIdRecord) -> ();
    "upload_chunk" UploadChunk(UploadChunkArgs) -> (ChunkHash);
    "clear_chunk_store" ClearChunks(CanisterIdRecord) -> ();
    "stored_chunks" StoredChunks(CanisterIdRecord) -> (StoredChunksResult);
    "canister_status" Status(CanisterIdRecord) -> (CanisterStatusResult) Query;
    "canister_metrics" Metrics(CanisterIdRecord) -> (CanisterMetricsResult) Query;
    "canister_info" Info(CanisterInfoArgs) -> (CanisterInfoResult) Query;
    "canister_metadata" Metadata(CanisterMetadataArgs) -> (CanisterMetadataResult);
    "fetch_canister_logs" Logs(FetchCanisterLogsArgs) -> (FetchCanisterLogsResult) Query;
    "raw_rand" RawRand() -> (RawRandResult);
    "http_request" Outcall(HttpRequestArgs) -> (HttpRequestResult);
    "ecdsa_public_key" EcdsaKey(EcdsaPublicKeyArgs) -> (EcdsaPublicKeyResult);
    "sign_with_ecdsa" EcdsaSign(SignWithEcdsaArgs) -> (SignWithEcdsaResult);
    "schnorr_public_key" SchnorrKey(SchnorrPublicKeyArgs) -> (SchnorrPublicKeyResult);
    "sign_with_schnorr" SchnorrSign(SignWithSchnorrArgs) -> (SignWithSchnorrResult);
    "vetkd_public_key" VetKdKey(VetKDPublicKeyArgs) -> (VetKDPublicKeyResult);
    "vetkd_derive_key" VetKdDerive(VetKDDeriveKeyArgs) -> (VetKDDeriveKeyResult);
    "subnet_info" SubnetInfo(SubnetInfoArgs) -> (SubnetInfoResult);
    "take_canister_snapshot" TakeSnapshot(TakeCanisterSnapshotArgs) -> (Snapshot);
    "load_canister_snapshot" LoadSnapshot(LoadCanisterSnapshotArgs) -> ();
    "list_canister_snapshots" ListSnapshots(CanisterIdRecord) -> (ListCanisterSnapshotsResult);
    "delete_canister_snapshot" DeleteSnapshot(DeleteCanisterSnapshotArgs) -> ();
    "read_canister_snapshot_metadata"
        ReadSnapshotMetadata(ReadCanisterSnapshotMetadataArgs) -> (ReadCanisterSnapshotMetadataResult);
    "read_canister_snapshot_data"
        ReadSnapshotData(ReadCanisterSnapshotDataArgs) -> (ReadCanisterSnapshotDataResult);
    "upload_canister_snapshot_metadata"
        UploadSnapshotMetadata(UploadCanisterSnapshotMetadataArgs) -> (UploadCanisterSnapshotMetadataResult);
    "upload_canister_snapshot_data" UploadSnapshotData(UploadCanisterSnapshotDataArgs) -> ();
    "provisional_create_canister_with_cycles"
        ProvisionalCreate(ProvisionalCreateCanisterWithCyclesArgs) -> (CanisterIdRecord);
    "provisional_top_up_canister" ProvisionalTopUp(ProvisionalTopUpCanisterArgs) -> ();
}

/// The quotas keep a small, hostile payload from standing for an enormous value.
pub fn decode<T: for<'a> candid::utils::ArgumentDecoder<'a>>(arg: &[u8]) -> Result<T, Reject> {
    let mut config = DecoderConfig::new();
    config.set_skipping_quota(10_000).set_decoding_quota(100_000 + 32 * arg.len());
    config.set_full_error_message(false);
    candid::utils::decode_args_with_config(arg, &config).map_err(|error| {
        ErrorCode::InvalidManagementPayload.reject(format!("Error decoding candid: {error:#}"))
    })
}

impl Command {
    /// The replica checks these as it decodes.
    fn within_bounds(self) -> Result<Self, Reject> {
        let checked = match &self {
            Self::Outcall(it) => outcall::check_bounds(it),
            other => other.check_key_arguments(),
        };
        checked.map(|()| self).map_err(|why| {
            ErrorCode::InvalidManagementPayload
                .reject(format!("Error decoding candid: Deserialize error: {why}"))
        })
    }

    /// Decodes a call from a user, with the errors that a node gives at the door.
    pub fn from_user(method: &str, arg: &[u8]) -> Result<Self, Reject> {
        let command = Self::decode(method, arg).map_err(|reject| match reject.error {
            ErrorCode::CanisterMethodNotFound => {
                reject.error.reject(format!("ic00 interface does not expose method {method}"))
            }
            code => {
                code.reject(format!("Failed to parse payload for ic00 method {method}: {reject}"))
            }
        })?;
        let not_by_ingress = format!("ic00 method {method} can not be called via ingress messages");
        let refusal = match command {
            Self::Deposit(_) | Self::RawRand | Self::SubnetInfo(_) | Self::Logs(_) => {
                not_by_ingress
            }
            Self::Outcall(_) => not_by_ingress,
            _ if command.key().is_some() => not_by_ingress,
            Self::Lacking => format!("{not_by_ingress}. Cannery lacks it for canisters too."),
            Self::Create(_) | Self::Info(_) | Self::Metadata(_) => {
                format!("Only canisters can call ic00 method {method}")
            }
            _ => return Ok(command),
        };
        Err(ErrorCode::CanisterRejectedMessage.reject(refusal))
    }

    /// The canister that the call is about.
    pub fn subject(&self) -> Option<Principal> {
        Some(match self {
            Self::Start(it) | Self::Stop(it) | Self::Delete(it) | Self::Deposit(it) => {
                it.canister_id
            }
            Self::ClearChunks(it) | Self::StoredChunks(it) | Self::ListSnapshots(it) => {
                it.canister_id
            }
            Self::Status(it) | Self::Metrics(it) => it.canister_id,
            Self::UpdateSettings(it) => it.canister_id,
            Self::Install(it) => it.canister_id,
            Self::InstallChunked(it) => it.target_canister,
            Self::Uninstall(it) => it.canister_id,
            Self::UploadChunk(it) => it.canister_id,
            Self::Info(it) => it.canister_id,
            Self::Metadata(it) => it.canister_id,
            Self::Logs(it) => it.canister_id,
            Self::TakeSnapshot(it) => it.canister_id,
            Self::LoadSnapshot(it) => it.canister_id,
            Self::DeleteSnapshot(it) => it.canister_id,
            Self::ReadSnapshotMetadata(it) => it.canister_id,
            Self::ReadSnapshotData(it) => it.canister_id,
            Self::UploadSnapshotMetadata(it) => it.canister_id,
            Self::UploadSnapshotData(it) => it.canister_id,
            Self::ProvisionalTopUp(it) => it.canister_id,
            Self::Create(_) | Self::ProvisionalCreate(_) => return None,
            Self::RawRand | Self::SubnetInfo(_) | Self::Outcall(_) | Self::Lacking => return None,
            Self::EcdsaKey(_) | Self::SchnorrKey(_) | Self::VetKdKey(_) => return None,
            Self::EcdsaSign(_) | Self::SchnorrSign(_) | Self::VetKdDerive(_) => return None,
        })
    }

    /// The version that a calling canister claims to be at.
    pub fn sender_version(&self) -> Option<u64> {
        match self {
            Self::Create(it) => it.sender_canister_version,
            Self::ProvisionalCreate(it) => it.sender_canister_version,
            Self::UpdateSettings(it) => it.sender_canister_version,
            Self::Install(it) => it.sender_canister_version,
            Self::InstallChunked(it) => it.sender_canister_version,
            Self::Uninstall(it) => it.sender_canister_version,
            Self::TakeSnapshot(it) => it.sender_canister_version,
            Self::LoadSnapshot(it) => it.sender_canister_version,
            _ => None,
        }
    }

    pub fn defers_ingress_fee(&self, arg: &[u8]) -> bool {
        matches!(self, Self::UpdateSettings(_)) && arg.len() <= MAX_DEFERRED_SETTINGS
    }

    /// Who pays when a user's call is inducted.
    pub fn ingress_payer(&self, arg: &[u8]) -> Option<Principal> {
        let is_free = matches!(self, Self::ProvisionalTopUp(_)) || self.defers_ingress_fee(arg);
        self.subject().filter(|_| !is_free)
    }
}

/// What a method can be held up by, besides a paused execution on its canister.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub for_other_install: bool,
    pub for_aborted_execution: bool,
    pub for_budget: bool,
}

impl Waits {
    pub fn of(method: &str) -> Self {
        let (for_other_install, for_aborted_execution, for_budget) = match method {
            "install_code" | "install_chunked_code" => (true, true, true),
            "upload_chunk"
            | "take_canister_snapshot"
            | "load_canister_snapshot"
            | "upload_canister_snapshot_metadata"
            | "upload_canister_snapshot_data" => (false, true, true),
            "start_canister"
            | "stop_canister"
            | "delete_canister"
            | "uninstall_code"
            | "clear_chunk_store"
            | "delete_canister_snapshot" => (false, true, false),
            "update_settings" | "fetch_canister_logs" | "read_canister_snapshot_data" => {
                (false, false, true)
            }
            _ => return Self::default(),
        };
        Self { for_other_install, for_aborted_execution, for_budget }
    }
}
