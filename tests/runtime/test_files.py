import itertools
from pathlib import Path

import numpy as np
import pytest

from bigembed.errors import OptionError, StoreError
from bigembed.runtime import records
from bigembed.runtime.blob import BLOCK, Blob, as_bytes
from bigembed.runtime.column import Column
from bigembed.units import parse_duration, parse_size, spans


def saved(path, array):
    blob = Blob(str(path), array.nbytes)
    blob.save(as_bytes(array))
    return blob


def test_any_range_of_a_column_reads_back(tmp_path):
    random = np.random.default_rng(0)
    rows = random.integers(0, 2**31, (150_000, 5)).astype(np.int32)
    cuts = [0, 1, 70_000, 70_000 + BLOCK // 4, len(rows)]
    column = Column("int32", rows.shape, [saved(tmp_path / str(a), rows[a:b]) for a, b in itertools.pairwise(cuts)])
    for start, stop in [(0, len(rows)), (5, 5), *np.sort(random.integers(0, len(rows), (60, 2))).tolist()]:
        assert np.array_equal(column.read(start, stop), rows[start:stop])


@pytest.mark.parametrize("cause", ["missing", "truncated", "altered"])
def test_damage_is_named_and_never_read(tmp_path, cause):
    blob = saved(tmp_path / "shard", np.arange(200_000))
    path, data = Path(blob.path), bytearray(Path(blob.path).read_bytes())
    data[BLOCK + 9] ^= 1
    path.unlink() if cause == "missing" else path.write_bytes(data[:-8] if cause == "truncated" else data)
    with pytest.raises(StoreError, match=f"shard.*{cause}"):
        blob.read(np.int64, BLOCK // 8 + 100, BLOCK // 8 + 101)


def test_records_round_trip_and_refuse_objects():
    value = {"a": (1, [2.5, None, "x"]), "tuple": np.arange(6, dtype=np.int32).reshape(2, 3)}
    back = records.decode(records.encode(value, str), str)
    assert back["a"] == value["a"] and back["tuple"].dtype == np.int32 and (back["tuple"] == value["tuple"]).all()
    with pytest.raises(TypeError):
        records.encode({1, 2}, str)


def test_sizes_and_durations_as_people_type_them():
    assert [parse_size(text) for text in ("4GiB", "4 gib", "4G", "500MB", 1000)] == [2**32] * 3 + [5 * 10**8, 1000]
    assert [parse_duration(text) for text in ("5m", "30s", "1.5h", 2)] == [300, 30, 5400, 2]
    with pytest.raises(OptionError, match="4GiB"):
        parse_size("lots")


def test_spans_cover_evenly():
    for total, most in np.random.default_rng(0).integers(1, 200, (100, 2)).tolist():
        parts = spans(total, most)
        assert [at for a, b in parts for at in range(a, b)] == list(range(total))
        assert max(b - a for a, b in parts) <= most
