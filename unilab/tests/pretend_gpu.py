"""A pretend `cuda:0` with real values, for a machine with no GPU.

    with pretend_gpu.installed() as gpu: ...
    python pretend_gpu.py train task=go1_walk_flat backend=mjwarp    # the `unilab` command on it

Tensors stay in the CPU's memory, and a mark on a storage says that it is on the GPU. As CUDA does,
the device raises where tensors of two devices meet. It counts operations, launches of graphs and
waits for the device. It has no streams, kernels or timing, and Genesis and `torch.compile` do not
run on it.
"""

import collections
import contextlib
import importlib.util
import os
import sys
import types
from multiprocessing.reduction import ForkingPickler
from unittest import mock

import torch
from torch import Tensor
from torch.multiprocessing.reductions import reduce_tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

GPU = torch.device("cuda", 0)
MEMORY = 80 * 2**30

_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_TAKES_CPU_SCALARS = {"fill_", "masked_fill", "masked_fill_", "index_fill_", "where", *_INDEXING}
_WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "_unique2"}
_ANSWERS = {"device": GPU, "is_cuda": True, "is_cpu": False}


class Counts:
    """What the host has asked of the device since `clear`."""

    def __init__(self):
        self.waits = collections.Counter()
        """By operation, file and line."""
        self.capturing = None
        self.clear()

    def clear(self):
        self.operations = 0
        """Eager Torch operations on the device's tensors, views among them."""
        self.launches = 0
        """Of Warp's graphs and of CUDA graphs."""
        self.waits.clear()

    @contextlib.contextmanager
    def as_one_launch(self):
        operations, launches = self.operations, self.launches
        yield
        self.operations, self.launches = operations, launches + 1

    def wait(self, what):
        frame = sys._getframe()
        while frame.f_back and any(s in frame.f_code.co_filename for s in (__file__, "/torch/")):
            frame = frame.f_back
        if self.capturing is not None:
            raise RuntimeError(f"'{what}' is not permitted when a stream is capturing")
        self.waits[what, f"{frame.f_code.co_filename}:{frame.f_lineno}"] += 1


counts = Counts()


def _storage(x):
    with torch._C.DisableTorchFunction():
        plain = type(x) in (Tensor, torch.nn.Parameter) and torch._C._has_storage(x)
        return x.untyped_storage() if plain else types.SimpleNamespace()


def on_gpu(x):
    return getattr(_storage(x), "on_gpu", False)


def mark(x, value=True):
    _storage(x).on_gpu = value
    return x


def _tensors(tree):
    if isinstance(tree, list | tuple):
        return [x for item in tree for x in _tensors(item)]
    return [tree] if isinstance(tree, Tensor) else []


def _is_gpu(device):
    return isinstance(device, int) or str(device).startswith("cuda")


class _Operations(TorchDispatchMode):
    """Hands marks on from inputs to results, and raises where CUDA would."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs = _tensors((args, *kwargs.values()))
        places = list(map(on_gpu, inputs))
        name = func.overloadpacket.__name__
        may_cross = name in ("copy_", "_foreach_copy_")
        if any(places):
            counts.operations += 1
            if not may_cross:
                self._check(func, name, args, kwargs, inputs, places)
            elif not all(places):
                counts.wait(name)
        result = func(*args, **kwargs)
        if any(places) and not may_cross:
            for x in _tensors(result):
                mark(x)
        if counts.capturing is not None:
            counts.capturing.add(func, args, kwargs, result)
        return result

    @staticmethod
    def _check(func, name, args, kwargs, inputs, places):
        indices = _tensors(args[1]) if name in _INDEXING and on_gpu(args[0]) else []
        for x, is_there in zip(inputs, places, strict=True):
            if is_there or any(x is index for index in indices):
                continue
            written = _tensors(args[0] if name.endswith("_") else kwargs.get("out"))
            takes_scalars = torch.Tag.pointwise in func.tags or name in _TAKES_CPU_SCALARS
            if x.ndim or not (takes_scalars or "foreach" in name) or any(x is y for y in written):
                raise RuntimeError(
                    f"Expected all tensors to be on the same device, but {func} got cuda:0 and cpu"
                )
        if name in _WAITING or any(x.dtype == torch.bool or not on_gpu(x) for x in indices):
            counts.wait(name)


def _move(x, gpu, dtype=None, copy=False, **rest):
    crosses = gpu != on_gpu(x)
    if crosses:
        counts.wait("to_device" if gpu else "to_host")
    y = x.to(dtype=dtype or x.dtype, copy=copy or crosses, **rest)
    if crosses and y.requires_grad:
        y.register_hook(lambda grad: mark(grad.clone(), not gpu))
    return mark(y, gpu)


class _Functions(TorchFunctionMode):
    """Turns `device="cuda"` into a mark, and answers `.device`."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        x = args[0] if args else None
        if name == "__get__":
            attribute = getattr(func.__self__, "__name__", "")
            return _ANSWERS[attribute] if attribute in _ANSWERS and on_gpu(x) else func(*args)
        if name in ("numpy", "__array__") and on_gpu(x) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu()")
        if name == "tolist" and on_gpu(x):
            counts.wait(name)
        if name in ("__reduce_ex__", "__deepcopy__") and on_gpu(x):
            host = mark(x.detach().clone(), False).requires_grad_(x.requires_grad)
            return (mark, (host,)) if name == "__reduce_ex__" else mark(host)
        if func in (Tensor.cpu, Tensor.cuda):
            return _move(x, func is Tensor.cuda)
        if func is Tensor.to and type(x) in (Tensor, torch.nn.Parameter):
            copy = kwargs.pop("copy", False)
            device, dtype, _, layout = torch._C._nn._parse_to(*args[1:], **kwargs)
            like = next(iter(_tensors(args[1:2])), x if device is None else None)
            gpu = _is_gpu(device) if like is None else on_gpu(like)
            if device is None or device.type != "meta":
                return _move(x, gpu, dtype, copy, memory_format=layout or torch.preserve_format)
        if func in (torch.device, torch._C._nn._parse_to):
            return func(*args, **kwargs)
        return self._make(func, name, x, args, kwargs)

    @staticmethod
    def _make(func, name, first, args, kwargs):
        device = kwargs.get("device")
        if device is None and name in ("new_tensor", "tensor", "as_tensor") and on_gpu(first):
            device = GPU
        gpu = device is not None and _is_gpu(device)
        if gpu:
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        result = func(*args, **kwargs)
        if device is not None and isinstance(result, Tensor):
            if name in ("as_tensor", "asarray"):  # It may share the memory of its input.
                result = _move(result, gpu)
            elif gpu and name in ("tensor", "new_tensor"):
                counts.wait("to_device")
            elif gpu and not on_gpu(result):
                counts.operations += 1
            mark(result, gpu)
        generator = kwargs.get("generator")
        if generator is not None and _is_gpu(generator.device) != on_gpu(result):
            raise RuntimeError(f"{name} got a generator on '{generator.device}', the wrong device")
        return result


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        self = super().__new__(cls)
        self._device = GPU if _is_gpu(device) else torch.device("cpu")
        return self

    def __init__(self, device="cpu"):
        pass

    device = property(lambda self: self._device)


class _CudaGraph:
    """Repeats operations on the same memory, with the numbers that they had when captured.

    Capturing does the work, which it does not on CUDA. So the first replay is left out.
    """

    def __init__(self):
        self._operations, self._replays = [], 0

    def register_generator_state(self, generator):
        pass

    def add(self, func, args, kwargs, result):
        if func.namespace == "aten" and not func.is_view:
            self._operations.append((func, args, kwargs, _tensors(result)))

    def replay(self):
        self._replays += 1
        plain = torch.utils._python_dispatch._disable_current_modes()
        with counts.as_one_launch(), plain, torch._C.DisableTorchFunction(), torch.no_grad():
            for func, args, kwargs, results in self._operations if self._replays > 1 else ():
                for kept, new in zip(results, _tensors(func(*args, **kwargs)), strict=False):
                    if kept is not new:
                        kept.data.copy_(new)


@contextlib.contextmanager
def _capturing(graph, stream=None):
    counts.capturing = graph
    try:
        yield
    finally:
        counts.capturing = None


def _grouped(*args, group=torch.optim.Optimizer._group_tensors_by_device_and_dtype, **kwargs):
    """An optimizer asks C++ for its tensors' devices, which knows nothing of marks."""
    groups = group(*args, **kwargs).items()
    return {(found[0][0][0].device, dtype): found for (_, dtype), found in groups}


def _rebuild(gpu, func, args):
    return mark(func(*args), gpu)


def _share(x):
    """Stands for CUDA's handles between processes."""
    with torch._C.DisableTorchFunction():
        return _rebuild, (on_gpu(x), *reduce_tensor(x))


def _cuda(gpus):
    stream = types.SimpleNamespace(
        synchronize=lambda: counts.wait("synchronize"),
        wait_stream=lambda other: None,
        cuda_stream=0,
        device=GPU,
    )
    card = types.SimpleNamespace(total_memory=MEMORY, uuid=os.getpid(), name="Pretend", major=9)
    return {
        "is_available": lambda: True,
        "is_bf16_supported": lambda including_emulation=True: True,
        "device_count": lambda: gpus,
        "current_device": lambda: 0,
        "set_device": lambda device: None,
        "device": lambda device: contextlib.nullcontext(),
        "synchronize": lambda device=None: counts.wait("synchronize"),
        "mem_get_info": lambda device=None: (MEMORY, MEMORY),
        "Stream": lambda device=None: stream,
        "stream": lambda stream: contextlib.nullcontext(),
        "current_stream": lambda device=None: stream,
        "default_stream": lambda device=None: stream,
        "CUDAGraph": _CudaGraph,
        "graph": _capturing,
        "is_current_stream_capturing": lambda: counts.capturing is not None,
        "get_device_properties": lambda device=None: card,
        "get_device_name": lambda device=None: card.name,
        # One stream of random numbers serves both devices.
        "default_generators": (torch.default_generator,),
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
    }


def _warp():
    """Warp runs on its CPU, and its memory counts as the GPU's."""
    import warp as wp

    to_torch, launch = wp.to_torch, wp.capture_launch

    def capture_launch(*args, **kwargs):
        with counts.as_one_launch():
            launch(*args, **kwargs)

    return mock.patch.multiple(
        wp,
        to_torch=lambda *args, **kwargs: mark(to_torch(*args, **kwargs)),
        capture_launch=capture_launch,
        device_from_torch=lambda device: wp.get_device("cpu"),
        get_cuda_device_count=torch.cuda.device_count,
        is_conditional_graph_supported=lambda: True,
    )


def _one_graph():
    """Warp cannot capture Torch's work on a CPU, so that is repeated and counted as one launch."""
    from unisim.backend.families.warp.graphs import Graphs

    def capture(self, work):
        return counts.as_one_launch()(work)

    return mock.patch.object(Graphs, "capture", capture)


@contextlib.contextmanager
def installed(gpus=1, warp=True):
    """Gives the `Counts`. With several `gpus`, only the first can be used."""
    # These look for CUDA as they are imported.
    import tensordict  # noqa: F401
    import torch._dynamo

    from unilab.distributed import child

    folder = os.path.dirname(__file__)  # noqa: PTH120
    in_child = f"import pretend_gpu; kept = pretend_gpu.installed({gpus}, {warp}); kept.__enter__()"
    start = child._START.replace("; from ", f"; sys.path.append({folder!r}); {in_child}; from ", 1)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **_cuda(gpus)))
        stack.enter_context(mock.patch.object(torch, "Generator", _Generator))
        by_device = {"_group_tensors_by_device_and_dtype": staticmethod(_grouped)}
        stack.enter_context(mock.patch.multiple(torch.optim.Optimizer, **by_device))
        stack.enter_context(mock.patch.dict(ForkingPickler._extra_reducers, {Tensor: _share}))
        stack.enter_context(mock.patch.object(child, "_START", start))
        if warp and importlib.util.find_spec("warp"):
            stack.enter_context(_warp())
            stack.enter_context(_one_graph())
        stack.enter_context(_Operations())
        stack.enter_context(_Functions())
        counts.clear()
        yield counts


def collector_in_process():
    """A class to stand in for FlashSAC's `CollectorProcess`, which takes seconds to start."""
    from unilab.training.collection.collector_process import SharedCollector

    class Collector(SharedCollector):
        def share(self, name, layout, device):
            tensors = {k: torch.zeros(s, dtype=t, device=device) for k, (s, t) in layout.items()}
            setattr(self, name, tensors)
            return tensors

        def start(self, method, *args):
            getattr(self, method)(*args)

        def wait(self):
            pass

    return Collector


if __name__ == "__main__":
    import pretend_gpu  # Under the name by which a child process finds it.

    from unilab.cli import main

    with pretend_gpu.installed():
        sys.exit(main())
