# Loops, debugging, the target, and what kernels' files use of Python's builtins and of other modules.
# `_MODULE_NAME` is `NAME` in that module.

__version__ = "3.9.0"


def _counting(kind, first, second, step, num_stages):
    start, stop = (0, first) if second is None else (first, second)
    return _record(kind, start=start, end=stop, step=1 if step is None else step, num_stages=num_stages)


def range(arg1, arg2=None, step=None, num_stages=None, loop_unroll_factor=None, **scheduling):
    return _counting("range", arg1, arg2, step, num_stages)


def static_range(arg1, arg2=None, step=None):
    return _counting("static_range", arg1, arg2, step, None)


def condition(arg1, disable_licm=False):
    return arg1


def static_assert(cond, msg=""):
    _static_assert(cond, msg)


def static_print(*values, sep=" ", end="\n", file=None, flush=False):
    _static_print(*values)


def device_assert(cond, msg="", mask=None):
    """Checks nothing, as in Triton without its debug option."""


def device_print(prefix, *args, hex=False):
    assert isinstance(prefix, str), "the first thing printed must be a string"
    values = [_tensor(value) for value in args]
    signs = [value.dtype.is_int_signed() for value in values]
    _emit("tt.print", values, None, prefix=_print_prefix(prefix, len(values) > 0), hex=hex, isSigned=signs)


def current_target():
    return _target()


def is_cuda():
    return _target().backend == "cuda"


def is_hip():
    return _target().backend == "hip"


def is_hip_cdna3():
    return _target().arch == "gfx942"


def is_hip_cdna4():
    return _target().arch == "gfx950"


def cuda_capability_geq(major, minor=0):
    return is_cuda() and _target().arch >= 10 * major + minor


def next_power_of_2(n):
    assert isinstance(n, int), "`next_power_of_2` takes a constant"
    power = 1
    while power < n:
        power *= 2
    return power


def Config(kwargs, num_warps=4, num_stages=3, *others, **settings):
    return _record("config", kwargs=kwargs, num_warps=num_warps, num_stages=num_stages)


_builtin_range = range
_builtin_print = device_print


def _builtin_abs(x):
    return abs(x) if isinstance(x, tensor) else -x if x < 0 else x


def _fold(values, on_tensors, second_wins):
    best = values[0]
    for value in values[1:]:
        if isinstance(best, tensor) or isinstance(value, tensor):
            best = on_tensors(best, value)
        elif second_wins(best, value):
            best = value
    return best


def _builtin_min(*values):
    return _fold(_listed(values), minimum, lambda a, b: b < a)


def _builtin_max(*values):
    return _fold(_listed(values), maximum, lambda a, b: b > a)


def _builtin_zip(first, *others):
    lists = [tuple(items) for items in (first, *others)]
    return [[items[at] for items in lists] for at in range(_builtin_min([len(items) for items in lists]))]


def _builtin_enumerate(items):
    return _builtin_zip(range(len(tuple(items))), items)


def _os_getenv(key, default=None):
    """No variable is set."""
    return default


_os_environ = _record("environment", get=_os_getenv)
_math_pi = 3.141592653589793
_math_e = 2.718281828459045
_math_inf = float("inf")
_math_nan = float("nan")


def _math_sqrt(x):
    return _real("sqrt", x)


def _math_exp(x):
    return _real("exp", x)


def _math_log2(x):
    return _real("log2", x)


def _math_log(x, base=None):
    return _real("log", x) / (1 if base is None else _real("log", base))


def _math_floor(x):
    return int(x // 1)


def _math_ceil(x):
    return -_math_floor(-x)


# The helpers that PyTorch's Inductor calls most. Their extremes propagate NaN.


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
