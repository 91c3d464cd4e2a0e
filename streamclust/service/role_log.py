"""Says which role each field has been given, so that none is chosen or changed in silence."""

import logging

from streamclust.observe import phrases
from streamclust.pipeline import Role, Roles

_LISTED_FIELDS = 50

log = logging.getLogger(__name__)


class RoleLog:
    def __init__(self) -> None:
        self._told: set[tuple[str, Role]] = set()

    def tell(self, roles: Roles) -> None:
        """Log the roles that have not been logged before."""
        news = [pair for pair in roles.known.items() if pair not in self._told]
        self._told.update(news)
        parts = []
        for role in Role:
            if fields := [phrases.text(name) for name, its_role in news if its_role == role]:
                parts.append(f"{role}: {phrases.listed(fields, _LISTED_FIELDS)}")
        if parts:
            log.info("roles of fields: %s", "; ".join(parts))
