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


@pytest.mark.parametrize(
    ("files", "settings", "records", "kept_out"),
    [
        ("zeek/conn.log", {}, 360, {"ts", "uid"}),
        ("zeek/json/conn.log", {}, 50, {"ts", "uid"}),
        ("suricata/eve.json", {}, 1_345, {"timestamp", "flow_id", "flow.start", "flow.end"}),
        (
            "suricata/eve.json",
            {"where": "event_type=flow"},
            1_176,
            {"timestamp", "flow_id", "flow.start", "flow.end"},
        ),
        ("senml/*.csv", {"key": "source"}, 1_000, {"time", "source"}),
        ("telegraf/metrics.out", {}, 353, {"time", "id"}),
        ("cicids2017/*.zip", {}, 7_267, {"Flow ID", "Timestamp", "Label"}),
        ("keystroke/keystroke.data", {}, 1_600, set()),
        ("occupancy/*.txt", {"label": "Occupancy"}, 20_560, {"column 1", "date", "Occupancy"}),
        ("nab/real*/*.csv", {}, 38_026, {"timestamp"}),
        ("skab/*/*.csv", {}, 46_806, {"datetime", "anomaly", "changepoint"}),
    ],
)
def test_logs_and_several_files_need_no_preparation(streams, files, settings, records, kept_out):
    replay = Replay(ReplayFiles(sorted(streams.glob(files))), StreamSettings(**settings))
    replay.run()
    assert (replay.tally.records, replay.tally.rejected.total()) == (records, 0)
    assert set(replay.pipeline.roles.known) - set(replay.pipeline.model.fields) == kept_out
