"""The settings of a stream. Flags override STREAMCLUST_* variables, which override a TOML file."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from streamclust.pipeline.times import DateOrder
from streamclust.pipeline.where import CONDITION
from streamclust_connectors.batch import plain_name
from streamclust_connectors.errors import ExpectedError

_PREFIX = "STREAMCLUST_"


class SettingsError(ExpectedError):
    """A setting is wrong, or does not suit the records or the saved state."""

    exit_code = 2


def split_at_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _check_condition(condition: str) -> str:
    if not CONDITION.fullmatch(condition):
        raise ValueError("should be FIELD=VALUE or FIELD!=VALUE")
    return condition


Condition = Annotated[str, AfterValidator(_check_condition)]
FieldName = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
FieldNames = Annotated[tuple[FieldName, ...], NoDecode, BeforeValidator(split_at_commas)]


class StreamSettings(BaseSettings):
    """What `replay` and `run` have in common. A command with more settings extends this."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    label: FieldName | None = None
    key: FieldName | None = None
    time: FieldName | None = None
    ignore: FieldNames = ()
    feature: FieldNames = ()
    category: FieldNames = ()
    where: Annotated[tuple[Condition, ...], NoDecode, BeforeValidator(split_at_commas)] = ()
    dates: DateOrder | None = None
    max_clusters: int = Field(64, ge=1, le=1000)
    novel_rate: float = Field(0.001, gt=0, lt=0.5)
    model_per_key: bool = False
    max_keys: int = Field(100_000, ge=1)
    window: int | None = Field(None, ge=4, le=4096)
    hop: int | None = Field(None, ge=1)
    max_gap: float | None = Field(None, gt=0)

    @property
    def text_fields(self) -> list[str]:
        """The fields that a connector must not read as numbers: device 007 is not device 7."""
        return [self.key] if self.key else []

    @model_validator(mode="after")
    def _give_each_field_one_role(self) -> Self:
        settings: dict[str, str] = {}
        for setting, name in self.named_fields():
            if settings.setdefault(plain_name(name), setting) != setting:
                raise ValueError(
                    f"{name!r} is named by both {settings[plain_name(name)]} and {setting}: "
                    "a field has one role"
                )
        return self

    @model_validator(mode="after")
    def _leave_no_record_out(self) -> Self:
        if self.window and self.hop and self.hop > self.window:
            raise ValueError(f"hop is {self.hop}, and may be at most the window, {self.window}")
        return self

    def named_fields(self) -> list[tuple[str, str]]:
        """Each setting that names a field, with that field."""
        single = {"label": self.label, "key": self.key, "time": self.time}
        return [
            *((setting, name) for setting, name in single.items() if name),
            *(("ignore", name) for name in self.ignore),
            *(("feature", name) for name in self.feature),
            *(("category", name) for name in self.category),
        ]

    @classmethod
    def from_options(cls, options: Mapping[str, Any], others: Collection[str] = ()) -> Self:
        """Load with a command's options as the flags. Those that are no setting are left out."""
        flags = {name: value for name, value in options.items() if name in cls.model_fields}
        return cls.load(options["config"], flags, others)

    @classmethod
    def load(
        cls, config: Path | None, flags: Mapping[str, Any], others: Collection[str] = ()
    ) -> Self:
        """Read the three sources. Raises SettingsError, naming the setting and its source.

        A flag that is None was not given. `others` are the settings of other commands, which
        may share the file.
        """
        given = {name: value for name, value in flags.items() if value is not None}
        in_file = _read_toml(config) if config else {}
        if unknown := sorted(in_file.keys() - cls.model_fields.keys() - set(others)):
            allowed = ", ".join(cls.model_fields)
            raise SettingsError(f"{config}: {unknown[0]} is not a setting; use one of {allowed}")
        from_file = {
            name: value
            for name, value in in_file.items()
            if name in cls.model_fields and not os.environ.get(_variable(name))
        }
        try:
            return cls(**(from_file | given))
        except ValidationError as error:
            places = {name: f"{name} in {config}" for name in from_file}
            places |= {name: flag(name) for name in given}
            raise SettingsError(_describe(error, places)) from None


def flag(setting: str) -> str:
    """How a setting is spelt on the command line."""
    return "--" + setting.replace("_", "-")


def _variable(setting: str) -> str:
    return _PREFIX + setting.upper()


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None
    return {name.replace("-", "_"): value for name, value in table.items()}


def _describe(error: ValidationError, places: Mapping[str, str]) -> str:
    """One line for all the faults. It leaves out the values, since one may be a secret."""
    faults = []
    for fault in error.errors():
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if not fault["loc"]:
            faults.append(problem)
            continue
        name = str(fault["loc"][0])
        if fault["type"] == "missing":
            faults.append(f"{flag(name)} (or {_variable(name)}) is required")
        else:
            faults.append(f"{places.get(name, _variable(name))}: {problem}")
    return "; ".join(faults)
