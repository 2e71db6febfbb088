"""All that touches Triton's private names. Each change is undone when the run ends."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from collectors.triton import language
from collectors.triton.arrays import Span, from_bfloat16, to_bfloat16
from collectors.triton.options import OPTIONS, Rejected
from collectors.triton.tape import STORES, Element, Op, OutOfBounds, accessed, finished, moved
from profiler.callers import user_line
from profiler.errors import StreamscopeError, how_to_install

VERSION = "3.9"
INSTALL = how_to_install("triton")

# Builder methods, without `create_`. Views cost nothing, and stand for their input.
_VIEWS = {"splat", "unsplat", "broadcast", "expand_dims", "reshape", "bitcast"}
_VIEWS |= {"int_to_ptr", "ptr_to_int"}
_CASTS = {"si_to_fp", "ui_to_fp", "fp_to_si", "fp_to_ui", "fp_ext", "fp_trunc", "int_cast"}
_CASTS |= {"fp_to_fp"}
_ACCESSES = {  # each one's operation, and the places of its pointers, value and mask
    "masked_load": ("load", 0, None, 1),
    "masked_store": ("store", 0, 1, 2),
    "atomic_rmw": ("atomic", 1, 2, 3),
    "atomic_cas": ("atomic", 0, 2, None),
}
# These do no work, or do it through one of the accesses.
_UNWATCHED = (
    "load", "store", "descriptor_", "make_tensor_descriptor", "atomic_load", "atomic_store",
    "atomic_poll", "get_", "print", "assert", "assume", "barrier",
)  # fmt: skip
_MOVES_BITS = {*_VIEWS, "trans", "cat", "join", "split", "select", "gather", "dot_scaled"}

_sites: dict[tuple[object, ...], int] = {}


class Host(Protocol):
    """What the hooks call in place of Triton's own launcher and benchmark."""

    default_stages: int

    def launch(
        self, kernel: Any, args: Sequence[Any], grid: Any, keywords: dict[str, Any], warmup: bool
    ) -> Any: ...
    def tune(self, tuner: Any, run: Callable[..., Any], *args: Any, **keywords: Any) -> Any: ...
    def bench(self, tuner: Any, *args: Any, config: Any, **keywords: Any) -> list[float]: ...
    def do_bench(self, *args: Any, **keywords: Any) -> Any: ...
    def driver(self) -> Any: ...


def _module(name: str) -> Any:
    return import_module(f"triton{name}")


def is_supported() -> bool:
    return str(getattr(_module(""), "__version__", "")).startswith(f"{VERSION}.")


def is_interpreting() -> bool:
    """Whether Triton was imported with its interpreter on."""
    interpreted = _module(".runtime.interpreter").InterpretedFunction
    return isinstance(_module(".language").cdiv, interpreted)


def install(host: Host) -> Callable[[], None]:
    """Returns the function that undoes it."""
    triton = _module("")
    if not is_supported():
        raise StreamscopeError(f"Triton {VERSION} is needed, not {triton.__version__}. {INSTALL}")
    interpreter = _module(".runtime.interpreter")
    patches, tuner = interpreter._LangPatchScope(), triton.runtime.autotuner.Autotuner
    tuned_run, configure = tuner.run, triton.Config.__init__

    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        return host.launch(kernel, args, grid, keywords, warmup)

    def compiled_run(kernel: Any, *args: Any, **keywords: Any) -> None:
        raise StreamscopeError(
            f"{kernel.__name__} was defined for a real card. Import Triton inside the `record` "
            "block, or set TRITON_INTERPRET=1 before importing it."
        )

    def config(self: Any, kwargs: dict[str, Any], *args: Any, **more: Any) -> None:
        """The vendors' Config also takes their options as keywords."""
        own = {*inspect.signature(configure).parameters}
        theirs = {name: more.pop(name) for name in list(more) if name in OPTIONS.keys() - own}
        stages = {"num_stages": host.default_stages} if len(args) < 2 else {}
        configure(self, {**kwargs, **theirs}, *args, **stages | more)

    for owner, name, replacement in (
        (interpreter.InterpretedFunction, "run", run),
        # Triton's own patches the language again at each call, slowly and for good.
        (interpreter.InterpretedFunction, "__call__", lambda f, *a, **k: f.rewrite()(*a, **k)),
        (triton.runtime.JITFunction, "run", compiled_run),
        (tuner, "run", lambda self, *a, **k: host.tune(self, tuned_run, *a, **k)),
        (tuner, "_bench", lambda self, *a, **k: host.bench(self, *a, **k)),
        (triton.Config, "__init__", config),
        (triton.runtime.driver, "_active", host.driver()),
        (triton.testing, "do_bench", host.do_bench),
    ):
        patches.set_attr(owner, name, replacement)
    libdevice = _module(".language.extra.libdevice")
    for name in language.LIBDEVICE:
        patches.set_attr(libdevice, name, partial(_library_call, name))
    return lambda: patches.restore()


def _library_call(name: str, *args: Any) -> Any:
    interpreter, tl = _module(".runtime.interpreter"), _module(".language")
    given = [interpreter.interpreter_semantic.to_tensor(each) for each in args]
    widest = max(given, key=lambda each: (each.handle.data.size, each.type.is_block()))
    handle = interpreter.interpreter_builder.library_call(name, *(each.handle for each in given))
    return tl.tensor(
        handle,
        widest.type.with_element_ty(handle.dtype) if widest.type.is_block() else handle.dtype,
    )


def source(kernel: Any) -> str:
    """The text by which mcTriton knows a kernel."""
    return str(_module(".runtime.jit").JITFunction(kernel).src)


def constants(kernel: Any) -> list[str]:
    """The names of its `tl.constexpr` parameters."""
    executor = _module(".runtime.interpreter").GridExecutor(kernel.fn, kernel.arg_names, None)
    return list(executor.constexprs)


@contextmanager
def programs(
    kernel: Any,
    arguments: Mapping[str, Any],
    grid: Sequence[int],
    known: Sequence[Span],
    undone: bool,
) -> Iterator[Callable[[Sequence[int]], list[Op]]]:
    """Gives a function that runs one program and returns its tape. `undone` undoes its stores."""
    interpreter, tl = _module(".runtime.interpreter"), _module(".language")
    builder, function = interpreter.interpreter_builder, kernel.rewrite()
    patches = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    watcher, before = _Watcher(interpreter, function.__code__, known, undone), dict(vars(builder))
    try:
        watcher.attach(patches)
        for name, replacement in language.additions(tl).items():
            patches.set_attr(tl, name, replacement)
        patches.set_attr(tl.tensor, "T", property(lambda self: tl.trans(self)))
        fixed = constants(kernel)
        given = {
            name: value if name in fixed else _converted(interpreter, name, value, known)
            for name, value in arguments.items()
        }
        builder.set_grid_dim(*grid)

        def run(program: Sequence[int]) -> list[Op]:
            watcher.ops = []
            builder.set_grid_idx(*program)
            function(**given)
            return finished(watcher.ops)

        with np.errstate(all="ignore"):  # a card says nothing of its masked lanes either
            yield run
    finally:
        patches.restore()
        builder.__dict__ = before  # Triton's restore leaves each method behind as an attribute
        for span in reversed(known):
            span.restore()


def _converted(interpreter: Any, name: str, value: Any, known: Sequence[Span]) -> Any:
    if isinstance(value, float):
        return interpreter.interpreter_semantic.to_tensor(value)
    if isinstance(value, list | dict | set):
        raise Rejected(f"`{name}` is a {type(value).__name__}. Give a NumPy array or a tensor.")
    found = interpreter._implicit_cvt(value)
    if hasattr(value, "data_ptr"):
        found.handle.origin = next(span for span in known if span.name == name)
    return found


@cache
def _element(name: str, bits: int) -> Element:
    return Element(name, max(bits // 8, 1))


def _element_of(handle: Any) -> Element:
    if handle.data.dtype == bool:  # a comparison's handle keeps its inputs' type
        return _element("int1", 8)
    kind = handle.dtype.scalar
    return _element("int32", 32) if kind.is_ptr() else _element(kind.name, kind.primitive_bitwidth)


def _op_of(handle: Any) -> Op | None:
    return getattr(handle, "op", None)


class _Watcher:
    """Gives each handle the `op` that made it, and each pointer the array that is its `origin`."""

    def __init__(self, interpreter: Any, code: Any, known: Sequence[Span], undone: bool) -> None:
        self.interpreter, self.code, self.known, self.undone = interpreter, code, known, undone
        self.handle, self.tl = interpreter.TensorHandle, _module(".language")
        self.ops: list[Op] = []
        self.is_inside = False  # only the outermost call is an operation

    def attach(self, patches: Any) -> None:
        builder = self.interpreter.interpreter_builder
        patches.set_attr(builder, "options", replace(builder.options, sanitize_overflow=False))
        for method in dir(builder):
            name = method.removeprefix("create_")
            if name != method and not name.startswith(_UNWATCHED):
                watch = self._access if name in _ACCESSES else self._compute
                patches.set_attr(builder, method, partial(watch, name, getattr(builder, method)))
        patches.set_attr(builder, "library_call", self._library_call)
        for kind, name in (
            (self.interpreter.ReduceOps, "reduce"),
            (self.interpreter.ScanOps, "scan"),
        ):
            patches.set_attr(kind, "apply_impl", self._reduction(name, kind.apply_impl))

    def _add(self, name: str, made: Any, inputs: Sequence[Any], **figures: Any) -> Op:
        frame, path = sys._getframe(2), []
        while frame.f_back and frame.f_code is not self.code:
            path.append((id(frame.f_code), frame.f_lasti))
            frame = frame.f_back
        site = _sites.setdefault((name, self.code, frame.f_lasti, *path), len(_sites))
        ops = [_op_of(each) for each in inputs]
        is_data = name in ("load", "atomic") or any(op and op.is_data for op in ops)
        given = _element_of(inputs[0]) if inputs else None
        op = Op(
            name,
            site,
            user_line(),
            made.data.shape,
            _element_of(made),
            ops,
            is_data,
            given,
            **figures,
        )
        self.ops.append(op)
        return op

    def _outermost(self, call: Callable[[], Any]) -> Any:
        self.is_inside = True
        try:
            return call()
        finally:
            self.is_inside = False

    def _compute(self, name: str, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        call = partial(self._exactly, name, method, args, keywords)
        if self.is_inside:
            return call()
        made = self._outermost(call)
        inputs = [each for each in args if isinstance(each, self.handle)]
        first = made[0] if isinstance(made, tuple) else made
        if name in _VIEWS or (name in _CASTS and first.dtype == inputs[0].dtype):
            op = _op_of(inputs[0])
        elif name.startswith("dot"):
            operands = [inputs[0], args[3 if name == "dot_scaled" else 1], inputs[-1]]
            op = self._add(
                "dot", first, operands, operations=first.data.size * inputs[0].data.shape[-1]
            )
        else:
            values = [*inputs[1:], inputs[0]] if name == "select" else inputs
            op = self._add(
                "cast" if name in _CASTS else name, first, values, operations=first.data.size
            )
        for each in made if isinstance(made, tuple) else [made]:
            each.op = op
        if name == "addptr" or name in _VIEWS - {"ptr_to_int"} or name == "trans":
            first.origin = getattr(inputs[0], "origin", None)
        return made

    def _exactly(
        self, name: str, method: Callable[..., Any], args: Sequence[Any], keywords: Any
    ) -> Any:
        """The interpreter would do bfloat16's arithmetic on its bits, as integers."""
        narrow = self.tl.bfloat16
        is_narrow = [isinstance(each, self.handle) and each.dtype.scalar == narrow for each in args]
        if name in _CASTS and args[1].scalar == narrow:
            wide = self._exactly(name, method, (args[0], self.tl.float32, *args[2:]), keywords)
            return self.handle(to_bfloat16(wide.data), narrow)
        if not any(is_narrow) or name in _MOVES_BITS:
            return method(*args, **keywords)
        widened = [
            self._widened(each) if wide else each
            for each, wide in zip(args, is_narrow, strict=True)
        ]
        if name in _CASTS and args[1].scalar == self.tl.float32:
            return widened[0]
        made = method(*widened, **keywords)
        is_final = name in (*_CASTS, "dot") or made.data.dtype == bool
        return made if is_final else self.handle(to_bfloat16(made.data), narrow)

    def _widened(self, handle: Any) -> Any:
        return self.handle(from_bfloat16(handle.data), self.tl.float32)

    def _library_call(self, name: str, *handles: Any) -> Any:
        def call(*given: Any) -> Any:
            found = language.LIBDEVICE[name](*(each.data for each in given))
            if found.dtype == bool:
                return self.handle(found, self.tl.int1)
            return self.handle(found.astype(given[0].data.dtype), given[0].dtype)

        return self._compute(name, call, *handles)

    def _access(self, name: str, method: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        kind, *places = _ACCESSES[name]
        pointers, value, mask = (None if at is None else args[at] for at in places)
        assert pointers is not None
        shape = pointers.data.shape
        active = np.ones(shape, bool) if mask is None else np.broadcast_to(mask.data, shape)
        width, line = max(pointers.get_element_ty().primitive_bitwidth // 8, 1), user_line()
        span = accessed(
            pointers.data, active, width, getattr(pointers, "origin", None), self.known, line
        )
        size, bursts = moved(pointers.data, active, width)
        if span and kind in STORES:
            if not span.is_writable:
                raise OutOfBounds(
                    f"{line}: `{line.code}` writes to `{span.name}`, which is read-only."
                )
            span.stored += size
            if self.undone:
                span.remember()
        elif span:
            span.loaded += size
        made = method(*args, **keywords)
        addresses = tuple(op for each in (pointers, mask) if (op := _op_of(each)) and op.is_data)
        moving = (made, []) if value is None else (value, [value])
        op = self._add(kind, *moving, bytes=size, burst_bytes=bursts, addresses=addresses)
        if made is not None:
            made.op = op
        return made

    def _reduction(self, kind: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def apply(reduction: Any, tensors: Sequence[Any]) -> Any:
            if self.is_inside:
                return method(reduction, tensors)
            tl, first = self.tl, tensors[0]
            is_narrow = len(tensors) == 1 and first.dtype == tl.bfloat16
            wide = is_narrow and tl.tensor(
                self._widened(first.handle), first.type.with_element_ty(tl.float32)
            )
            made = self._outermost(partial(method, reduction, (wide,) if is_narrow else tensors))
            results = list(made) if isinstance(made, list | tuple) else [made]
            if is_narrow:
                results[0] = self._outermost(lambda: results[0].to(tl.bfloat16))
            combine = reduction.combine_fn.fn
            is_standard = combine.__module__.startswith("triton.")
            how = next(
                (w for w in ("sum", "max", "min") if is_standard and w in combine.__name__),
                combine.__name__,
            )
            handles = [each.handle for each in tensors]
            op = self._add(
                f"{kind} {how}", results[0].handle, handles, operations=first.handle.data.size
            )
            for each in results:
                each.handle.op = op
            return results

        return apply
