"""From LLVM IR to a function that can be called without the GIL."""

import ctypes
import threading
from functools import cache
from typing import Any

POINTER, INT = ctypes.c_void_p, ctypes.c_int64
_COMPILING = threading.Lock()


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


class Native:
    """`call` is the module's function `run`, which returns an integer. Its code lives as long as this object."""

    def __init__(self, text: str, *arguments: Any, tidy: bool = False) -> None:
        """`tidy` is for text that keeps its variables in memory. A program's text is already folded and hoisted."""
        with _COMPILING:
            llvm = _llvm()
            machine = llvm.Target.from_default_triple().create_target_machine(
                cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=1, jit=True
            )
            # A context of its own lets a discarded function give its memory back.
            module = llvm.parse_assembly(text, llvm.create_context())
            if tidy:
                passes = llvm.create_new_module_pass_manager()
                passes.add_always_inliner_pass()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address("run")
            self.call = ctypes.CFUNCTYPE(INT, *arguments)(self.address)
