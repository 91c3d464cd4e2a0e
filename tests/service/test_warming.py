from types import SimpleNamespace

import numba
import pytest

from streamclust.retrain.reports import StageOutcome, StepFailed
from streamclust.service.warming import warm_up


@pytest.mark.parametrize("child_fails", [False, True])
def test_a_child_is_asked_first_and_only_for_what_is_not_compiled(child_fails):
    kernel, compiled_before_the_child = numba.njit(lambda length: length + 1), []

    def in_child(*_):
        compiled_before_the_child.append(len(kernel.signatures))
        if child_fails:
            raise StepFailed(StageOutcome.CRASHED, "killed")

    for _ in range(2):
        warm_up(SimpleNamespace(warm_up=kernel), b"", 4, in_child)
    assert compiled_before_the_child == [0]
    assert len(kernel.signatures) == 1
