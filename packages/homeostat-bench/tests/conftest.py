import pytest

from support.bench import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "bench")
