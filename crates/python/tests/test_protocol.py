import gc
import threading
import weakref

import numpy as np
import pytest
import restride
from frameworks import DTYPES, FRAMEWORKS, need, noise


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_import_and_export_share_memory(name):
    lib = FRAMEWORKS[name]()
    for dtype in DTYPES:
        values = noise(np.random.default_rng(0), (16, 24), dtype)
        ours = restride.from_dlpack(lib.put(values)).T
        assert (ours.dtype, ours.shape, ours.readonly) == (dtype, (24, 16), not lib.writable)
        back = lib.take(ours)
        np.testing.assert_array_equal(lib.get(back), values.T)
        assert not lib.writable or restride.from_dlpack(back).ptr == ours.ptr


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_survives_a_flipped_export(device):
    torch = need("torch", device == "cuda")
    flipped = restride.from_dlpack(torch.arange(4, device=device))[::-1]
    assert torch.from_dlpack(flipped).tolist() == [3, 2, 1, 0]
    if torch.__version__ < "2.14":
        assert torch.from_dlpack(flipped.__dlpack__()).tolist() == [3, 2, 1, 0]
    if torch.__version__ >= "2.11":
        for take in (torch.asarray, lambda x: torch.from_dlpack(x, copy=True)):
            assert take(flipped).tolist() == [3, 2, 1, 0]
        with pytest.raises(BufferError, match="negative stride"):
            torch.from_dlpack(flipped, copy=False)


def test_torch_storage_is_checked_and_kept():
    torch = need("torch")
    layer = torch.nn.Linear(2048, 2048)
    expected, weights = layer.weight.detach().numpy().copy(), restride.from_dlpack(layer.weight)
    layer.half()
    np.testing.assert_array_equal(weights, expected)
    freed = torch.ones(9)[5:]
    freed.untyped_storage().resize_(0)
    for use in (restride.from_dlpack, lambda x: restride.copyto(torch.ones(4), x)):
        with pytest.raises(BufferError, match="no storage"):
            use(freed)


class Old:
    """A producer from before the versioned struct."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_old_producers_and_capsules_are_read():
    values = np.arange(6.0).reshape(2, 3).T
    for src in (Old(values), values.__dlpack__(), Old(restride.from_dlpack(values))):
        dst = np.zeros((3, 2))
        restride.copyto(dst, src)
        np.testing.assert_array_equal(dst, values)
    with pytest.raises(ValueError, match="legacy"):
        restride.copyto(Old(dst), values)


@pytest.mark.skipif(np.__version__ < "2.1", reason="needs a newer NumPy")
def test_export_arguments():
    values = np.arange(4.0)
    array = restride.from_dlpack(values)
    assert np.shares_memory(np.from_dlpack(array, copy=False, device="cpu"), values)
    assert not np.shares_memory(np.from_dlpack(array, copy=True), values)
    with pytest.raises(ValueError, match="no stream"):
        array.__dlpack__(stream=1)
    with pytest.raises(BufferError, match="device"):
        array.__dlpack__(dl_device=(7, 0))
    with pytest.raises(BufferError, match="needs a copy"):
        array.__dlpack__(dl_device=(2, 0), copy=False)
    values.flags.writeable = False
    assert not np.from_dlpack(restride.from_dlpack(values)).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        restride.from_dlpack(values).__dlpack__(copy=False)


def test_the_producer_lives_until_the_last_user_goes():
    values = np.arange(4.0)
    alive = weakref.ref(values)
    users = [np.from_dlpack(restride.from_dlpack(values)[1:])]
    restride.from_dlpack(values).__dlpack__()
    with pytest.raises(TypeError):
        restride.copyto(np.zeros(4, "f4"), values)
    del values
    gc.collect()
    assert alive() is not None
    thread = threading.Thread(target=users.clear)
    thread.start()
    thread.join()
    assert alive() is None


@pytest.mark.parametrize("name", ["numpy", "warp", "tvm_ffi"])
def test_other_consumers_get_a_view_of_a_flipped_array(name):
    need("torch")
    values = np.arange(4, dtype="f4")
    getattr(need(name), "init", int)()
    taken = need(name).from_dlpack(restride.from_dlpack(values)[::-1])
    assert restride.from_dlpack(taken).ptr == values[::-1].ctypes.data


def test_warp_arrays_are_written():
    dst = need("warp").zeros(3, dtype=float, device="cpu")
    restride.copyto(dst, np.arange(3, dtype="f4")[::-1])
    assert dst.numpy().tolist() == [2, 1, 0]


def test_a_read_only_wrapper_is_read():
    torch = need("torch")
    if not hasattr(torch.utils.dlpack, "ReadOnlyTensorWrapper"):
        pytest.skip("needs a newer PyTorch")
    wrapped, dst = torch.utils.dlpack.ReadOnlyTensorWrapper(torch.arange(3.0)), torch.zeros(3)
    restride.copyto(dst, wrapped)
    assert dst.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="read-only"):
        restride.copyto(wrapped, dst)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("size", [2, 1 << 16])
def test_a_view_of_a_storage_that_has_moved_is_an_error(device, size):
    torch = need("torch", device == "cuda")
    tensor, other = torch.zeros(64, device=device), torch.ones(64, device=device)
    view = restride.from_dlpack(tensor)
    batches = [restride.Batch([tensor], [other]), restride.Batch([other], [tensor])]
    tensor.untyped_storage().resize_(0)
    tensor.untyped_storage().resize_(4 * size)
    uses = [lambda: view.fill(1), view.copy, view.__dlpack__, lambda: restride.copyto(other, view)]
    for use in [*uses, lambda: restride.copyto_many([view], [other]), *(b.run for b in batches)]:
        with pytest.raises(BufferError, match="resized"):
            use()
    assert "[0" not in repr(view)


def test_a_batch_and_a_numpy_view_do_not_outlast_their_tensors_memory():
    torch = need("torch")
    tensor = torch.zeros(4)
    batch = restride.Batch([tensor], [torch.ones(4)])
    tensor.data = torch.zeros(4)
    with pytest.raises(BufferError, match="replaced"):
        batch.run()
    view = np.asarray(restride.from_dlpack(tensor))
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(1000)
    assert view.tolist() == [0] * 4


def test_torch_gets_a_view_where_only_an_axis_of_one_is_flipped():
    values = np.zeros((1, 3))
    need("torch").from_dlpack(restride.from_dlpack(values)[::-1]).fill_(9)
    assert values.all()
