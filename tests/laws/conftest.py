import contextlib

import pytest

from tests.health.rig import START
from tests.support.gateway import Gateway


@pytest.fixture
def gateway(tmp_path):
    """Its clock starts on day 0."""
    with contextlib.closing(Gateway(tmp_path, START, keep_readings="30d")) as running:
        yield running
