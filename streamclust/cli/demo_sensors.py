"""`streamclust demo sensors`: the whole loop on a simulated plant, told incident by incident."""

import tempfile
from pathlib import Path

import polars as pl

from streamclust.cli.replay import run_with_progress
from streamclust.replay import Replay, ReplayFiles
from streamclust.replay.plant import USEFUL, USELESS, Incident, simulate
from streamclust.replay.retraining import Promotion
from streamclust.retrain.settings import RetrainSettings

PUMPS, SECONDS, WINDOW = 3, 4200, 32
STAGES = ("shapelets", "dtw-ap")  # the third would only add to a first run's compiling
INCIDENTS = (
    Incident("bearing", 1, 900, 200),
    Incident("cavitation", 2, 1900, 200),
    Incident("bearing", 0, 2900, 200),
    Incident("cavitation", 1, 3700, 200),
)

_INTRODUCTION = f"""\
{PUMPS} simulated pumps report {len(USEFUL + USELESS)} sensors each second. Faults are rare, and \
only they are labelled.
streamclust is not told which sensors matter: {", ".join(USEFUL + USELESS)}.
"""

_NEXT_STEPS = """
Now try your own data
  streamclust replay FILE --window 32 --key DEVICE
  streamclust run --topic T --window 32 --retrain"""


def show(report: Path | None = None) -> None:
    print(_INTRODUCTION, flush=True)
    plant = simulate(SECONDS, INCIDENTS, PUMPS)
    # Built without the environment, whose settings are meant for the user's own streams.
    settings = RetrainSettings.model_construct(
        key="pump", label="label", window=WINDOW, stages=STAGES
    )
    with tempfile.TemporaryDirectory() as folder:
        records, output = Path(folder, "plant.csv"), Path(folder, "results.parquet")
        plant.write_csv(records)
        job = Replay(ReplayFiles([records], output=output, report=report), settings)
        run_with_progress(job)
        results = pl.read_parquet(output)
    assert job.retraining
    story = [_tell_incident(incident, results) for incident in INCIDENTS]
    story += map(_tell_promotion, job.retraining.promotions)
    for second, text in sorted(story):
        print(f"{second // 60:>3} min  {text}")
    print(
        f"\n{results.height:,} records in {job.seconds:.1f} s. Each window was named before it was "
        f"learnt:\nbalanced accuracy {job.retraining.balanced_accuracy:.3f}, which counts each "
        "fault's first windows as errors."
    )
    if report:
        print(f"The report is in {report}")
    print(_NEXT_STEPS)


def _tell_incident(incident: Incident, results: pl.DataFrame) -> tuple[int, str]:
    fault, pump, start, seconds = incident
    during = results[start * PUMPS + pump : (start + seconds) * PUMPS : PUMPS]
    named = during["class"].eq_missing(fault)
    reasons = during["why"].str.json_path_match("$[0].field").drop_nulls()
    text = (
        f"pump-{pump + 1} has a {fault} fault: {during['novel'].sum() / seconds:.0%} of it is novel"
    )
    if len(reasons):
        text += f", for its {reasons.mode().sort()[0]}"
    if not named.any():
        return start, f"{text}; no model can name it yet"
    after = named.arg_true()[0]
    return start, f"{text}; model {during['model'][after]} names it after {after} s"


def _tell_promotion(promotion: Promotion) -> tuple[int, str]:
    card = promotion.card
    dropped = [name for name in USEFUL + USELESS if name not in card.channels]
    return promotion.records // PUMPS, (
        f"model {card.version} is published: {card.stage} tells {', '.join(card.classes)}\n"
        f"{'':11}by {' and '.join(card.channels)}, and drops {', '.join(dropped) or 'nothing'}"
    )
