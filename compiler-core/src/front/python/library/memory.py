# Loads, stores, atomics, block pointers and descriptors.

_CACHE = {".ca": "ca", ".cg": "cg", ".wb": "wb", ".cs": "cs", ".wt": "wt", ".cv": "cv"}


def _cache(modifier, allowed):
    assert not modifier or modifier in allowed, f"`cache_modifier` is one of {allowed} here"
    return _CACHE[modifier] if modifier else None


def _pointee(pointer):
    assert isinstance(pointer, tensor) and pointer.dtype.is_ptr(), f"expected a pointer, found {pointer}"
    return pointer.dtype.element_ty


def _bytewise(pointer):
    """A boolean is stored as a byte."""
    return cast(pointer, _pointer_type(tl.int8)) if _pointee(pointer) == tl.int1 else pointer


def _spread(pointer, value):
    """`value` in the pointer's shape, which may not grow."""
    if value is None:
        return None
    grown, value = _broadcast(pointer, value)
    assert grown.shape == pointer.shape, f"the shape {value.shape} does not fit pointers of the shape {pointer.shape}"
    return value


def _stored(pointer, value):
    return cast(cast(_spread(pointer, value), _pointee(pointer)), _pointee(_bytewise(pointer)))


def load(
    pointer,
    mask=None,
    other=None,
    boundary_check=(),
    padding_option="",
    cache_modifier="",
    eviction_policy="",
    volatile=False,
):
    element = _pointee(pointer)
    cache = _cache(cache_modifier, [".ca", ".cg", ".cs", ".cv"])
    hints = {"cache": cache, "evict": eviction_policy or None, "isVolatile": volatile}
    if pointer._is_block_pointer:
        assert mask is None and other is None, "a block pointer takes `boundary_check`, and no mask"
        checks = {"boundaryCheck": _listed([boundary_check or ()]), "padding": padding_option or None}
        return _emit("tt.load", [pointer], _block_type(element, pointer.shape), **checks, **hints)
    assert not boundary_check and not padding_option, "only a block pointer takes `boundary_check`; use a mask"
    assert mask is not None or other is None, "`other` is given without a mask"
    pointer = _bytewise(pointer)
    if pointer.shape and mask is not None:
        pointer = _broadcast(pointer, mask, mask if other is None else other)[0]
    if other is not None:
        other = cast(other, _pointee(pointer))
    operands = [pointer, _spread(pointer, mask), _spread(pointer, other)]
    return cast(_emit("tt.load", operands, _typed(_pointee(pointer), pointer.shape), **hints), element)


def store(pointer, value, mask=None, boundary_check=(), cache_modifier="", eviction_policy=""):
    element = _pointee(pointer)
    hints = {"cache": _cache(cache_modifier, [".wb", ".cg", ".cs", ".wt"]), "evict": eviction_policy or None}
    if pointer._is_block_pointer:
        assert mask is None, "a block pointer takes `boundary_check`, and no mask"
        value = cast(broadcast_to(value, pointer.shape), element)
        _emit("tt.store", [pointer, value], None, boundaryCheck=_listed([boundary_check or ()]), **hints)
    else:
        assert not boundary_check, "only a block pointer takes `boundary_check`; use a mask"
        _emit("tt.store", [_bytewise(pointer), _stored(pointer, value), _spread(pointer, mask)], None, **hints)


def _scalars(values, element):
    return [full([], value, element) for value in _listed([values])]


def make_block_ptr(base, shape, strides, offsets, block_shape, order):
    base = _bytewise(base)
    operands = [base] + _scalars(shape, tl.int64) + _scalars(strides, tl.int64) + _scalars(offsets, tl.int32)
    block = _block_type(base.dtype, _listed([block_shape]))
    return _emit("tt.make_tensor_ptr", operands, block, order=_listed([order]))


def advance(base, offsets):
    return _emit("tt.advance", [base] + _scalars(offsets, tl.int32), _typed(base.dtype, base.shape))


def _atomic(operation, pointer, val, mask, sem, scope):
    operands = [pointer, _stored(pointer, val), _spread(pointer, mask)]
    order = {"sem": sem or "acq_rel", "scope": scope or "gpu"}
    return _emit("tt.atomic_rmw", operands, _typed(_pointee(pointer), pointer.shape), atomic_rmw_op=operation, **order)


def atomic_add(pointer, val, mask=None, sem=None, scope=None):
    return _atomic("fadd" if _pointee(pointer).is_floating() else "add", pointer, val, mask, sem, scope)


def atomic_and(pointer, val, mask=None, sem=None, scope=None):
    return _atomic("and", pointer, val, mask, sem, scope)


def atomic_or(pointer, val, mask=None, sem=None, scope=None):
    return _atomic("or", pointer, val, mask, sem, scope)


def atomic_xor(pointer, val, mask=None, sem=None, scope=None):
    return _atomic("xor", pointer, val, mask, sem, scope)


def atomic_xchg(pointer, val, mask=None, sem=None, scope=None):
    return _atomic("exch", pointer, val, mask, sem, scope)


def _atomic_extreme(signed, opposite, pointer, val, mask, sem, scope):
    element = _pointee(pointer)
    if element.is_int():
        return _atomic(signed if element.is_int_signed() else "u" + signed, pointer, val, mask, sem, scope)
    # Floats are ordered as their bits are, or in reverse when they are negative.
    words = cast(pointer, _pointer_type(get_int_dtype(element.primitive_bitwidth, True)))
    bits = _as_int(_stored(pointer, val))
    negative, mask = bits < 0, True if mask is None else mask
    ascending = _atomic(signed, words, bits, ~negative & mask, sem, scope)
    descending = _atomic("u" + opposite, words, bits, negative & mask, sem, scope)
    return _reinterpret(where(negative, descending, ascending), element)


def atomic_max(pointer, val, mask=None, sem=None, scope=None):
    return _atomic_extreme("max", "min", pointer, val, mask, sem, scope)


def atomic_min(pointer, val, mask=None, sem=None, scope=None):
    return _atomic_extreme("min", "max", pointer, val, mask, sem, scope)


def atomic_cas(pointer, cmp, val, sem=None, scope=None):
    operands = [pointer, _stored(pointer, cmp), _stored(pointer, val)]
    result = _typed(_pointee(pointer), pointer.shape)
    return _emit("tt.atomic_cas", operands, result, sem=sem or "acq_rel", scope=scope or "gpu")


def atomic_load(pointer, mask=None, sem=None, scope=None):
    operands = [_bytewise(pointer), _spread(pointer, mask)]
    result = _typed(_pointee(operands[0]), pointer.shape)
    return cast(_emit("tt.atomic_load", operands, result, sem=sem or "acquire", scope=scope or "gpu"), _pointee(pointer))


def atomic_store(pointer, val, mask=None, sem=None, scope=None):
    operands = [_bytewise(pointer), _stored(pointer, val), _spread(pointer, mask)]
    _emit("tt.atomic_store", operands, None, sem=sem or "release", scope=scope or "gpu")


def atomic_poll(pointer, expected_value, sem=None, scope=None, timeout_ns=None):
    operands = [pointer, _stored(pointer, expected_value), None if timeout_ns is None else cast(timeout_ns, tl.int64)]
    return _emit("tt.atomic_poll", operands, _typed(tl.int1, pointer.shape), sem=sem or "acquire", scope=scope or "gpu")


# For `isinstance`, a record's class is the name of its kind.
tensor_descriptor = "descriptor"


def _descriptor(handle, shape, strides):
    block = _block_type(handle.dtype, handle.shape)
    types = {"dtype": handle.dtype, "block_type": block, "block_shape": handle.shape}
    return _record("descriptor", handle=handle, shape=shape, strides=strides, **types)


def make_tensor_descriptor(base, shape, strides, block_shape, padding_option="zero"):
    return _make_descriptor(base, shape, strides, _block_type(_pointee(base), block_shape), padding_option)


def _make_descriptor(base, shape, strides, block, padding_option):
    size = _pointee(base).itemsize
    assert isinstance(strides[-1], tensor) or strides[-1] == 1, "a descriptor's last stride must be 1"
    for stride in strides[:-1]:
        assert isinstance(stride, tensor) or stride * size % 16 == 0, "a descriptor's rows must be 16 bytes aligned"
    shape, strides = _scalars(shape, tl.int32), _scalars(strides, tl.int64)
    assert block.shape[-1] * size >= 16, "a descriptor's block must be at least 16 bytes wide"
    handle = _emit("tt.make_tensor_descriptor", [base] + shape + strides, block, padding=padding_option or None)
    return _descriptor(handle, shape, strides)


def _descriptor_load(self, offsets):
    return _emit("tt.descriptor_load", [self.handle] + _scalars(offsets, tl.int32), self.block_type)


def _descriptor_store(self, offsets, value):
    _emit("tt.descriptor_store", [self.handle, cast(value, self.dtype)] + _scalars(offsets, tl.int32), None)


def _descriptor_reduce(self, kind, offsets, value):
    operands = [self.handle, value] + _scalars(offsets, tl.int32)
    _emit("tt.descriptor_reduce", operands, None, kind=kind, unsigned=self.dtype.is_int_unsigned())


def _descriptor_atomic_add(self, offsets, value):
    self.reduce("add", offsets, value)


def _descriptor_atomic_min(self, offsets, value):
    self.reduce("min", offsets, value)


def _descriptor_atomic_max(self, offsets, value):
    self.reduce("max", offsets, value)


def _descriptor_atomic_and(self, offsets, value):
    self.reduce("and", offsets, value)


def _descriptor_atomic_or(self, offsets, value):
    self.reduce("or", offsets, value)


def _descriptor_atomic_xor(self, offsets, value):
    self.reduce("xor", offsets, value)


def _descriptor_gather(self, x_offsets, y_offset):
    rows = _block_type(self.dtype, [x_offsets.numel, self.block_shape[-1]])
    return _emit("tt.descriptor_gather", [self.handle, x_offsets, y_offset], rows)


def _descriptor_scatter(self, value, x_offsets, y_offset):
    _emit("tt.descriptor_scatter", [self.handle, x_offsets, y_offset, value], None)


def load_tensor_descriptor(desc, offsets):
    return desc.load(offsets)


def store_tensor_descriptor(desc, offsets, value):
    desc.store(offsets, value)


def debug_barrier():
    _emit("ttg.barrier", [], None)


def gdc_wait():
    _emit("tt.grid_dependency_wait", [], None)


def gdc_launch_dependents():
    _emit("tt.grid_dependency_launch_dependents", [], None)


