# Loops, debugging, the target, and the rest of Triton's own modules. `_triton_NAME` is Triton's private `_NAME`.

__version__ = "3.9.0"


def _counting(kind, first, second, step, num_stages, **requests):
    start, stop = (0, first) if second is None else (first, second)
    return _record(kind, start=start, end=stop, step=1 if step is None else step, num_stages=num_stages, **requests)


def range(
    arg1,
    arg2=None,
    step=None,
    num_stages=None,
    loop_unroll_factor=None,
    disallow_acc_multi_buffer=False,
    flatten=False,
    warp_specialize=False,
    disable_licm=False,
):
    return _counting("range", arg1, arg2, step, num_stages, flatten=flatten, warp_specialize=warp_specialize)


def static_range(arg1, arg2=None, step=None):
    return _counting("static_range", arg1, arg2, step, None)


def condition(arg1, disable_licm=False):
    return arg1


def static_assert(cond, msg=""):
    _static_assert(cond, msg)


def static_print(*values, sep=" ", end="\n", file=None, flush=False):
    _static_print(*values)


def device_assert(cond, msg="", mask=None):
    """As in Triton, this checks nothing without the debug option."""
    if _target()._debug:
        holds = cast(_tensor(cond), tl.int1)
        if mask is not None:
            holds = holds | ~cast(_tensor(mask), tl.int1)
        _emit("tt.assert", [holds], None, message=msg)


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


def is_hip_gfx1250():
    return False


def cuda_capability_geq(major, minor=0):
    return is_cuda() and _target().arch >= 10 * major + minor


def num_warps():
    return _target().num_warps


def num_threads():
    return _target().num_warps * _target().warp_size


def globaltimer():
    return inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", [], tl.int64, False, 1)


def smid():
    return inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, True, 1)


driver = _record("driver", active=_record("driver", get_current_target=current_target))


def scope(name):
    """The profiler's scopes record nothing."""
    return _record("scope", name=name)


def enter_scope(name):
    pass


def exit_scope(name):
    pass


def aggregate_replace(instance, **changes):
    return _replaced(instance, changes)


def _triton_unwrap_if_constexpr(value):
    return value


_triton_constexpr_to_value = _triton_unwrap_if_constexpr
constexpr_function = _triton_unwrap_if_constexpr


def _triton_log2(n):
    return len([bit for bit in range(1, 64) if 1 << bit <= n])


def _triton_is_power_of_two(n):
    return n > 0 and n & (n - 1) == 0


def next_power_of_2(n):
    assert isinstance(n, int), "`next_power_of_2` takes a constant"
    power = 1
    while power < n:
        power *= 2
    return power


def Config(kwargs, num_warps=4, num_stages=3, num_ctas=1, maxnreg=None, *others, **settings):
    options = {"num_warps": num_warps, "num_stages": num_stages, "num_ctas": num_ctas, "maxnreg": maxnreg}
    return _record("config", kwargs=kwargs, **options, **settings)


