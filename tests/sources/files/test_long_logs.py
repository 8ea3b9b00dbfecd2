"""History is sorted on a temporary file, in runs."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.errors import InputError
from edgephm.sources.files import grid, open_log, sorting

START = 1_700_000_000


def shorten(monkeypatch, run):
    monkeypatch.setattr(grid, "CHUNK_CELLS", run)
    for name in ("RUN", "_IN_MEMORY_BYTES"):
        monkeypatch.setattr(sorting, name, run)
    monkeypatch.setattr(sorting, "_LEAST_READ", 2)


@given(
    st.lists(st.tuples(st.sampled_from("AB"), st.integers(0, 30), st.booleans()), min_size=1, max_size=60),
    st.integers(1, 20),
)
def test_rows_in_any_order_come_back_as_a_sort_in_memory_gives_them(save, read, rows, run):
    text = "transformer,time,origin,h2,ch4\n" + "".join(
        f"{name},{START + hour * 3600},{('monitor', 'lab')[odd]},{index},{f'E{index}' if odd else 1}\n"
        for index, (name, hour, odd) in enumerate(rows)
    )
    as_written = read(text).readings
    with pytest.MonkeyPatch.context() as monkeypatch:
        shorten(monkeypatch, run)
        with open_log(save(text)) as log:
            assert log.readings.keys() == {name for name, _, _ in rows}
            for name, readings in log.readings.items():
                own = [reading for reading in as_written if reading.transformer == name]
                own = sorted(own[::-1] if own[0].time > own[-1].time else own, key=lambda reading: reading.time)
                assert repr(list(readings)) == repr(list(readings)) == repr(own)
                assert (len(readings), readings.first_time, readings.last_time) == (len(own), own[0].time, own[-1].time)
                assert readings.origins == sorted({reading.origin for reading in own})


@pytest.mark.parametrize("stride", [1, -1, 7919], ids=["oldest first", "newest first", "unsorted"])
def test_memory_does_not_grow_with_the_log(save, monkeypatch, stride):
    shorten(monkeypatch, 2000)

    def peak(count):
        path = save("time,h2\n" + "".join(f"{START + index * stride % count * 60},1\n" for index in range(count)))
        tracemalloc.start()
        with open_log(path) as log:
            assert sum(1 for _ in log.readings["file"]) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    monkeypatch.setattr("edgephm.sources.files.grid._SAMPLE_BYTES", 1000)
    peak(20_000)  # fills the caches of dates
    assert peak(20_000) < 1.5 * peak(4000)


def test_no_room_to_sort_in_is_a_clear_error(log, monkeypatch, tmp_path):
    shorten(monkeypatch, 1)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(InputError, match=r"cannot be sorted in .*missing: No such file.*set TMPDIR"):
        log("time,h2\n2026-03-01,1\n")
