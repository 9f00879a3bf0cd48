# `gluon.language`: layouts in registers. The compiler reads their fields by name. A layout's fields are exactly its
# constructor's parameters, so that it can be printed as a call.


def _one_cta(cga_layout):
    if cga_layout:
        _unsupported("clusters of several CTAs are not supported; `num_ctas` must be 1")
    return []


def _bits_below(size, first=1):
    """`[2, 4]` for 8 and 2."""
    return [bit for bit in _powers_below(size) if bit >= first]


def _basis(rank, axis, step):
    return [step if other == axis else 0 for other in range(rank)]


def _within(shape, bases):
    """The bases, with zeros for those that lie past the edge of a tensor of this shape."""
    return [[step % size for step, size in zip(basis, shape)] for basis in bases]


class _Layout:
    pass


class DistributedLayout(_Layout):
    cga_layout = []


class AutoLayout(DistributedLayout):
    pass


class CoalescedLayout(DistributedLayout):
    pass


class BlockedLayout(DistributedLayout):
    def __init__(self, size_per_thread, threads_per_warp, warps_per_cta, order, cga_layout=()):
        assert len(size_per_thread) == len(threads_per_warp) == len(warps_per_cta) == len(order), (
            "the four lists of a `BlockedLayout` each have one entry for each dimension"
        )
        self.size_per_thread = size_per_thread
        self.threads_per_warp = threads_per_warp
        self.warps_per_cta = warps_per_cta
        self.order = order
        self.cga_layout = _one_cta(cga_layout)

    @property
    def rank(self):
        return len(self.order)


class SliceLayout(DistributedLayout):
    dim: int
    parent: DistributedLayout

    @property
    def rank(self):
        return self.parent.rank - 1


class DistributedLinearLayout(DistributedLayout):
    def __init__(self, reg_bases, lane_bases, warp_bases, block_bases, shape):
        self.reg_bases = reg_bases
        self.lane_bases = lane_bases
        self.warp_bases = warp_bases
        self.block_bases = _one_cta(block_bases)
        self.shape = shape

    @property
    def rank(self):
        return len(self.shape)


class DotOperandLayout(DistributedLayout):
    def __init__(self, operand_index, parent, k_width):
        if isinstance(parent, BlockedLayout) and k_width != 0:
            _bad_layout("`k_width` must be 0 where the parent is a `BlockedLayout`")
        if isinstance(parent, NVMMADistributedLayout) and parent.version[0] == 3 and operand_index != 0:
            _bad_layout("only the first operand of a warp group's dot can be in registers")
        self.operand_index = operand_index
        self.parent = parent
        self.k_width = k_width

    @property
    def rank(self):
        return self.parent.rank


class _MatrixLayout(DistributedLayout):
    """The result of a matrix instruction. `_attribute` is its spelling in the IR."""


class NVMMADistributedLayout(_MatrixLayout):
    def __init__(self, version, warps_per_cta, instr_shape, cga_layout=()):
        self.version = version
        self.warps_per_cta = warps_per_cta
        self.instr_shape = instr_shape
        self.cga_layout = _one_cta(cga_layout)

    @property
    def rank(self):
        return len(self.warps_per_cta)

    @property
    def _attribute(self):
        fields = f"versionMajor = {self.version[0]}, warpsPerCTA = {self.warps_per_cta}"
        return f"#ttg.nvidia_mma<{{{fields}, instrShape = {self.instr_shape}}}>"


def to_linear_layout(layout, shape):
    if isinstance(layout, (AutoLayout, DistributedLinearLayout, SharedLinearLayout)):
        return layout
    if isinstance(layout, SharedLayout):
        return _as_shared_linear(layout, shape)
    return _as_linear(layout, shape)
