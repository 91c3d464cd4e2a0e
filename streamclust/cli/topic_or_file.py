"""For the commands that take either a topic or a file."""

from collections.abc import Mapping
from typing import Any

from typer import BadParameter

from streamclust.pipeline import SettingsError
from streamclust.service.settings import ServiceSettings


def topic_settings(given: Mapping[str, Any], alternative: str) -> ServiceSettings:
    """The topic may also come from a variable or the config file."""
    try:
        return ServiceSettings.from_options(given)
    except SettingsError as error:
        if given["topic"] or "STREAMCLUST_TOPIC) is required" not in str(error):
            raise
        raise BadParameter(f"give either --topic or {alternative}") from None
