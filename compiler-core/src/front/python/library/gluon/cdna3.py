# `gluon.language.amd.cdna3`, all of which `cdna4` has too: buffer instructions and MFMA.

_MFMA_VERSIONS = {"gfx90a": 2, "gfx942": 3, "gfx950": 4}


def _check_buffer(ptr, offsets):
    _needs("a buffer instruction", tl.is_hip(), "an AMD GPU")
    assert _pointee(ptr) and not ptr.shape, "a buffer instruction takes one pointer, and a tensor of offsets from it"
    _layout_of(offsets, "`offsets`")
    assert offsets.dtype in (tl.int32, tl.uint32), f"`offsets` must be of int32 or uint32, and are of {offsets.dtype}"


def buffer_load(ptr, offsets, mask=None, other=None, cache=None):
    _check_buffer(ptr, offsets)
    offsets, mask, other = _mask_and_other(offsets, _pointee(ptr), mask, other)
    result = _block_type(_pointee(ptr), offsets.shape)
    return _emit(
        "amdg.buffer_load", [ptr, offsets, mask, other], result, cache=_cache(cache, [".ca", ".cg", ".cs", ".cv"])
    )


def buffer_store(stored_value, ptr, offsets, mask=None, cache=None):
    _check_buffer(ptr, offsets)
    operands = [ptr, offsets, _spread(offsets, stored_value), _spread(offsets, mask)]
    _emit("amdg.buffer_store", operands, None, cache=_cache(cache, [".wb", ".cg", ".cs", ".wt"]))


def _buffer_atomic(operation, ptr, offsets, value, mask=None, sem=None, scope=None):
    _check_buffer(ptr, offsets)
    element = _pointee(ptr)
    if operation == "add" and element.is_floating():
        _needs("a buffer atomic on bf16", element != tl.bfloat16 or _target().arch == "gfx950", "gfx950")
        operation = "fadd"
    if operation in ("max", "min") and element.is_int_unsigned():
        operation = "u" + operation
    operands = [ptr, offsets, _spread(offsets, value), _spread(offsets, mask)]
    attributes = {"atomic_rmw_op": operation, "sem": sem or "acq_rel", "scope": scope or "gpu"}
    return _emit("amdg.buffer_atomic_rmw", operands, _block_type(element, offsets.shape), **attributes)


buffer_atomic_add = _bound(_buffer_atomic, "add")
buffer_atomic_max = _bound(_buffer_atomic, "max")
buffer_atomic_min = _bound(_buffer_atomic, "min")
buffer_atomic_and = _bound(_buffer_atomic, "and")
buffer_atomic_or = _bound(_buffer_atomic, "or")
buffer_atomic_xor = _bound(_buffer_atomic, "xor")
buffer_atomic_xchg = _bound(_buffer_atomic, "exch")


def mfma(a, b, acc, cd_regclass=None):
    _needs("`mfma`", _target().arch in _MFMA_VERSIONS, "gfx90a, gfx942 or gfx950")
    _check_dot_layouts("mfma", a, b, acc, gl.amd.AMDMFMALayout)
    version = acc.type.layout.version
    _needs(f"MFMA of version {version}", version <= _MFMA_VERSIONS[_target().arch], "a later CDNA GPU")
    return tl.dot(a, b, acc, input_precision="ieee")


def scaled_upcast(src, scale, elem_type, axis=None):
    _needs("`scaled_upcast`", tl.is_hip(), "an AMD GPU")
    if src.dtype.is_fp8():
        return _emit("amdg.scaled_upcast_fp8", [src, scale], _block_type(elem_type, src.shape))
    axis = _axis(axis, len(src.shape))
    return _emit("amdg.scaled_upcast_fp4", [src, scale], _unpacked_type(src, elem_type, axis), axis=axis)
