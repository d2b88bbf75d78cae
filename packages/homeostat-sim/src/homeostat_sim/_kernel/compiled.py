"""The native back end. Kernels are kept in memory, by structure."""

import ctypes
import threading
from functools import cache, lru_cache
from typing import Any

from homeostat_sim._kernel.kernel import Floats, Memory, Recorder
from homeostat_sim._kernel.module import module_text
from homeostat_sim._program.program import Program

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int64
_SIGNATURE = ctypes.CFUNCTYPE(_INT, *[_POINTER] * 4, _INT, _INT, _POINTER, _INT, _INT, _POINTER, *[_INT] * 4)
_COMPILING = threading.Lock()


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


class Compiled:
    def __init__(self, program: Program, width: int) -> None:
        text, self.slots = module_text(program, width)
        with _COMPILING:
            llvm = _llvm()
            machine = llvm.Target.from_default_triple().create_target_machine(
                cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=1, jit=True
            )
            # The lowering has done the folding and hoisting, so no IR passes are run. A context of its own
            # lets an evicted kernel give its memory back.
            module = llvm.parse_assembly(text, llvm.create_context())
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self._run = _SIGNATURE(self._engine.get_function_address("run"))

    def __call__(self, memory: Memory, feeds: Floats, origin: int, start: int, stop: int, recorder: Recorder) -> int:
        out, every = recorder.out, recorder.every
        row = max(0, -(-start // every))
        return int(
            self._run(
                memory.slots.ctypes.data,
                memory.heap.ctypes.data,
                memory.rings.ctypes.data,
                feeds.ctypes.data + 8 * (start - origin),
                start,
                stop,
                recorder.slots.ctypes.data,
                len(recorder.slots),
                len(out),
                out.ctypes.data + 8 * (row - recorder.first),
                out.strides[1] // 8,
                out.strides[0] // 8,
                row * every if out.size else stop,
                every,
            )
        )


@lru_cache(maxsize=64)
def compiled(program: Program, width: int) -> Compiled:
    return Compiled(program, width)
