# The functions of Inductor's `triton_helpers` that its kernels call most. Their extremes propagate NaN.


def _inductor_minimum(a, b):
    return minimum(a, b, PropagateNan.ALL)


def _inductor_maximum(a, b):
    return maximum(a, b, PropagateNan.ALL)


def _inductor_min2(a, dim):
    return reduce(a, dim, _inductor_minimum)


def _inductor_max2(a, dim):
    return reduce(a, dim, _inductor_maximum)


def _inductor_any(a, dim):
    return reduce_or(a, dim)


def _inductor_prod(input, axis):
    return reduce(input, axis, mul)


def _inductor_promote_to_tensor(x):
    return x + zeros([1], tl.int1)


def _inductor_div_floor_integer(a, b):
    return a // b - (((a < 0) != (b < 0)) & (a % b != 0))


def _inductor_remainder_integer(a, b):
    return a - _inductor_div_floor_integer(a, b) * b


def _inductor_is_floating(x):
    return _tensor(x).dtype.is_floating()


def _first_extreme(better, a, a_index, b, b_index):
    """NaN beats every number, and of equals the lower index wins."""
    a_is_nan, b_is_nan = a != a, b != b
    wins = better | (a_is_nan & ~b_is_nan) | (((a == b) | (a_is_nan & b_is_nan)) & (a_index < b_index))
    return where(wins, a, b), where(wins, a_index, b_index)


def _inductor_minimum_with_index(a_value, a_index, b_value, b_index):
    return _first_extreme(a_value < b_value, a_value, a_index, b_value, b_index)


def _inductor_maximum_with_index(a_value, a_index, b_value, b_index):
    return _first_extreme(a_value > b_value, a_value, a_index, b_value, b_index)


def _inductor_min_with_index(value, index, dim):
    return reduce((value, index), dim, _inductor_minimum_with_index)


def _inductor_max_with_index(value, index, dim):
    return reduce((value, index), dim, _inductor_maximum_with_index)


def _inductor_device_assert_then(cond, msg, r):
    device_assert(cond, msg)
    return r


def _inductor_randint64(seed, offset, low, high):
    words = [cast(word, tl.uint64) for word in randint4x(seed, offset)[:2]]
    return low + cast((words[1] << 32 | words[0]) % cast(high - low, tl.uint64), tl.int64)


def _inductor_select_one(x, mask, dim, keep_dims=False):
    return _reinterpret(reduce_or(where(mask, _as_int(x), 0), dim, keep_dims), x.dtype)


def _rescaling(old_max, new_max):
    """What a sum of exponentials is multiplied by when its maximum grows. Nothing has been seen while that is -inf."""
    return where(new_max == -_math_inf, 1.0, exp(old_max - new_max))


def _inductor_online_softmax_reduce(lhs_max, lhs_sum, dim, use_fast_math):
    largest = _inductor_max2(lhs_max, dim)
    return largest, sum(lhs_sum * _rescaling(lhs_max, expand_dims(largest, dim)), dim)


def _inductor_online_softmax_combine(lhs_max, lhs_sum, rhs_max, use_fast_math):
    largest = _inductor_maximum(lhs_max, rhs_max)
    return largest, lhs_sum * _rescaling(lhs_max, largest) + _rescaling(rhs_max, largest)


def _inductor_welford_reduce(value, mean, m2, weight, first_iteration):
    count = where(first_iteration, 1, weight + 1)
    new_mean = where(first_iteration, value, mean + (value - mean) / count)
    return new_mean, where(first_iteration, 0, m2 + (value - mean) * (value - new_mean)), count


def _inductor_welford_combine(mean_1, m2_1, weight_1, mean_2, m2_2, weight_2):
    gap, weight = mean_2 - mean_1, weight_1 + weight_2
    share = where(weight == 0.0, 0.0, weight_2 / weight)
    return mean_1 + gap * share, m2_1 + m2_2 + gap * gap * weight_1 * share, weight


def _inductor_welford(mean, m2, weight, dim):
    return reduce((mean, m2, weight), dim, _inductor_welford_combine)
