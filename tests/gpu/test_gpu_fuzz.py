"""A short slice of `make fuzz-gpu`."""

import gpu_fuzz
import pytest


@pytest.mark.parametrize("first", [0, 20])
def test_random_routes_agree_with_the_host(first, gpu):
    assert gpu_fuzz.run(gpu, range(first, first + 20)) > 10
