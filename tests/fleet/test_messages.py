import re

import msgspec
import pytest

from edgephm.errors import InputError
from edgephm.fleet.messages import decode
from edgephm.records.summary import Summary
from tests.support.gassing import arcing, healthy


def test_a_time_with_no_zone_is_refused_wherever_it_is_in_a_summary(gateway):
    gateway.hourly(healthy(30) + arcing(30))
    whole = msgspec.json.encode(gateway.status().summary)
    zones = [found.start() for found in re.finditer(rb'(?<=\d)Z"', whole)]
    assert decode(whole, Summary).gassing
    assert len(zones) > 10
    for at in zones:
        with pytest.raises(InputError, match="has no zone"):
            decode(whole[:at] + whole[at + 1 :], Summary)
