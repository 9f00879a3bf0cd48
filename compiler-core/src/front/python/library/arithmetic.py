# Elementwise functions and dots.

PropagateNan = _record("enumeration", NONE="none", ALL="all")


def get_int_dtype(bitwidth, signed):
    return dtype(f"{'i' if signed else 'u'}{bitwidth}")


def _as_int(x):
    return _reinterpret(x, get_int_dtype(x.dtype.primitive_bitwidth, True))


def _uniform(op, operands, **attributes):
    return _emit(op, operands, operands[0].type, **attributes)


def add(x, y, sanitize_overflow=True):
    return _tensor(x + y)


def sub(x, y, sanitize_overflow=True):
    return _tensor(x - y)


def mul(x, y, sanitize_overflow=True):
    return _tensor(x * y)


def logical_and(x, y):
    return cast(x, tl.int1) & cast(y, tl.int1)


def logical_or(x, y):
    return cast(x, tl.int1) | cast(y, tl.int1)


def cdiv(x, div):
    return (x + (div - 1)) // div


def where(condition, x, y):
    x, y = _promote("where", x, y)
    condition, x, y = _broadcast(cast(condition, tl.int1), x, y)
    return _emit("arith.select", [condition, x, y], x.type)


def _extreme(name, x, y, propagate_nan):
    operands = _promote(name + "imum", x, y)
    element = operands[0].dtype
    if element.is_floating():
        return _uniform("arith." + name + ("imumf" if propagate_nan == PropagateNan.ALL else "numf"), operands)
    return _uniform("arith." + name + ("si" if element.is_int_signed() else "ui"), operands)


def minimum(x, y, propagate_nan=PropagateNan.NONE):
    return _extreme("min", x, y, propagate_nan)


def maximum(x, y, propagate_nan=PropagateNan.NONE):
    return _extreme("max", x, y, propagate_nan)


def clamp(x, min, max, propagate_nan=PropagateNan.NONE):
    x, low, high = _promote("clamp", x, min, max)
    if x.dtype.is_floating():
        return _uniform("tt.clampf", [x, low, high], propagateNan=propagate_nan)
    return minimum(maximum(x, low), high)


def abs(x):
    x = _tensor(x)
    return x if x.dtype.is_int_unsigned() else _uniform("math.absf" if x.dtype.is_floating() else "math.absi", [x])


def fma(x, y, z):
    return _uniform("math.fma", _promote("fma", x, y, z))


def umulhi(x, y):
    return _uniform("tt.mulhiui", _promote("umulhi", x, y))


def fdiv(x, y, ieee_rounding=False, approx=False):
    assert not (ieee_rounding and approx), "give `ieee_rounding` or `approx`, and not both"
    return _uniform("tt.precise_divf" if ieee_rounding else "arith.divf", _promote("/", x, y))


def div_rn(x, y):
    return _uniform("tt.precise_divf", _promote("div_rn", x, y))


def _function(op, x):
    x = _tensor(x)
    assert x.dtype in (tl.float32, tl.float64), f"this takes fp32 or fp64, and not {x.dtype}; use `.to(tl.float32)`"
    return _uniform(op, [x])


def exp(x):
    return _function("math.exp", x)


def exp2(x):
    return _function("math.exp2", x)


def log(x):
    return _function("math.log", x)


def log2(x):
    return _function("math.log2", x)


def sin(x):
    return _function("math.sin", x)


def cos(x):
    return _function("math.cos", x)


def sqrt(x):
    return _function("math.sqrt", x)


def sqrt_rn(x):
    return _function("tt.precise_sqrt", x)


def rsqrt(x):
    return _function("math.rsqrt", x)


def erf(x):
    return _function("math.erf", x)


def floor(x):
    return _function("math.floor", x)


def ceil(x):
    return _function("math.ceil", x)


def sigmoid(x):
    return 1 / (1 + exp(-x))


def inline_asm_elementwise(asm, constraints, args, dtype, is_pure, pack):
    operands = _broadcast(*args)
    results = [_typed(element, operands[0].shape if operands else []) for element in _listed([dtype])]
    attributes = {"asm_string": asm, "constraints": constraints, "pure": is_pure, "packed_element": pack}
    values = _emit("tt.elementwise_inline_asm", operands, results, **attributes)
    return values if isinstance(dtype, tuple) else values[0]


def map_elementwise(scalar_fn, *args, pack=1):
    results = _combine("tt.map_elementwise", args, scalar_fn, pack=pack)
    return results[0] if len(results) == 1 else results


def dot(input, other, acc=None, input_precision=None, allow_tf32=None, max_num_imprecise_acc=None, out_dtype=None):
    left, right, element = input.shape, other.shape, input.dtype
    assert len(left) == len(right) >= 2 and left[:-2] == right[:-2] and left[-1] == right[-2], (
        f"a dot cannot multiply the shapes {left} and {right}"
    )
    assert element != tl.uint8 and other.dtype != tl.uint8, "an integer dot takes int8"
    assert input_precision is None or allow_tf32 is None, "give `input_precision` or `allow_tf32`, and not both"
    if input_precision is None:
        has_tf32 = is_cuda() or _target().arch == "gfx942"
        input_precision = "tf32" if has_tf32 and (allow_tf32 is None or allow_tf32) else "ieee"
    if max_num_imprecise_acc is None and element.is_fp8() and _target().arch == 90:
        max_num_imprecise_acc = 1 << 30
    shape = left[:-1] + right[-1:]
    if acc is None:
        fixed = {"int8": tl.int32, "fp64": tl.float64, "fp32": tl.float32, "bf16": tl.float32}
        acc = zeros(shape, fixed[element.name] if element.name in fixed else out_dtype or tl.float32)
    operands = [input, other, acc]
    if len(shape) > 3:
        operands = [reshape(x, x.numel // x.shape[-2] // x.shape[-1], *x.shape[-2:]) for x in operands]
    attributes = {"inputPrecision": input_precision.lower(), "maxNumImpreciseAcc": max_num_imprecise_acc}
    return reshape(_emit("tt.dot", operands, operands[2].type, **attributes), shape)


def dot_scaled(
    lhs,
    lhs_scale,
    lhs_format,
    rhs,
    rhs_scale,
    rhs_format,
    acc=None,
    fast_math=False,
    lhs_k_pack=True,
    rhs_k_pack=True,
    out_dtype=tl.float32,
):
    assert len(lhs.shape) >= 2 and len(rhs.shape) >= 2, "a dot's operands have at least two dimensions"
    if acc is None:
        rows, columns = lhs.shape[-2] * (1 if lhs_k_pack else 2), rhs.shape[-1] * (1 if rhs_k_pack else 2)
        acc = zeros(lhs.shape[:-2] + [rows, columns], out_dtype)
    operands = [_formatted(lhs, lhs_format), _formatted(rhs, rhs_format), acc, lhs_scale, rhs_scale]
    return _emit(
        "tt.dot_scaled",
        operands,
        acc.type,
        operandSegmentSizes=[operand is not None for operand in operands],
        a_elem_type=lhs_format,
        b_elem_type=rhs_format,
        lhs_k_pack=lhs_k_pack,
        rhs_k_pack=rhs_k_pack,
        fastMath=fast_math,
    )


def _formatted(x, name):
    formats = {"e4m3": tl.float8e4nv, "e5m2": tl.float8e5, "bf16": tl.bfloat16, "fp16": tl.float16}
    return cast(x, formats[name], bitcast=True) if name in formats and x.dtype.is_int() else x


