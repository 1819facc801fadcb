"""Runs a host procedure in a process of its own, which ends when its parent lets go of it."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import IO

from cannery.errors import CanneryError
from cannery.flow.hosts import Host
from cannery.flow.values import Value


class Workers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._children: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def call(self, host: Host, application: Value) -> Value:
        with TemporaryDirectory(prefix="cannery-job-", ignore_cleanup_errors=True) as scratch:
            child = self._start(scratch)
            assert child.stdin
            assert child.stdout
            try:
                with suppress(BrokenPipeError):
                    pickle.dump((host, application._pack()), child.stdin)
                    child.stdin.flush()
                answer = child.stdout.read()
            finally:
                status = self._end(child)
        if not answer:
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise CanneryError(f"The worker process for `{host.name}` ended with {how}.")
        if isinstance(output := pickle.loads(answer), str):
            raise CanneryError(output)
        return Value._unpack(*output)

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for child in self._children:
                _kill(child)

    def _start(self, scratch: str) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_stopped:
                raise CanneryError("The job was cancelled.")
            # In a session of its own, so that it can be ended with all that it has started.
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=scratch,
                env={**os.environ, "TMPDIR": scratch, "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )
            self._children.add(child)
            return child

    def _end(self, child: "subprocess.Popen[bytes]") -> int:
        with self._lock:
            self._children.remove(child)
        _kill(child)
        with suppress(BrokenPipeError), child:
            pass
        return child.wait()


def _kill(child: "subprocess.Popen[bytes]") -> None:
    """It has not been waited for, so its id is still its own."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)


def _serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    host, application = pickle.load(requests)
    threading.Thread(target=_end_with_parent, args=[requests], daemon=True).start()
    try:
        answer: object = host.call(Value._unpack(*application))._pack()
    except CanneryError as error:
        answer = str(error)
    with os.fdopen(answers, "wb") as file:
        pickle.dump(answer, file)


def _end_with_parent(requests: IO[bytes]) -> None:
    os.read(requests.fileno(), 1)
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _serve()
