# libdevice's directed roundings: `_rounded_NAME(mode, ..)` is `NAME_rz`, `NAME_rd` and `NAME_ru`. Each rounds to
# nearest, finds the sign of the error exactly, and steps to the neighbour if that lies in the wanted direction.


def _directed(mode, nearest, shortfall):
    """`shortfall` has the sign of the exact result less `nearest`. It may be NaN where `nearest` is exact."""
    assert mode != "rn", "this function does not take these types"
    rises = (shortfall > 0) & (nearest < 0 if mode == "rz" else mode == "ru")
    falls = (shortfall < 0) & (nearest > 0 if mode == "rz" else mode == "rd")
    toward = cast(where(rises, _math_inf, -_math_inf), nearest.dtype)
    return where(rises | falls, libdevice.nextafter(nearest, toward), nearest)


def _is_finite(x):
    return abs(x) < _math_inf


def _exponent(x):
    """Operands are scaled to about 1, so that no error is too small to represent."""
    return where(_is_finite(x) & (x != 0), libdevice.ilogb(x), 0)


def _rounded_add(mode, x, y):
    if mode == "rd":
        # This also makes an exact zero negative, as rounding down does.
        return -_rounded_add("ru", -x, -y)
    total, larger, smaller = _libdevice_add_rn(x, y), where(abs(x) < abs(y), y, x), where(abs(x) < abs(y), x, y)
    return _directed(mode, total, smaller - (total - larger))


def _rounded_sub(mode, x, y):
    return _rounded_add(mode, x, -y)


def _rounded_mul(mode, x, y):
    product, left, right = _libdevice_mul_rn(x, y), _exponent(x), _exponent(y)
    scaled = [libdevice.ldexp(value, -by) for value, by in ((x, left), (y, right), (-product, left + right))]
    return _directed(mode, product, fma(*scaled))


def _rounded_div(mode, x, y):
    quotient, above, below = libdevice.div_rn(x, y), _exponent(x), _exponent(y)
    scaled = [libdevice.ldexp(value, -by) for value, by in ((-quotient, above - below), (y, below), (x, above))]
    rest = fma(*scaled)
    return _directed(mode, quotient, where(y < 0, -rest, rest))


def _rounded_rcp(mode, x):
    return _rounded_div(mode, full(x.shape, 1, x.dtype), x)


def _rounded_sqrt(mode, x):
    root, half = libdevice.sqrt_rn(x), _exponent(x) >> 1
    scaled = libdevice.ldexp(root, -half)
    return _directed(mode, root, fma(-scaled, scaled, libdevice.ldexp(x, -2 * half)))


def _rounded_double2float(mode, x):
    nearest = cast(x, tl.float32)
    return _directed(mode, nearest, x - nearest)


def _integer_to_float(mode, x, element):
    nearest = cast(x, element)
    back = cast(nearest, x.dtype)
    # The largest integers round to a float that their type cannot hold.
    is_above = (nearest >= float(x.dtype.get_int_max_value() + 1)) | (back > x)
    return _directed(mode, nearest, where(is_above, -1, where(back < x, 1, 0)))


def _rounded_int2float(mode, x):
    return _integer_to_float(mode, x, tl.float32)


def _rounded_ll2double(mode, x):
    return _integer_to_float(mode, x, tl.float64)


def _whole(mode, x):
    return {"rn": libdevice.rint, "rd": floor, "ru": ceil}[mode](x)


def _rounded_float2uint(mode, x):
    return cast(_whole(mode, x), tl.uint32).to(tl.int32)


def _rounded_float2ull(mode, x):
    return cast(_whole(mode, x), tl.uint64).to(tl.int64)


_rounded_uint2float = _rounded_ll2float = _rounded_ull2float = _rounded_int2float
_rounded_ull2double = _rounded_ll2double
_rounded_double2uint = _rounded_float2uint
_rounded_double2ull = _rounded_float2ull


