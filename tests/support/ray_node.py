"""One node of `ray_cluster`, as a program: `ray_node.py FOLDER CPUS`. With no CPUs it is the head.

It stands in for `ray start`, which has no options for what is replaced here. A worker node reads
the head's address from its input. Each node prints a line of JSON once it is up.
"""

import json
import os
import signal
import socket
import sys
from unittest.mock import patch

from ray._private.node import Node
from ray._private.parameter import RayParams
from ray.util.client.server.proxier import serve_proxier

HOST = "127.0.0.1"


def free_port(*_):
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


# `patch` fails if Ray renames one of these, so an upgrade cannot quietly turn them back on.
REPLACED = {
    # Even with no dashboard and usage reporting off, this server asks the clouds' metadata
    # services where it is running, and reports to Ray's makers that reporting is off.
    "ray._private.node.Node.start_api_server": lambda *_, **__: None,
    # Looking for accelerators can ask a metadata service too.
    "ray._private.accelerators.get_all_accelerator_resource_names": set,
    # Where the dashboard's packages happen to be installed, each node would export metrics.
    "ray._private.utils.get_dashboard_dependency_error": ImportError,
    # Ray tries the same ports in every cluster, and on every interface.
    "ray.util.client.server.proxier.ProxyManager._get_unused_port": free_port,
}


def main(folder, cpus):
    for name, replacement in REPLACED.items():
        patch(name, replacement).start()
    is_head = cpus == 0
    params = RayParams(
        gcs_address=None if is_head else input(),
        node_ip_address=HOST,
        num_cpus=cpus,
        object_store_memory=128 * 2**20,
        temp_dir=folder,
        # Nodes that start together would choose the same names.
        raylet_socket_name=f"{folder}/raylet{os.getpid()}",
        plasma_store_socket_name=f"{folder}/store{os.getpid()}",
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
    )
    node = Node(params, head=is_head, shutdown_at_exit=False)
    facts = {"node_id": node.node_id, "gcs": node.gcs_address}
    if is_head:
        port = free_port()
        # Named, because the server stops when it is collected.
        _server = serve_proxier(
            HOST, port, node.gcs_address, runtime_env_agent_address=node.runtime_env_agent_address
        )
        facts["client"] = f"ray://{HOST}:{port}"
    print(json.dumps(facts), flush=True)
    # The input ends when the test's process does, however that happens.
    sys.stdin.read()
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
