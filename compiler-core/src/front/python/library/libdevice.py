# The functions of libdevice that the IR has no op for, composed from those that it has. Their arguments arrive as
# tensors of one shape.


def _libdevice_add_rn(x, y):
    """Written as a multiply-add, as are the next two, so that it is never fused with a neighbour."""
    return fma(x, 1.0, y)


def _libdevice_sub_rn(x, y):
    return fma(y, -1.0, x)


def _libdevice_mul_rn(x, y):
    return fma(x, y, -0.0)


def _libdevice_rcp_rn(x):
    return libdevice.div_rn(full(x.shape, 1, x.dtype), x)


def _libdevice_rcbrt(x):
    return _libdevice_rcp_rn(libdevice.cbrt(x))


def _libdevice_rhypot(x, y):
    return _libdevice_rcp_rn(libdevice.hypot(x, y))


def _libdevice_norm3d(x, y, z):
    return libdevice.hypot(libdevice.hypot(x, y), z)


def _libdevice_norm4d(x, y, z, w):
    return libdevice.hypot(libdevice.hypot(x, y), libdevice.hypot(z, w))


def _libdevice_rnorm3d(x, y, z):
    return _libdevice_rcp_rn(_libdevice_norm3d(x, y, z))


def _libdevice_rnorm4d(x, y, z, w):
    return _libdevice_rcp_rn(_libdevice_norm4d(x, y, z, w))


def _libdevice_logb(x):
    exponent = where(x == 0, -_math_inf, cast(libdevice.ilogb(x), x.dtype))
    return where(abs(x) < _math_inf, exponent, abs(x))


def _libdevice_remainder(x, y):
    """Modulo twice the divisor the quotient is 0, 1 or 2, and each subtraction is exact."""
    size = abs(y)
    rest = libdevice.fmod(abs(x), 2 * size)
    once = rest - size
    rest = where(rest <= size - rest, rest, where(once < size - once, once, once - size))
    return where(libdevice.signbit(x) != 0, -rest, rest)


def _erfcinv_of_small(x):
    """For x up to 1/2, where `1 - x` would lose its digits: Newton's method on the logarithm of erfc."""
    target = log(x)
    root = sqrt(-target - 0.5 * log(-_math_pi * target))
    for _ in range(4 if x.dtype == tl.float32 else 6):
        scaled = libdevice.erfcx(root)
        root += (log(scaled) - root * root - target) * scaled * (_math_sqrt(_math_pi) / 2)
    return where(x == 0, _math_inf, root)


def _libdevice_erfcinv(x):
    tail = _erfcinv_of_small(where(x < 1, x, 2 - x))
    return where(abs(1 - x) <= 0.5, libdevice.erfinv(1 - x), where(x < 1, tail, -tail))


def _libdevice_normcdfinv(x):
    return -_math_sqrt(2) * _libdevice_erfcinv(2 * x)


def _widened(x):
    return cast(x, get_int_dtype(64, x.dtype.is_int_signed()))


def _libdevice_hadd(x, y):
    return cast((_widened(x) + _widened(y)) >> 1, x.dtype)


def _libdevice_rhadd(x, y):
    return cast((_widened(x) + _widened(y) + 1) >> 1, x.dtype)


def _libdevice_mulhi(x, y):
    """Of signed integers. A negative factor is 2^bits more when it is read as unsigned."""
    return umulhi(x, y) - where(x < 0, y, 0) - where(y < 0, x, 0)


def _libdevice_mul24(x, y):
    return (x << 8 >> 8) * (y << 8 >> 8)


def _libdevice_sad(x, y, z):
    return maximum(x, y) - minimum(x, y) + cast(z, x.dtype)


def _joined(high, low):
    return cast(high, tl.uint32).to(tl.uint64) << 32 | cast(low, tl.uint32).to(tl.uint64)


def _libdevice_byte_perm(x, y, selector):
    both, result = _joined(y, x), 0
    for at in range(4):
        source = cast((selector >> 4 * at & 7) * 8, tl.uint64)
        result |= cast(both >> source & 255, tl.int32) << 8 * at
    return result


def _libdevice_hiloint2double(high, low):
    return cast(_joined(high, low), tl.float64, bitcast=True)


def _libdevice_double2loint(x):
    return cast(_as_int(x), tl.int32)


def _libdevice_double2hiint(x):
    return cast(_as_int(x) >> 32, tl.int32)


