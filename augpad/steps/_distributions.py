"""Draws from distributions, in a fixed number of operations, as an expression has no loops."""

import functools

from ..expr._draws import MAX_COUNT
from ..expr._functions import exp, log_of_drawn, sin_cos
from ..expr._symbols import Number, clamp, maximum, sqrt, where
from ..run._script import Script

_TRIES = 4  # of which each is accepted in more than 95% of draws


def _log_of_uniform(script: Script, label: str) -> Number:
    return log_of_drawn((script.draw(label, MAX_COUNT) + 0.5) / MAX_COUNT)


def draw_normal(script: Script, radius_label: str, angle_label: str) -> Number:
    """A standard normal, by Box and Muller's method."""
    radius = sqrt(-2 * _log_of_uniform(script, radius_label))
    return radius * sin_cos(script.uniform(angle_label, 0.0, 180.0))[1]


def draw_beta(script: Script, alpha: float, label: str = "") -> Number:
    """From Beta(alpha, alpha), in closed form: Bailey's polar method gives Student's t with
    2 alpha degrees of freedom, of which this is a function. So no draw is ever rejected.
    """
    if alpha == 1:  # the default, which is uniform
        return script.uniform(f"{label}weight")
    limit = min(23 / alpha, 60)
    power = exp(maximum(_log_of_uniform(script, f"{label}radius") / alpha, -limit), limit)
    _, cos = sin_cos(script.uniform(f"{label}angle", 0.0, 180.0))
    return clamp(0.5 + 0.5 * cos * sqrt((1 - power) / (power + (1 - power) * cos * cos)), 0.0, 1.0)


def draw_dirichlet(script: Script, alpha: float, count: int) -> list[Number]:
    """Shares that sum to 1: draws from Gamma(alpha), each over their sum."""
    if alpha == 1:
        gammas = [-_log_of_uniform(script, f"share {n}") for n in range(count)]
    else:  # as logarithms, since a small alpha would round them all to 0
        logs = [_log_of_gamma(script, f"share {n}", alpha) for n in range(count)]
        greatest = functools.reduce(maximum, logs)
        gammas = [exp(maximum(each - greatest, -60), 60) for each in logs]
    total = sum(gammas)
    return [gamma / total for gamma in gammas]


def _log_of_gamma(script: Script, label: str, alpha: float) -> Number:
    """Up to an added constant. It scales a draw of Gamma(alpha + 1), by Marsaglia and Tsang."""
    shape = alpha + 2 / 3
    found: Number = 0.0
    for attempt in range(_TRIES):
        normal = draw_normal(script, f"{label} radius {attempt}", f"{label} angle {attempt}")
        root = maximum(1 + normal / sqrt(9 * shape), 1e-9)
        logarithm = 3 * log_of_drawn(root)
        bound = normal * normal / 2 + shape * (1 - root * root * root + logarithm)
        found = where(_log_of_uniform(script, f"{label} test {attempt}") < bound, logarithm, found)
    return found + _log_of_uniform(script, label) / alpha
