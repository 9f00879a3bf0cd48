# `gluon.language`: layouts in shared memory. `_attribute` is each one's spelling in the IR.


class SharedLayout(_Layout):
    cga_layout = []

    def _permuted(self, order, shape):
        """The layout of a view whose dimension `i` is dimension `order[i]` of a tile of this shape."""
        return _with_bases(self, shape, _bound(_reordered, order), _reordered(order, shape))

    def _reshaped(self, shape, new_shape):
        return _with_bases(self, shape, _bound(_bound(_recounted, shape), new_shape), new_shape)


def _reordered(order, items):
    return [items[axis] for axis in order]


def _recounted(shape, new_shape, coordinates):
    """The coordinates in `new_shape` of the element that has these in `shape`."""
    index = 0
    for size, coordinate in zip(shape, coordinates):
        index = index * size + coordinate
    return [index // _math_prod(new_shape[axis + 1 :]) % size for axis, size in enumerate(new_shape)]


def _as_shared_linear(layout, shape):
    tile = shared_memory_descriptor_type(tl.int8, shape, layout, shape)
    bases, alignment = _shared_bases(tile._ir_type)
    return SharedLinearLayout(bases, alignment=alignment)


def _with_bases(layout, shape, move, new_shape):
    """The layout of a view that gives each element the coordinates that `move` makes of its own."""
    linear = _as_shared_linear(layout, shape)
    bases = [move(basis) for basis in linear.offset_bases]
    if isinstance(layout, PaddedSharedLayout):
        return PaddedSharedLayout(layout.interval_padding_pairs, bases, [], new_shape)
    return SharedLinearLayout(bases, alignment=linear.alignment)


class NVMMASharedLayout(SharedLayout):
    def __init__(self, swizzle_byte_width, element_bitwidth, rank=2, transposed=False, fp4_padded=False, cga_layout=()):
        assert swizzle_byte_width in (0, 32, 64, 128), "`swizzle_byte_width` is 0, 32, 64 or 128"
        assert element_bitwidth in (8, 16, 32, 64), "`element_bitwidth` is 8, 16, 32 or 64"
        self.swizzle_byte_width = swizzle_byte_width
        self.element_bitwidth = element_bitwidth
        self.rank = rank
        self.transposed = transposed
        self.fp4_padded = fp4_padded
        self.cga_layout = _one_cta(cga_layout)

    @staticmethod
    def get_default_for(block_shape, dtype, transposed=False, fp4_padded=False, cga_layout=None):
        """The widest swizzle that divides a row. A swizzle needs eight rows."""
        columns = block_shape[0 if transposed else -1]
        rows = _math_prod(block_shape) // columns
        row_bytes = columns * dtype.primitive_bitwidth // 8 * (2 if fp4_padded else 1)
        widths = [width for width in (128, 64, 32) if rows >= 8 and row_bytes % width == 0]
        width = widths[0] if widths else 0
        return NVMMASharedLayout(width, dtype.primitive_bitwidth, len(block_shape), transposed, fp4_padded, cga_layout)

    @property
    def _rank(self):
        return self.rank

    @property
    def _attribute(self):
        widths = f"swizzlingByteWidth = {self.swizzle_byte_width}, elementBitWidth = {self.element_bitwidth}"
        flags = f"transposed = {int(self.transposed)}, fp4Padded = {int(self.fp4_padded)}"
        return f"#ttg.nvmma_shared<{{{widths}, {flags}, rank = {self.rank}}}>"

    def _permuted(self, order, shape):
        if order == [1, 0]:
            return _replaced(self, {"transposed": not self.transposed})
        return SharedLayout._permuted(self, order, shape)

    def _reshaped(self, shape, new_shape):
        linear = SharedLayout._reshaped(self, shape, new_shape)
        contiguous = 0 if self.transposed else -1
        if shape[contiguous] != new_shape[contiguous]:
            return linear
        same_swizzle = _replaced(self, {"rank": len(new_shape)})
        return same_swizzle if _as_shared_linear(same_swizzle, new_shape) == linear else linear


class SwizzledSharedLayout(SharedLayout):
    def __init__(self, vec, per_phase, max_phase, order, cga_layout=()):
        self.vec = vec
        self.per_phase = per_phase
        self.max_phase = max_phase
        self.order = order
        self.cga_layout = _one_cta(cga_layout)

    @property
    def _rank(self):
        return len(self.order)

    @property
    def _attribute(self):
        swizzle = f"vec = {self.vec}, perPhase = {self.per_phase}, maxPhase = {self.max_phase}"
        return f"#ttg.swizzled_shared<{{{swizzle}, order = {self.order}}}>"

    def _permuted(self, order, shape):
        new_axis = {old: new for new, old in enumerate(order)}
        return _replaced(self, {"order": [new_axis[axis] for axis in self.order]})


class PaddedSharedLayout(SharedLayout):
    def __init__(self, interval_padding_pairs, offset_bases, cga_layout=(), shape=None, block_bases=()):
        assert interval_padding_pairs and shape, (
            "a `PaddedSharedLayout` needs a shape, and an interval with its padding"
        )
        self.interval_padding_pairs = interval_padding_pairs
        self.offset_bases = offset_bases
        self.cga_layout = _one_cta(cga_layout or block_bases)
        self.shape = shape

    @staticmethod
    def with_identity_for(interval_padding_pairs, shape, order, cga_layout=()):
        assert len(shape) == len(order), "`order` lists each dimension of `shape`"
        bases = [_basis(len(shape), axis, bit) for axis in order for bit in _bits_below(shape[axis])]
        return PaddedSharedLayout(interval_padding_pairs, bases, cga_layout, shape)

    @property
    def _rank(self):
        return len(self.shape)

    @property
    def _attribute(self):
        pairs = _separated(", ", [f"{interval}:+{padding}" for interval, padding in self.interval_padding_pairs])
        return f"#ttg.padded_shared<[{pairs}] {{offset = {self.offset_bases}}}>"


class SharedLinearLayout(SharedLayout):
    def __init__(self, offset_bases, block_bases=(), alignment=16):
        assert offset_bases, "a `SharedLinearLayout` needs at least one basis"
        self.offset_bases = offset_bases
        self.block_bases = _one_cta(block_bases)
        self.alignment = alignment

    @property
    def shape(self):
        return [1 << max([basis[axis] for basis in self.offset_bases]).bit_length() for axis in range(self._rank)]

    @property
    def _rank(self):
        return len(self.offset_bases[0])

    @property
    def _attribute(self):
        return f"#ttg.shared_linear<{{offset = {self.offset_bases}}}, alignment = {self.alignment}>"
