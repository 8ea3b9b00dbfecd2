import contextlib

import pytest

from tests.support.publishing import PublishingGateway


@pytest.fixture
def start_publishing(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda broker, *count, **mqtt: stack.enter_context(
            contextlib.closing(PublishingGateway(tmp_path_factory.mktemp("gateway"), broker, *count, **mqtt))
        )
