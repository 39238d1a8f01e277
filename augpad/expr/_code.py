"""Expressions as a list of instructions, which is what C++ and a traced graph can hold."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ._operations import LARGEST, OPERATIONS
from ._symbols import Expr, Number, is_constant, is_real, operands_first

_OPCODES = ("constant", "input", "choice", "draw", "look_up", *OPERATIONS)
_OPCODE_OF = {name: opcode for opcode, name in enumerate(_OPCODES)}
_ARITY = {"where": 3, "real": 1, "sqrt": 1, "floor": 1, "nearest": 1}


class Draw(NamedTuple):
    """A uniform integer below a count. Or a chance: 1 if an integer below 2**32 is below that."""

    slot: int  # its row in the table of choices
    source: int  # which of the call's words it comes from
    salt: int
    position: int
    is_chance: bool = False
    alternate: bool = False  # the key's first part only switches the outcome, by its parity
    unkeyed: "Draw | None" = None  # what is drawn in its place in a call without a key


_DRAW_WIDTH = len(Draw._fields) - 1  # in code, `unkeyed` is a row of its own


class Code(NamedTuple):
    """Instruction i writes register i. Each is an opcode, whether it works on reals, and a, b, c.

    These name registers, but for: a constant's bits, an input's index and a choice's slot in a; a
    draw's index in b, and in c its index without a key; and a table's first register and length in
    b and c. All the lists are flat.
    """

    instructions: list[int]
    draws: list[int]  # the integer fields of each `Draw`
    guards: list[int]  # registers that must not be 0, and as ~register those that must
    outputs: list[int]
    operations: Sequence[str] = _OPCODES  # what each opcode stands for


def compile_code(outputs: Sequence[Number], guards: Sequence[Number], draws: bool) -> Code:
    """With `draws` the code makes its draws, and without it reads them from a table of choices."""
    compiler = _Compiler(draws)
    conditions = list(map(_without_negation, guards))
    for node in operands_first(
        [*[node for node, _ in conditions], *outputs], () if draws else _DRAWS
    ):
        compiler.registers[node] = compiler.compile(node)
    guarded = list({compiler.register(node) ^ -is_negated: 0 for node, is_negated in conditions})
    results = list(map(compiler.register, outputs))
    return Code(compiler.instructions, compiler.draws, guarded, results)


def _without_negation(condition: Number) -> tuple[Number, bool]:
    is_negated = False
    while isinstance(condition, Expr) and condition.op == "equal":
        if is_real(condition.operands[1]) or not is_constant(condition.operands[1], 0):
            break
        condition, is_negated = condition.operands[0], not is_negated
    return condition, is_negated


class _Draws:
    def __contains__(self, node: Expr) -> bool:
        return node.op == "draw"


_DRAWS = _Draws()  # a choice is read, so its count is not needed


class _Compiler:
    def __init__(self, makes_draws: bool) -> None:
        self.makes_draws = makes_draws
        self.instructions: list[int] = []
        self.draws: list[int] = []
        self.registers: dict[Expr, int] = {}
        self._emitted: dict[tuple[int, ...], int] = {}

    def emit(self, op: str, on_reals: bool, a: int, b: int = 0, c: int = 0) -> int:
        instruction = _OPCODE_OF[op], int(on_reals), a, b, c
        if instruction not in self._emitted:
            self._emitted[instruction] = len(self.instructions) // 5
            self.instructions += instruction
        return self._emitted[instruction]

    def register(self, number: Number) -> int:
        if not isinstance(number, Expr):
            return self.emit("constant", is_real(number), _bits(number))
        if number.op == "draw" and not self.makes_draws:
            return self.emit("choice", False, number.data.slot)
        return self.registers[number]

    def _add_draw(self, draw: Draw) -> int:
        self.draws += [int(field) for field in draw[:_DRAW_WIDTH]]  # type: ignore[arg-type]
        return len(self.draws) // _DRAW_WIDTH - 1

    def compile(self, node: Expr) -> int:
        operands = list(map(self.register, node.operands))
        if node.op == "input":
            return self.emit("input", node.is_real, node.data)
        if node.op == "draw":
            keyed = self._add_draw(node.data)
            unkeyed = self._add_draw(node.data.unkeyed) if node.data.unkeyed else keyed
            return self.emit("draw", False, operands[0], keyed, unkeyed)
        if node.op == "look_up":
            first = len(self.instructions) // 5
            for entry in node.data:  # one after another, so none is shared
                self.instructions += _OPCODE_OF["constant"], int(node.is_real), _bits(entry), 0, 0
            return self.emit("look_up", node.is_real, operands[0], first, len(node.data))
        if node.op != "sum":
            return self.emit(node.op, is_real(node.operands[-1]), *operands)
        constant, weights = node.data
        total = self.register(constant) if constant else None
        for term, weight in zip(operands, weights.values(), strict=True):
            if weight == -1 and total is not None:
                total = self.emit("subtract", False, total, term)
                continue
            if weight != 1:
                term = self.emit("multiply", False, term, self.register(weight))
            total = term if total is None else self.emit("add", False, total, term)
        assert total is not None  # a sum has a term
        return total


def _bits(number: float) -> int:
    if isinstance(number, float):
        return int(struct.unpack("q", struct.pack("d", number))[0])
    if abs(number) > LARGEST:
        raise ValueError(f"A size or position of {number} is too big: the limit is 2**61.")
    return int(number)


def without_key(code: Code) -> Code:
    """The code that makes its unkeyed draws, whatever key it is given."""
    instructions: list[int] = []
    for opcode, on_reals, a, b, c in _rows(code.instructions, 5):
        instructions += opcode, on_reals, a, c if _OPCODES[opcode] == "draw" else b, c
    return code._replace(instructions=instructions)


def draws_of(code: Code) -> list[Draw]:
    """The draws that it makes with a key, in the order of its instructions."""
    rows = list(_rows(code.draws, _DRAW_WIDTH))
    return [
        Draw(*rows[b])  # type: ignore[arg-type]
        for opcode, _, _, b, _ in _rows(code.instructions, 5)
        if _OPCODES[opcode] == "draw"
    ]


def outputs_of(code: Code) -> list[Number]:
    """The expressions again, of code that makes its draws."""
    registers: list[Number] = []
    draws = iter(draws_of(code))
    for opcode, on_reals, a, b, c in _rows(code.instructions, 5):
        op = _OPCODES[opcode]
        if op == "constant":
            registers.append(struct.unpack("d", struct.pack("q", a))[0] if on_reals else a)
        elif op == "input":
            registers.append(Expr(op, (), bool(on_reals), a))
        elif op in ("draw", "look_up"):
            data = next(draws) if op == "draw" else registers[b : b + c]
            registers.append(Expr(op, [registers[a]], data=data))
        else:
            registers.append(Expr(op, [registers[x] for x in (a, b, c)[: _ARITY.get(op, 2)]]))
    return [registers[register] for register in code.outputs]


def _rows(values: list[int], width: int) -> Iterator[list[int]]:
    return (values[at : at + width] for at in range(0, len(values), width))
