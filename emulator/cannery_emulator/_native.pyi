"""The Rust core. Principals cross as their bytes."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, final

__all__ = [
    "Agent",
    "Call",
    "Folder",
    "Identity",
    "Interface",
    "Network",
    "Report",
    "Runtime",
    "Saved",
    "Search",
    "Sequencer",
    "Signature",
    "Value",
    "assemble_wat",
    "check_module",
    "compile_module",
    "confine",
    "effective_canister",
    "engage_understudy",
    "evict_instances",
    "format_untyped",
    "idle_costs",
    "invoke",
    "parse_untyped",
    "read_metadata",
    "reprice",
    "serve",
    "set_coverage",
    "simulate",
    "take_coverage",
    "verify_canister_signature",
]

_Path: TypeAlias = str | PathLike[str]
_Answer: TypeAlias = bytes | tuple[int, str | None, str]
"""A reply, or a reject's code, error code and message."""
_Request: TypeAlias = tuple[Identity, bytes, bytes, str, bytes]
"""The sender, the canister, the effective canister, the method and the argument."""

_Frames: TypeAlias = Literal["wasm", "python"]
"""Which stack a profile is of. A module with no CPython in it has only the first."""
_Headers: TypeAlias = list[tuple[str, str]]
_Call: TypeAlias = tuple[bytes, bytes, str, bytes, bytes | None, tuple[bytes, bytes] | None]
"""The sender, the canister, the method, the argument, an id on the subnet that it is for, and
what a canister says of the sender, with that canister."""
_Outcall: TypeAlias = tuple[int, bytes, str, str, _Headers, bytes, int | None, int]
"""Its id, canister, method, URL, headers, body, `max_response_bytes` and nodes."""
_Fetch: TypeAlias = tuple[int, _Headers, bytes] | tuple[int, str]
"""A status, headers and a body, or a reject's code and text. Nodes take a list's in turn."""

@final
class Network:
    def __new__(cls, genesis: str, cache: _Path) -> Self: ...
    @staticmethod
    def from_checkpoint(path: _Path, cache: _Path) -> tuple[Network, str]:
        """From an exported file or a saved checkpoint's folder. Also returns its notes."""
    def store_in(self, state_dir: _Path) -> Network:
        """The network in `state_dir`. If there is none, a copy of this one is put there first."""
    def checkpoint(self, name: str | None, notes: str) -> Network:
        """Checkpoints a stored network, and returns a fork."""
    def export(self, path: _Path, notes: str) -> None: ...
    def take_notices(self) -> list[str]:
        """What went wrong with the folder and was got over."""
    def close(self) -> list[str]:
        """Returns the last notices."""
    def configure(self, timing: str, lag: int | None) -> None:
        """The timing is in JSON, as faults are. `null` and `None` change nothing."""
    def describe(self) -> str:
        """The subnets at a glance, in JSON."""
    def set_tracing(self, is_on: bool) -> None:
        """While it is off, a call has an answer, but no costs and no trace."""
    def set_keeping(self, is_on: bool) -> None:
        """While it is on, each call, query or system task that begins is kept for `take_kept`."""
    def take_kept(self) -> list[Call]: ...
    def set_queries(self, options: str) -> None:
        """A new cache and pool, by a `QueryPlan`. Later forks share them."""
    def query_stats(self) -> str: ...
    def set_profiling(self, profiling: _Frames | None) -> None: ...
    def canister_ids(self) -> list[bytes]: ...
    def summary(self, canister: bytes) -> str | None:
        """A canister at a glance, in JSON."""
    def host_of(self, canister: bytes) -> int | None: ...
    def migrate(self, canister: bytes, to: int) -> None: ...
    def inject(self, subnet: int, fault: str) -> None: ...
    def heal(self, subnet: int, fault: str) -> None:
        """`null` stands for all of the subnet's."""
    def submit(self, request: _Call) -> Call: ...
    def update(self, request: _Call) -> Call: ...
    def query(self, request: _Call) -> Call: ...
    def wait(self, call: Call) -> None: ...
    def tick(self, rounds: int) -> None: ...
    def advance(self, nanoseconds: int) -> None: ...
    def jump(self, nanoseconds: int, certify: bool = False) -> None:
        """Moves the clock on, and runs nothing. Queries see that only if it is to `certify`."""
    def settle(self) -> None: ...
    def time_ns(self) -> int: ...
    def height(self) -> int: ...
    def state_hash(self, subnet: int | None) -> bytes: ...
    def hold(self, hold: str) -> int:
        """Holds the messages that match, and returns a number to `lift` that by."""
    def lift(self, hold: int) -> None: ...
    def held(self) -> str: ...
    def decide(self, message: str, fate: Literal["release", "reject", "time_out"]) -> None: ...
    def commitments(self, canister: bytes) -> tuple[int | None, list[bytes]] | None:
        """When its timer is due, and the callees of its open calls."""
    def set_mock(self, handler: Callable[[_Outcall], list[_Fetch]] | None) -> None:
        """What it raises comes out of the call that was running the network."""
    def outcalls(self) -> list[tuple[int, _Outcall]]:
        """Those with no answer yet, each after its subnet. It runs no round."""
    def answer_outcall(self, subnet: int, number: int, got: list[_Fetch]) -> None: ...
    def fork(self) -> Network: ...
    def save(self) -> Saved: ...
    def restore(self, saved: Saved) -> None: ...
    def take_prints(self) -> list[tuple[bytes, bytes]]:
        """Each canister and what it printed since the last call. The first only starts this."""
    def balance(self, canister: bytes) -> int | None: ...
    def logs(self, canister: bytes) -> list[tuple[int, int, bytes]] | None:
        """The index, time and content of each record."""
    def controllers(self, canister: bytes) -> list[bytes] | None: ...
    def stable_memory(self, canister: bytes) -> bytes | None: ...
    def set_stable_memory(self, canister: bytes, data: bytes) -> None: ...
    def add_cycles(self, canister: bytes, cycles: int) -> None: ...
    def root_key(self) -> bytes: ...
    def public_key(self, subnet: int) -> bytes:
        """In DER."""
    def serve(self, endpoint: int, name: bytes, body: bytes) -> tuple[int, bytes]:
        """The IC's HTTP API, on the network's clock. Only a synchronous call runs rounds."""
    def module_hash(self, canister: bytes) -> bytes | None: ...
    def metadata(self, canister: bytes, name: str) -> bytes | None: ...

@final
class Folder:
    """A network's folder. Reports are in JSON, and `notes` go with any checkpoint that is made."""

    def __new__(cls, state_dir: _Path, cache: _Path) -> Self: ...
    def lock(self) -> None:
        """The next five methods need it, and that no subnet is running."""
    def ensure(self, genesis: str, replicas: int) -> list[list[Path]]:
        """Starts a network here unless there is one. Returns each subnet's replicas' folders."""
    def elect(self) -> None:
        """Keeps, of each subnet's replicas, the folder that most agree with."""
    def checkpoint(self) -> list[Path]: ...
    def restore(self, target: str | int, notes: str) -> str: ...
    def reset(self, notes: str) -> str: ...
    def unlock(self) -> None: ...
    def save(self, name: str | None, subnets: list[Path], notes: str) -> str:
        """Keeps those checkpoints, one of each subnet, under a name."""
    def resync(self, seat: tuple[int, int], source: _Path, is_suspect: bool) -> int:
        """Brings a subnet's replica to that checkpoint, and returns the bytes fetched."""
    def check_vacant(self, name: str) -> None: ...
    def saved_path(self, name: str) -> Path: ...
    def delete(self, name: str) -> None: ...
    def survey(self) -> str: ...
    def verify(self, name: str | None) -> tuple[int, list[str]]:
        """How many checkpoints were read, and all that is wrong."""
    def export(self, name: str, path: _Path) -> str: ...
    def take_in(self, path: _Path, name: str, importer: bytes, take_control: bool) -> str: ...
    def replay(self) -> str: ...
    def calls(self, limit: int) -> str:
        """The newest updates in the block logs, newest first."""
    def trace(self, name: str | None, profiling: _Frames | None) -> str:
        """By replay. `name` is a call's id or the start of its request id, and `None` the last."""
    def reopen(self, height: int, notes: str) -> str:
        """Saves the network as it was at `height`."""

_Visit: TypeAlias = tuple[bool, int, int]
"""Whether the network is quiet, and the faults and the steps that led here."""

@final
class Search:
    """Takes over the calls that are submitted to a network, and shows it each position in turn."""

    def __new__(cls, network: Network) -> Self: ...
    @property
    def fair_length(self) -> int: ...
    def calls(self) -> list[tuple[bytes, bytes, str, bytes]]:
        """The sender, the canister, the method and the argument of each."""
    def place_of(self, call: Call) -> int | None: ...
    def begin(self, bounds: str) -> None: ...
    def next(self) -> _Visit | None: ...
    def is_undisturbed(self) -> bool:
        """Whether nothing has been run or submitted since the position was shown."""
    def tally(self) -> str: ...
    def token(self) -> str:
        """For the way to the position that `next` showed."""
    def story(self, token: str) -> str: ...
    def revisit(self, token: str, steps: int) -> _Visit: ...
    def outcome(self) -> list[_Answer | None]: ...
    def struck(self) -> list[int]:
        """The calls that faults have fallen on."""
    def in_turn(self, calls: list[int], from_start: bool) -> list[_Answer | None]:
        """What they get if they are made one after another, from here or from the start."""
    def find_unstoppable(self) -> tuple[bytes, str] | None:
        """A canister, and a token for the moment at which it could not be stopped."""

@final
class Sequencer:
    """Makes the blocks of a served network. Timings, faults and descriptions are in JSON."""

    def __new__(cls, subnets: int, replicas: int, timing: str) -> Self: ...
    def close(self) -> None: ...
    def attach(self, subnet: int, replica: int, socket: int) -> None:
        """Takes over the socket to a replica's new process."""
    def in_step(self, subnet: int, may_lag: bool) -> tuple[int, list[int]]:
        """The certified height, and the replicas that may take requests."""
    def describe(self) -> str: ...
    def inject(self, subnet: int, fault: str) -> None: ...
    def heal(self, subnet: int, fault: str) -> None: ...
    def next_outcall(self) -> tuple[int, _Outcall] | None:
        """Waits for one, or until this is closed. Each comes after its subnet."""
    def deliver(self, subnet: int, number: int, nodes: int, got: list[_Fetch]) -> None: ...
    def spoil(self, subnet: int, replica: int) -> None:
        """Makes a replica diverge."""
    def set_paused(self, is_paused: bool) -> None: ...
    def step(self) -> None:
        """Asks each subnet for one block, and leaves the network paused."""
    def advance(self, nanoseconds: int) -> None: ...
    def migrate(self, source: int, canister: bytes, to: int) -> None: ...
    def hold_streams(self, is_held: bool) -> None: ...

@final
class Saved: ...

@final
class Call:
    def answer(self) -> _Answer | None: ...
    def costs(self) -> tuple[int, int] | None:
        """Instructions and cycles."""
    def latency(self) -> float | None: ...
    def trace(self) -> str | None:
        """The tree of calls, in JSON."""

@final
class Identity:
    def __new__(cls, pem: bytes | None) -> Self:
        """With no key, it is anonymous."""
    def principal(self) -> bytes: ...

@final
class Agent:
    """Each way of calling returns the request id, and the answer if there is one yet."""

    def __new__(cls, url: str, is_loopback: bool, root_key: bytes | None) -> Self:
        """With no `root_key`, it trusts mainnet's."""
    def fetch_root_key(self) -> None: ...
    def update(self, request: _Request) -> tuple[bytes, _Answer | None]: ...
    def submit(self, request: _Request) -> tuple[bytes, _Answer | None]: ...
    def query(self, request: _Request) -> tuple[bytes, _Answer | None]: ...
    def status(
        self, identity: Identity, request_id: bytes, effective: bytes, wait: bool
    ) -> _Answer | None: ...
    def read_canister(self, identity: Identity, canister: bytes, labels: list[str]) -> bytes | None:
        """The certified value at `/canister/<canister>/<labels>`."""
    def subnet_of(self, canister: bytes) -> bytes: ...
    def http(
        self, canister: bytes, request: tuple[str, str, _Headers, bytes], verify: bool
    ) -> tuple[int, _Headers, bytes, str | None]:
        """What a gateway makes of a method, a path, headers and a body. The last of the result
        says what went wrong, if the response is not the canister's own."""
    def get(self, path: str) -> bytes | None:
        """The body, or `None` for a 4xx."""

@final
class Interface:
    def __new__(cls, service: str, init: str | None = None) -> Self: ...
    @property
    def text(self) -> str: ...
    @staticmethod
    def with_imports(path: _Path) -> Interface: ...
    @staticmethod
    def management() -> Interface: ...
    def methods(self) -> list[tuple[str, Signature]]: ...
    def breaks(self, older: Interface) -> list[tuple[str, str]]:
        """The methods that a client of `older` could no longer call, each with the reason."""
    def init(self) -> Signature | None:
        """`None` where the interface does not say what the init arguments are."""

@final
class Signature:
    @property
    def is_query(self) -> bool: ...
    def encode(self, values: tuple[Any, ...]) -> bytes: ...
    def decode(self, reply: bytes) -> Any: ...
    def parse(self, arguments: str) -> bytes: ...
    def format(self, reply: bytes) -> str: ...
    def decode_arguments(self, arg: bytes) -> Any: ...
    def format_arguments(self, arg: bytes) -> str: ...
    def encode_results(self, values: tuple[Any, ...]) -> bytes: ...
    def types(self) -> str:
        """The types of `args` and `results`, and those that are `named`, in JSON."""

def parse_untyped(arguments: str) -> bytes: ...
def format_untyped(reply: bytes) -> str: ...
def effective_canister(receiver: bytes, method: str, arg: bytes) -> bytes | None:
    """The canister that a request must be addressed through, unless any will do."""

def verify_canister_signature(
    message: bytes, signature: bytes, public_key: bytes, root_key: bytes
) -> str | None:
    """Why it is not valid, if it is not."""

def assemble_wat(text: str, path: _Path) -> bytes: ...
def read_metadata(module: bytes) -> dict[str, bytes]: ...
def check_module(module: bytes, cache: _Path) -> str | None:
    """Why mainnet would refuse the module, if it would."""

def compile_module(module: bytes, cache: _Path) -> bool:
    """Puts the module's code in the cache, unless it is invalid."""

def engage_understudy(
    cache: _Path, perform: Callable[[bytes, bytes, bytes, str, bytes], Any]
) -> None:
    """`perform` is given a stand-in's role and state, and a call's caller, method and argument.

    It returns the new state with a reply in bytes or a reject in text, or the text of a trap, or
    `None` for a role that it does not know.
    """

def reprice(usage: str, tariff: str) -> str:
    """The fees, by canister and kind, for a trace's `usage`. All three are in JSON."""

def idle_costs(account: str, tariff: str) -> tuple[int, int, int]:
    """A day's rent for memory and for compute, and the freezing threshold, for a summary's
    `account`. Both are in JSON."""

def set_coverage(cache: _Path, is_on: bool) -> None:
    """For every network in this process."""

def take_coverage(cache: _Path) -> str:
    """The `lines` that have run and the `notes` that were sent since the last call, in JSON."""

def evict_instances() -> None:
    """The next message to each canister gets a fresh instance."""

def confine(writable: list[Path], readable: list[Path]) -> tuple[str | None, str | None]:
    """This thread, and those that it starts, give up all other files, the network and other
    processes. Returns why Landlock is not in force, and why seccomp is not, if they are not."""

def serve(folder: _Path, cache: _Path, queries: str, sockets: list[int]) -> None:
    """Runs a replica on the inherited sockets of the gateway, the compiler and the sequencer."""

def simulate(run: str) -> str:
    """Runs the consensus model alone. What to run, and the summary, are in JSON."""

@final
class Value:
    """A job's value. It is equal to another if their handles are, and belongs to no runtime."""

    @property
    def kind(self) -> Literal["blob", "tree", "blob_ref", "tree_ref", "thunk", "encode"]: ...
    @property
    def size(self) -> int:
        """Bytes of a blob or entries of a tree, even through a Ref."""
    @property
    def handle(self) -> str: ...
    def read(self) -> bytes: ...
    def __int__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Value: ...
    def __iter__(self) -> Iterator[Value]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    @staticmethod
    def _of(given: object) -> Value: ...
    @staticmethod
    def _named(handle: bytes) -> Value: ...
    @staticmethod
    def _chunks(path: str | PathLike[str]) -> Value: ...
    @staticmethod
    def _apply(
        limits: tuple[int, int], procedure: object, arguments: tuple[object, ...]
    ) -> Value: ...
    def _select(self, start: int, stop: int | None) -> Value: ...
    def _identify(self) -> Value: ...
    def _ref(self) -> Value: ...
    def _strict(self) -> Value: ...
    def _shallow(self) -> Value: ...
    def _pack(self) -> tuple[bytes, dict[bytes, bytes]]:
        """Its handle and the objects that it carries, for another process."""
    @staticmethod
    def _unpack(handle: bytes, objects: dict[bytes, bytes]) -> Value: ...

@final
class Report:
    invocations: int
    input_bytes: int
    instructions: int
    waiting: int
    ran: int
    fetched: int
    fetched_bytes: int
    computing: float
    elapsed: float

@final
class Runtime:
    def __new__(
        cls,
        store: str | PathLike[str] | None,
        cache: Path,
        options: tuple[int, int, int],
        ceiling: tuple[int, int] | None,
    ) -> Self:
        """The options are the workers, the fetchers and the depth."""
    def eval(
        self,
        value: object,
        backend: object,
        is_remote: bool,
        watch: Callable[[Report], None] | None,
    ) -> tuple[Value, Report]: ...
    def put(self, value: object) -> Value: ...
    def tree_of(self, network: Network, canister: bytes | None) -> Value: ...
    def usage(self) -> tuple[int, int, int]:
        """Results, objects and bytes."""
    def collect(self, keep_bytes: int) -> None: ...

def invoke(application: Value, cache: Path) -> tuple[Value, int]:
    """Runs one Wasm invocation, and returns its output and its instructions."""
