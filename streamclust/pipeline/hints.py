"""The roles that a field can have, and the one that its name and first value suggest."""

import re
from collections.abc import Collection
from enum import StrEnum
from functools import lru_cache


class Role(StrEnum):
    """What a field is used for."""

    FEATURE = "feature"
    CATEGORY = "category"  # a feature whose numbers are names, as a port's are
    LABEL = "label"
    KEY = "key"
    TIME = "time"
    IGNORE = "ignore"

    @property
    def is_learnt(self) -> bool:
        return self in (Role.FEATURE, Role.CATEGORY)


# Patterns for a name in snake case, or for the last part of a nested one.
_LABEL = re.compile(r"(is_)?(labels?|class|target|anomaly)|class_(label|name)|ground_truth")
_BESIDE_LABEL = re.compile(
    r"(.*_)?label(_.*)?|change_?point|difficulty(_level|_score)?|(is_)?(attack|outlier)"
    r"|(attack|anomaly|class)_(cat|category|class|id|name|score|type)|target_names?"
)
_TIME = re.compile(
    r"(.*_)?(time_?stamp|date_?time|date|epoch)(_(s|ms|us|ns|utc))?|(.*_)?[a-z]+ed_at"
    r"|([a-z]+_)?ts|time_(s|sec|seconds)|((event|unix|utc|local|start|end)_)?time(_utc)?"
)
_ROW_ID = re.compile(
    r"(.*_)?(event|flow|message|msg|record|request|sample|trace|transaction)_(id|uid|uuid|guid)"
    r"|id|uid|uuid|guid|idx|index|(row|seq|sequence)(_?(id|no|num|number))?|unnamed_\d+|"
)
_PARTS_OF_A_DATE = ("year", "month", "day", "hour", "minute", "second")
_CALLER = r"(src|source|orig|client)"
_CALLED = r"(dst|dest|destination|resp|server|local|remote|peer|host|listen|net|tcp|udp)"
CALLERS_PORT = re.compile(
    rf"(.*_)?({_CALLER}_?(transport_)?port|port_{_CALLER}|sport|spt)(_no|_num|_number)?|id_orig_p"
)
PORT = re.compile(
    rf"{CALLERS_PORT.pattern}|id_resp_p"
    rf"|((.*_)?({_CALLED}_?(transport_)?port|port_{_CALLED}|ds?port|dpt)|port)(_no|_num|_number)?"
)
_ADDRESS = re.compile(
    rf"(.*_)?({_CALLER}|{_CALLED})?(ip|ipv[46]|mac|[sd]?addr|address)(_?(addr|address|src|dst))?"
    r"|id_(orig|resp)_h"
)
_CODE = re.compile(
    r"(.*_)?(proto|protocol|vlan|icmp_(type|code)|(status|error|fault|response)_code|http_status)"
    r"|(.*_)?tcp_flags(_t[sc])?|.{2,}_id"
)
_KEY = re.compile(
    rf"(device|sensor|machine|asset|node|host|station|unit|meter|pump|vehicle)(_?(id|name))?"
    rf"|{_CALLER}_?(ip|addr)|id_orig_h"
)
MAX_CLASSES = 30

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_OR_CLOCK = re.compile(
    rf"""([a-z]{{3,9}},?\ )?
    ( \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?([-/])\d\d?\3\d\d(\d\d)? | \d\d?\.\d\d?\.\d{{4}}
    | \d\d?\.?[-/\ ]{_MONTH}[-/\ ,]+\d\d(\d\d)? | {_MONTH}\ +\d\d?(st|nd|rd|th)?,?\ \d+
    | \d\d?:\d\d(:\d\d([.,]\d+)?)?(\ ?[ap]m|z)?$ | \d{{8}}t\d{{4,6}}z?
    | \d\d\.\d\d\.\d\d(?=\ \d\d?:)
    )($|[t\ ,_:]+\d)""",
    re.IGNORECASE | re.VERBOSE,
)


def suggested_role(
    name: str, first_value: float | str | None, companions: Collection[str] = ()
) -> Role:
    """`companions` are the other fields of its first record."""
    words, last_part = snake_case(name), snake_case(name.rpartition(".")[2])
    if _LABEL.fullmatch(words) or _LABEL.fullmatch(last_part):
        return Role.LABEL
    if _BESIDE_LABEL.fullmatch(words):
        return Role.IGNORE
    if _ROW_ID.fullmatch(words) and not has_fraction(first_value):
        return Role.IGNORE
    if words in _PARTS_OF_A_DATE and {"year", "month"} <= set(map(snake_case, companions)):
        return Role.IGNORE
    is_date = isinstance(first_value, str) and _DATE_OR_CLOCK.match(first_value.strip())
    if is_date or _TIME.fullmatch(words):
        return Role.TIME
    is_code = any(p.fullmatch(words) for p in (PORT, _ADDRESS, _CODE)) or last_part == "port"
    return Role.CATEGORY if is_code and not has_fraction(first_value) else Role.FEATURE


def could_be_key(name: str) -> bool:
    return bool(_KEY.fullmatch(snake_case(name)))


def could_be_class(values: Collection[float | str]) -> bool:
    """Whether these, a field's distinct values, are a few names or whole numbers."""
    return 1 < len(values) <= MAX_CLASSES and not any(map(has_fraction, values))


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|I[DP]\b)", " ", name)
    return "_".join(re.findall(r"[^\W_]+", spaced)).casefold()


def has_fraction(value: float | str | None) -> bool:
    try:
        return not float(value or 0).is_integer()
    except ValueError:
        return False
