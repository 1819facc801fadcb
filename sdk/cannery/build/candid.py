"""Asks a Rust canister for its interface, through the export that `export_candid!()` adds."""

from cannery.errors import BuildError, JobError
from cannery.flow.hosts import Host, own_runtime
from cannery.flow.values import Value

_EXPORT = "get_candid_pointer"

# About a second's worth, and hundreds of times what a large interface takes.
_FUEL = 2_000_000_000
_MEMORY_LIMIT = 2**30
_INTERFACE_LIMIT = 2**20  # all the metadata that mainnet allows a module


def extract_candid(module: bytes) -> str | None:
    """The module's Candid, if it exports any. Each distinct module is run only once."""
    try:
        with own_runtime() as runtime:
            return runtime._run(_EXTRACT.apply(module), [_EXTRACT]).value.read().decode() or None
    except JobError as error:
        raise BuildError(error.reason) from None


def _run_export(module: Value) -> str:
    import wasmtime  # slow to import, and an unchanged build does without it

    config = wasmtime.Config()
    config.consume_fuel = True
    config.cranelift_opt_level = "none"  # compiling takes far longer than the one call
    engine = wasmtime.Engine(config)
    store = wasmtime.Store(engine)
    store.set_fuel(_FUEL)
    store.set_limits(memory_size=_MEMORY_LIMIT)
    try:
        compiled = wasmtime.Module(engine, module.read())
        if all(export.name != _EXPORT for export in compiled.exports):
            return ""
        linker = wasmtime.Linker(engine)
        linker.define_unknown_imports_as_traps(compiled)
        exports = linker.instantiate(store, compiled).exports(store)
        function, memory = exports[_EXPORT], exports.get("memory")
        if not isinstance(function, wasmtime.Func) or not isinstance(memory, wasmtime.Memory):
            raise _failure("it is not a function beside an exported memory")
        address = function(store)
    except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
        raise _failure(str(error).strip().splitlines()[-1].strip()) from error

    if not isinstance(address, int) or not 0 <= address < memory.data_len(store):
        raise _failure("it did not return an address")
    text, terminator, _ = memory.read(store, address, address + _INTERFACE_LIMIT).partition(b"\0")
    if not terminator:
        raise _failure("its text has no end")
    return text.decode(errors="replace")


def _failure(reason: str) -> BuildError:
    return BuildError(
        f"Reading its Candid from `{_EXPORT}` failed: {reason}. "
        "Name a .did file as `candid` in the recipe's configuration instead."
    )


_EXTRACT = Host("candid", _run_export, ("build/candid.py",))
