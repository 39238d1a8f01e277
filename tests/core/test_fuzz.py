import fuzz
import pytest


@pytest.mark.parametrize("check", fuzz.CHECKS)
def test_random_cases_match_the_oracle(check, executor):
    fuzz.run(check, range(1500 if executor == "native" else 500))


def test_kernels_survive_junk_plans():
    fuzz.run(fuzz.check_junk_plans, range(5000))
