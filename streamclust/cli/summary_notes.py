"""Signs that a replay's input was not read as its user meant."""

from collections.abc import Iterator

from streamclust.observe import phrases
from streamclust.replay import Replay
from streamclust.replay.scores import MAX_LABELS

_LISTED_FIELDS = 5


def notes(job: Replay) -> Iterator[str]:
    tally, roles = job.tally, job.pipeline.roles
    for name, values in tally.values.items():
        if values.first_text and values.numbers >= values.texts:
            place, text = values.first_text
            yield (
                f"{name} holds numbers, but also text in {phrases.count(values.texts, 'record')}, "
                f"which counts as no reading; the first is '{phrases.text(text)}' "
                f"on {tally.line_of(place)}."
            )
    # A field that most records lack belongs to one kind of record, and is no dead sensor.
    blanks = {name: tally.records - v.numbers - v.texts for name, v in tally.values.items()}
    worst_first = sorted(blanks.items(), key=lambda item: -item[1])
    if gaps := [f"{name} in {n:,}" for name, n in worst_first if 0 < n < tally.records / 2]:
        yield f"some records have no reading: {phrases.listed(gaps, _LISTED_FIELDS)}."
    if job.pipeline.frozen:
        yield "the model is frozen, so it learnt nothing from these records."
    for source in tally.sources.values():
        if source.fields and (absent := [f for f in roles.learnt() if f not in source.fields]):
            yield (
                f"{tally.file_name(source.name)} lacks {phrases.count(len(absent), 'field')} "
                f"that the model has from other records: {phrases.listed(absent, _LISTED_FIELDS)}."
            )
            break
    for name in roles.counters():
        yield f"{name} only counts up or down, so it was ignored. --feature keeps such a field."
    if guess := tally.possible_label(roles):
        yield (
            f"the last column, {guess[0]}, has only {guess[1]} values and was used as a feature. "
            "If it is the class, name it with --label."
        )
    repeated = job.retraining.irregular["repeated"] if job.retraining else 0
    if repeated * 3 > tally.records and not job.pipeline.settings.key:
        yield (
            f"{phrases.count(repeated, 'record')} repeat the time before. If several devices take "
            "turns, name their field with --key, or each window mixes them."
        )
    if tally.agreement.too_many_labels:
        yield f"the label has over {MAX_LABELS:,} values, so nothing was scored."
