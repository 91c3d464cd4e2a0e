"""Where the brokers are, and how to prove who we are to them."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, FilePath, SecretStr, field_validator, model_validator

_SERVER = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>\d{1,5}))?")


class Connection(BaseModel, hide_input_in_errors=True):
    """Certificates and host names are always verified; `ssl_ca_file` says whom to trust."""

    bootstrap_servers: str = "127.0.0.1:9092"
    client: Literal["kafka-python", "librdkafka"] = "kafka-python"
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] = "PLAINTEXT"
    ssl_ca_file: FilePath | None = None
    ssl_certificate_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password: SecretStr | None = None
    ssl_key_password_file: FilePath | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = None

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_servers(cls, servers: str) -> str:
        listed = [server.strip() for server in servers.split(",")]
        for server in listed:
            match = _SERVER.fullmatch(server)
            if not match or int(match["port"] or 0) > 65535:
                raise ValueError("should be HOST:PORT, or several with commas between")
        return ",".join(listed)

    @field_validator("sasl_password_file", "ssl_key_password_file")
    @classmethod
    def _check_secret_is_text(cls, file: Path | None) -> Path | None:
        try:
            if file:
                file.read_text()
        except UnicodeDecodeError:
            # The error's own message would show a byte of the secret.
            raise ValueError("should be a text file") from None
        return file

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        has_password = self.sasl_password or self.sasl_password_file
        if self.uses_sasl and not (self.sasl_username and has_password):
            raise ValueError(
                f"security_protocol {self.security_protocol} needs sasl_username, "
                "and sasl_password or sasl_password_file"
            )
        # Settings that would be passed over must not leave their owner feeling protected.
        if not self.uses_sasl and (self.sasl_username or has_password):
            raise ValueError("sasl_ settings need security_protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.security_protocol.endswith("SSL") and (self.ssl_ca_file or self.ssl_key_file):
            raise ValueError("ssl_ settings need security_protocol SSL or SASL_SSL")
        if bool(self.ssl_certificate_file) != bool(self.ssl_key_file):
            raise ValueError("ssl_certificate_file and ssl_key_file go together")
        return self

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def options(self, names: dict[str, str]) -> dict[str, str]:
        """The settings that have a value, secrets revealed, under a client's own `names`."""
        values = {ours: getattr(self, ours) for ours in names}
        for secret in ("sasl_password", "ssl_key_password"):
            if file := getattr(self, f"{secret}_file"):
                values[secret] = file.read_text().rstrip("\r\n")
            elif values[secret]:
                values[secret] = values[secret].get_secret_value()
        if not self.uses_sasl:
            del values["sasl_mechanism"]
        return {names[ours]: str(value) for ours, value in values.items() if value is not None}
