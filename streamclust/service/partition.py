"""One input partition in a worker's hands: learning from it, and the commit order."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamclust.observe.metrics import Metrics
from streamclust.pipeline import Results
from streamclust.pipeline.events import Event
from streamclust.pipeline.keyed import RESIDENT_MODELS
from streamclust.pipeline.results import Offsets
from streamclust.pipeline.windower import Cut
from streamclust.service.answers import reject_messages, result_messages
from streamclust.service.decoding import decode_messages
from streamclust.service.event_log import send_events
from streamclust.service.journal import to_chunks
from streamclust.service.key_models import KeyModels
from streamclust.service.key_samples import sample_keys
from streamclust.service.restoring import first_checkpoint, restore_pipeline, resume_offset
from streamclust.service.ring_log import RingLog
from streamclust.service.store import CHECKPOINT, Checkpoint, StateStore
from streamclust.service.topics import Topic
from streamclust.service.window_log import spare_time, window_messages
from streamclust_connectors.kafka.interface import Messages, Writer
from streamclust_connectors.messages import MessageDecoder

MAX_BATCH_RECORDS = 50_000

# With a model for each key. These and RESIDENT_MODELS are a worker's: each partition has a share.
CACHED_MODEL_BYTES = 64 << 20
MODELS_PER_COMMIT = 2000


class Partition:
    """After any failure its model is ahead of the last commit, so it must be made anew.

    `writer` has fenced the partition. `share` is how many partitions share the worker's memory.
    """

    def __init__(
        self, number: int, writer: Writer, store: StateStore, metrics: Metrics, share: int
    ) -> None:
        self.number = number
        self.unread = Messages([], [], [], [] if store.settings.window else None)
        self.results: Results | None = None  # learnt, but not yet committed
        self.window_keys: list[str] = []  # a sample
        self._cut: Cut | None = None
        self._ring_log = RingLog()
        self._answered = Messages([], [], [])
        self._learnt_at = 0.0
        self._models_per_commit = max(MODELS_PER_COMMIT // share, 1)
        per_key = store.settings.model_per_key
        self._batch_records = self._models_per_commit if per_key else MAX_BATCH_RECORDS
        self._writer = writer
        self._store = store
        self._metrics = metrics
        self._decoder = MessageDecoder(store.settings.text_fields)
        self._key_models = KeyModels(store.journal, number, CACHED_MODEL_BYTES // share)

        span = store.journal.span(number, fenced=True)
        if not (checkpoint := store.read(number, span)):
            # Writing it at once keeps other groups off these topics.
            checkpoint = first_checkpoint(store, number)
            self.publish(store.topics.state, number, CHECKPOINT, checkpoint.pack())
        store.check_origin(checkpoint)
        if per_key:
            self._key_models.index(span)
        resident = max(RESIDENT_MODELS // share, 1)
        self.pipeline = restore_pipeline(store, number, checkpoint, self._key_models, resident)
        self.offset = resume_offset(store, number, checkpoint)
        metrics.skipped.inc(self.offset - checkpoint.offset)
        self.had_shared_ids = checkpoint.has_shared_ids
        self.restored_ids = self.pipeline.model.cluster_ids
        self._counted_events = dict(self.pipeline.event_counts)

    def learn(self) -> None:
        """Put the next of the unread messages through the pipeline."""
        self._learnt_at = time.monotonic()
        batch = decode_messages(self._decoder, self.unread, self._batch_records)
        last = max([*batch.position[-1:], *(reject.position for reject in batch.rejects)])
        self._answered = self.unread.take(last + 1)
        with self._store.naming_damage(self.number):
            offsets = Offsets(self.number, self._answered.offsets)
            self.results = self.pipeline.judge(batch, self._answered.keys, offsets)

    def cut_windows(self) -> Cut:
        """Once the results have their final ids. The caller classifies the windows."""
        assert self.results is not None
        arrivals = np.array(self._answered.times or (), float) / 1000
        self._cut = self.pipeline.cut_windows(self.results, arrivals)
        windows, share = self._cut.windows, len(arrivals) / max(len(self.results), 1)
        spare = spare_time(self._store.settings.client, share, windows.form.hop)
        self._cut.windows = replace(windows, spare=spare)
        if self._store.shares_ids:
            self.window_keys = sample_keys(self.window_keys, windows.key.tolist())
        return self._cut

    def commit(self) -> Results:
        """Publish results, rejects, events, windows, state and offset: all of them, or none."""
        assert self.results is not None
        self.pipeline.conclude(self.results)
        topics, writer, number = self._store.topics, self._writer, self.number
        messages, rejects = self._answered, self.results.batch.rejects
        offset = messages.offsets[-1] + 1
        results = result_messages(self.results, messages, number, topics.results.room)
        rejected = reject_messages(rejects, messages, number, topics.rejects.room)
        self.pipeline.flush()
        model_keys, models = self._key_models.take_unsent()
        has_shared_ids = self._store.shares_ids and self.pipeline.model.n_records > 0
        snapshot, patch = self._ring_log.snapshot(self.pipeline)
        checkpoint = Checkpoint(self._store.origin, offset, snapshot, has_shared_ids)
        chunk_keys, chunks = to_chunks(CHECKPOINT, checkpoint.pack(), topics.state)

        writer.begin()
        writer.send(topics.results.name, number % topics.results.partitions, *results)
        writer.send(topics.rejects.name, number % topics.rejects.partitions, *rejected)
        send_events(writer, topics.events, [event for _, event in self.results.events], number)
        if self._cut and topics.windows:
            windows = window_messages(self._cut.windows, number, topics.windows)
            writer.send(topics.windows.name, number, *windows)
        if patch:
            writer.send(topics.state.name, number, *to_chunks(*patch, topics.state))
        writer.send(topics.state.name, number, model_keys + chunk_keys, models + chunks)
        writer.flush()
        if models:
            # Until the commit adds its marker, the log ends with what was just sent.
            end = self._store.journal.span(number, fenced=True).end
            self._key_models.note_written(end - len(chunks) - len(models))
        writer.send_offset(topics.input, number, offset)
        writer.commit()

        committed = self.results
        self._count(committed)
        self._metrics.messages.inc(len(messages.offsets))
        self._resize_batches(len(committed), len(models))
        self.offset, self.results, self._answered = offset, None, Messages([], [], [])
        return committed

    def publish(
        self, topic: Topic, partition: int, name: str, content: bytes, events: Sequence[Event] = ()
    ) -> None:
        """Commit one entry and the events that it brings about, as the fenced owner."""
        self._writer.begin()
        self._writer.send(topic.name, partition, *to_chunks(name, content, topic))
        send_events(self._writer, self._store.topics.events, events)
        self._writer.flush()
        self._writer.commit()

    def close(self) -> None:
        self._writer.close()

    def _count(self, results: Results) -> None:
        reasons = (reject.reason for reject in results.batch.rejects)
        self._metrics.count_commit(len(results), int(results.novel.sum()), reasons)
        self._metrics.missing.count(self.pipeline.roles.learnt(), results.features)
        if results.name is not None:
            self._metrics.count_names(results.name)
        if self._cut and self._metrics.naming:
            windows = self._cut.windows
            named = windows.named[windows.model > 0]
            self._metrics.naming.count_commit(len(windows), named, self._cut.irregular)
        self._metrics.incidents.inc(sum(e["kind"] == "incident_opened" for _, e in results.events))
        self._metrics.passed_over.inc(len(results.batch.passed_over))
        self._metrics.batch_seconds.observe(time.monotonic() - self._learnt_at)
        if not self._store.shares_ids:
            events = dict(self.pipeline.event_counts)
            self._metrics.count_events(self._counted_events, events)
            self._counted_events = events

    def _resize_batches(self, records: int, models: int) -> None:
        """Every changed model is held and written whole, so many keys call for small batches."""
        if models:
            suitable = max(records * self._models_per_commit // models, 1)
            self._batch_records = min(suitable, 2 * self._batch_records, MAX_BATCH_RECORDS)
