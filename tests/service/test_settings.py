import pytest

from streamclust.pipeline import SettingsError
from streamclust.service.settings import ServiceSettings


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"topic": None}, "--topic (or STREAMCLUST_TOPIC) is required"),
        ({"topic": "a/b"}, "--topic: should be up to 230 letters"),
        ({"http": "9464"}, "--http: should be HOST:PORT"),
        ({"http": "127.0.0.1:70000"}, "--http: should be HOST:PORT"),
        ({"bootstrap_servers": "kafka://broker"}, "--bootstrap-servers: should be HOST:PORT"),
    ],
)
def test_a_wrong_setting_is_named_with_what_is_allowed(flags, message):
    with pytest.raises(SettingsError) as refusal:
        ServiceSettings.from_options({"config": None, "topic": "flows", **flags})
    assert message in str(refusal.value)


def test_a_secret_in_a_wrong_file_is_not_shown(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('topic = "flows"\nsasl_password = "open-sesame"\n')
    with pytest.raises(SettingsError, match="need security_protocol") as refusal:
        ServiceSettings.from_options({"config": config})
    assert "open-sesame" not in str(refusal.value)
