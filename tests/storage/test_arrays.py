import numpy as np
import pytest

from glove_ooc.storage.arrays import ArrayFile, write_arrays
from glove_ooc.storage.checked_json import Format

FORMAT = Format("test", 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("listed", [False, True])
def test_arrays_of_any_type_come_back_whether_or_not_the_header_lists_them(listed, tmp_path):
    arrays = {
        "numbers": np.arange(25, dtype="<u2"),
        "keys": np.array([b"a", b"bc"], "S24"),
        "records": np.array([(1, b"x")] * 20, [("size", "<i8"), ("name", "S3")]),
        "none": np.empty(0, "<f4"),
    }
    dtypes = {name: array.dtype for name, array in arrays.items()}
    with write_arrays(tmp_path / "a.h5", FORMAT, dtypes, chunk_items=10, listed=listed) as writer:
        writer.header = {"note": 7}
        for name, array in arrays.items():
            writer.append(**{name: array})
    file = ArrayFile(tmp_path / "a.h5", FORMAT)
    assert file.header == {"note": 7, "version": 1}
    file.require(dtypes)
    assert all(np.array_equal(file.read(name), array) for name, array in arrays.items())
