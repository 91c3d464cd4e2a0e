"""What a replay found, as text for a terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from streamclust.cli import summary_notes, summary_novelty, summary_windows
from streamclust.cli.tables import aligned
from streamclust.observe import phrases
from streamclust.observe.phrases import count as counted
from streamclust.observe.phrases import printable
from streamclust.online.reports import ClusterSummary
from streamclust.pipeline import Role
from streamclust.replay import Replay

_LISTED_FILES = 5
_LISTED_FIELDS = 60
_MAX_WIDTH = 120


class Summary:
    """Each section is a generator of lines."""

    def __init__(self, job: Replay) -> None:
        self._job = job
        self._pipeline = job.pipeline
        self._tally = job.tally
        self._retraining = job.retraining
        self._width = min(max(shutil.get_terminal_size().columns, 60), _MAX_WIDTH)

    def totals(self) -> dict[str, Any]:
        tally = self._tally
        return {
            "records": tally.records,
            "rejected": tally.rejected.total(),
            **({"passed_over": tally.passed_over} if self._pipeline.settings.where else {}),
            "clusters": self._pipeline.n_clusters,
            "novel": tally.novel,
            "incidents": self._pipeline.incidents.n_opened,
            "seconds": round(self._job.seconds, 3),
            **(tally.agreement.scores() if tally.agreement else {}),
            **(summary_windows.totals(self._retraining) if self._retraining else {}),
        }

    def print_reading(self, file: TextIO) -> None:
        """How the files were read: the part that shows a misreading."""
        _print(file, [self._files_and_roles(), self._skipped_rows(), self._notes()])

    def print_all(self, file: TextIO, top: int) -> None:
        groups = self._keys(top) if self._pipeline.keyed else self._clusters(top)
        notes = self._skipped_rows(), self._notes()
        still_open = self._pipeline.incidents.open()
        novel = summary_novelty.sections(self._tally.highlights, still_open, self._wrapped)
        sections = [self._files_and_roles(), groups, *novel, *notes, self._outcome()]
        if self._retraining:
            sections += summary_windows.sections(self._retraining, self._wrapped)
        _print(file, sections)

    def _files_and_roles(self) -> Iterator[str]:
        sources = list(self._tally.sources.values())
        for source in sources[:_LISTED_FILES]:
            yield f"{self._tally.file_name(source.name)}: {source.description}"
        if more := len(sources[_LISTED_FILES:]):
            yield f"and {counted(more, 'more file')}"
        roles, values = self._pipeline.roles, self._tally.values
        features, label = roles.learnt(), roles.label()
        texts = [f for f in features if f in values and values[f].texts > values[f].numbers]
        texts = [f for f in features if f in texts or roles.known[f] == Role.CATEGORY]
        other_labels = [name for name in roles.having(Role.LABEL) if name != label]
        use = "scoring and training" if self._retraining else "scoring only"
        groups = {
            "numbers": [name for name in features if name not in texts],
            "categories": texts,
            "label": [f"{label} (used for {use})"] if label else [],
            "key": roles.having(Role.KEY),
            "time": roles.having(Role.TIME),
            "ignored": other_labels + roles.having(Role.IGNORE),
        }
        for role, names in groups.items():
            yield from self._wrapped(f"  {role:<12}", phrases.listed(names, _LISTED_FIELDS))

    def _clusters(self, top: int) -> Iterator[str]:
        clusters = self._pipeline.model.clusters
        if not clusters or not top:
            return
        yield f"The largest {top} of {len(clusters)} clusters" if clusters[top:] else "Clusters"
        labels = self._tally.agreement.commonest_labels()
        total = sum(cluster["size"] for cluster in clusters) or 1
        rows = [["id", "records", "share", phrases.text(self._pipeline.roles.label(), 22)]]
        for cluster in clusters[:top]:
            label, count, size = labels.get(cluster["id"], ("", 0, 0))
            mostly = f"{phrases.text(label, 16)} ({100 * count // size}%)" if size else ""
            share = f"{cluster['size'] / total:.1%}"
            rows.append([_called(cluster), f"{cluster['size']:,}", share, mostly])
        heading, *lines = aligned(rows, ">>><" if labels else ">>>")
        yield f"{heading}  usual range of its most telling fields"
        for line, cluster in zip(lines, clusters, strict=False):
            yield from self._profile(line + "  ", cluster)

    def _profile(self, start: str, cluster: ClusterSummary) -> Iterator[str]:
        """As many fields as fit on the line, and a second line if that is only one."""
        usual = cluster["usual"]
        fields = (name for name in cluster["distinctive"] if usual.get(name))
        ranges = [f"{phrases.text(name)} {phrases.usual(usual[name])}" for name in fields]
        for _ in range(2):
            fit = 1
            while ranges[fit:] and len(start + ", ".join(ranges[: fit + 1])) <= self._width:
                fit += 1
            yield start + ", ".join(ranges[:fit])
            start, ranges = " " * len(start), ranges[fit:]
            if fit > 1 or not ranges:
                return

    def _keys(self, top: int) -> Iterator[str]:
        keyed, records = self._pipeline.keyed, self._tally.records_by_key
        if not keyed or not top:
            return
        yield f"The busiest {top} of {len(records):,} keys" if len(records) > top else "Keys"
        rows = [["key", "records", "clusters"]]
        for key, count in records.most_common(top):
            rows.append([phrases.text(key), f"{count:,}", str(keyed.read(key).n_clusters)])
        yield from aligned(rows, "<>>")

    def _skipped_rows(self) -> Iterator[str]:
        tally = self._tally
        if tally.passed_over:
            yield f"Passed over {counted(tally.passed_over, 'record')}, by --where"
        if not (total := tally.rejected.total()):
            return
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.rejected.most_common())
        yield f"Skipped {counted(total, 'row')} ({reasons})"
        for place, detail in tally.first_rejects:
            yield from self._wrapped("  ", f"{tally.line_of(place)}: {detail}")
        if more := total - len(tally.first_rejects):
            yield f"  and {more:,} more; --rejects FILE.csv lists them all"

    def _notes(self) -> Iterator[str]:
        for note in summary_notes.notes(self._job):
            yield from self._wrapped("Note: ", note)

    def _outcome(self) -> Iterator[str]:
        tally = self._tally
        yield (
            f"{counted(tally.records, 'record')} in {self._job.seconds:.1f} s: "
            f"{counted(self._pipeline.n_clusters, 'cluster')}, "
            f"{tally.novel:,} novel ({tally.novel / tally.records:.2%}), "
            f"{counted(self._pipeline.incidents.n_opened, 'incident')}"
        )
        if tally.agreement:
            scores = tally.agreement.scores()
            yield (
                f"Against {counted(tally.agreement.n_labels, 'label')}: "
                f"purity {scores['purity']:.3f}, "
                f"NMI {scores['nmi']:.3f}, Rand index {scores['rand_index']:.3f}"
            )
            if self._pipeline.n_clusters > 4 * tally.agreement.n_labels:
                yield "(NMI and the Rand index fall when clusters are much finer than the labels.)"

    def _wrapped(self, start: str, text: str) -> list[str]:
        indent = " " * len(start)
        return textwrap.wrap(
            printable(text),
            self._width,
            initial_indent=start,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )


def _called(cluster: ClusterSummary) -> str:
    name = phrases.text(cluster["name"], 16) if cluster["name"] else ""
    return f"{name} {cluster['id']}".lstrip()


def _print(file: TextIO, sections: Iterable[Iterator[str]]) -> None:
    blocks = ("\n".join(printable(line).rstrip() for line in section) for section in sections)
    print("\n\n".join(filter(None, blocks)), file=file)
