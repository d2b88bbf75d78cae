"""What programs may rely on: names, the order and defaults of arguments, and the types behind attributes."""

import pytest

from support import api


@pytest.mark.parametrize("package", api.PACKAGES)
def test_every_promise_is_kept(package):
    assert api.broken(package) == []
