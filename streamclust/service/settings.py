"""The settings of the commands that use Kafka."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr, field_validator

from streamclust.observe import logs
from streamclust.retrain.settings import RetrainSettings
from streamclust_connectors.kafka.connection import Connection


def _check_topic_name(name: str) -> str:
    # Kafka allows 249 characters, and our suffixes need some.
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,230}", name) or name in (".", ".."):
        raise ValueError("should be up to 230 letters, digits, dots, hyphens and underscores")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic_name)]


class ServiceSettings(RetrainSettings, Connection):
    topic: TopicName
    prefix: TopicName | None = None
    group: str | None = Field(None, min_length=1, max_length=255)
    http: str | None = None
    page: bool = True
    page_port: int | None = Field(None, ge=1, le=65535)
    page_token: SecretStr | None = None
    log_format: logs.Format = "text"
    log_level: logs.Level = "info"
    session_timeout: float = Field(10.0, ge=1, le=300)
    retrain: bool = False
    retrain_http: str | None = None
    retrain_every: float = Field(600.0, gt=0)  # seconds
    fit_seconds: float = Field(600.0, gt=0)
    fit_megabytes: int = Field(2048, ge=1)

    @field_validator("http", "retrain_http")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is not None:
            match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address)
            if not match or int(match[2]) > 65535:
                raise ValueError("should be HOST:PORT, such as 127.0.0.1:9464")
        return address

    @field_validator("page_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        # A secret that was made from a file often ends with a line break.
        text = token.get_secret_value().strip() if token is not None else ""
        if text and not re.fullmatch(r"[!-~]{16,256}", text):
            raise ValueError(
                "should be 16 to 256 ASCII characters with no spaces, "
                "such as the output of `openssl rand -hex 24`"
            )
        return SecretStr(text) if text else None

    @property
    def topic_prefix(self) -> str:
        return self.prefix or self.topic

    @property
    def group_id(self) -> str:
        return self.group or f"streamclust.{self.topic_prefix}"
