"""A step's operations as a list of calls, each writing where it wrote before: a CUDA graph for the CPU."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from preflab.errors import InputError

_REFUSAL = "A step that is recorded must not depend on its tensors' values, as {} does. Unset its period."
# With the pointwise operations, these can write into a given tensor. Others are copied there.
_TAKE_OUT = "addmm baddbmm bmm cat index_select mm mse_loss_backward mv stack sum".split()  # noqa: SIM905


class Operation(NamedTuple):
    call: Callable[[], object]
    tensors: list[Tensor]
    reads: set[int]  # storages, by address
    writes: set[int]
    makes: set[int]
    is_random: bool


def record(step: Callable[[], object]) -> list[Operation]:
    """Call `step`. Returns the operations that have its effect again."""
    with _NumbersRefused(), _Recorder() as recorder:
        step()
    return _needed(_varying(recorder.operations))


class _NumbersRefused(TorchFunctionMode):
    """These leave torch without an operation that the recorder would see."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.numpy, Tensor.tolist, Tensor.__array__):
            raise InputError(_REFUSAL.format(function.__name__))
        return function(*args, **(kwargs or {}))


class Observer(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds


class _Recorder(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.operations: list[Operation] = []

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            other_way = " Or use gather in place of an index." * (op is torch.ops.aten.index.Tensor)
            raise InputError(_REFUSAL.format(op) + other_way)
        if op is torch.ops.aten.lift_fresh.default:  # a tensor from Python's numbers starts anew each time
            op = torch.ops.aten.clone.default
        result = op(*args, **(kwargs or {}))
        # Aliases, since torch may still reshape the tensors themselves.
        args, kwargs, kept = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
        name, is_random = op.overloadpacket.__name__, torch.Tag.nondeterministic_seeded in op.tags
        given = dict(zip((x.name for x in op._schema.arguments), args, strict=False)) | kwargs
        changes = _storages([given.get(x.name) for x in op._schema.arguments if x.is_write])
        makes = _storages(kept) - (reads := _storages(given))
        if (makes or changes) and torch.Tag.inplace_view not in op.tags:  # a view follows its tensor
            args = _with_numbers_as_tensors(op, args)
            call = _writing_into(kept, op, args, kwargs) if makes else partial(op, *args, **kwargs)
            reads = set() if name.endswith("_like") or name.startswith("new_") else reads
            tensors = _tensors((given, kept))
            self.operations.append(Operation(call, tensors, reads, makes | changes, makes, is_random))
        return result


def _tensors(tree: Any) -> list[Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, Tensor) and x.numel()]


def _storages(tree: Any) -> set[int]:
    return {x.untyped_storage().data_ptr() for x in _tensors(tree)}


def _with_numbers_as_tensors(op: Any, args: Any) -> Any:
    """As in `2 * x`, where torch would make a tensor of the 2 and convert it at every call."""
    is_arithmetic = op.overloadpacket.__name__.removesuffix("_") in ("add", "sub", "mul")
    if is_arithmetic and op._overloadname == "Tensor" and getattr(args[0], "dtype", None) == torch.float32:
        return args[0], args[1] if isinstance(args[1], Tensor) else args[0].new_tensor(args[1])
    return args


def _writing_into(result: Any, op: Any, args: Any, kwargs: Any) -> Callable[[], object]:
    name = op.overloadpacket.__name__
    if name in ("_to_copy", "clone"):
        return partial(result.copy_, args[0])
    if torch.Tag.pointwise in op.tags or name in _TAKE_OUT:
        out = {"grad_input" if name.endswith("_backward") else "out": result}
        overloads = [getattr(op.overloadpacket, x) for x in op.overloadpacket.overloads()]
        for function in filter(None, [getattr(torch, name, None), *overloads]):  # the first is the quickest
            with suppress(TypeError, RuntimeError):
                (call := partial(function, *args, **kwargs, **out))()
                return call
    if isinstance(result, Tensor):
        return lambda: result.copy_(op(*args, **kwargs))

    def copy() -> None:
        for place, new in zip(tree_leaves(result), tree_leaves(op(*args, **kwargs)), strict=True):
            if place is not None:
                place.copy_(new)

    return copy


def _varying(operations: list[Operation]) -> list[Operation]:
    """Without those whose results are the same each time, and so are there already."""
    n_writers = Counter(storage for x in operations for storage in x.writes)
    constant: set[int] = set()
    for x in operations:
        if not x.is_random and x.reads <= constant and all(n_writers[storage] == 1 for storage in x.writes):
            constant |= x.makes
    return [x for x in operations if not x.writes <= constant]


def _needed(operations: list[Operation]) -> list[Operation]:
    """Those that lead to a change outside the step. A loss's own value, for one, does not."""
    made = {storage for x in operations for storage in x.makes}
    needed, wanted = [], set[int]()
    for x in reversed(operations):
        if x.is_random or x.writes - made or x.writes & wanted:
            needed.append(x)
            wanted |= x.reads
    return needed[::-1]


def reuse_memory(operations: list[Operation]) -> None:
    """A result takes the place of one that is done with, and so is likely to be in the processor's cache."""
    last_use = {storage: x for x in operations for storage in x.reads | x.writes}
    free, places = defaultdict[int, list[Any]](list), {}
    for x in operations:
        for tensor, own in [(tensor, tensor.untyped_storage()) for tensor in x.tensors]:
            if (address := own.data_ptr()) in x.makes and address not in places:
                places[address] = (free[own.nbytes()] or [own]).pop()
            if address in places:
                tensor.set_(places[address], tensor.storage_offset(), tensor.shape, tensor.stride())
        for address in sorted((x.reads | x.writes) & places.keys()):
            if last_use[address] is x:
                free[places[address].nbytes()].append(places[address])
