"""The fault campaign, cut down to one fault of each kind."""

from benchmarks.kafka import faults
from tests.kafka_fixtures import require


def test_no_kind_of_fault_loses_doubles_or_hangs(tmp_path):
    require("java", "mvn")
    summary = faults.run(tmp_path, faults=16, records=50_000, seed=1)

    assert (summary["lost"], summary["doubled"], summary["wrong"]) == (0, 0, 0)
    assert summary["kinds"] == 16
    assert summary["records"] >= 50_000
    assert summary["rejects"] == 6
