import random

from glove_ooc.native.utf8 import first_bad
from tests.helpers.text_twin import random_bytes


def test_the_first_bad_byte_is_where_python_stops_decoding():
    rng = random.Random(1)
    for data in (random_bytes(rng) for _ in range(500)):
        try:
            expected = data.replace(b"\0", b"\xff").decode() and None
        except UnicodeDecodeError as error:
            expected = error.start
        assert first_bad(data) == (None if expected == "" else expected)
