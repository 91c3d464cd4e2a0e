import pytest

from streamclust.pipeline import SettingsError, StreamSettings


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "stream.toml").write_text(text)
        return tmp_path / "stream.toml"

    return write


def test_flags_override_variables_which_override_the_file(config, monkeypatch):
    monkeypatch.setenv("STREAMCLUST_KEY", "variable key")
    monkeypatch.setenv("STREAMCLUST_TIME", "variable time")
    monkeypatch.setenv("STREAMCLUST_IGNORE", "a,b")
    path = config('label = 3\nkey = "file key"\ntime = "file time"\nmax-clusters = 8')
    settings = StreamSettings.load(path, {"time": "flag time", "label": None})
    assert (settings.label, settings.key, settings.time) == ("3", "variable key", "flag time")
    assert (settings.ignore, settings.max_clusters) == (("a", "b"), 8)


def test_a_wrong_setting_is_named_with_its_source_and_what_is_allowed(config, monkeypatch):
    with pytest.raises(SettingsError, match="--max-clusters: should be greater than or equal to 1"):
        StreamSettings.load(None, {"max_clusters": 0})
    with pytest.raises(
        SettingsError, match=r"max_clusters in .*stream.toml: should be a valid int"
    ):
        StreamSettings.load(config('max_clusters = "many"'), {})
    monkeypatch.setenv("STREAMCLUST_NOVEL_RATE", "2")
    with pytest.raises(SettingsError, match="STREAMCLUST_NOVEL_RATE: should be less than"):
        StreamSettings.load(None, {})


def test_an_unknown_setting_is_refused_unless_another_command_has_it(config):
    with pytest.raises(SettingsError, match="topic is not a setting; use one of label, key"):
        StreamSettings.load(config('topic = "t"'), {})
    assert StreamSettings.load(config('topic = "t"\nkey = "k"'), {}, others=["topic"]).key == "k"


def test_a_file_that_is_not_toml_is_placed(config):
    with pytest.raises(SettingsError, match=r"stream.toml is not TOML.*line 1"):
        StreamSettings.load(config("label: x"), {})


def test_a_field_cannot_have_two_roles():
    with pytest.raises(SettingsError, match="both label and ignore"):
        StreamSettings.load(None, {"label": "kind", "ignore": ["Kind"]})
