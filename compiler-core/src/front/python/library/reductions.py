# Reductions, scans and sorting.


def reduce(input, axis, combine_fn, keep_dims=False):
    inputs = _listed([input])
    rank = len(inputs[0].shape)
    if axis is None:
        flat = [ravel(x, can_reorder=True) for x in inputs]
        results, removed = _combine("tt.reduce", flat, combine_fn, axis=0), tuple(range(rank))
    else:
        removed = _axis(axis, rank)
        results = _combine("tt.reduce", inputs, combine_fn, axis=removed)
    if keep_dims:
        results = [expand_dims(result, removed) for result in results]
    return results if isinstance(input, tuple) else results[0]


def associative_scan(input, axis, combine_fn, reverse=False):
    inputs = _listed([input])
    results = _combine("tt.scan", inputs, combine_fn, axis=_axis(axis, len(inputs[0].shape)), reverse=reverse)
    return results if isinstance(input, tuple) else results[0]


def _accumulating(x, element):
    """Sums and products of narrow integers are taken in 32 bits."""
    if element is None and x.dtype.is_int() and x.dtype.int_bitwidth < 32:
        element = get_int_dtype(32, x.dtype.is_int_signed())
    return x if element is None else cast(x, element)


def sum(input, axis=None, keep_dims=False, dtype=None):
    return reduce(_accumulating(_tensor(input), dtype), axis, add, keep_dims)


def cumsum(input, axis=0, reverse=False, dtype=None):
    return associative_scan(_accumulating(input, dtype), axis, add, reverse)


def cumprod(input, axis=0, reverse=False, dtype=None):
    return associative_scan(_accumulating(input, dtype), axis, mul, reverse)


def xor_sum(input, axis=None, keep_dims=False):
    return reduce(input, axis, lambda a, b: a ^ b, keep_dims)


def reduce_or(input, axis=None, keep_dims=False):
    return reduce(input, axis, lambda a, b: a | b, keep_dims)


def _positions(x, axis):
    """Each element's index along an axis."""
    others = [other for other in range(len(x.shape)) if other != axis]
    return broadcast_to(expand_dims(arange(0, x.shape[axis]), others), x.shape)


def _pick(first_wins, a, a_index, b, b_index):
    wins = first_wins | ((a == b) & (a_index < b_index))
    return where(wins, a, b), where(wins, a_index, b_index)


def _reduce_extreme(x, axis, keep_dims, with_indices, plain, indexed):
    if with_indices:
        assert axis is not None, "indices need an axis"
        return reduce((x, _positions(x, _axis(axis, len(x.shape)))), axis, indexed, keep_dims)
    x = _tensor(x)
    if x.dtype.primitive_bitwidth < 32:
        x = cast(x, tl.float32 if x.dtype.is_floating() else tl.int32)
    return reduce(x, axis, plain, keep_dims)


def max(input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False):
    return _reduce_extreme(input, axis, keep_dims, return_indices, maximum, lambda a, i, b, j: _pick(a > b, a, i, b, j))


def min(input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False):
    return _reduce_extreme(input, axis, keep_dims, return_indices, minimum, lambda a, i, b, j: _pick(a < b, a, i, b, j))


def argmax(input, axis, tie_break_left=True, keep_dims=False):
    return max(input, axis, True, tie_break_left, keep_dims)[1]


def argmin(input, axis, tie_break_left=True, keep_dims=False):
    return min(input, axis, True, tie_break_left, keep_dims)[1]


def softmax(x, dim=None, keep_dims=None, ieee_rounding=False):
    weights = exp(x - max(x, dim or 0, keep_dims=True))
    return fdiv(weights, sum(weights, dim or 0, keep_dims=True), ieee_rounding)


def histogram(input, num_bins, mask=None):
    return _emit("tt.histogram", [input, _spread(input, mask)], _block_type(tl.int32, [num_bins]))


def _powers_below(size):
    return [1 << bit for bit in range(21) if 1 << bit < size]


def _partners(x, distance):
    """The element whose row-major index differs from each one's by the bit `distance`."""
    pairs = reshape(_as_int(x), x.numel // distance // 2, 2, distance)
    return _reinterpret(reshape(pairs ^ xor_sum(pairs, 1, True), x.shape), x.dtype)


def flip(x, dim=None):
    stride = 1
    dim = _axis(-1 if dim is None else dim, len(x.shape))
    for size in x.shape[dim + 1 :]:
        stride *= size
    for distance in _powers_below(x.shape[dim]):
        x = _partners(x, distance * stride)
    return x


def _merge_runs(x, run, descending):
    """Sorts bitonic runs of the last axis. Unless there is only one, they go up and down in turn."""
    position = _positions(x, len(x.shape) - 1)
    falling = ((position & run) != 0) ^ bool(descending)
    for distance in _powers_below(run)[::-1]:
        other, wants_greater = _partners(x, distance), ((position & distance) != 0) ^ falling
        x = where(where(wants_greater, other > x, other < x), other, x)
    return x


def _last_axis_only(x, dim):
    assert x.shape and (dim is None or _axis(dim, len(x.shape)) == len(x.shape) - 1), "only the last axis can be sorted"


def bitonic_merge(x, dim=None, descending=False):
    _last_axis_only(x, dim)
    return _merge_runs(x, x.shape[-1], descending)


def sort(x, dim=None, descending=False):
    _last_axis_only(x, dim)
    for half in _powers_below(x.shape[-1]):
        x = _merge_runs(x, 2 * half, descending)
    return x


def topk(x, k, dim=None, descending=True):
    assert 0 < k <= x.shape[-1] and k & (k - 1) == 0, "`k` must be a power of two, no larger than the last axis"
    if k == 1:
        # As in Triton, which thereby widens a narrow type.
        _last_axis_only(x, dim)
        return (max if descending else min)(x, -1, keep_dims=True)
    groups = reshape(_as_int(sort(x, dim, descending)), x.shape[:-1] + [x.shape[-1] // k, k])
    axis = len(x.shape) - 1
    return _reinterpret(reduce_or(where(_positions(groups, axis) == 0, groups, 0), axis), x.dtype)


