"""The worker's loop, from one failure to the next: take partitions, read, learn, name, commit."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from streamclust.observe.health import Health
from streamclust.observe.metrics import Metrics
from streamclust.online import IBFsART
from streamclust.pipeline import Pipeline
from streamclust.service.batching import IDLE_WAIT, Batcher
from streamclust.service.following import ControlFollower
from streamclust.service.garbage import collector_paused
from streamclust.service.key_check import KeyCheck
from streamclust.service.partition import Partition
from streamclust.service.role_log import RoleLog
from streamclust.service.serving import Serving
from streamclust.service.shared_ids import SharedIds
from streamclust.service.status import Status
from streamclust.service.store import StateStore
from streamclust_connectors.kafka.interface import BrokerError
from streamclust_connectors.kafka.membership import Membership

_PROBE_INTERVAL = 2.0  # seconds

log = logging.getLogger(__name__)


class Session:
    """Holds all that a failure spoils. `resources` releases it."""

    def __init__(
        self,
        store: StateStore,
        membership: Membership,
        metrics: Metrics,
        health: Health,
        resources: ExitStack,
        serving: Serving | None = None,
        status: Status | None = None,
    ) -> None:
        self._status = status
        self._serving = serving
        self._store = store
        self._membership = membership
        self._metrics = metrics
        self._health = health
        self._partitions: dict[int, Partition] = {}
        self._probed_at = 0.0
        topics = store.topics
        self._reader = resources.enter_context(
            closing(store.client.reader(topics.input, wait=IDLE_WAIT, timed=serving is not None))
        )
        self._batcher = Batcher(self._reader)
        self._control = resources.enter_context(closing(ControlFollower(store, metrics)))
        self._role_log = RoleLog()
        self._peers: KeyCheck | SharedIds | None = None
        if topics.shared:
            kind = SharedIds if store.shares_ids else KeyCheck
            self._peers = kind(store, topics.shared, metrics)
            resources.callback(self._peers.close)
        resources.callback(self._release_all)
        self._committers = resources.enter_context(ThreadPoolExecutor(max_workers=16))

    def step(self) -> None:
        """One turn of the loop. Raises BrokerError, after which the session is of no more use."""
        self._follow_assignment()
        self._probe_if_due()
        partitions = self._partitions.values()
        if not any(p.unread.offsets or p.results is not None for p in partitions):
            self._read()
        self._obey()
        for partition in partitions:
            if partition.unread.offsets and partition.results is None:
                partition.learn()
        if self._peers:
            settled = self._peers.settle(self._partitions)
        else:
            settled = [p for p in partitions if p.results is not None]
        if self._serving:
            self._serving.name(settled, partitions)
        self._commit(settled)
        news = self._peers.take_news() if isinstance(self._peers, SharedIds) else []
        if self._status:
            if news:
                self._status.shared_events(news)
            self._status.look(self)

    @property
    def pipelines(self) -> Mapping[int, Pipeline]:
        return {number: partition.pipeline for number, partition in self._partitions.items()}

    @property
    def frozen(self) -> bool:
        return self._control.controls.frozen

    def model(self, key: str | None = None) -> IBFsART | None:
        if isinstance(self._peers, SharedIds):
            return self._peers.model
        for partition in self._partitions.values():
            keyed = partition.pipeline.keyed
            if model := keyed.resident(key or "") if keyed else partition.pipeline.model:
                return model
        return None

    def _obey(self) -> None:
        """Bring the models into line with the control topic, between batches."""
        self._control.refresh()
        controls, partitions = self._control.controls, self._partitions.values()
        if isinstance(self._peers, SharedIds):
            self._peers.obey(controls, partitions)
        else:
            for partition in partitions:
                partition.pipeline.obey(controls)

    def _follow_assignment(self) -> None:
        while True:
            assigned = self._membership.partitions()
            for number in self._partitions.keys() - (assigned or ()):
                self._reader.stop(number)
                self._partitions.pop(number).close()
                log.info("gave up partition %d", number)
            self._metrics.partitions.set(len(self._partitions))
            if assigned is None:
                self._health.report("joining the group")
                return
            if len(assigned) == len(self._partitions):
                self._health.report(self._peers.obstacle if self._peers else None)
                return
            self._take(min(assigned - self._partitions.keys()), len(assigned))

    def _take(self, number: int, share: int) -> None:
        if number >= self._store.topics.partitions:
            raise BrokerError(f"{self._store.topics.input} has gained partitions")
        self._health.report(f"restoring partition {number}")
        with self._metrics.restore_seconds.time(), ExitStack() as on_failure:
            writer = on_failure.enter_context(closing(self._store.fence(number)))
            partition = Partition(number, writer, self._store, self._metrics, share)
            on_failure.pop_all()
        self._partitions[number] = partition
        self._reader.start(number, partition.offset)
        self._health.answered()
        log.info("took partition %d at offset %d", number, partition.offset)
        self._role_log.tell(partition.pipeline.roles)

    def _probe_if_due(self) -> None:
        """Measure the lag. On an idle topic this is also what shows that Kafka is there."""
        if time.monotonic() - self._probed_at < _PROBE_INTERVAL:
            return
        admin, topics = self._store.admin, self._store.topics
        shape = admin.describe(topics.input)
        if shape is None or (shape.id, shape.partitions) != (topics.input_id, topics.partitions):
            raise BrokerError(f"{topics.input} has been deleted, or has gained partitions")
        ends = admin.ends(topics.input, self._partitions)
        self._metrics.set_lag({n: max(ends[n] - self._reader.position(n), 0) for n in ends})
        self._health.answered()
        self._probed_at = time.monotonic()

    def _read(self) -> None:
        if not self._partitions:
            time.sleep(0.1)
            return
        for number, messages in self._batcher.read():
            self._partitions[number].unread.extend(messages)

    def _commit(self, partitions: list[Partition]) -> None:
        """Each partition has its own transaction. They run together, as most of one is waiting."""
        with collector_paused():
            commits = [self._committers.submit(partition.commit) for partition in partitions]
            wait(commits)
        for partition, commit in zip(partitions, commits, strict=True):
            results = commit.result()
            self._health.answered()
            self._role_log.tell(partition.pipeline.roles)
            if self._status:
                self._status.committed(partition.number, results)
        pipelines = self.pipelines.values()
        self._metrics.open_incidents.set(sum(pipeline.incidents.n_open for pipeline in pipelines))
        if not self._store.shares_ids:
            self._metrics.clusters.set(sum(pipeline.n_clusters for pipeline in pipelines))

    def _release_all(self) -> None:
        for partition in self._partitions.values():
            partition.close()
        self._metrics.partitions.set(0)
        self._metrics.open_incidents.set(0)
        self._metrics.set_lag({})
