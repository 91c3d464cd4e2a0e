import pytest

from streamclust.pipeline import StreamSettings
from streamclust.replay import Replay, ReplayFiles


@pytest.mark.parametrize(
    ("file", "settings", "records", "features", "kept_out"),
    [
        ("powersupply/powersupply.arff", {}, 29_928, 2, {"class"}),
        ("kddcup99/kddcup.data_10_percent.gz", {}, 494_021, 41, {"label"}),
        ("nsl-kdd/KDDTest+.txt.gz", {}, 22_544, 41, {"label", "difficulty"}),
        ("nsl-kdd/KDDTest+.txt.gz", {"label": "42"}, 22_544, 41, {"label", "difficulty"}),
        ("skab/valve1/1.csv", {}, 1_145, 8, {"datetime", "anomaly", "changepoint"}),
        ("gstream/DS1.txt", {"label": "3"}, 9_153, 2, {"3", "4"}),
        ("electricity/elec.csv.gz", {}, 45_312, 6, {"class"}),
        (
            "occupancy/datatest.txt",
            {"label": "occupancy"},
            2_665,
            5,
            {"column 1", "date", "Occupancy"},
        ),
        (
            "cicids2017/Friday-WorkingHours-Afternoon-DDos.pcap_ISCX.csv",
            {},
            299,
            82,
            {"Flow ID", "Timestamp", "Label"},
        ),
    ],
)
def test_a_published_file_is_read_whole_and_scored(
    streams, file, settings, records, features, kept_out
):
    replay = Replay(ReplayFiles([streams / file]), StreamSettings(**settings))
    replay.run()
    learnt = set(replay.pipeline.model.fields)
    assert (replay.tally.records, replay.tally.rejected.total()) == (records, 0)
    assert len(learnt) == features
    assert set(replay.pipeline.roles.known) - learnt == kept_out
    assert 0 < replay.tally.agreement.scores()["purity"] <= 1
