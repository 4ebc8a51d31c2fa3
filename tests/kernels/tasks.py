"""The tests of one ARM guest, on every kernel. `make test-kernels` runs this."""

import pytest

from integration.test_linux import *  # noqa: F401, F403
from stock import KERNELS


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request):
    return KERNELS[request.param]
