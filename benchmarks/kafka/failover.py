"""The fault campaign's audit on three brokers, as leaders and coordinators fail under load.

python -m benchmarks.kafka.failover [--client NAME]
"""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack

from benchmarks.kafka.cost import CLIENTS
from benchmarks.kafka.faults import TOPIC, Campaign
from benchmarks.kafka.ledger import Ledger
from benchmarks.rig.broker import Broker
from benchmarks.rig.cluster import Cluster

PARTITIONS = 3
FAULTS = [
    ("the input's leader is killed", TOPIC, Broker.kill),
    ("the transaction coordinator is killed", "__transaction_state", Broker.kill),
    ("the group coordinator falls silent", "__consumer_offsets", Broker.freeze),
    ("the state's leader shuts down", f"{TOPIC}.state", Broker.stop),
]


def run(folder, clients):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder))
        cluster.create(TOPIC, PARTITIONS)
        cluster.await_replicas()
        ledger = Ledger(cluster, TOPIC, PARTITIONS, seed=1)
        stack.callback(ledger.stop)
        campaign = Campaign(folder, cluster, cluster, ledger, seed=1, clients=clients)
        stack.callback(campaign.close)
        for name, topic, fail in FAULTS:
            campaign.await_recovery()
            campaign.await_ready()
            victim, started = cluster.leader(topic), time.monotonic()
            fail(victim)
            time.sleep(1)  # so that recovery needs records that were sent after the fault
            campaign.await_recovery()
            print(f"{name}: caught up without it in {time.monotonic() - started:.0f} s", flush=True)
            victim.kill()
            victim.start()
            cluster.await_replicas()
        ledger.stop()
        campaign.await_recovery()
        return ledger.audit()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--client", choices=CLIENTS, help="default: a worker of each")
    parser.add_argument("--keep", metavar="FOLDER", help="an empty folder for the logs and data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        summary = run(options.keep or scratch, [options.client] if options.client else CLIENTS)
    print(json.dumps(summary))
    if summary["lost"] or summary["doubled"] or summary["wrong"]:
        raise SystemExit("the service broke its promise")


if __name__ == "__main__":
    main()
