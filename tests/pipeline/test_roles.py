import polars as pl
import pytest

from streamclust.pipeline import Role, Roles, SettingsError, StreamSettings
from streamclust.pipeline import roles as roles_module
from streamclust_connectors.batch import Source


def role_of(name, value=1.0, **settings):
    return Roles(StreamSettings(**settings)).assign(pl.DataFrame({name: [value]}))[name]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("label", ["label", " Label", "CLASS ", "Target", "anomaly", "is_anomaly", "meta.label"]),
        ("ignore", ["changepoint", "Difficulty", "attack_cat", "detailed-label", "label.1"]),
        ("ignore", ["id", "Unnamed: 0", "uid", "row_id"]),
        ("time", ["time", "@timestamp", "DateTime", "ts", "created_at", "eventTime", "Time Stamp"]),
        ("feature", ["response_time", "target_temperature", "traffic_class", "pkts", "update"]),
    ],
)
def test_a_name_suggests_a_role(role, names):
    assert {name: role_of(name) for name in names} == dict.fromkeys(names, role)


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-01",
        "2026-06-12T03:23:01.540677-0400",
        "7/7/2017 3:30",
        "31.01.2024",
        "31 Jan 2024",
        "Jan 31, 2024",
        "Wed, 31 Jan 2024 10:00:00 GMT",
        "10/Oct/2000:13:55:36 -0700",
        "14:19:00",
        "20240301T101500Z",
    ],
)
def test_a_first_value_that_is_a_date_makes_a_time(value):
    assert role_of("when", value) == Role.TIME


@pytest.mark.parametrize(
    "value", ["10.0.0.1", "1.2.3", "00:11:22:33:44:55", "market 5", "tcp", "12.5"]
)
def test_other_text_is_a_feature(value):
    assert role_of("what", value) == Role.FEATURE


def test_settings_come_before_names_and_match_in_any_case():
    assert role_of("Cover_Type", label="cover_type") == Role.LABEL
    assert role_of("target", feature=["target"]) == Role.FEATURE
    assert role_of("class", label="kind") == Role.LABEL


def test_a_role_waits_for_the_first_value_and_then_stays():
    frame = pl.DataFrame({"a": [None, "", "2024-03-01", "x"], "b": ["x", "2024-03-01", None, None]})
    whole, split = Roles(StreamSettings()), Roles(StreamSettings())
    whole.assign(frame)
    for row in frame.iter_slices(1):
        split.assign(row)
    assert whole.known == split.known == {"a": Role.TIME, "b": Role.FEATURE}


def test_endless_new_fields_are_not_all_remembered(monkeypatch):
    monkeypatch.setattr(roles_module, "MAX_REMEMBERED", 2)
    roles = Roles(StreamSettings())
    assigned = roles.assign(pl.DataFrame({"label": [1.0], "b": [1.0], "a": [1.0]}))
    assert list(roles.known) == ["a", "b"]
    assert assigned["label"] == Role.LABEL


def test_a_position_names_a_column_only_without_a_header():
    for has_header, unmatched in [(False, []), (True, [("label", "2")])]:
        roles = Roles(StreamSettings(label="2"))
        roles.declare(Source("file", "", ["a", "b"], has_header))
        assert roles.unmatched() == unmatched


def test_a_saved_role_cannot_be_changed():
    with pytest.raises(
        SettingsError, match="--ignore x: the saved state uses that field as feature"
    ):
        Roles(StreamSettings(ignore=["x"]), {"x": Role.FEATURE})


def test_nor_can_it_be_changed_by_position():
    roles = Roles(StreamSettings(ignore=["1"]), {"x": Role.FEATURE})
    with pytest.raises(SettingsError, match="--ignore x"):
        roles.declare(Source("file", "", ["x"], has_header=False))


def test_fed_records_give_the_same_features_with_no_settings():
    frame = pl.DataFrame(dict.fromkeys(["n", "x", "note", "seen", "changepoint", "play"], (1.0,)))
    roles = Roles(StreamSettings(ignore=["note"]))
    roles.declare(Source("file", "", frame.columns, label="play", times=["seen"], counters=["n"]))
    fed = Roles(StreamSettings())
    fed.assign(roles.for_feeding(frame))
    assert fed.having(Role.FEATURE) == roles.having(Role.FEATURE) == ["x"]
    assert fed.label() == "label"


def test_feeding_goes_on_through_a_batch_in_which_a_field_is_empty():
    roles = Roles(StreamSettings(label="kind"))
    frame = pl.DataFrame({"x": [1.0, 2.0], "kind": ["a", None]})
    assert [roles.for_feeding(row).columns for row in frame.iter_slices(1)] == [
        ["x", "label"],
        ["x"],
    ]
