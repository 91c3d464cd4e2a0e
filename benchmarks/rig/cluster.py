"""Three brokers on loopback that replicate everything."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from benchmarks.rig.broker import Broker
from benchmarks.rig.local import free_port, wait_until

NODES = (1, 2, 3)


class Cluster(Broker):
    """A client's view of it is that of one broker."""

    def __init__(self, folder):
        first = free_port(2 * len(NODES))
        ports = {node: first + 2 * (node - 1) for node in NODES}
        voters = ",".join(f"{node}@127.0.0.1:{port + 1}" for node, port in ports.items())
        properties = (
            f"controller.quorum.voters={voters}\ncontrolled.shutdown.enable=true\n"
            "default.replication.factor=3\nmin.insync.replicas=2\n"
            "offsets.topic.replication.factor=3\n"
            "transaction.state.log.replication.factor=3\ntransaction.state.log.min.isr=2\n"
        )
        self.nodes = {}
        for node, port in ports.items():
            (home := Path(folder, f"node{node}")).mkdir()
            self.nodes[node] = Broker(home, port, f"{properties}node.id={node}\n")
        self.address = ",".join(node.address for node in self.nodes.values())

    def start(self):
        with ThreadPoolExecutor() as together:  # none is ready until most are
            list(together.map(Broker.start, self.nodes.values()))
        self.admin = KafkaAdminClient(bootstrap_servers=self.address, request_timeout_ms=3000)

    def kill(self):
        for node in self.nodes.values():
            node.kill()

    def committed(self, group):
        """kafka-python's admin client would go on asking a coordinator that has moved."""
        if not (offsets := super().committed(group)):
            self._reconnect()
        return offsets

    def _reconnect(self):
        with suppress(KafkaError):
            spent = self.admin
            self.admin = KafkaAdminClient(**{**spent.config, "bootstrap_timeout_ms": 1000})
            spent.close()

    def leader(self, topic):
        """Of its first partition."""
        partitions = self.admin.describe_topics([topic])[0]["partitions"]
        return self.nodes[min(partitions, key=lambda p: p["partition_index"])["leader_id"]]

    def await_replicas(self):
        def are_in_step():
            with suppress(KafkaError):
                partitions = (p for t in self.admin.describe_topics() for p in t["partitions"])
                return all(len(partition["isr_nodes"]) == len(NODES) for partition in partitions)

        wait_until(are_in_step, "the replicas to catch up", timeout=180)
