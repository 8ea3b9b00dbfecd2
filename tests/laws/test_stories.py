"""The quick form of benchmarks/laws.py."""

import pytest

from benchmarks.laws import breach_in

# The long run found a fault in each of these.
ONCE_BROKEN = [43, 154, 195, 422, 531, 1061, 1249, 1926, 2187, 3145, 3545, 3833, 4950, 5105, 5370, 6147, 6498]
ONCE_BROKEN += [8079, 10554, 11457, 12271, 12513, 15582, 15919, 16262, 17641]


@pytest.mark.parametrize("first", range(0, 120, 10))
def test_no_story_breaks_a_law(first):
    assert [breach for seed in range(first, first + 10) if (breach := breach_in(seed))] == []


@pytest.mark.parametrize("seed", ONCE_BROKEN)
def test_a_story_that_once_broke_a_law(seed):
    assert breach_in(seed) is None
