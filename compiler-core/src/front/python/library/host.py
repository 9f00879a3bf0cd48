# What kernels' files use of Python's builtins and of other modules. `_MODULE_NAME` is `NAME` in that module.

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


def _builtin_reversed(items):
    return tuple(items)[::-1]


def _builtin_filter(keep, items):
    return [item for item in items if (item if keep is None else keep(item))]


def _builtin_map(function, *lists):
    return [function(*items) for items in _builtin_zip(*lists)]


def _builtin_any(items):
    return len(_builtin_filter(None, items)) > 0


def _builtin_all(items):
    return not _builtin_any([not item for item in items])


def _builtin_sum(items, start=0):
    for item in items:
        start = start + item
    return start


def _builtin_pow(base, exponent):
    return base**exponent


def _builtin_divmod(a, b):
    return a // b, a % b


def _builtin_round(x):
    """Halves go to the even side."""
    below = _math_floor(x)
    return below + (x - below > 0.5 or (x - below == 0.5 and below % 2 == 1))


def _int_bit_length(self):
    return len([bit for bit in range(127) if 1 << bit <= _builtin_abs(self)])


def _importlib_import_module(name):
    return _module(name)


def _dict_get(self, key, default=None):
    return self[key] if key in self else default


def _collections_namedtuple(typename, field_names):
    names = field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names
    return _bound(_named_tuple, names)


def _named_tuple(names, /, *values, **named):
    given = dict(_builtin_zip(names, values), **named)
    assert len(values) + len([name for name in names if name in named]) == len(names), f"the fields are {names}"
    return _record("namedtuple", **{name: given[name] for name in names})


def _namedtuple__replace(self, **changes):
    return _replaced(self, changes)


def _itertools_product(*lists):
    combinations = [[]]
    for items in lists:
        combinations = [start + [item] for start in combinations for item in items]
    return combinations


def _torch_type(tiny, eps, largest):
    return _record("torch_type", tiny=tiny, smallest_normal=tiny, eps=eps, max=largest, min=-largest)


def _torch_finfo(dtype):
    """A float type of PyTorch's is here no more than its limits."""
    return dtype


_torch_float8_e4m3fn = _torch_type(2.0**-6, 2.0**-3, 448.0)
_torch_float8_e4m3fnuz = _torch_type(2.0**-7, 2.0**-3, 240.0)
_torch_float8_e5m2 = _torch_type(2.0**-14, 2.0**-2, 57344.0)
_torch_float16 = _torch_type(2.0**-14, 2.0**-10, 65504.0)
_torch_bfloat16 = _torch_type(2.0**-126, 2.0**-7, 2.0**128 - 2.0**120)
_torch_float32 = _torch_type(2.0**-126, 2.0**-23, 2.0**128 - 2.0**104)


def _device_capability(device=None):
    assert is_cuda(), "an AMD GPU has no compute capability here"
    return _builtin_divmod(_target().arch, 10)


# The host is taken to have the target's GPU, and a PyTorch that was built for it.
_torch_cuda = _record("cuda", is_available=lambda: True, get_device_capability=_device_capability)
_torch_version = _record("version", hip=is_hip() or None)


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


def _math_log10(x):
    return _real("log10", x)


def _math_sin(x):
    return _real("sin", x)


def _math_cos(x):
    return _real("cos", x)


def _math_pow(base, exponent):
    return float(base) ** exponent


def _math_prod(items, start=1):
    for item in items:
        start = start * item
    return start


def _math_gcd(a, b):
    while b:
        a, b = b, a % b
    return _builtin_abs(a)


def _math_floor(x):
    return int(x // 1)


def _math_ceil(x):
    return -_math_floor(-x)


