# `gluon.language`: buffers in shared memory, and what they have in common with those in tensor memory.


def _separated(separator, items):
    text = ""
    for item in items:
        text = f"{text}{separator}{item}" if text else f"{item}"
    return text


def _predicate(pred):
    """An operand that may be left out if it always holds."""
    return None if pred is True else _tensor(pred)


class _MemoryType:
    """`alloc_shape` is that of the buffer, of which this may be a slice."""

    @property
    def _ir_type(self):
        assert not self.element_ty.is_ptr(), "a buffer cannot hold pointers; convert them to `int64`"
        rank = self.layout._rank
        if len(self.shape) not in (rank, rank + 1):
            _bad_layout(f"`{self.layout}` has {rank} dimensions, and so does not fit the shape {self.shape}")
        tile = _separated("x", [*self.shape, self.element_ty._ir_name])
        allocated = _separated("x", self.alloc_shape)
        text = f"!ttg.memdesc<{tile}, {self.layout._attribute}, {self._space}, mutable, {allocated}>"
        return _parsed_type(self.element_ty, text)


class _Memory:
    handle: tensor
    type: _MemoryType

    @property
    def dtype(self):
        return self.type.element_ty

    @property
    def shape(self):
        return self.type.shape

    @property
    def rank(self):
        return len(self.shape)

    @property
    def numel(self):
        return _math_prod(self.shape)

    @property
    def layout(self):
        return self.type.layout

    def _view(self, op, changes, /, *operands, **attributes):
        """A view whose type has these `changes`."""
        viewed = _replaced(self.type, changes)
        handle = _emit(op, [self.handle, *operands], viewed._ir_type, **attributes)
        return _replaced(self, {"handle": handle, "type": viewed})

    def _sliced_shape(self, start, length, dim):
        assert isinstance(start, int) and isinstance(length, int), "a slice's start and length must be constants"
        return [length if axis == dim else size for axis, size in enumerate(self.shape)]

    def _check_tile(self, action):
        assert self.rank == self.layout._rank, (
            f"choose one tile of this buffer with `.index(..)` before you {action} it"
        )

    def _check_stored(self, value):
        self._check_tile("store to")
        _layout_of(value, "what is stored")
        assert value.shape == self.shape and value.dtype == self.dtype, (
            f"a tensor of {value.dtype}{value.shape} does not fit a tile of {self.dtype}{self.shape}"
        )

    def index(self, index):
        assert self.rank > self.layout._rank, "only a buffer with one more dimension than its layout can be indexed"
        index = _tensor(index)
        assert index.type == tl.int32, f"a buffer's index must be an int32, and is {index.type}"
        changes = {"shape": self.shape[1:], "alloc_shape": self.type.alloc_shape[1:]}
        return self._view("ttg.memdesc_index", changes, index)

    def reinterpret(self, dtype=None, shape=None, layout=None):
        shape = self.shape if shape is None else shape
        changes = dict(element_ty=dtype or self.dtype, shape=shape, layout=layout or self.layout, alloc_shape=shape)
        return self._view("ttg.memdesc_reinterpret", changes)

    def _reinterpret(self, dtype=None, shape=None, layout=None):
        return self.reinterpret(dtype, shape, layout)


class shared_memory_descriptor_type(_MemoryType):
    _space = "#ttg.shared_memory"

    def __init__(self, element_ty, shape, layout, alloc_shape):
        if not isinstance(layout, SharedLayout):
            _bad_layout(f"expected a layout of shared memory, such as `SwizzledSharedLayout`, found `{layout}`")
        self.element_ty = element_ty
        self.shape = shape
        self.layout = layout
        self.alloc_shape = alloc_shape

    @property
    def nbytes_per_cta(self):
        return _math_prod(self.shape) * self.element_ty.itemsize


class shared_memory_descriptor(_Memory):
    @property
    def nbytes_per_cta(self):
        return self.type.nbytes_per_cta

    def load(self, layout):
        self._check_tile("load")
        return _emit("ttg.local_load", [self.handle], _distributed(self.dtype, self.shape, layout))

    def store(self, value):
        self._check_stored(value)
        _emit("ttg.local_store", [value, self.handle], None)

    def gather(self, indices, axis):
        return _emit("ttg.local_gather", [self.handle, indices], _block_type(self.dtype, indices.shape), axis=axis)

    def slice(self, start, length, dim=0):
        dim = _axis(dim, self.rank)
        changes = {"shape": self._sliced_shape(start, length, dim)}
        return self._view("ttg.memdesc_subslice", changes, offsets=_basis(self.rank, dim, start))

    def permute(self, order):
        self._check_tile("permute")
        assert len(order) == self.rank and all([axis in order for axis in range(self.rank)]), (
            f"the order must list each of {self.rank} dimensions once"
        )
        whole = self.type.alloc_shape
        layout = self.layout._permuted(order, whole)
        changes = dict(shape=_reordered(order, self.shape), layout=layout, alloc_shape=_reordered(order, whole))
        return self._view("ttg.memdesc_trans", changes, order=order)

    def reshape(self, shape):
        self._check_tile("reshape")
        assert _math_prod(shape) == self.numel, f"a tile of the shape {self.shape} cannot be viewed as {shape}"
        if self.shape != self.type.alloc_shape:
            _unsupported("a slice of a tile cannot be reshaped")
        layout = self.layout._reshaped(self.shape, shape)
        return self._view("ttg.memdesc_reshape", dict(shape=shape, layout=layout, alloc_shape=shape))

    def _keep_alive(self):
        _emit("ttg.local_dealloc", [self.handle], None)


def allocate_shared_memory(element_ty, shape, layout, value=None):
    _in_gluon()
    buffer = shared_memory_descriptor_type(element_ty, shape, layout, shape)
    return shared_memory_descriptor(_emit("ttg.local_alloc", [value], buffer._ir_type), buffer)


def _handle(buffer, what):
    assert isinstance(buffer, _Memory), f"{what} must be a buffer in shared or in tensor memory, and is `{buffer}`"
    return buffer.handle


# Copies from global to shared memory, which both vendors have.

_TOKEN = _parsed_type(tl.int1, "!ttg.async.token")


def _mask_and_other(addresses, element, mask, other):
    """A load's operands in one shape, to which the addresses may grow."""
    assert mask is not None or other is None, "`other` is given without a mask"
    if mask is None:
        return addresses, None, None
    if other is None:
        return *_broadcast(addresses, mask), None
    return _broadcast(addresses, mask, tl.cast(other, element))


def _copy_to_shared(tile, pointers, mask, other, hints, volatile=False):
    pointers, mask, other = _mask_and_other(pointers, _pointee(pointers), mask, other)
    handle = _handle(tile, "a copy's destination")
    assert tile.shape == pointers.shape, f"pointers of the shape {pointers.shape} do not fill a tile of {tile.shape}"
    cache = _cache(hints["cache_modifier"], [".ca", ".cg", ".cs", ".cv"])
    attributes = {"cache": cache, "evict": hints["eviction_policy"] or None, "isVolatile": volatile}
    _emit("ttg.async_copy_global_to_local", [pointers, handle, mask, other], _TOKEN, **attributes)
