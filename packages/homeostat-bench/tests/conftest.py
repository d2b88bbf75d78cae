import pytest

from support.bench import Shop
from support.containers import image  # noqa: F401
from support.home import home  # noqa: F401


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "bench")


@pytest.fixture(params=["bubblewrap", pytest.param("container", marks=pytest.mark.slow)])
def either_sandbox(request, shop):
    """Holds both sandboxes to the promise that a test checks."""
    if request.param == "container":
        shop.data["image"] = request.getfixturevalue("image")
    return request.param
