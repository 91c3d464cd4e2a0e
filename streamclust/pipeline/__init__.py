"""From a batch of records to a result for each. Knows nothing of Kafka or files."""

from streamclust.pipeline.hints import Role
from streamclust.pipeline.keyed import ModelStore
from streamclust.pipeline.pipeline import Pipeline
from streamclust.pipeline.results import Results, encode_results, result_objects
from streamclust.pipeline.roles import Roles
from streamclust.pipeline.settings import SettingsError, StreamSettings

__all__ = [
    "ModelStore",
    "Pipeline",
    "Results",
    "Role",
    "Roles",
    "SettingsError",
    "StreamSettings",
    "encode_results",
    "result_objects",
]
