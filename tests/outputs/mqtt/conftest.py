import contextlib

import pytest

from tests.support.publishing import Publishing


@pytest.fixture
def start_publishing(tmp_path_factory, monkeypatch):
    """With the waits of seconds cut to fractions."""
    for name, seconds in {"refusals._CALM": 0.1, "refusals._FIRST_WAIT": 0.5}.items():
        monkeypatch.setattr(f"edgephm.outputs.mqtt.{name}", seconds)
    monkeypatch.setattr("edgephm.broker.session._FIRST_RETRY", 0.05)
    with contextlib.ExitStack() as stack:
        yield lambda broker, *count, **mqtt: stack.enter_context(
            contextlib.closing(Publishing(tmp_path_factory.mktemp("gateway"), broker, *count, **mqtt))
        )
