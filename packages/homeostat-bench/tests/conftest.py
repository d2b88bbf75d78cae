import pytest

from support.bench import Shop
from support.home import home  # noqa: F401


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "bench")
