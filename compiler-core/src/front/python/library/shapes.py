"""`triton.language`: making tensors and changing their shapes.

The files of this folder are joined into one module, which the compiler evaluates and Python never runs. Names that
begin with an underscore and are not defined here are the primitives of `primitives.rs`. In this module a number stays
a constant when it is assigned, every loop is unrolled, and a failed `assert` is an error at the user's call.
"""

TRITON_MAX_TENSOR_NUMEL = 1 << 20
pi32_t = _pointer_type(tl.int32)
# Types that no value has here. Kernels may still compare their own with them.
float8e4b15 = _record("fp8e4b15", supported=False)
void = _record("void", supported=False)


def _typed(element, shape):
    return _block_type(element, shape) if shape else element


def _listed(items):
    """Sizes and axes may be given one by one, or as one list."""
    return items[0] if len(items) == 1 and isinstance(items[0], tuple) else items


def _axis(axis, rank):
    assert isinstance(axis, int), "an axis must be a constant integer"
    assert -rank <= axis < rank, f"axis {axis} is out of range for {rank} dimensions"
    return axis % rank


def block_type(element_ty, shape):
    return _block_type(element_ty, shape)


def pointer_type(element_ty, address_space=1, const=False):
    return _pointer_type(element_ty)


def _with_element_ty(self, element_ty):
    if hasattr(self, "layout"):
        return _distributed(element_ty, self.shape, self.layout)
    return _typed(element_ty, self.shape)


def to_tensor(x):
    return _tensor(x)


def program_id(axis):
    assert axis in (0, 1, 2), "the axis of a grid is 0, 1 or 2"
    return _emit("tt.get_program_id", [], tl.int32, axis=axis)


def num_programs(axis):
    assert axis in (0, 1, 2), "the axis of a grid is 0, 1 or 2"
    return _emit("tt.get_num_programs", [], tl.int32, axis=axis)


def arange(start, end):
    assert isinstance(start, int) and isinstance(end, int), "the bounds of `arange` must be `tl.constexpr` integers"
    assert end > start, f"`arange` needs an end beyond its start, and is given {start} and {end}"
    return _emit("tt.make_range", [], _block_type(tl.int32, [end - start]), start=start, end=end)


def full(shape, value, dtype):
    if isinstance(value, tensor):
        return broadcast_to(item(value).to(dtype), shape)
    return _constant(value, dtype, shape)


def zeros(shape, dtype):
    return _constant(0, dtype, shape)


def zeros_like(input):
    return _constant(0, input.dtype, input.shape)


def cast(input, dtype, fp_downcast_rounding=None, bitcast=False):
    assert hasattr(dtype, "scalar"), f"`{dtype}` is not a type that Tilescope converts to"
    input, dtype = _tensor(input), dtype.scalar
    if bitcast and not (input.dtype.is_ptr() or dtype.is_ptr()):
        assert input.dtype.primitive_bitwidth == dtype.primitive_bitwidth, (
            f"a bitcast keeps the width, so it cannot go from {input.dtype} to {dtype}"
        )
        return _reinterpret(input, dtype)
    if fp_downcast_rounding is not None and input.dtype != dtype:
        assert fp_downcast_rounding in ("rtne", "rtz"), "`fp_downcast_rounding` is 'rtne' or 'rtz'"
        narrows = dtype.primitive_bitwidth < input.dtype.primitive_bitwidth
        assert narrows and dtype.is_floating() and input.dtype.is_floating(), (
            "`fp_downcast_rounding` applies only where a float is narrowed"
        )
    return _convert(input, dtype, fp_downcast_rounding == "rtz")


def broadcast(input, other):
    return _broadcast(input, other)


def broadcast_to(input, *shape):
    input, shape = _tensor(input), _listed(shape)
    result = _typed(input.dtype, shape)
    if input.shape == shape:
        return input
    return _emit("tt.broadcast" if input.shape else "tt.splat", [input], result)


def expand_dims(input, axis):
    input, axes = _tensor(input), _listed([axis])
    rank = len(input.shape) + len(axes)
    axes = [_axis(axis, rank) for axis in axes]
    for at in range(rank):
        if at in axes:
            grown = _block_type(input.dtype, input.shape[:at] + [1] + input.shape[at:])
            input = _emit("tt.expand_dims" if input.shape else "tt.splat", [input], grown, axis=at)
    assert len(input.shape) == rank, "`expand_dims` is given one axis twice"
    return input


def item(input):
    assert input.numel == 1, f"only a tensor of one element is a scalar, and this one has the shape {input.shape}"
    return _emit("tt.unsplat", [input], input.dtype) if input.shape else input


def reshape(input, *shape, can_reorder=False):
    input, shape = _tensor(input), _listed(shape)
    if not shape:
        return item(input)
    if not input.shape:
        input = input[None]
    result = _block_type(input.dtype, shape)
    return input if input.shape == shape else _emit("tt.reshape", [input], result, allow_reorder=can_reorder)


def view(input, *shape):
    return reshape(input, *shape, can_reorder=True)


def ravel(x, can_reorder=False):
    return reshape(x, [x.numel], can_reorder=can_reorder)


def squeeze(x, dim):
    dim = _axis(dim, len(x.shape))
    assert x.shape[dim] == 1, f"only a dimension of size 1 can be squeezed, and this one has {x.shape[dim]}"
    return reshape(x, x.shape[:dim] + x.shape[dim + 1 :])


def unsqueeze(x, dim):
    return expand_dims(x, dim)


def permute(input, *dims):
    order = [_axis(dim, len(input.shape)) for dim in _listed(dims)]
    return _emit("tt.trans", [input], _typed(input.dtype, [input.shape[dim] for dim in order]), order=order)


def trans(input, *dims):
    if dims:
        return permute(input, *dims)
    rank = len(input.shape)
    assert rank >= 2, "a transpose needs at least two dimensions"
    return permute(input, *range(rank - 2), rank - 1, rank - 2)


def join(a, b):
    a, b = _broadcast(a, b)
    if not a.shape:
        return reshape(join(a[None], b[None]), [2])
    return _emit("tt.join", [a, b], _block_type(a.dtype, a.shape + [2]))


def split(a):
    assert a.shape[-1:] == [2], f"`split` needs a last dimension of 2, and the shape is {a.shape}"
    if len(a.shape) == 1:
        return [item(half) for half in split(a[None])]
    return _emit("tt.split", [a], [_block_type(a.dtype, a.shape[:-1])] * 2)


def interleave(a, b):
    pairs = join(a, b)
    return pairs if len(pairs.shape) == 1 else reshape(pairs, pairs.shape[:-2] + [2 * pairs.shape[-2]])


def cat(input, other, can_reorder=False, dim=0):
    shape, rank = input.shape, len(input.shape)
    assert shape == other.shape, f"`cat` needs two tensors of one shape, and is given {shape} and {other.shape}"
    dim = _axis(dim, rank)
    halves = permute(join(input, other), *range(dim), rank, *range(dim, rank))
    return reshape(halves, shape[:dim] + [2 * shape[dim]] + shape[dim + 1 :])


def gather(src, index, axis):
    return _emit("tt.gather", [src, index], _typed(src.dtype, index.shape), axis=_axis(axis, len(src.shape)))


def swizzle2d(i, j, size_i, size_j, size_g):
    position, per_group = i * size_j + j, size_g * size_j
    first_row = position // per_group * size_g
    rows, within = minimum(size_i - first_row, size_g), position % per_group
    return first_row + within % rows, within // rows


def _hinted(input, kind, values):
    return _hint(input, kind, _listed([values])) if isinstance(input, tensor) else input


def multiple_of(input, values):
    return _hinted(input, "divisibility", values)


def max_contiguous(input, values):
    return _hinted(input, "contiguity", values)


def max_constancy(input, values):
    return _hinted(input, "constancy", values)


def assume(cond):
    _emit("llvm.intr.assume", [cast(cond, tl.int1)], None)


def expect_zero(x, mask):
    return x


