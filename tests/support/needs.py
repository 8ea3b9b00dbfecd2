import os

import pytest


def lacking(what):
    """Skip a test that this machine cannot run, unless `.ci/run` or the user has asked for them all."""
    if os.environ.get("FULL_SUITE"):  # not EDGEPHM_*, which the product would refuse as an unknown setting
        pytest.fail(f"FULL_SUITE is set, and this needs {what}")
    pytest.skip(f"this needs {what}")
