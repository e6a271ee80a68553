"""A numba pipeline that does each piece of work once.

By itself, numba optimises every function and makes machine code of it, and then does both again
inside each of its callers. Here a kernel that another kernel calls is only translated to LLVM IR,
and the kernel that Python calls is optimised once, as a whole.
"""

import functools
from collections.abc import Callable
from inspect import iscode
from typing import Any

from llvmlite import binding as llvm
from numba.core import compiler, ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.core.typing.templates import AbstractTemplate
from numba.core.untyped_passes import InlineClosureLikes

_PYTHON_ENTRY = "_ZN7cpython"  # how the name of the function that Python calls begins


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """Compiles a kernel that Python calls."""

    def define_pipelines(self) -> list[Any]:
        """Return numba's own passes, with `_Lowering` in place of its lowering."""
        state = self.state
        state.typingctx = _TYPING
        if state.library is None:
            state.library = _Whole(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        [passes] = super().define_pipelines()
        passes.passes = [(_Lowering if p is NativeLowering else p, n) for p, n in passes.passes]
        if not any(map(iscode, state.func_id.code.co_consts)):  # it has no closure to look for
            passes.passes = [each for each in passes.passes if each[0] is not InlineClosureLikes]
        passes.finalize()
        return [passes]


def import_compiler() -> None:
    """Import the parts of numba that only compiling needs."""
    cpu_target.target_context.refresh()


def callee_type(function: Callable[..., Any]) -> Any:
    """Return the numba type by which other kernels call `function`."""
    template = type(function.__name__, (_Call,), {"key": staticmethod(function), "parts": {}})
    return types.Function(template)


class _Typing:
    """numba's typing context, which tries every template for each operator, with a memory."""

    def __init__(self) -> None:
        self._signatures: dict[tuple[Any, ...], Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, *arguments, *dict(keywords).items()
        if key not in self._signatures:
            context = cpu_target.typing_context
            self._signatures[key] = context.resolve_function_type(function, arguments, keywords)
        return self._signatures[key]


class _Operator(types.Function):
    """The type of an operator, with the same memory. Lowering asks for each signature again."""

    def __init__(self, original: Any) -> None:
        super().__init__(original.templates)
        self._impl_keys = original._impl_keys
        self._signatures: dict[tuple[Any, ...], Any] = {}

    def get_call_type(self, _: Any, arguments: Any, keywords: Any) -> Any:
        if (key := (*arguments, *dict(keywords).items())) not in self._signatures:
            context = cpu_target.typing_context
            self._signatures[key] = super().get_call_type(context, arguments, keywords)
        return self._signatures[key]


class _LoweringTyping(_Typing):
    def resolve_value_type(self, value: Any) -> Any:
        kind = cpu_target.typing_context.resolve_value_type(value)
        return _operator(kind) if getattr(value, "__module__", None) == "_operator" else kind


_TYPING, _LOWERING_TYPING = _Typing(), _LoweringTyping()
_operator = functools.cache(_Operator)


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """The LLVM IR of one kernel, without that of its callees."""

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # the whole's passes do the rest

    def _get_module_for_linking(self) -> Any:
        return self._final_module


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    _optimize_functions = _Part._optimize_functions
    _linking_libraries: list[Any]

    def finalize(self) -> None:
        callees = list(dict.fromkeys(self._linking_libraries))
        for each in callees:  # it grows meanwhile
            if isinstance(each, _Part):
                callees += [x for x in dict.fromkeys(each._linking_libraries) if x not in callees]
        # One of numba's own functions is linked only if a call to it is there already.
        self._linking_libraries = sorted(callees, key=lambda each: not isinstance(each, _Part))
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name.startswith(_PYTHON_ENTRY)):
                function.linkage = llvm.Linkage.internal  # so that one call is enough to inline it
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # Unrolling takes a tenth of a first start, and gains the kernels little.
        options.loop_vectorization, options.loop_unrolling = True, False
        options.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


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


class _Lower(Lower):  # type: ignore[misc]
    """Writes no instructions to delete a variable that has no reference to give up."""

    def delvar(self, name: str) -> None:
        context = self.context
        if context.enable_nrt and _holds_memory(context, self.typeof(name)):
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    """Counts no references in a kernel that only borrows its arrays, since each count is atomic."""

    _name = "physio_stream_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> Any:
        context = state.targetctx = state.targetctx.subtarget(typing_context=_LOWERING_TYPING)
        is_returned = not state.flags.no_cpython_wrapper and _holds_memory(
            context, state.return_type
        )
        statements = (each for block in state.func_ir.blocks.values() for each in block.body)
        if not (is_returned or any(_may_allocate(state, each) for each in statements)):
            state.targetctx = context.subtarget(enable_nrt=False)
        return super().run_pass(state)


_VIEWS = {"cast", "exhaust_iter", "getiter", "iternext", "pair_first", "pair_second", "build_tuple"}


def _may_allocate(state: Any, statement: Any) -> bool:
    value, kinds, context = getattr(statement, "value", None), state.typemap, state.targetctx
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):  # an overlapping source is copied
        return _holds_memory(context, kinds[statement.value.name])
    if not isinstance(value, ir.Expr) or not _holds_memory(context, kinds[statement.target.name]):
        return False
    if value.op in ("getitem", "static_getitem"):
        index = value.index if value.op == "getitem" else value.index_var
        return index is not None and _holds_memory(context, kinds[index.name])
    if value.op == "getattr":
        return False
    if value.op == "call":
        template: Any = getattr(kinds[value.func.name], "templates", (object,))[0]
        if issubclass(template, _Call):
            return bool(template.parts[state.calltypes[value].args].target_context.enable_nrt)
    return value.op not in _VIEWS


def _holds_memory(context: Any, kind: Any) -> bool:
    return bool(context.data_model_manager[kind].contains_nrt_meminfo())
