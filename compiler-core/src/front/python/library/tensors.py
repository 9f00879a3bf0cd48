# PyTorch's tensors, as far as a launch depends on them: a shape, strides, a type, and how the contents were drawn.
# They exist only while host code is followed. `contents` is `None` where they are not known.


def _host_view(shape: tuple, strides: tuple, dtype: dtype, contents: tuple | None) -> object:
    extent = 1 + _builtin_sum([(size - 1) * stride for size, stride in _builtin_zip(shape, strides)])
    fields = dict(ndim=len(shape), dtype=dtype, contents=contents, extent=extent, device="cuda", is_cuda=True)
    flipped = _record("host_tensor", shape=tuple(shape)[::-1], strides=tuple(strides)[::-1], **fields)
    return _record("host_tensor", shape=tuple(shape), strides=tuple(strides), T=flipped, **fields)


def _host_dense(shape: tuple, dtype: dtype | None, contents: tuple | None) -> object:
    strides = [_math_prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return _host_view(shape, strides, tl.float32 if dtype is None else dtype, contents)


def _host_shape(sizes: tuple) -> tuple:
    """Sizes are given one by one, or as one sequence."""
    return sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int) else sizes


def _host_made(
    contents: tuple | None, /, *sizes: int, size: tuple | None = None, dtype: dtype | None = None, **_: object
) -> object:
    return _host_dense(_host_shape(sizes) if size is None else size, dtype, contents)


def _host_made_like(contents: tuple | None, other: object, /, dtype: dtype | None = None, **_: object) -> object:
    """A dense tensor's strides are kept, as they are by PyTorch."""
    dtype = other.dtype if dtype is None else dtype
    if other.extent == _math_prod(other.shape):
        return _host_view(other.shape, other.strides, dtype, contents)
    return _host_dense(other.shape, dtype, contents)


_host_torch_empty = _bound(_host_made, None)
_host_torch_zeros = _bound(_host_made, ("fill", 0))
_host_torch_ones = _bound(_host_made, ("fill", 1))
_host_torch_rand = _bound(_host_made, ("uniform", 0, 1))
_host_torch_randn = _bound(_host_made, ("normal",))
_host_torch_empty_like = _bound(_host_made_like, None)
_host_torch_zeros_like = _bound(_host_made_like, ("fill", 0))
_host_torch_ones_like = _bound(_host_made_like, ("fill", 1))
_host_torch_rand_like = _bound(_host_made_like, ("uniform", 0, 1))
_host_torch_randn_like = _bound(_host_made_like, ("normal",))


def _host_torch_full(size: tuple, fill_value: float, dtype: dtype | None = None, **_: object) -> object:
    usual = tl.int64 if isinstance(fill_value, int) else tl.float32
    return _host_dense(size, usual if dtype is None else dtype, ("fill", fill_value))


def _host_torch_full_like(other: object, fill_value: float, **options: object) -> object:
    return _host_made_like(("fill", fill_value), other, **options)


def _host_torch_randint(*given: int, low: int = 0, dtype: dtype = tl.int64, **named: object) -> object:
    ends = given if "size" in named else given[:-1]
    high = named["high"] if "high" in named else ends[-1]
    low = ends[0] if len(ends) == (1 if "high" in named else 2) else low
    return _host_dense(named["size"] if "size" in named else given[-1], dtype, ("uniform", low, high))


def _host_torch_arange(*ends: int, dtype: dtype = tl.int64, **named: object) -> object:
    first, last = (0, ends[0]) if len(ends) == 1 else ends[:2]
    step = ends[2] if len(ends) == 3 else _dict_get(named, "step", 1)
    return _host_dense((-((first - last) // step),), dtype, ("ramp", first, step))


def _host_torch_randperm(n: int, dtype: dtype = tl.int64, **_: object) -> object:
    """The identity stands for any permutation."""
    return _host_dense((n,), dtype, ("ramp", 0, 1))


def _host_tensor_new_zeros(self: object, *sizes: int, dtype: dtype | None = None, **_: object) -> object:
    return _host_dense(_host_shape(sizes), self.dtype if dtype is None else dtype, ("fill", 0))


_host_tensor_new_empty = _host_tensor_new_zeros


def _host_tensor_size(self: object, dim: int | None = None) -> object:
    return self.shape if dim is None else self.shape[dim]


def _host_tensor_stride(self: object, dim: int | None = None) -> object:
    return self.strides if dim is None else self.strides[dim]


def _host_tensor_dim(self: object) -> int:
    return self.ndim


def _host_tensor_numel(self: object) -> int:
    return _math_prod(self.shape)


def _host_tensor_element_size(self: object) -> int:
    return _builtin_max(self.dtype.itemsize, 1)


def _host_tensor_contiguous(self: object) -> object:
    return _host_dense(self.shape, self.dtype, self.contents)


def _host_tensor_is_contiguous(self: object) -> bool:
    return self.strides == _host_tensor_contiguous(self).strides


def _host_tensor_reshape(self: object, *sizes: int) -> object:
    shape = _host_shape(sizes)
    rest = _math_prod(self.shape) // _math_prod([size for size in shape if size != -1])
    return _host_dense([rest if size == -1 else size for size in shape], self.dtype, self.contents)


_host_tensor_view = _host_tensor_reshape


def _host_tensor_flatten(self: object) -> object:
    return _host_tensor_reshape(self, -1)


def _host_tensor_permute(self: object, *dims: int) -> object:
    order = _host_shape(dims)
    return _host_view(
        [self.shape[axis] for axis in order], [self.strides[axis] for axis in order], self.dtype, self.contents
    )


def _host_tensor_transpose(self: object, first: int, second: int) -> object:
    first, second = first % self.ndim, second % self.ndim
    order = [second if axis == first else first if axis == second else axis for axis in range(self.ndim)]
    return _host_tensor_permute(self, order)


def _host_tensor_t(self: object) -> object:
    return _host_tensor_transpose(self, 0, -1)


def _host_converted(self: object, to: dtype) -> object:
    """Floats that become integers are no longer drawn as they were."""
    is_kept = to.is_floating() or not self.dtype.is_floating()
    return _host_view(self.shape, self.strides, to, self.contents if is_kept else None)


def _host_tensor_to(self: object, where: object = None, /, dtype: dtype | None = None, **_: object) -> object:
    """`where` is a type or a device, which may be unknown."""
    try:
        return _host_converted(self, where if dtype is None else dtype)
    except AttributeError:
        return self


def _host_tensor_cuda(self: object, *_: object) -> object:
    return self


_host_tensor_clone = _host_tensor_cuda
_host_tensor_detach = _host_tensor_cuda
_host_tensor_requires_grad_ = _host_tensor_cuda


def _host_tensor_half(self: object) -> object:
    return _host_converted(self, tl.float16)


def _host_tensor_bfloat16(self: object) -> object:
    return _host_converted(self, tl.bfloat16)


def _host_tensor_float(self: object) -> object:
    return _host_converted(self, tl.float32)


def _host_tensor_int(self: object) -> object:
    return _host_converted(self, tl.int32)


def _host_tensor_long(self: object) -> object:
    return _host_converted(self, tl.int64)


def _host_tensor_normal_(self: object, *_: float, **__: float) -> object:
    return _host_view(self.shape, self.strides, self.dtype, ("normal",))
