"""Why a worker stops rather than carry on."""

from streamclust_connectors.errors import ExpectedError

RESTORE_OR_RESET = "Use `streamclust state import` with a backup, or `streamclust state reset`"


class TopicError(ExpectedError):
    """A topic is missing, or is set up in a way that would lose or mix up data."""

    exit_code = 3


class StateError(ExpectedError):
    """The stored state cannot be used as it is. The message says what to do."""

    exit_code = 4


class ModelError(ExpectedError):
    """A classifier is missing, or cannot be published or served."""

    exit_code = 4
