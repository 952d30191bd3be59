import pytest

from tests.helpers.shops import Shop


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    """Models of the same lines under each preset, without the lines' last items."""
    return {
        preset: Shop(tmp_path_factory.mktemp(preset), preset, hold_out=1)
        for preset in ("sessions", "baskets")
    }


@pytest.fixture
def shop(shops):
    return shops["sessions"]
