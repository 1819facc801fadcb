"""How a request or a call fails, in the words that PocketIC's clients expect."""

from typing import Any

from cannery.errors import CanneryError
from cannery.network.reject import Reject


class Refusal(CanneryError):
    """Where PocketIC refuses the same thing, the message is its own, since suites match on it."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def unsupported(what: str, instead: str = "") -> Refusal:
    return Refusal(f"Cannery does not support {what}. {instead}".strip())


# The Rust client reads each name as a variant of an enum.
ERROR_NAMES = {
    "IC0101": "SubnetOversubscribed",
    "IC0102": "MaxNumberOfCanistersReached",
    "IC0201": "CanisterQueueFull",
    "IC0202": "IngressMessageTimeout",
    "IC0203": "CanisterQueueNotEmpty",
    "IC0204": "IngressHistoryFull",
    "IC0205": "CanisterIdAlreadyExists",
    "IC0206": "StopCanisterRequestTimeout",
    "IC0207": "CanisterOutOfCycles",
    "IC0208": "CertifiedStateUnavailable",
    "IC0209": "CanisterInstallCodeRateLimited",
    "IC0210": "CanisterHeapDeltaRateLimited",
    "IC0211": "SubnetCoolingDown",
    "IC0301": "CanisterNotFound",
    "IC0305": "CanisterSnapshotNotFound",
    "IC0402": "InsufficientMemoryAllocation",
    "IC0403": "InsufficientCyclesForCreateCanister",
    "IC0404": "SubnetNotFound",
    "IC0405": "CanisterNotHostedBySubnet",
    "IC0406": "CanisterRejectedMessage",
    "IC0407": "UnknownManagementMessage",
    "IC0408": "InvalidManagementPayload",
    "IC0409": "CanisterSnapshotImmutable",
    "IC0410": "InvalidSubnetAdmin",
    "IC0502": "CanisterTrapped",
    "IC0503": "CanisterCalledTrap",
    "IC0504": "CanisterContractViolation",
    "IC0505": "CanisterInvalidWasm",
    "IC0506": "CanisterDidNotReply",
    "IC0507": "CanisterOutOfMemory",
    "IC0508": "CanisterStopped",
    "IC0509": "CanisterStopping",
    "IC0510": "CanisterNotStopped",
    "IC0511": "CanisterStoppingCancelled",
    "IC0512": "CanisterInvalidController",
    "IC0513": "CanisterFunctionNotFound",
    "IC0514": "CanisterNonEmpty",
    "IC0517": "QueryCallGraphLoopDetected",
    "IC0520": "InsufficientCyclesInCall",
    "IC0521": "CanisterWasmEngineError",
    "IC0522": "CanisterInstructionLimitExceeded",
    "IC0524": "CanisterMemoryAccessLimitExceeded",
    "IC0525": "QueryCallGraphTooDeep",
    "IC0526": "QueryCallGraphTotalInstructionLimitExceeded",
    "IC0527": "CompositeQueryCalledInReplicatedMode",
    "IC0528": "QueryTimeLimitExceeded",
    "IC0529": "QueryCallGraphInternal",
    "IC0530": "InsufficientCyclesInComputeAllocation",
    "IC0531": "InsufficientCyclesInMemoryAllocation",
    "IC0532": "InsufficientCyclesInMemoryGrow",
    "IC0533": "ReservedCyclesLimitExceededInMemoryAllocation",
    "IC0534": "ReservedCyclesLimitExceededInMemoryGrow",
    "IC0535": "InsufficientCyclesInMessageMemoryGrow",
    "IC0536": "CanisterMethodNotFound",
    "IC0537": "CanisterWasmModuleNotFound",
    "IC0538": "CanisterAlreadyInstalled",
    "IC0539": "CanisterWasmMemoryLimitExceeded",
    "IC0540": "ReservedCyclesLimitIsTooLow",
    "IC0541": "CanisterInvalidControllerOrSubnetAdmin",
    "IC0542": "CanisterStatusAccessDenied",
    "IC0601": "DeadlineExpired",
    "IC0602": "ResponseDropped",
}


def reject_response(reject: Reject, *, is_certified: bool) -> dict[str, Any]:
    return {
        "reject_code": reject.code.name.title().replace("_", ""),
        "reject_message": reject.message,
        "error_code": ERROR_NAMES[str(reject.error_code)],
        "certified": is_certified,
    }
