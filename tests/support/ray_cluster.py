"""A Ray cluster of several nodes on 127.0.0.1 that contacts no other address."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cannery.flow.ray_settings import QUIET

NODE = Path(__file__).with_name("ray_node.py")
# Ray asks for a token by default. A client reads it only once, so our clusters share one.
CLIENT_ENV = {**QUIET, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
SETTINGS = {
    "RAY_enable_metrics_collection": "0",
    # A dead node is noticed within a second. One that is only slow has five to answer.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "200",
    "RAY_health_check_timeout_ms": "5000",
    "RAY_health_check_failure_threshold": "3",
    # Keeps workers in their node's process group, so that one signal ends them all.
    "RAY_process_group_cleanup_enabled": "0",
    # Ray would kill tasks when other tests fill the machine's memory.
    "RAY_memory_monitor_refresh_ms": "0",
    # The head forks a server for each client, which gRPC's fork handlers now and then crash.
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    # The nodes' own HTTP requests must not go to a proxy.
    "no_proxy": "*",
}


@dataclass
class RayCluster:
    address: str
    direct_address: str
    env: dict[str, str]
    node_ids: list[str]
    _workers: list[subprocess.Popen]

    def kill_node(self, index):
        """Ends the node `node_ids[index]` and all its processes, with no warning."""
        _kill(self._workers[index])


@contextmanager
def ray_cluster(nodes=3, cpus=1):
    """Starts `nodes` worker nodes with `cpus` each, and a head that runs no tasks."""
    with ExitStack() as stack:
        # Not in TMPDIR, which can be too long for the path of a Unix socket.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
        log = Path(folder, "nodes.log")
        # The user's own Ray settings could name other hosts.
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}

        def start(cpus):
            with log.open("a") as errors:
                node = subprocess.Popen(
                    [sys.executable, "-P", NODE, folder, str(cpus)],
                    cwd=folder,
                    env={**env, **CLIENT_ENV, **SETTINGS, "TMPDIR": folder},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    text=True,
                    start_new_session=True,
                )
            stack.enter_context(node)
            stack.callback(_kill, node)
            return node

        def ready(node):
            line = node.stdout.readline()
            assert line, f"a Ray node did not start:\n{log.read_text()}"
            return json.loads(line)

        # All at once, so that they import Ray side by side.
        head, workers = start(0), [start(cpus) for _ in range(nodes)]
        facts = ready(head)
        for worker in workers:
            print(facts["gcs"], file=worker.stdin, flush=True)
        node_ids = [ready(worker)["node_id"] for worker in workers]
        yield RayCluster(facts["client"], facts["gcs"], dict(CLIENT_ENV), node_ids, workers)


def _kill(node):
    # Once it has been waited for, its id may belong to another process.
    if node.returncode is None:
        os.killpg(node.pid, signal.SIGKILL)
        node.wait()
