import re
from itertools import combinations

import matplotlib
import numpy as np
import pytest

from benchmarks.rig.traffic import readings
from streamclust.observe.page import glance, placing
from streamclust.observe.page.digest import Digest
from streamclust.observe.page.facts import Training, Worker
from streamclust.observe.page.legend import Legend
from streamclust.observe.page.render import render
from streamclust.observe.page.scales import Scale
from streamclust.service.status import timeline_of_a_day
from tests.observe.page.pages import Document, Stream, training

pytestmark = pytest.mark.filterwarnings("error")

ODD_STREAMS = {
    "one record": [{"x": 1}],
    "only rejects": [b"{"],
    "constant": [{"x": 7, "y": 0}] * 400,
    "only text": [{"path": f"/{n % 5}", "verb": "ab"[n % 2]} for n in range(400)],
    "extremes": [{"x": (-1e300, 1e300, 0)[n % 3], "y": n * 1e-300} for n in range(400)],
    "barely moving": [{"x": 1e15 + n % 2, "y": 52.52 + n % 7 * 1e-7} for n in range(400)],
    "types with no field in common": [{"abc"[n % 3]: n % 11} for n in range(400)],
    "numbers and text mixed": [
        {"x": "ERR" if n % 9 == 0 else n % 4, "y": None} for n in range(400)
    ],
    "300 fields": readings(300, fields=300),
}


def check_is_sound(html):
    page = Document(html)
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    targets = page.values("href") + [re.sub(r"url\(|\)", "", c) for c in page.values("clip-path")]
    assert set(targets) <= {"data:,", *(f"#{id}" for id in ids)}
    assert not page.values("style") + page.values("src")
    assert not re.search(r"\b(nan|inf|None)\b", page.text + " ".join(page.values("d")))
    return page


@pytest.mark.parametrize("name", ODD_STREAMS)
def test_an_odd_stream_has_a_sound_page(name):
    facts = Stream().add(ODD_STREAMS[name]).facts()

    page = check_is_sound(render(facts))
    assert {f"v0-cluster-{c.id}" for c in facts.views[0].clusters} <= set(page.values("id"))


def test_the_page_tells_of_clusters_novelty_incidents_and_models():
    records = [r | {"time": 1.7e12 + 1000 * n} for n, r in enumerate(readings(3000, patterns=3))]
    for record in records[-100:]:
        record["x2"] = -777.5
    stream = Stream().add([*records, b"{"])
    stream.pipeline.model.name_cluster(stream.pipeline.model.clusters[0]["id"], "idling")
    facts = stream.facts()
    facts.training = training()

    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        text = " ".join(check_is_sound(render(facts)).text.split())
    for words in (
        "1 incident still open at the end. x2 is -777.5, usually",
        "idling",
        "2023-11-14 23:01:40",  # when the fault began
        "was born",
        "message 3000",
        "Confusion of model 3",
        "because of heat",
        "for 9 windows",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("starts", "seconds", "tick"),
    [([0], 0, None), ([0, 50], 10, "00:00:30"), ([0, 40_000, 150_000], 9000, "18:00")],
)
def test_a_workers_history_goes_by_the_clock(starts, seconds, tick):
    stream = Stream()
    results = stream.process(readings(500))
    stream.digest = Digest(stream.pipeline.settings, timeline_of_a_day)
    for start in starts:
        stream.digest.add(results, np.linspace(start, start + seconds, 500) + 20_000 * 86_400)
    facts = stream.facts()
    facts.worker = Worker([0], 1, 1, lag=0, obstacle=None, started=0, last_record=facts.made)

    text = check_is_sound(render(facts)).text
    assert "The worker is ready, and no incident is open" in text
    assert "Records a second" in text
    assert not tick or tick in text


def test_models_of_many_classes_or_with_no_trial_are_shown():
    facts = Stream().add([{"x": 1}]).facts()
    facts.training = training([f"class {n}" for n in range(40)], versions=20)
    assert "The smallest 24 classes have no row" in check_is_sound(render(facts)).text

    by_hand = training(versions=1).serving
    by_hand.score, by_hand.confusion, by_hand.reasons = None, {}, {}
    by_hand.shapelets = by_hand.exemplars = []
    facts.training = Training(by_hand, [by_hand])
    assert "Model 1 reads 1 channel." in check_is_sound(render(facts)).text


def test_the_map_keeps_an_outlying_cluster_apart_and_plots_the_fields_that_matter():
    random = np.random.default_rng(0)
    values = random.normal(size=(8000, 6))
    values[::40, 2] += 30
    values[1::40, 4] -= 30
    records = [dict(zip("abcdef", row, strict=True)) for row in values.tolist()]
    legend = Legend(Stream().add(records).facts().views[0], "v")
    fields = placing.telling_fields(legend.clusters, legend.view.points, legend.scales)
    assert sorted(fields) == ["c", "e"]

    flat = placing.flatten(legend.clusters, legend.scales, ["c", "e"])
    assert legend.clusters[flat[:, 0].argmax()].center["c"] > 25
    assert legend.clusters[flat[:, 1].argmin()].center["e"] < -25


@pytest.mark.parametrize("seed", range(3))
def test_discs_stay_in_their_box_and_off_each_other(seed):
    random = np.random.default_rng(seed)
    radii = np.array([70, 35, *random.uniform(11, 16, 62)])
    places = placing.spread(random.standard_cauchy((64, 2)) * seed, radii, (500, 380))

    assert (places >= radii[:, None]).all()
    assert (places + radii[:, None] <= (500, 380)).all()
    for a, b in combinations(range(64), 2):
        assert np.linalg.norm(places[a] - places[b]) >= radii[a] + radii[b]


def test_a_long_tail_is_drawn_in_and_rounding_noise_is_not_shown():
    scale = Scale.over(np.array([[0, 1e-16, 3e-16], [90, 100, 110], [180, 200, 220], [0, 5, 5e8]]))

    assert scale.place([0, 200, 5e8]).tolist() == [0, pytest.approx(0.1, abs=0.05), 1]
    assert scale.tidy(0, 3e-16) == [0, 0]
    assert scale.tidy(0.99999, 1) == [1, 1]
    assert Scale(0, 1e8).tidy(30, 45) == [30, 45]
    assert len(ticks := scale.ticks(0, 1)) >= 4
    assert ticks[0] == 0


def test_a_workers_concerns():
    facts = Stream().add(readings(2000)).facts()
    facts.made = 2000
    facts.worker = Worker([0], 1, 1, lag=0, obstacle=None, started=0, last_record=2000)
    assert not list(glance.concerns(facts))

    facts.slices[-1].novel, facts.skipped = 30, {"empty": 500}
    facts.worker.obstacle, facts.worker.last_record = "Kafka has gone", 1000
    told = [concern.text for concern in glance.concerns(facts)]
    assert told[:2] == [
        "The worker is not ready: Kafka has gone.",
        "No record has been answered for 17 min.",
    ]
    assert re.fullmatch(r"\S+% of the last \d+ records were novel.", told[2])
    assert told[3] == "20% of the input was skipped, mostly as empty."


def test_a_known_cluster_that_takes_over_is_a_concern():
    mixed = readings(12_000, patterns=10)
    flood = [record for record in mixed if record["label"] == 0] * 2
    stream = Stream().add(mixed).add(flood)
    cluster = int(stream.process(flood[:1]).cluster[0])
    stream.pipeline.model.name_cluster(cluster, "flood")
    facts = stream.facts()
    facts.made = facts.slices[-1].end
    for part in facts.slices:
        part.end = facts.made
    facts.worker = Worker([0], 1, 1, lag=0, obstacle=None, started=0, last_record=facts.made)

    [concern] = glance.concerns(facts)
    assert re.match(
        rf"Cluster {cluster} \(flood\) has \S+% of the last 2,\d+ records", concern.text
    )
    facts.slices = [part for part in facts.slices if part.start > 12_000]
    assert not list(glance.concerns(facts))


@pytest.mark.filterwarnings("error")
def test_a_value_far_off_a_tiny_scale_has_a_finite_place():
    assert Scale(0, 1e-320).place([1.0, -1.0]).tolist() == [1e6, -1e6]


def test_a_sensor_that_goes_blank_is_shown_with_its_share():
    sound = [{"flow": 1.5 + n % 7, "heat": 2.5 + n % 3} for n in range(300)]
    stream = Stream().add(sound).add([record | {"heat": "ERR"} for record in sound[:100]])

    assert stream.facts().missing == {"heat": 100}
    assert "heat in 25%" in Document(render(stream.facts())).text
