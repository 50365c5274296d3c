"""What Numba calls each of labkit's symbols, and Numba's own form of a labkit kernel."""

import ast
import copy
from collections.abc import Callable
from functools import cache, reduce
from importlib import import_module
from types import CellType, FunctionType
from typing import Any

import numba
from numba import cuda
from numba.cuda.decorators import jit  # `labkit run` replaces `cuda.jit`, but not this

from labkit.language import cuda as our_cuda
from labkit.language.buffers import AnyLayout
from labkit.language.definition import Definition
from labkit.language.dispatcher import Dispatcher
from labkit.language.source import BYTECODE
from labkit.language.symbols import CUDA, Symbol
from labkit.language.types import Signature, is_type, numba_type_for

TYPES = {  # types and their classes alone, since a signature in a student's notebook is evaluated
    name: value
    for name, value in vars(numba.types).items()
    if issubclass(value if isinstance(value, type) else type(value), numba.types.Type)
}


def in_numba(value: Any) -> Any:
    """Numba's object for one of labkit's names. Other values stay as they are."""
    if value is our_cuda:
        return cuda
    if is_type(value):
        return numba_type_for(value)
    if isinstance(value, Dispatcher):
        return _dispatcher_for(value)
    if not isinstance(value, Symbol):
        return value
    if value.__module__ == CUDA:
        return reduce(getattr, value.__qualname__.split("."), cuda)
    lowerings = import_module(value.__module__.replace(".language.", ".gpu.lowerings."))
    return getattr(lowerings, value.__name__)


def type_in_kernels(value: Any) -> Any:
    """The type that Numba gives one of labkit's names when a kernel uses it."""
    from numba.cuda.descriptor import cuda_target

    theirs = in_numba(value)
    if is_type(theirs):  # a function for the CPU may use it too
        return numba.typeof(theirs)
    cuda_target.typing_context.refresh()  # a lowering may have been imported just now
    cuda_target.target_context.refresh()
    return cuda_target.typing_context.resolve_value_type(theirs)


def type_of(argument: Any) -> Any:
    """Numba's type of a kernel's argument. A type stands for itself."""
    if is_type(argument):
        return numba_type_for(argument)
    if isinstance(argument, AnyLayout):
        arrays = [type_of(array).copy(layout="A") for array in argument]
        return numba.types.BaseTuple.from_types(arrays, AnyLayout)
    return numba.typeof(argument)


def function_of(definition: Definition, lineinfo: bool = False) -> FunctionType:
    """A fresh function, which sees the definition's names as Numba's objects."""

    @cache
    def device_function(callee: Definition) -> Any:
        options = {key: callee.options[key] for key in {"fastmath", "inline"} & {*callee.options}}
        return jit(device=True, lineinfo=lineinfo, **options)(_define(callee, known_as))

    def known_as(value: Any) -> Any:
        return device_function(value) if isinstance(value, Definition) else in_numba(value)

    return _define(definition, known_as)


def _define(definition: Definition, known_as: Callable[[Any], Any]) -> FunctionType:
    """With no decorators, defaults or annotations, defining the function runs no code."""
    namespace = {name: known_as(value) for name, value in definition.names.items()}
    namespace["__name__"] = "labkit_kernel"
    tree = copy.deepcopy(definition.tree)
    if code := definition.bytecode:
        cells = tuple(CellType(namespace[name]) for name in code.co_freevars)
        namespace[BYTECODE] = jit(inline=True)(FunctionType(code, namespace, closure=cells))
        del tree.body[-2]  # the list of names
    tree.decorator_list, tree.returns, tree.args.defaults = [], None, []
    tree.args.kw_defaults = [None] * len(tree.args.kwonlyargs)
    for node in ast.walk(tree.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    scope: dict[str, Any] = {}
    exec(compile(ast.Module([tree], []), definition.filename, "exec"), namespace, scope)
    function = scope[definition.name]
    function.__defaults__ = definition.defaults or None
    return function


def _dispatcher_for(kernel: Dispatcher) -> Any:
    """What Numba's `@cuda.jit` would have made of the same function."""
    if "_in_numba" not in vars(kernel):
        signatures = [_signature_for(each) for each in kernel.declared]
        given = signatures[0] if len(signatures) == 1 else signatures or None
        vars(kernel)["_in_numba"] = jit(given, **kernel.targetoptions)(kernel.py_func)
    return vars(kernel)["_in_numba"]


def _signature_for(signature: Signature) -> Any:
    args = tuple(map(numba_type_for, signature.args))
    if signature.return_type is None:
        return args
    return numba_type_for(signature.return_type)(*args)
