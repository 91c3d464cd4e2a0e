"""The control topic: what operators say of clusters. It is compacted, and its values are JSON.

A key is `KIND/SUBJECT`. Readers pass over the kinds that they do not know.
"""

from typing import Annotated

import msgspec

from streamclust.pipeline.channels import MAX_LABEL_CHARS
from streamclust.retrain.labels import ClusterId
from streamclust.service.link import Link

_NAME = b"name/"


class _Name(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_LABEL_CHARS)]


def name_cluster(link: Link, cluster: ClusterId, name: str | None) -> None:
    """No name takes the name away."""
    key, number = cluster
    subject = f"{number}" if key is None else f"{number}/{key}"
    value = None if name is None else msgspec.json.encode(_Name(name))
    link.send(link.topics.control, [_NAME + subject.encode()], [value])


def apply_control(key: bytes | None, value: bytes | None, names: dict[ClusterId, str]) -> None:
    """Raises ValueError for a message that is malformed."""
    if not key or not key.startswith(_NAME):
        return
    number, has_key, owner = key.removeprefix(_NAME).decode().partition("/")
    cluster = owner if has_key else None, int(number)
    if value is None:
        names.pop(cluster, None)
    else:
        names[cluster] = msgspec.json.decode(value, type=_Name).name
