"""Each framework behind one face, so that the same tests run on all that are installed."""

import functools
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import restride


def need(module, gpu=False):
    if gpu and not restride.device_count():
        pytest.skip("needs a GPU")
    module = pytest.importorskip(module)
    if gpu and module.__name__ == "torch" and not module.cuda.is_available():
        pytest.skip("needs PyTorch for a GPU")
    return module


def run_python(program):
    """Fails unless a new interpreter runs the program and ends quietly."""
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, check=False, timeout=50)
    assert (done.returncode, done.stderr.decode()) == (0, "")


class NumPy:
    writable = flips = True

    def __init__(self, module="numpy", gpu=False):
        self.lib, self.gpu = need(module, gpu), gpu

    def put(self, values):
        return self.lib.array(values)

    def get(self, array):
        return array.get() if self.gpu else array

    def take(self, array):
        return self.lib.from_dlpack(array)


class Torch(NumPy):
    flips = False

    def __init__(self, device, pinned=False):
        super().__init__("torch", device == "cuda" or pinned)
        self.device, self.pinned = device, pinned

    def put(self, values):
        tensor = self.lib.from_numpy(values.copy()).to(self.device)
        return tensor.pin_memory() if self.pinned else tensor

    def get(self, array):
        return array.cpu().numpy()


class Jax(NumPy):
    writable = flips = False

    def __init__(self, platform):
        jax = need("jax", platform == "gpu")
        jax.config.update("jax_enable_x64", True)
        self.lib, self.device = jax, jax.devices(platform)[0]

    def put(self, values):
        return self.lib.device_put(values.copy(), self.device)

    def get(self, array):
        return np.asarray(array)

    def take(self, array):
        return self.lib.numpy.from_dlpack(array)


class Restride(NumPy):
    def __init__(self, device):
        super().__init__("restride", device != "cpu")
        self.device = device

    def put(self, values):
        return restride.from_dlpack(values).copy(device=self.device)

    def get(self, array):
        return np.asarray(array.copy(device="cpu"))


FRAMEWORKS = {
    "numpy": NumPy,
    "cupy": lambda: NumPy("cupy", gpu=True),
    "torch-cpu": lambda: Torch("cpu"),
    "torch-pinned": lambda: Torch("cpu", pinned=True),
    "torch-cuda": lambda: Torch("cuda"),
    "jax-cpu": lambda: Jax("cpu"),
    "jax-gpu": lambda: Jax("gpu"),
    **{
        f"restride-{device}": functools.partial(Restride, device)
        for device in ("cpu", "pinned", "cuda", "managed")
    },
}
WRITABLE = [name for name in FRAMEWORKS if "jax" not in name]
DTYPES = ["uint8", "bool", "int16", "float16", "float32", "int64", "complex64", "complex128"]


def noise(rng, shape, dtype):
    return (rng.integers(0, 200, shape) % (2 if dtype == "bool" else 200)).astype(dtype)


def random_view(rng, shape):
    """The shape of a base array, and a function that gives a view of it with `shape`."""
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, -1, 2, -3], len(shape))
    leads = rng.integers(0, 3, len(shape))
    extents = [shape[axis] for axis in order]
    base = [int(lead + n * abs(step)) for lead, n, step in zip(leads, extents, steps, strict=True)]

    def view(framework, array):
        if not isinstance(array, np.ndarray) and not framework.flips:
            array = restride.from_dlpack(array)
        array = array[(*(slice(int(lead), None) for lead in leads), ...)]
        array = array[(*(slice(None, None, int(step)) for step in steps), ...)]
        return array.transpose(tuple(np.argsort(order).tolist()))

    return base, view
