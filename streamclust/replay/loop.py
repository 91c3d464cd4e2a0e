"""The loop of a replay: read a batch, process it, count it, write it."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from streamclust.observe.page.places import short_names
from streamclust.pipeline import Pipeline, SettingsError, StreamSettings
from streamclust.pipeline.saved import SavedPipeline
from streamclust.pipeline.settings import flag
from streamclust.replay.output import open_events, rejects_table, results_table
from streamclust.replay.report import Report
from streamclust.replay.store import TemporaryStore
from streamclust.replay.tally import Tally
from streamclust.retrain.settings import SAVED_AS, RetrainSettings
from streamclust.storage import Snapshot, StorageError, pack, unpack, write_atomically
from streamclust_connectors.batch import Batch, Source
from streamclust_connectors.errors import InputError
from streamclust_connectors.files import TableOptions, open_writer, read_files
from streamclust_connectors.files.content import name_of
from streamclust_connectors.files.writer import SUFFIXES

if TYPE_CHECKING:
    from streamclust.replay.retraining import Retraining

_LISTED_FIELDS = 12
_WRITTEN: dict[str, Sequence[str]] = {
    "output": SUFFIXES,
    "rejects": SUFFIXES,
    "save": (),
    "report": (".html", ".htm"),
    "events": (".jsonl",),
}


@dataclass(frozen=True)
class ReplayFiles:
    """What a replay reads and writes."""

    inputs: Sequence[Path]
    table: TableOptions = field(default_factory=TableOptions)
    output: Path | None = None
    rejects: Path | None = None
    load: Path | None = None
    save: Path | None = None
    labels: Path | None = None
    report: Path | None = None
    events: Path | None = None

    def check(self) -> None:
        """Refuse now a file that could not be written at the end, or that would replace another."""
        taken = {path.resolve() for path in (*self.inputs, self.labels) if path}
        for option, suffixes in _WRITTEN.items():
            if not (path := getattr(self, option)):
                continue
            if path.resolve() in taken:
                raise SettingsError(f"--{option} {path}: this replay already uses that file")
            if path.is_dir():
                raise SettingsError(f"--{option} {path}: that is a folder")
            if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
                raise SettingsError(f"--{option} {path}: its folder is missing or read-only")
            if suffixes and path.suffix.lower() not in suffixes:
                raise SettingsError(
                    f"--{option} {path}: its name must end in {', '.join(suffixes)}"
                )
            taken.add(path.resolve())


class Replay:
    """One pass over some files. Nothing is written unless all of them are read."""

    def __init__(self, files: ReplayFiles, settings: StreamSettings) -> None:
        files.check()
        self.files = files
        self.tally = Tally(short_names(map(name_of, files.inputs)))
        self.seconds = 0.0
        self._store = TemporaryStore()
        try:
            saved = unpack(files.load.read_bytes()) if files.load else {}
            self.pipeline = self._open_pipeline(saved, settings)
            self.retraining = self._open_retraining(saved)
        except StorageError as error:
            raise InputError(f"{files.load} cannot be loaded: {error}") from None
        if self.pipeline.keyed and not self.pipeline.settings.key:
            raise SettingsError("--model-per-key needs --key, to name the field that holds the key")

    def run(self, on_progress: Callable[[int], None] = lambda size: None) -> None:
        """`on_progress` is told how many more of the files' bytes have been read."""
        started = time.perf_counter()
        files, pipeline, tally = self.files, self.pipeline, self.tally
        text_fields, known_fields = pipeline.settings.text_fields, list(pipeline.roles.known)
        batches = read_files(files.inputs, files.table, text_fields, known_fields, on_progress)
        report = files.report and Report(pipeline, tally, self.retraining)
        with ExitStack() as stack:
            write = files.output and stack.enter_context(open_writer(files.output, ["why"]))
            write_rejects = files.rejects and stack.enter_context(open_writer(files.rejects))
            write_events = files.events and stack.enter_context(open_events(files.events))
            for batch in _read_ahead(batches):
                source = batch.source
                assert source
                if source.name not in tally.sources:
                    self._check_columns(source)
                try:
                    results = pipeline.process(batch)
                except StorageError as error:  # a key's model is opened when its key first comes
                    raise InputError(f"{files.load} cannot be loaded: {error}") from None
                if self.retraining:
                    self.retraining.name(pipeline, results)
                if write:
                    first_row = tally.records + tally.rejected.total() + tally.passed_over
                    keys = results.record_keys() if pipeline.settings.key else None
                    write(results_table(results, source.name, first_row, keys))
                if write_rejects:
                    write_rejects(rejects_table(results.batch, source.name))
                if write_events:
                    write_events(results)
                tally.add(results, pipeline.roles, source)
                if report:
                    report.add(results)
            self._check_outcome()
            if self.retraining:
                self.retraining.take_in()
            if files.save:
                pipeline.flush()
                saved = pipeline.snapshot(self._store.keys())
                if self.retraining:
                    saved[SAVED_AS] = self.retraining.snapshot()
                write_atomically(files.save, pack(saved))
        self.seconds = time.perf_counter() - started
        if report and files.report:
            report.write(files.report)

    def _open_pipeline(self, saved: Snapshot, settings: StreamSettings) -> Pipeline:
        if not self.files.load:
            return Pipeline(settings, self._store)
        settings = SavedPipeline.from_snapshot(saved).fill_in(settings)
        return Pipeline.restore(saved, settings, self._store)

    def _open_retraining(self, saved: Snapshot) -> "Retraining | None":
        settings = self.pipeline.settings
        if not settings.window:
            if self.files.labels:
                raise SettingsError("--labels needs --window, since only windows are labelled")
            return None
        from streamclust.replay.retraining import Retraining  # a plain replay need not wait for it

        retraining = Retraining(RetrainSettings.model_construct(**dict(settings)))
        if self.files.labels:
            retraining.read_labels(self.files.labels)
        if SAVED_AS in saved:
            retraining.restore(saved[SAVED_AS])
        return retraining

    def _check_columns(self, source: Source) -> None:
        """Stop at once, rather than at the end, if a table cannot be what the user meant."""
        roles = self.pipeline.roles
        roles.declare(source)
        if not source.fields:
            return
        if len(self.files.inputs) == 1:
            self._check_named_fields(source.fields)
        features = roles.learnt()
        if features and set(features).isdisjoint(source.fields):
            raise InputError(
                f"{source.name} has none of the fields learnt so far ({_listed(features)}); "
                f"its columns are {_listed(source.fields)}"
            )

    def _check_named_fields(self, fields: Sequence[str]) -> None:
        for setting, name in self.pipeline.roles.unmatched():
            raise SettingsError(
                f"{flag(setting)} {name}: no field has that name; the fields are {_listed(fields)}"
            )

    def _check_outcome(self) -> None:
        roles, tally = self.pipeline.roles, self.tally
        if tally.records or tally.passed_over:
            for name in sorted(self.pipeline.where.unseen):
                raise SettingsError(f"--where: no record has a field called {name}")
        if tally.passed_over and not tally.records:
            conditions = " ".join(f"--where {each}" for each in self.pipeline.settings.where)
            raise SettingsError(
                f"{conditions}: none of the {tally.passed_over:,} records meets that; "
                "`streamclust inspect` shows their fields and values"
            )
        if roles.known:
            self._check_named_fields(list(roles.known))
        if tally.records:
            return
        if roles.known and not roles.learnt():
            fields = _listed([f"{name} ({role})" for name, role in roles.known.items()])
            raise InputError(f"no field is a feature: {fields}; name one with --feature")
        for place, detail in tally.first_rejects:
            raise InputError(f"no row could be used; {place.file}, line {place.line}: {detail}")
        raise InputError(f"there are no records in {_listed(list(tally.sources))}")


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Reads each batch while the one before is processed. zlib and polars release the GIL."""
    with ThreadPoolExecutor(max_workers=1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _listed(names: Sequence[str]) -> str:
    """The first few and the last few, since a label is usually among the last."""
    half = _LISTED_FIELDS // 2
    return ", ".join(names if len(names) <= 2 * half else [*names[:half], "…", *names[-half:]])
