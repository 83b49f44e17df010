"""Count the kernels, memory traffic and loops in the text of a compiled XLA program."""

import math
import re
from typing import NamedTuple

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}
_BLOCK = re.compile(r"^(ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_LINE = re.compile(r"\s*(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z\-]*)\((.*?)\)(?:, (.*))?$")
_NAME = re.compile(r"%([\w.\-]+)")
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")


class Counts(NamedTuple):
    """The work between two decisions of the host. A loop of known length is counted in full."""

    kernels: int = 0
    bytes: int = 0
    """Each kernel reads its operands and writes its result once; of a slice, only the slice."""
    branches: int = 0
    """The host waits for the device before each. Both arms are counted."""
    loops: tuple["Counts", ...] = ()
    """One turn of each loop whose end the host must ask the device about."""

    def plus(self, other, times=1):
        sums = (a + times * b for a, b in zip(self[:3], other[:3], strict=True))
        return Counts(*sums, self.loops + other.loops)


class _Line(NamedTuple):
    bytes: int
    operation: str
    operands: list[str]
    attributes: str


def count(text):
    """The counts of a whole program, from `compiled.as_text()`."""
    blocks = {name: _lines(body) for _, name, body in _BLOCK.findall(text)}

    def walk(block):
        counts = Counts()
        for line in block.values():
            called = [blocks[name] for name in _NAME.findall(line.attributes) if name in blocks]
            if line.operation in ("while", "call", "conditional"):
                inner = Counts(branches=int(line.operation == "conditional"))
                for part in called:
                    inner = inner.plus(walk(part))
                known = re.search(r'known_trip_count":\{"n":"(\d+)"', line.attributes)
                if line.operation == "while" and not known:
                    inner = Counts(loops=(inner,))
                counts = counts.plus(inner, int(known[1]) if known else 1)
            elif line.operation == "fusion":
                counts = counts.plus(Counts(1, _traffic(called[0])))
            elif line.operation not in _FREE:
                alone = {
                    name: _Line(block[name].bytes, "parameter", [], "") for name in line.operands
                }
                counts = counts.plus(Counts(1, _traffic(alone | {"": line})))
        return counts

    return walk(blocks[re.search(r"^ENTRY %(\S+)", text, re.MULTILINE)[1]])


def _lines(body):
    matches = (match.groups("") for match in map(_LINE.match, body.splitlines()) if match)
    return {
        name: _Line(_bytes(shape), operation, _NAME.findall(operands), attributes)
        for name, shape, operation, operands, attributes in matches
    }


def _bytes(shape):
    return sum(
        math.prod(int(size) for size in sizes.split(",") if size) * int(bits or 8) // 8
        for bits, sizes in _ARRAY.findall(shape)
    )


def _traffic(kernel):
    """The bytes that one kernel reads and writes. Its last line is its result."""
    readers = {name: [] for name in kernel}
    for name, line in kernel.items():
        for position, operand in enumerate(line.operands):
            readers[operand].append((name, position))

    def updates_in_place(name):
        return kernel[name].operation == "dynamic-update-slice" and all(
            kernel[reader].operation in _FREE for reader, _ in readers[name]
        )

    def read(name):
        def by(reader, position):
            operation = kernel[reader].operation
            if operation == "bitcast":
                return read(reader) if readers[reader] else kernel[name].bytes
            if position == 0 and operation in ("slice", "dynamic-slice"):
                return kernel[reader].bytes
            return 0 if position == 0 and updates_in_place(reader) else kernel[name].bytes

        return min(sum(by(*reader) for reader in readers[name]), kernel[name].bytes)

    def written(name):
        line = kernel[name]
        if line.operation in ("tuple", "bitcast"):
            return sum(map(written, line.operands))
        return kernel[line.operands[1]].bytes if updates_in_place(name) else line.bytes

    parameters = (name for name, line in kernel.items() if line.operation == "parameter")
    return sum(map(read, parameters)) + written(list(kernel)[-1])
