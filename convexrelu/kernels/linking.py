"""Compile a kernel and its steps as one module.

Numba optimises and emits each function, and then does so again inside every caller. For kernels made of
many small steps that triples the time to compile. Here a step is only translated; the kernel that links
it is optimised once. This leans on numba's internals, which is why its version is capped.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from .references import mark_constant


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only enough to shrink the module before it is linked."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())


class _StepLibrary(_Library):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            mark_constant(function, self._codegen.target_data)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # so an inlined step is not emitted as well
                function.linkage = llvm.Linkage.internal
        # Our loops are short and vectorised by hand. Higher levels compile for longer, and run no faster.
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class StepCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        state = self.state
        state.library = _StepLibrary(state.targetctx.codegen(), "step")
        # A step's entry point is never called; numba only wants a distinct built-in to file it under.
        state.targetctx = state.targetctx.subtarget(get_executable=lambda *_: object().__sizeof__)


class KernelCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
