import threading

import numpy as np
import pytest
import restride
from frameworks import DTYPES, FRAMEWORKS, WRITABLE, need, noise, random_view


@pytest.mark.parametrize("source", FRAMEWORKS)
@pytest.mark.parametrize("destination", WRITABLE)
def test_random_views(destination, source):
    to, of = FRAMEWORKS[destination](), FRAMEWORKS[source]()
    for seed in range(500 if destination == source == "numpy" else 24):
        rng = np.random.default_rng(seed)
        shape = rng.integers(seed % 9 != 0, 9, rng.integers(0, 5)).tolist()
        if seed % 12 == 1:
            shape = rng.integers(200, 400, 2).tolist()
        (dst_base, dst_view), (src_base, src_view) = (random_view(rng, shape) for _ in range(2))
        dtype = DTYPES[seed % len(DTYPES)]
        expected, values = (np.asarray(noise(rng, base, dtype)) for base in (dst_base, src_base))
        dst, src = to.put(expected), of.put(values)
        restride.copyto(dst_view(to, dst), src_view(of, src))
        dst_view(to, expected)[...] = src_view(of, values)
        np.testing.assert_array_equal(to.get(dst), expected, f"seed {seed}")


@pytest.mark.parametrize("name", WRITABLE)
def test_broadcast_and_overlap(name):
    lib = FRAMEWORKS[name]()
    values = np.arange(12, dtype="int32").reshape(3, 4)
    array = lib.put(values)
    restride.copyto(array[1:], array[:-1])
    np.testing.assert_array_equal(lib.get(array), values[[0, 0, 1]])
    restride.copyto(array, lib.put(values[2]))
    np.testing.assert_array_equal(lib.get(array), values[[2, 2, 2]])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torchs_own_views_and_types(device):
    torch = need("torch", device == "cuda")
    bits = torch.arange(240, dtype=torch.uint8, device=device).reshape(2, 3, 40)
    names = ("bfloat16", "float8_e4m3fn", "float4_e2m1fn_x2", "complex64")
    for dtype in (getattr(torch, name) for name in names if hasattr(torch, name)):
        src = bits.view(dtype)[:, 1:, ::2].permute(2, 0, 1)
        dst = torch.empty(src.shape, dtype=dtype, device=device)
        restride.copyto(dst, src)
        expected = bits.reshape(2, 3, -1, dtype.itemsize)[:, 1:, ::2].permute(2, 0, 1, 3)
        assert torch.equal(dst.view(torch.uint8), expected.flatten(2))
        assert restride.empty(1, dtype).dtype == restride.from_dlpack(dst).dtype


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torchs_lazy_bits_and_gradients(device):
    torch = need("torch", device == "cuda")
    values = torch.tensor([1 + 2j], device=device)
    for lazy in (values.conj(), values.conj().imag):
        plain = torch.zeros_like(lazy)
        for call in ((plain, lazy), (lazy, plain)):
            with pytest.raises(BufferError, match="resolve_"):
                restride.copyto(*call)
        with pytest.raises(BufferError, match="resolve_"):
            restride.from_dlpack(lazy)
    weights, plain = torch.nn.Parameter(torch.ones(2, device=device)), torch.zeros(2, device=device)
    with pytest.raises(ValueError, match="gradient"):
        restride.copyto(weights, plain)
    with torch.no_grad():
        restride.copyto(weights[:1], 2)
        restride.from_dlpack(weights)[1] = 3
    restride.copyto(plain, weights)
    assert plain.tolist() == [2, 3]
    for dst in (plain, restride.from_dlpack(plain)):
        loss = (weights * plain).sum()
        restride.copyto(dst, weights)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            loss.backward()


@pytest.mark.parametrize("name", ["jax-cpu", "jax-gpu"])
def test_jax_arrays_are_not_written(name):
    jax = FRAMEWORKS[name]()
    array = jax.put(np.zeros(3))
    for dst in (array, restride.from_dlpack(array)[::-1]):
        with pytest.raises(ValueError, match="read-only"):
            restride.copyto(dst, np.ones(3))
    assert not jax.get(array).any()


def read_only():
    array = np.zeros(3)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("dst", "src", "error", "words"),
    [
        (read_only(), np.ones(3), ValueError, "read-only"),
        (np.zeros(3), np.ones(3, "c8"), TypeError, "complex64 to float64"),
        (np.zeros(3), np.ones(4), ValueError, "4"),
        (np.zeros(3), "text", TypeError, "__dlpack__"),
        (
            np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,)),
            np.ones(3),
            ValueError,
            "axis 0",
        ),
    ],
)
def test_bad_pairs_write_nothing(dst, src, error, words):
    with pytest.raises(error, match=words):
        restride.copyto(dst, src)
    assert not dst.any()


@pytest.mark.parametrize(("stream", "error"), [("s", TypeError), (-1, ValueError), (7, ValueError)])
def test_bad_streams(stream, error):
    with pytest.raises(error, match="stream"):
        restride.copyto(np.zeros(1), np.ones(1), stream=stream)


def test_a_long_copy_lets_other_threads_run():
    dst, src = np.zeros((4096, 4096)), np.ones((4096, 4096)).T
    for _ in range(20):
        dst[...] = 0
        copying = threading.Thread(target=restride.copyto, args=(dst, src))
        copying.start()
        while copying.is_alive():
            # Some corners are written while others are not yet.
            if len(set(dst[::4095, ::4095].ravel().tolist())) == 2:
                return
    pytest.fail("no copy was seen under way")


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_contiguous_stays_in_its_framework(name):
    lib, values = FRAMEWORKS[name](), np.arange(24.0).reshape(2, 3, 4)
    array = lib.put(values)
    view = array.permute(2, 0, 1) if "torch" in name else array.transpose(2, 0, 1)
    dense = restride.contiguous(view)
    assert type(dense) is type(array) and restride.from_dlpack(dense).strides == (48, 24, 8)
    assert str(getattr(dense, "device", "")) == str(getattr(array, "device", ""))
    assert restride.from_dlpack(restride.contiguous(array)).ptr != restride.from_dlpack(array).ptr
    np.testing.assert_array_equal(lib.get(dense), values.transpose(2, 0, 1))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_contiguous_keeps_gradients_and_lazy_bits(device):
    torch = need("torch", device == "cuda")
    weights = torch.ones(2, 3, device=device, requires_grad=True)
    scale = torch.arange(6.0, device=device).reshape(3, 2)
    (restride.contiguous(weights.T) * scale).sum().backward()
    assert torch.equal(weights.grad, scale.T)
    lazy = torch.tensor([[1 + 2j, 3j]], device=device).conj().T
    assert torch.equal(restride.contiguous(lazy), lazy.resolve_conj())
    with torch.inference_mode():
        assert torch.equal(restride.contiguous(scale.T), scale.T)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_contiguous_is_seen_by_tracers_and_transforms():
    torch = need("torch")
    make_fx = need("torch.fx.experimental.proxy_tensor").make_fx
    values = torch.arange(6.0).reshape(2, 3)

    def turn(tensor):
        return restride.contiguous(tensor.T)

    old = [torch.jit.trace(turn, values)] if hasattr(torch.jit, "trace") else []
    for traced in (make_fx(turn)(values), *old):
        assert torch.equal(traced(values + 10), values.T + 10)
    assert torch.equal(torch.vmap(turn)(values[None])[0], values.T)
    with torch.autograd.forward_ad.dual_level():
        dual = turn(torch.autograd.forward_ad.make_dual(values, 2 * values))
        assert torch.equal(torch.autograd.forward_ad.unpack_dual(dual).tangent, 2 * values.T)
    assert turn(values.to("meta")).is_contiguous()


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_trace_holds_a_copy_or_refuses_it():
    torch = need("torch")
    make_fx = need("torch.fx.experimental.proxy_tensor").make_fx
    values = torch.arange(6.0).reshape(2, 3)
    tracers = [lambda call: make_fx(call)(values)]
    tracers += [lambda call: torch.jit.trace(call, values)] if hasattr(torch.jit, "trace") else []

    def copies(tensor):
        once, twice = tensor.new_zeros(3, 2), tensor.new_zeros(3, 2)
        restride.copyto(once, tensor.T)
        restride.copyto_many([twice], [once])
        return twice

    unseen = [
        lambda tensor: restride.copyto(tensor, 1),
        lambda tensor: restride.from_dlpack(tensor).fill(1),
        lambda tensor: restride.from_dlpack(tensor).copy(),
        lambda tensor: restride.Batch([tensor], [tensor + 1]).run(),
    ]
    for trace in tracers:
        assert torch.equal(trace(copies)(values + 10), values.T + 10)
        for call in unseen:
            with pytest.raises(RuntimeError, match="trace would omit"):
                trace(call)
    with need("torch.utils.flop_counter").FlopCounterMode(display=False):
        restride.copyto(values, 1)
    assert values.sum() == 6
