"""The settings of retraining, which `replay` and the service share."""

from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from streamclust.pipeline.channels import MAX_LABEL_CHARS
from streamclust.pipeline.settings import StreamSettings, split_at_commas

SAVED_AS = "retraining"  # within the file that `replay --save` writes

Stage: TypeAlias = Literal["shapelets", "dtw-ap", "imhive-cote"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Stages = Annotated[tuple[Stage, ...], NoDecode, BeforeValidator(split_at_commas)]


class RetrainSettings(StreamSettings):
    stages: Stages = Field(STAGES, min_length=1)
    sample_size: int = Field(600, ge=50, le=20_000)
    background: str = Field("background", min_length=1, max_length=MAX_LABEL_CHARS)
    label_delay: float = Field(300.0, ge=0)  # seconds
    retrain_labels: int = Field(8, ge=1)
    retrain_records: int | None = Field(None, ge=1)  # replay's schedule
    predict_budget: float | None = Field(None, gt=0)  # microseconds for each window
