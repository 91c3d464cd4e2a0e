import shutil
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("format_*.zip"))


@pytest.fixture(scope="session", params=ARCHIVES, ids=lambda archive: archive.stem)
def stored(request, tmp_path_factory):
    """A folder of what one released format wrote."""
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"))
    return folder
