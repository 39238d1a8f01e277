import fuzz
import pytest

# The other modules have tests of their own.
MORE_CASES = {"fuzz_expressions": 600, "fuzz_routes": 250, "fuzz_values": 150, "fuzz_windows": 100}


@pytest.mark.parametrize("check", fuzz.CHECKS)
def test_random_cases_match_the_oracle(check, executor):
    fuzz.run(check, range(1000 if executor == "native" else 300))


@pytest.mark.parametrize("check", fuzz.other_checks())
def test_the_checks_of_other_modules_pass(check):
    fuzz.run(check, range(MORE_CASES.get(check.__module__, 20)))
