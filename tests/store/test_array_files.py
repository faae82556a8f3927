import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mihari.errors import MihariError
from mihari.store.array_files import pack_arrays, unpack_arrays

GRID = np.arange(12.0).reshape(3, 4)
ARRAYS = {
    "row after row": GRID,
    "period after period": np.asfortranarray(GRID),
    "a slice": GRID[:, 1::2],
    "unknown": GRID * np.nan,
    "zeros": GRID * 0,
    "only its first period": GRID * [1, 0, 0, 0],
    "marks": GRID % 5 == 0,
    "names": np.array(["夏", "", "a longer name"]),
    "a number": np.asarray(300),
    "no series": GRID[:0],
    "no periods": GRID[:, :0],
}


def round_trip(arrays):
    return unpack_arrays(memoryview(pack_arrays(arrays)))


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_is_read_back_as_it_was(name):
    assert_array_equal(round_trip(ARRAYS)[name], ARRAYS[name], strict=True)


def test_a_list_is_read_back_stacked_with_each_part_period_after_period():
    stacked = round_trip({"parts": [GRID * 0, GRID]})["parts"]
    assert_array_equal(stacked, [GRID * 0, GRID])
    assert stacked[1].flags.f_contiguous


def test_zeros_take_no_room():
    assert len(pack_arrays({"offset": np.zeros((1000, 200))})) < 200


def test_a_file_of_another_format_is_refused_with_what_to_do():
    with pytest.raises(MihariError, match="Clear the run from 'extract'"):
        unpack_arrays(memoryview(b"PK\x03\x04" + bytes(100)))
