"""Runs the interpreter at build time, standing in for `ic0`. `native/guest/build.c` is its peer."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import cast

import wasmtime

from cannery.compiler.runtime import FUEL, PAGE_SIZE
from cannery.files import write_atomically
from cannery.flow.values import Value
from cannery_emulator.paths import cache_dir

_MEMORY_LIMIT = 1 << 30
_NATIVE_STACK = 2 << 20

Answer = Callable[[str, str], bytes]
"""Answers the guest's question, which is a verb and its subject."""


class Stopped(Exception):
    """The guest did not return."""

    def __init__(self, reason: str, *, is_out_of_fuel: bool = False) -> None:
        super().__init__(reason)
        self.is_out_of_fuel = is_out_of_fuel


class Machine:
    def __init__(self, interpreter: Value, answer: Answer, say: Callable[[str], None]) -> None:
        module = _compiled(interpreter)
        self._answer = answer
        self._say = say
        self._question = self._argument = b""
        self._store = wasmtime.Store(_engine())
        self._store.set_limits(memory_size=_MEMORY_LIMIT)
        imports = [self._host_function(wanted) for wanted in module.imports]
        self._exports = wasmtime.Instance(self._store, module, imports).exports(self._store)
        self._memory = cast(wasmtime.Memory, self._exports["memory"])

    def run(self, export: str, argument: bytes = b"") -> None:
        self._argument = argument
        self._store.set_fuel(FUEL)
        try:
            cast(wasmtime.Func, self._exports[export])(self._store)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
            reason = str(trap).strip().splitlines()[-1].strip()
            raise Stopped(reason, is_out_of_fuel=self._store.get_fuel() == 0) from None

    def save(self) -> bytes:
        return bytes(self._view())

    def restore(self, memory: bytes) -> None:
        self._memory.grow(self._store, (len(memory) - len(self._view())) // PAGE_SIZE)
        self._view()[:] = memory

    def _view(self) -> memoryview:
        return memoryview(self._memory.get_buffer_ptr(self._store)).cast("B")

    def _read(self, start: int, size: int) -> bytes:
        return bytes(self._view()[start : start + size])

    def _host_function(self, wanted: wasmtime.ImportType) -> wasmtime.Func:
        def refuse(*_: int) -> None:
            raise Stopped(f"`ic0.{wanted.name}` needs a running canister")

        function = getattr(self, f"_ic0_{wanted.name}", refuse)
        return wasmtime.Func(self._store, cast(wasmtime.FuncType, wanted.type), function)

    def _ic0_msg_arg_data_size(self) -> int:
        return len(self._argument)

    def _ic0_msg_arg_data_copy(self, target: int, offset: int, size: int) -> None:
        self._view()[target : target + size] = self._argument[offset : offset + size]

    def _ic0_msg_reply_data_append(self, start: int, size: int) -> None:
        self._question += self._read(start, size)

    def _ic0_msg_reply(self) -> None:
        verb, _, subject = self._question.decode(errors="surrogateescape").partition(" ")
        self._question = b""
        self._argument = self._answer(verb, subject)

    def _ic0_debug_print(self, start: int, size: int) -> None:
        self._say(self._read(start, size).decode(errors="replace"))

    def _ic0_trap(self, start: int, size: int) -> None:
        raise Stopped(self._read(start, size).decode(errors="replace"))


@cache
def _engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.consume_fuel = True
    config.cranelift_nan_canonicalization = True  # or the processor would decide a module's bytes
    config.max_wasm_stack = _NATIVE_STACK
    return wasmtime.Engine(config)


@cache
def _compiled(interpreter: Value) -> wasmtime.Module:
    name = f"{interpreter.handle[:16]}-{version('wasmtime')}.cwasm"
    cached = cache_dir() / "python" / name
    try:
        return wasmtime.Module.deserialize_file(_engine(), str(cached))
    except wasmtime.WasmtimeError:  # it is not there, or was compiled for another processor
        module = wasmtime.Module(_engine(), interpreter.read())
        write_atomically(cached, bytes(module.serialize()))
        return module
