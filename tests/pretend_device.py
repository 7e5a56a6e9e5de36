"""A pytest plugin that gives torch a pretend accelerator. It cannot be undone, so it needs its own process.

The numbers are on the CPU. As a GPU does, it refuses mixed devices, `.numpy()` and another device's
generator, and as Apple's does, float64. `WAITS` counts the calls at which a GPU would stall.
"""

import os
from collections import Counter

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

WAITS = Counter()
_COPIES, _INDEXING = ("copy_", "_to_copy"), ("index", "index_put", "index_put_", "_index_put_impl_")


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def manual_seed_all(self, seed):
        torch.default_generator.manual_seed(seed)


# transformers takes only names that it knows. This one means nothing to torch.
backend_registration._setup_privateuseone_for_python_backend("tpu", Backend())
DEVICE = torch.device("tpu", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("The pretend device has no float64.")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        with torch.inference_mode(held.is_inference()):
            self = cls._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, op, _, args=(), kwargs=None):
        return _run(op, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def untyped_storage(self):  # safetensors looks for shared ones
        return self.held.untyped_storage()

    def data_ptr(self):
        return self.held.data_ptr()

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __repr__(self):
        return f"OnDevice({self.held})"


def _map(kind, function, tree):
    """As torch's `tree_map_only`, which would take most of the time."""
    if isinstance(tree, list | tuple):
        return type(tree)([_map(kind, function, x) for x in tree])
    if isinstance(tree, dict):
        return {name: _map(kind, function, x) for name, x in tree.items()}
    return function(tree) if isinstance(tree, kind) else tree


def _run(op, args, kwargs):
    name, here, there = op.overloadpacket.__name__, [], []
    _map(torch.Tensor, lambda x: (here if isinstance(x, OnDevice) else there).append(x), (args, kwargs))
    ends_here = kwargs["device"].type == DEVICE.type if kwargs.get("device") else bool(here)
    if not here and not ends_here:
        return op(*args, **kwargs)
    if op._can_decompose():  # in inference mode, such as `to`, come whole
        with _Factories():
            return op.decompose(*args, **kwargs)
    may_mix = name in _COPIES or (name in _INDEXING and isinstance(args[0], OnDevice))
    is_mixed = any(x.ndim or (op._schema.is_mutable and x is args[0]) for x in there)
    if here and is_mixed and not may_mix:
        raise RuntimeError(f"{op} was given tensors of two devices.")
    if kwargs.get("generator") and kwargs["generator"]._cdata not in _generators:
        raise RuntimeError(f"{op} was given the generator of another device.")
    has_mask = name in _INDEXING and any(x is not None and x.dtype == torch.bool for x in args[1])
    is_read = torch.Tag.data_dependent_output in op.tags or has_mask
    is_read |= torch.Tag.dynamic_output_shape in op.tags and name != "index"
    is_uploaded = may_mix and is_mixed and not kwargs.get("non_blocking")
    WAITS[name] += is_read or is_uploaded or (may_mix and not ends_here)
    inner, options = _map(OnDevice, lambda x: x.held, (args, kwargs))
    result = op(*inner, **options | ({"device": "cpu"} if kwargs.get("device") else {}))
    if not ends_here or result is None or (name == "copy_" and not isinstance(args[0], OnDevice)):
        return result.clone() if name == "_to_copy" else result
    return return_and_correct_aliasing(op, args, kwargs, _map(torch.Tensor, OnDevice, result))


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        return _run(op, args, kwargs or {})


# A tensor that torch makes from a list goes around the mode, through these two.
@torch.library.impl("aten::empty_strided", "privateuseone")
def _empty_strided(size, stride, dtype=None, **_):
    return OnDevice(torch.empty_strided(size, stride, dtype=dtype))


@torch.library.impl("aten::_copy_from", "privateuseone")
def _copy_from(source, target, non_blocking=False):
    WAITS["copy_"] += 1
    target.held.copy_(source)
    return target


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        self = super().__new__(cls)
        if torch.device(device).type == DEVICE.type:
            _generators[self._cdata] = self
        return self


def _gru(*args):
    """On a device, torch calls a fused cell that the CPU lacks."""
    outputs = torch.gru(*_map(OnDevice, OnDevice.cpu, args))
    return tuple(x.to(args[0].device) for x in outputs)


_generators = {}
torch.Generator = _Generator
torch.__future__.set_swap_module_params_on_conversion(True)  # a GPU, too, keeps each weight's identity
torch.autograd.set_multithreading_enabled(False)
torch._VF.gru = _gru
torch.accelerator.empty_cache = torch.accelerator.synchronize = lambda *_: None
# The mode holds for this thread alone, so transformers must load in it.
os.environ |= {"ACCELERATE_TORCH_DEVICE": str(DEVICE), "HF_DEACTIVATE_ASYNC_LOAD": "1"}
_Factories().__enter__()
