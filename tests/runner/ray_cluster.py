"""A Ray cluster of two nodes on loopback, which lasts until standard input ends.

It prints its address and the process id of the second node's raylet. Each node has one core, and the
second also claims a GPU.
"""

import os
import sys

# Read on import. The first keeps Ray on loopback, and from asking the network for an outer address.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ.pop("CUDA_VISIBLE_DEVICES", None)

from ray._private.node import Node
from ray._private.parameter import RayParams


class QuietNode(Node):
    def start_api_server(self, **_):
        """Not started: even with usage statistics off, it probes cloud metadata and sends a report."""


def start(**options):
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        num_cpus=1,
        resources={"TPU": 0},  # looking for TPUs may ask a metadata server
        object_store_memory=80 * 2**20,
        temp_dir=sys.argv[1],
        min_worker_port=0,
        max_worker_port=0,
        no_monitor=True,
        include_dashboard=False,
        include_log_monitor=False,
        **options,
    )
    return QuietNode(parameters, head="gcs_address" not in options)


if __name__ == "__main__":
    # So that a lost node is noticed in seconds.
    health = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = start(num_gpus=0, _system_config=health)
    second = start(num_gpus=1, gcs_address=head.gcs_address)
    print(head.gcs_address, second.all_processes["raylet"][0].process.pid, flush=True)
    sys.stdin.read()
