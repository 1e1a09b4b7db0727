from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Literal, SupportsIndex, TypeAlias, TypeVar, final

__all__ = [
    "Array",
    "Batch",
    "concatenate",
    "contiguous",
    "copyto",
    "copyto_many",
    "device_count",
    "empty",
    "from_dlpack",
    "pad",
    "rescale",
    "roll",
    "stack",
    "synchronize",
]

# An object with DLPack, an array interface or a buffer.
_Tensor: TypeAlias = object
_T = TypeVar("_T")
_Index: TypeAlias = SupportsIndex | slice | EllipsisType | None
_Key: TypeAlias = _Index | tuple[_Index, ...]
_Ints: TypeAlias = int | Sequence[int]
_Order: TypeAlias = Literal["C", "F"] | Sequence[int]
_Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

def synchronize(device: int = 0, *, stream: object = None) -> None: ...
def device_count() -> int: ...
def copyto(
    dst: _Tensor,
    src: _Tensor,
    *,
    casting: _Casting = "safe",
    axis: int = 0,
    dst_index: _Tensor = None,
    src_index: _Tensor = None,
    skip_negative: bool = False,
    stream: object = None,
) -> None: ...
def rescale(
    dst: _Tensor,
    src: _Tensor,
    scale: _Tensor,
    offset: _Tensor = 0,
    *,
    axis: int = 0,
    dst_index: _Tensor = None,
    src_index: _Tensor = None,
    skip_negative: bool = False,
    stream: object = None,
) -> None: ...
def copyto_many(
    dsts: Sequence[_Tensor],
    srcs: Sequence[_Tensor],
    *,
    casting: _Casting = "safe",
    axis: int = 0,
    dst_index: _Tensor = None,
    src_index: _Tensor = None,
    skip_negative: bool = False,
    stream: object = None,
) -> None: ...
def concatenate(
    dst: _Tensor,
    srcs: Sequence[_Tensor],
    axis: int = 0,
    *,
    casting: _Casting = "safe",
    stream: object = None,
) -> None: ...
def stack(
    dst: _Tensor,
    srcs: Sequence[_Tensor],
    axis: int = 0,
    *,
    casting: _Casting = "safe",
    stream: object = None,
) -> None: ...
def pad(
    dst: _Tensor,
    src: _Tensor,
    widths: int | Sequence[_Ints],
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    value: object = 0,
    *,
    casting: _Casting = "safe",
    stream: object = None,
) -> None: ...
def roll(
    dst: _Tensor,
    src: _Tensor,
    shift: _Ints,
    axis: _Ints,
    *,
    casting: _Casting = "safe",
    stream: object = None,
) -> None: ...
def contiguous(x: _T, /, dtype: object = None) -> _T: ...
def from_dlpack(x: _Tensor, /) -> Array: ...
def empty(
    shape: _Ints, dtype: object = None, *, device: object = None, order: _Order | None = None
) -> Array: ...

@final
class Batch:
    def __new__(
        cls,
        dsts: Sequence[_Tensor],
        srcs: Sequence[_Tensor],
        *,
        casting: _Casting = "safe",
        axis: int = 0,
        dst_index: _Tensor = None,
        src_index: _Tensor = None,
        skip_negative: bool = False,
    ) -> Batch: ...
    def run(self, *, stream: object = None) -> None: ...

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def ptr(self) -> int: ...
    @property
    def alignment(self) -> int: ...
    @property
    def readonly(self) -> bool: ...
    @property
    def T(self) -> Array: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __contains__(self, value: object, /) -> bool: ...
    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any: ...
    def __copy__(self) -> Array: ...
    def __deepcopy__(self, _memo: object) -> Array: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __setstate__(self, state: bytes) -> None: ...
    def __getitem__(self, key: _Key, /) -> Array: ...
    def __setitem__(self, key: _Key, value: _Tensor, /) -> None: ...
    def transpose(self, *axes: _Ints) -> Array: ...
    def permute(self, *axes: _Ints) -> Array: ...
    def swapaxes(self, a: int, b: int) -> Array: ...
    def flip(self, *axes: _Ints) -> Array: ...
    def reshape(self, *shape: _Ints) -> Array: ...
    def flatten(self) -> Array: ...
    def squeeze(self, axis: int | None = None) -> Array: ...
    def unsqueeze(self, axis: int) -> Array: ...
    def broadcast_to(self, *shape: _Ints) -> Array: ...
    def view(self, dtype: object) -> Array: ...
    def copy(self, order: _Order | None = None, *, device: object = None) -> Array: ...
    def fill(self, value: object) -> None: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        **options: bool | None,
    ) -> Any: ...
