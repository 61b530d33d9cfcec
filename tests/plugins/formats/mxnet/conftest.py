import gzip
import json

import pytest
from samples import RECORDED


@pytest.fixture(scope="session")
def recorded():
    return json.loads(gzip.decompress((RECORDED / "results.json.gz").read_bytes()))
