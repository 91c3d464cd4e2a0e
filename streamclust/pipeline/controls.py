"""What operators have said of a stream's models: names, pins, and whether learning is frozen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from streamclust.online import IBFsART

# Names, pins and freezes together. Every worker holds them all.
MAX_ORDERS = 100_000


class Order(NamedTuple):
    """One thing said. A value of None or False takes it back."""

    kind: Literal["name", "pin", "freeze"]
    key: str | None  # with a model for each key, whose; a freeze with none is for them all
    cluster: int | None
    value: str | bool | None


@dataclass(slots=True)
class Marks:
    """What has been said of one model."""

    names: dict[int, str] = field(default_factory=dict)
    pinned: set[int] = field(default_factory=set)
    frozen: bool = False

    @classmethod
    def of(cls, model: IBFsART) -> Self:
        return cls(model.names, model.pinned, model.frozen)

    def put_on(self, model: IBFsART) -> None:
        """Make these the model's marks, but for those of clusters that it does not have."""
        if (old := Marks.of(model)) == self:
            return
        model.frozen, alive = self.frozen, model.cluster_ids
        # New marks go on first, so that a cluster which trades one for another stays kept.
        for cluster in self.names.keys() & alive:
            model.name_cluster(cluster, self.names[cluster])
        for cluster in self.pinned & alive:
            model.pin(cluster)
        for cluster in old.names.keys() - self.names.keys():
            model.name_cluster(cluster, None)
        for cluster in old.pinned - self.pinned:
            model.unpin(cluster)

    def orders(self, key: str | None) -> Iterator[Order]:
        yield from (Order("name", key, cluster, name) for cluster, name in self.names.items())
        yield from (Order("pin", key, cluster, True) for cluster in sorted(self.pinned))
        if self.frozen:
            yield Order("freeze", key, None, True)

    def __len__(self) -> int:
        return len(self.names) + len(self.pinned) + self.frozen


class Controls:
    """The marks of each key's model, and under None those of the one model or of all keys."""

    def __init__(self) -> None:
        self._marks: dict[str | None, Marks] = {}
        self._size = 0
        self.n_names = 0
        self.frozen_keys: set[str] = set()

    @property
    def frozen(self) -> bool:
        return self[None].frozen

    def __getitem__(self, key: str | None) -> Marks:
        return self._marks.get(key) or Marks()

    def orders(self) -> Iterator[Order]:
        for key, marks in self._marks.items():
            yield from marks.orders(key)

    def take(self, order: Order) -> None:
        """Raises ValueError if it would be one too many."""
        kind, key, cluster, value = order
        marks = self[key]
        size, n_names = len(marks), len(marks.names)
        if cluster is None:
            marks.frozen = bool(value)
            if key is not None:
                (self.frozen_keys.add if value else self.frozen_keys.discard)(key)
        elif kind == "pin":
            (marks.pinned.add if value else marks.pinned.discard)(cluster)
        elif isinstance(value, str):
            marks.names[cluster] = value
        else:
            marks.names.pop(cluster, None)
        self._size += len(marks) - size
        self.n_names += len(marks.names) - n_names
        self._marks[key] = marks
        if not marks:
            del self._marks[key]
        if self._size > MAX_ORDERS:
            self.take(order._replace(value=None))
            raise ValueError(f"there are {MAX_ORDERS:,} names, pins and freezes already")
