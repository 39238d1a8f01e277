"""The native evaluator against Python's arithmetic, and on code that makes no sense."""

import contextlib
import math
import operator

import numpy as np

from augpad.arrays import _native
from augpad.expr import _symbols as symbols
from augpad.expr._code import Draw, compile_code
from augpad.expr._draws import Drawer, drawn
from augpad.expr._symbols import Expr, is_real
from augpad.expr._values import Values

LARGEST = 2**61
SMALL = [0, 1, 1, 2, 3, 7, 32, 100, -1, -2, -9]
VAST = [2**31, 2**32, 2**53 + 1, 2**60, LARGEST, -LARGEST, LARGEST - 1, 1518500250]
REALS = [
    0.0,
    -0.0,
    0.5,
    1.5,
    2.5,
    -0.5,
    0.1,
    1e-310,
    2.0**52 + 1,
    2.0**61,
    1e300,
    math.inf,
    math.nan,
]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv]
BINARY += [operator.mod, operator.lt, operator.le, operator.eq, symbols.minimum, symbols.maximum]
UNARY = [operator.neg, abs, symbols.real, symbols.sqrt, symbols.floor, symbols.nearest]


def integer(rng):
    return rng.choice(VAST if rng.random() < 0.06 else SMALL)


def random_expressions(rng):
    """Some draws, and expressions of them and of three inputs."""
    known, draws = list(symbols.input_symbols(0, 3)), []
    for slot in range(rng.choice([1, 2, 3, 40])):
        count = rng.choice([1, 2, 9, 2**32, integer(rng), *known[:5]])
        is_chance, alternate = rng.random() < 0.4, rng.random() < 0.1
        draw = Draw(slot, rng.randrange(2), rng.getrandbits(32), slot, is_chance, alternate)
        draws.append(drawn(draw, count))
        known += draws[-1:] * (slot < 3)
    for _ in range(rng.randint(1, 25)):
        a, kind = rng.choice(known[-8:]), rng.random()
        b = rng.choice([rng.choice(known), rng.choice(known), integer(rng), rng.choice(REALS)])
        index = rng.choice([each for each in known if not each.is_real])
        if kind < 0.6:
            with contextlib.suppress(TypeError):  # // and % of reals
                a = rng.choice(BINARY)(*rng.sample([a, b], 2))
        elif kind < 0.85:
            a = rng.choice(UNARY)(a)
        elif kind < 0.95:
            a = symbols.where(index, a, b)
        else:
            a = symbols.look_up(rng.choices(rng.choice([SMALL, REALS]), k=rng.randint(1, 4)), index)
        known += [a] * isinstance(a, Expr)
    # Only what is drawn reaches the table, so each is made to depend on a draw.
    return draws, [Expr("where", (draws[0], each, each), each.is_real) for each in known]


def random_draw_arguments(rng):
    """Inputs, words, a key, whether samples are numbered, and how many there are."""
    samples = rng.choice([1, 1, 2, 5, 33, 70])
    each = np.array([rng.getrandbits(64) - 2**63 for _ in range(samples)])
    key = tuple(rng.choice([rng.getrandbits(64), 3, each]) for _ in range(rng.randint(1, 3)))
    words = [rng.getrandbits(64) for _ in range(2)]
    return [integer(rng) for _ in range(3)], words, key, rng.random() < 0.5, samples


def overflows(outputs, values):
    """Whether Python's unbounded integers leave the evaluator's range on the way."""
    for node in symbols.operands_first(outputs):
        if node.op == "sum":
            constant, weights = node.data
            terms = [constant, *weights.values(), *(w * values(x) for x, w in weights.items())]
            if sum(map(abs, terms)) > LARGEST:
                return True
        elif not node.is_real and abs(values(node)) > LARGEST:
            return True
    return False


def same(a, b):
    """NaNs of any sign are alike, but zeros are not."""
    return list(map(repr, a)) == list(map(repr, b))


def check_expressions(rng):
    """C++, plain numbers and array operations agree, unless C++ refuses a true overflow."""
    draws, outputs = random_expressions(rng)
    inputs, *_, samples = arguments = random_draw_arguments(rng)
    in_arrays = Drawer(compile_code(draws, (), draws=True))
    in_arrays.native = None
    choices = in_arrays.draw(*arguments)
    singles = [Values(inputs, choices[:, sample : sample + 1]) for sample in range(samples)]
    try:
        code = _native.kernels.Code(*compile_code(draws + outputs, (), draws=True))
        table = code.draw(*arguments)
    except ValueError:
        assert any(overflows(draws + outputs, values) for values in singles)
        return
    np.testing.assert_array_equal(table[: len(draws)], choices)
    together = Values(inputs, choices, batched=True)
    for output, row in zip(outputs, table[len(draws) :], strict=True):
        native = row.view("f8" if is_real(output) else "i8").tolist()
        assert same(native, together(output).tolist())
        assert same(native[-2:], [values(output) for values in singles[-2:]])


def spoil(rng, numbers, junk):
    """Change, add or remove one entry of a list."""
    place, kind = rng.randrange(len(numbers) + 1), rng.random()
    if kind < 0.05:
        del numbers[place:]
    else:
        numbers[place : place + (kind < 0.95)] = [rng.choice(junk)]


JUNK = [*range(-1, 21), *VAST, 2**20 - 1, 2**20, LARGEST + 1, 2**63 - 1, -(2**63)]


def check_junk_code(rng):
    """Bad code is refused, or runs within its memory, as the sanitizers would report otherwise."""
    _, outputs = random_expressions(rng)
    inputs, words, key, numbered, samples = random_draw_arguments(rng)
    with contextlib.suppress(ValueError):
        code = compile_code(outputs, symbols.input_symbols(0, rng.randrange(2)), rng.random() < 0.9)
        for _ in range(rng.randint(1, 2)):
            spoil(rng, rng.choice([*code[:4], code.instructions, code.instructions, inputs]), JUNK)
        native = _native.kernels.Code(*code)
        native.holds(inputs)
        words, key = words[: rng.choice([2, 2, 2, 0])], key[: rng.choice([3, 3, 3, 0])]
        samples = rng.choice([samples] * 9 + [0, -1, 3, 2**62])
        assert native.draw(inputs, words, key, numbered, samples).shape[1] == samples


CHECKS = [check_expressions, check_junk_code]
