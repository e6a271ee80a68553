"""A numba pipeline that does each piece of work once.

By itself, numba optimises every function and makes machine code of it, and then does both again
inside each of its callers. Here a kernel that another kernel calls is only translated to LLVM IR,
and the kernel that Python calls is optimised once, as a whole.
"""

from collections.abc import Callable
from typing import Any

from numba.core import compiler, ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.registry import cpu_target
from numba.core.typed_passes import NoPythonSupportedFeatureValidation
from numba.core.typing.templates import AbstractTemplate


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """Compiles a kernel that Python calls."""

    def define_pipelines(self) -> list[Any]:
        """Return numba's own passes, with `_SkipCounting` before the lowering."""
        state = self.state
        if state.library is None:
            state.library = _Whole(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        [passes] = super().define_pipelines()
        passes.add_pass_after(_SkipCounting, NoPythonSupportedFeatureValidation)
        passes.finalize()
        return [passes]


def callee_type(function: Callable[..., Any]) -> Any:
    """Return the numba type by which other kernels call `function`."""
    template = type(function.__name__, (_Call,), {"key": staticmethod(function), "parts": {}})
    return types.Function(template)


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # the module's passes do the rest


class _Part(_Whole):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Call(AbstractTemplate):  # type: ignore[misc]
    """Types a call from one kernel to another. Literals get no version of their own."""

    metadata = {"target": "cpu"}  # noqa: RUF012
    prefer_literal = False
    parts: dict[tuple[Any, ...], Any]

    def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if keywords:
            return None
        if arguments not in self.parts:
            self.parts[arguments] = self._translate(arguments)
        return self.parts[arguments].signature

    def get_impl_key(self, signature: Any) -> Any:
        return self.parts[signature.args].library

    def _translate(self, arguments: tuple[Any, ...]) -> Any:
        context, flags = cpu_target.target_context, compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, "error_model": "numpy"})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Part(context.codegen(), self.key.__qualname__)
        pipeline = Compiler(self.context, context, library, arguments, None, flags, {})
        part = pipeline.compile_extra(self.key)

        def call(caller: Any, builder: Any, signature: Any, values: Any) -> Any:
            caller.add_linking_libs([library])
            result = caller.call_internal(builder, part.fndesc, signature, values)
            if caller.enable_nrt and not part.target_context.enable_nrt:
                caller.nrt.incref(builder, signature.return_type, result)
            return result

        context.insert_func_defn([(call, library, part.signature.args)])
        return part


@register_pass(mutates_CFG=False, analysis_only=True)
class _SkipCounting(FunctionPass):  # type: ignore[misc]
    """Counts no references in a kernel that only borrows its arrays, since each count is atomic."""

    _name = "physio_stream_skip_counting"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        is_returned = not state.flags.no_cpython_wrapper and _holds_memory(state, state.return_type)
        statements = (each for block in state.func_ir.blocks.values() for each in block.body)
        if not (is_returned or any(_may_allocate(state, each) for each in statements)):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return False


_VIEWS = {"cast", "exhaust_iter", "getiter", "iternext", "pair_first", "pair_second", "build_tuple"}


def _may_allocate(state: Any, statement: Any) -> bool:
    value, kinds = getattr(statement, "value", None), state.typemap
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):  # an overlapping source is copied
        return _holds_memory(state, kinds[statement.value.name])
    if not isinstance(value, ir.Expr) or not _holds_memory(state, kinds[statement.target.name]):
        return False
    if value.op in ("getitem", "static_getitem"):
        index = value.index if value.op == "getitem" else value.index_var
        return index is not None and _holds_memory(state, kinds[index.name])
    if value.op == "getattr":
        return False
    if value.op == "call":
        template: Any = getattr(kinds[value.func.name], "templates", (object,))[0]
        if issubclass(template, _Call):
            return bool(template.parts[state.calltypes[value].args].target_context.enable_nrt)
    return value.op not in _VIEWS


def _holds_memory(state: Any, kind: Any) -> bool:
    return bool(state.targetctx.data_model_manager[kind].contains_nrt_meminfo())
