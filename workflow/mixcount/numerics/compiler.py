"""A numba pipeline that optimizes a kernel and generates its machine code once, together with all its callees.

numba does both for every function on its own, and again inside each of its callers. Here a function stays LLVM IR
until its address is requested, which happens only if Python or C can call it. Its callees then become private to it,
so the machine code that is cached is also the code that the compiling process runs.
"""

import gc
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, compiler, environment, registry, types


class KernelCompiler(compiler.Compiler):
    """Compiles a function, and every function that it calls, into a `_DeferredLibrary`."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        """Return the compilation of `func`. numba's global lock keeps other threads from seeing the changed class."""
        generator = self.state.targetctx.codegen()
        with ExitStack() as stack:
            stack.callback(setattr, generator, "__class__", type(generator))
            generator.__class__ = _DeferringCodegen
            if gc.isenabled():  # collections take up to a tenth of the time, and free little
                stack.callback(gc.enable)
                gc.disable()
            return super().compile_extra(func)


class KernelDispatcher(registry.CPUDispatcher):
    """A function that `KernelCompiler` compiles with numba's `options`."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], inline: bool = False) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=KernelCompiler)
        self._inline = inline

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Resolve a call without literal types, for each of which numba would compile the function again."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def add_overload(self, cres: Any) -> None:
        """Register a compilation. Unlike numba's option `forceinline`, `inline` is not inherited by callees."""
        if self._inline:
            cres.library.get_function(cres.fndesc.llvm_func_name).add_function_attribute("alwaysinline")
        super().add_overload(cres)


class _DeferredLibrary(codegen.JITCodeLibrary):
    """The LLVM IR of one function and its callees, which is turned into machine code on demand."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self._exported_names: set[str] = set()
        self._is_emitted = False

    def add_ir_module(self, module: Any) -> None:
        """Add `module`, and declare that the index of a `range` does not overflow.

        Otherwise LLVM often keeps numba's test for a negative array index, and cannot vectorize the loop.
        """
        for function in module.functions:
            for block in function.blocks:
                for instruction in block.instructions:
                    if instruction.opname == "add" and _is_range_field(instruction.operands[1]):
                        instruction.flags.append("nsw")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the function's own `module`, which may be copied into many callers."""
        module.data_layout = self._codegen._data_layout
        passes, builder = llvm.create_new_function_pass_manager(), self._codegen._pass_builder()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        for function in module.functions:
            if not function.is_declaration:
                passes.run(function, builder)
                if function.linkage == llvm.Linkage.external:
                    self._exported_names.add(function.name)

    def finalize(self) -> None:
        """Link the callees."""
        for library in dict.fromkeys(self._linking_libraries):
            self._reload_init.update(library._reload_init)
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        """Return the address of the function `name`, or 0 if there is none, as for a missing Python wrapper."""
        if name in self._exported_names:
            self._emit_machine_code()
        return super().get_pointer_to_function(name)

    def _get_compiled_object(self) -> bytes:
        self._emit_machine_code()
        return super()._get_compiled_object()

    def _emit_machine_code(self) -> None:
        if self._is_emitted:
            return
        self._ensure_finalized()
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._exported_names:
                function.linkage = llvm.Linkage.internal
        self._optimize_final_module()
        self._finalize_final_module()
        self._is_emitted = True
        for variable in self._final_module.global_variables:
            if callee_environment := environment.lookup_environment(variable.name):
                self._codegen.set_env(variable.name, callee_environment)


def _is_range_field(value: Any) -> bool:
    """Return whether the LLVM `value` is loaded from a field of a `range` iterator, as the step is."""
    if not (isinstance(value, ir.LoadInstr) and isinstance(address := value.operands[0], ir.GEPInstr)):
        return False
    iterator_type = registry.cpu_target.target_context.get_value_type(types.range_iter64_type)
    return getattr(address.pointer, "allocated_type", None) == iterator_type


class _DeferringCodegen(codegen.JITCPUCodegen):
    _library_class = _DeferredLibrary

    def set_env(self, env_name: str, env: Any) -> None:
        """Point a function's global variable to its Python environment, once its machine code exists."""
        if self._engine.is_symbol_defined(env_name):
            super().set_env(env_name, env)
