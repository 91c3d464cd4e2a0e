import polars as pl
import pytest

from streamclust.pipeline import Roles
from streamclust.pipeline.settings import StreamSettings
from streamclust_connectors.messages import MessageDecoder

TABLE = pl.DataFrame({"^a$": ["p"], "^b$": [2]})
MESSAGES = {
    "json": b'{"^a$": "p", "^b$": 2}',
    "senml": b'[{"n": "^a$", "vs": "p"}, {"n": "^b$", "v": 2}]',
    "line": b"m,^a$=p ^b$=2",
    "arrow": TABLE.write_ipc_stream(None).getvalue(),
}


@pytest.mark.parametrize("kind", MESSAGES)
def test_a_field_named_like_a_regular_expression_is_a_feature(kind):
    decoder, roles = MessageDecoder(), Roles(StreamSettings())
    for _ in range(2):  # the second time, JSON has a known shape
        batch = decoder.decode([MESSAGES[kind]] * 3)
        [frame] = batch.frames
        features = roles.features(frame)
        assert (features["^a$ "].to_list(), features["^b$ "].to_list()) == (["p"] * 3, [2] * 3)


def test_it_is_kept_apart_from_a_name_that_has_the_space():
    [frame] = MessageDecoder().decode([b'{"^a$": 1, "^a$ ": 2}']).frames
    assert frame.to_dicts() == [{"^a$  ": 1, "^a$ ": 2}]
