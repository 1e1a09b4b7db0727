"""What a random program can ask of each framework, behind one face."""

import contextlib
import weakref

import numpy as np
from frameworks import need


class NumPy:
    """On a CPU, where there are no streams and memory is counted by object."""

    gpu = False
    device = "cpu"

    def __init__(self, module="numpy"):
        self.lib, self.live = need(module, self.gpu), 0

    def counted(self, array):
        def gone(size=array.nbytes):
            self.live -= size

        self.live += array.nbytes
        weakref.finalize(array, gone)
        return array

    def new(self, side, first):
        return self.lib.arange(first, first + side * side, dtype="f4").reshape(side, side).copy()

    def take(self, array):
        return np.asarray(array)

    def copy(self, dst, src):
        self.lib.copyto(dst, src)

    def copy_many(self, dsts, srcs):
        for dst, src in zip(dsts, srcs, strict=True):
            self.copy(dst, src)

    def contiguous(self, array):
        return array.copy(order="C")

    def resize(self, array):
        """Gives it new memory, where the framework can."""

    def values(self, array):
        return array.copy()

    def used(self):
        return self.live

    def start(self):
        return contextlib.nullcontext()

    def switch(self, index):
        """Moves to another stream, after the work of the one before."""

    def stall(self):
        pass

    def capture(self, work):
        """Returns what replays `work`."""
        return work


class Torch(NumPy):
    def __init__(self, device):
        self.gpu, self.device = device == "cuda", device
        super().__init__("torch")
        if self.gpu:
            cuda = self.lib.cuda
            self.streams = [cuda.default_stream(), cuda.Stream(), cuda.Stream()]

    def new(self, side, first):
        line = self.lib.arange(
            first, first + side * side, dtype=self.lib.float32, device=self.device
        )
        return line.view(side, side)

    def take(self, array):
        return self.lib.from_dlpack(array)

    def copy(self, dst, src):
        dst.copy_(src, non_blocking=True)

    def copy_many(self, dsts, srcs):
        self.lib._foreach_copy_(dsts, srcs, non_blocking=True)

    def contiguous(self, array):
        return array.clone(memory_format=self.lib.contiguous_format)

    def resize(self, array):
        storage = array.untyped_storage()
        if storage.resizable():
            size = storage.nbytes()
            storage.resize_(0)
            storage.resize_(size)

    def values(self, array):
        if self.gpu:
            self.lib.cuda.current_stream().synchronize()
        return array.to("cpu", copy=True).numpy()

    def used(self):
        if not self.gpu:
            return self.live
        return self.lib._C._cuda_memoryStats(0)["allocated_bytes"]["all"]["current"]

    @contextlib.contextmanager
    def start(self):
        yield
        self.switch(0)

    def switch(self, index):
        if self.gpu:
            self.streams[index].wait_stream(self.lib.cuda.current_stream())
            self.lib.cuda.set_stream(self.streams[index])

    def stall(self):
        if self.gpu:
            self.lib.cuda._sleep(300_000)

    def capture(self, work):
        if not self.gpu:
            return work
        self.switch(1)
        graph = self.lib.cuda.CUDAGraph()
        graph.capture_begin()
        work()
        graph.capture_end()
        return graph.replay


class CuPy(NumPy):
    gpu = True
    device = "cuda"

    def __init__(self):
        super().__init__("cupy")
        stream = self.lib.cuda.Stream
        self.streams = [stream.null, stream(), stream(non_blocking=True)]
        self.torch = Torch("cuda").lib

    def take(self, array):
        return self.lib.from_dlpack(array)

    def values(self, array):
        return array.get()

    def used(self):
        return self.lib.get_default_memory_pool().used_bytes()

    start = Torch.start

    def switch(self, index):
        self.streams[index].wait_event(self.lib.cuda.get_current_stream().record())
        self.streams[index].use()

    def stall(self):
        cuda, handle = self.torch.cuda, self.lib.cuda.get_current_stream().ptr
        with cuda.stream(cuda.ExternalStream(handle) if handle else None):
            cuda._sleep(300_000)

    def capture(self, work):
        stream = self.lib.cuda.get_current_stream()
        if not stream.ptr:
            self.switch(1)
            stream = self.streams[1]
        stream.begin_capture()
        work()
        return stream.end_capture().launch


WORLDS = {
    "numpy": NumPy,
    "torch-cpu": lambda: Torch("cpu"),
    "torch-cuda": lambda: Torch("cuda"),
    "cupy": CuPy,
}
