"""LLVM's types for a vector of lanes. One lane is a plain scalar."""

import struct
from collections.abc import Callable

INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor"}

Let = Callable[[str], str]  # emits an expression, and returns the name of its value


class Types:
    def __init__(self, width: int) -> None:
        self.width = width
        self.real, self.flag = (t if width == 1 else f"<{width} x {t}>" for t in ("double", "i1"))
        self.cell = f"[{width} x double]"  # one slot of memory
        self.suffix = "f64" if width == 1 else f"v{width}f64"
        self.true = self.splat("i1", "true")

    def splat(self, element: str, text: str) -> str:
        return text if self.width == 1 else f"<{', '.join([f'{element} {text}'] * self.width)}>"

    def number(self, value: float) -> str:
        return self.splat("double", "0x" + struct.pack(">d", value).hex())

    def intrinsics(self) -> list[str]:
        return [f"declare {self.real} @llvm.{name}.{self.suffix}({self.real})" for name in INTRINSICS.values()]

    def gather(self, let: Let, scalar: Callable[[int], str]) -> str:
        """The vector that has `scalar(lane)` in each lane."""
        if self.width == 1:
            return scalar(0)
        vector = "poison"
        for lane in range(self.width):
            vector = let(f"insertelement {self.real} {vector}, double {scalar(lane)}, i32 {lane}")
        return vector

    def any(self, let: Let, flags: str) -> str:
        if self.width == 1:
            return flags
        return let(f"icmp ne i{self.width} {let(f'bitcast {self.flag} {flags} to i{self.width}')}, 0")
