import numpy as np
import pytest

from glove_ooc.errors import DamagedFileError
from glove_ooc.storage.arrays import ArrayFile, write_arrays, write_flat
from glove_ooc.storage.checked_json import Format

FORMAT = Format("test", 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("write", [write_arrays, write_flat])
def test_arrays_of_any_type_come_back_from_either_kind_of_file(write, tmp_path):
    arrays = {
        "numbers": np.arange(25, dtype="<u2"),
        "keys": np.array([b"a", b"bc"], "S24"),
        "records": np.array([(1, b"x")] * 20, [("size", "<i8"), ("name", "S3")]),
        "none": np.empty(0, "<f4"),
    }
    dtypes = {name: array.dtype for name, array in arrays.items()}
    with write(tmp_path / "a.h5", FORMAT, dtypes, chunk_items=10) as writer:
        writer.header = {"note": 7}
        for name, array in arrays.items():
            writer.append(**{name: array})
    file = ArrayFile(tmp_path / "a.h5", FORMAT)
    assert file.header == {"note": 7, "version": 1}
    file.require(dtypes)
    assert all(np.array_equal(file.read(name), array) for name, array in arrays.items())


def test_any_changed_byte_or_lost_end_of_a_flat_file_is_refused(tmp_path):
    with write_flat(path := tmp_path / "a.flat", FORMAT, {"numbers": "<u2"}, chunk_items=10) as writer:
        writer.append(numbers=np.arange(25))
    whole = path.read_bytes()
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(DamagedFileError):
                ArrayFile(path, FORMAT).verify()
