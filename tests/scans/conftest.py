import itertools

import pytest

from model.scans.read import read_scan
from tests.scans.exports.packing import as_upload


@pytest.fixture
def read(tmp_path):
    """Reads {name: content} as one upload."""
    uploads = itertools.count()
    return lambda files, **options: read_scan(
        as_upload(files, tmp_path / f"upload{next(uploads)}"), **options
    )
