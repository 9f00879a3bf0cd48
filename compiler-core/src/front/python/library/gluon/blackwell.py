# `gluon.language.nvidia.blackwell`: buffers in tensor memory, and tcgen05's dots.

CachePolicy = gl.nvidia.ampere.CachePolicy
FractionalEvictionPolicy = gl.nvidia.ampere.FractionalEvictionPolicy
mma_v2 = gl.nvidia.ampere.mma_v2
fence_async_shared = gl.nvidia.hopper.fence_async_shared


def _needs_tcgen05(what):
    _needs(what, _target().arch == 100, "sm_100")


class tensor_memory_descriptor_type(_MemoryType):
    _space = "#ttng.tensor_memory"

    def __init__(self, element_ty, shape, layout, alloc_shape):
        if not isinstance(layout, _TensorMemoryLayout):
            _bad_layout(f"expected a `TensorMemoryLayout` or a `TensorMemoryScalesLayout`, found `{layout}`")
        self.element_ty = element_ty
        self.shape = shape
        self.layout = layout
        self.alloc_shape = alloc_shape

    def get_reg_layout(self, num_warps=None, instr_variant="32x32b"):
        assert len(self.shape) == 2, "choose one tile of this buffer with `.index(..)` first"
        assert num_warps in (4, 8, 16, 32), f"tensor memory is moved by 4, 8, 16 or 32 warps, and not by {num_warps}"
        lanes, places = _cells_of_slice(self.layout, self.shape, self.alloc_shape[-2:])
        variant = instr_variant.replace("32x32b_splitn", "32x32b")
        layout = _register_layout(self.element_ty, self.shape, lanes, places, num_warps, variant)
        return layout if variant == instr_variant else _with_halves_in_registers(layout, self.element_ty)


def get_tmem_reg_layout(element_ty, shape, layout, num_warps, instr_variant="32x32b", cga_layout=()):
    _one_cta(cga_layout)
    return tensor_memory_descriptor_type(element_ty, shape, layout, shape).get_reg_layout(num_warps, instr_variant)


class tensor_memory_descriptor(_Memory):
    def get_reg_layout(self, num_warps=None, instr_variant="32x32b"):
        return self.type.get_reg_layout(num_warps or tl.num_warps(), instr_variant)

    def _check_reach(self, layout):
        """Layouts that are yet to be inferred are taken on trust."""
        if isinstance(layout, (gl.AutoLayout, gl.CoalescedLayout)):
            return
        quarters = self.layout._cells(self.shape)[0][5:]
        if _as_linear(layout, self.shape).warp_bases[:2] != quarters:
            why = "in which each warp holds rows that it can reach in tensor memory"
            _bad_layout(f"this needs a layout {why}, such as `get_reg_layout()` gives, and not `{layout}`")

    def load(self, layout=None):
        self._check_tile("load")
        layout = layout or self.get_reg_layout()
        result = _distributed(self.dtype, self.shape, layout)
        self._check_reach(layout)
        return _emit("ttng.tmem_load", [self.handle], result)

    def _load_with_extremes(self, extreme, layout, of_magnitudes, propagate_nan):
        values = self.load(layout)
        combine = _bound(_bound(_extreme_of, extreme), propagate_nan)
        return values, tl.reduce(tl.abs(values) if of_magnitudes else values, 1, combine)

    def load_min(self, layout=None, abs=False, propagate_nan=tl.PropagateNan.NONE):
        return self._load_with_extremes(tl.minimum, layout, abs, propagate_nan)

    def load_max(self, layout=None, abs=False, propagate_nan=tl.PropagateNan.NONE):
        return self._load_with_extremes(tl.maximum, layout, abs, propagate_nan)

    def store(self, value, pred=True):
        self._check_stored(value)
        self._check_reach(value.type.layout)
        _emit("ttng.tmem_store", [value, self.handle, pred], None)

    def slice(self, start, length, dim=1):
        self._check_tile("slice")
        dim = _axis(dim, self.rank)
        return self._view(
            "ttng.tmem_subslice", {"shape": self._sliced_shape(start, length, dim)}, dim=dim, offset=start
        )


def _extreme_of(extreme, propagate_nan, a, b):
    return extreme(a, b, propagate_nan)


def allocate_tensor_memory(element_ty, shape, layout, value=None):
    _needs_tcgen05("tensor memory")
    buffer = tensor_memory_descriptor_type(element_ty, shape, layout, shape)
    return tensor_memory_descriptor(_emit("ttng.tmem_alloc", [value], buffer._ir_type), buffer)


def tcgen05_copy(src, dst):
    _emit("ttng.tmem_copy", [_handle(src, "a copy's source"), _handle(dst, "a copy's destination")], None)


def _tensor_mma(op, tiles, use_acc, pred, mbarriers, mbarrier_preds, **attributes):
    """In Gluon a dot is always asynchronous, whether or not it has barriers of its own."""
    _needs_tcgen05("`tcgen05_mma`")
    operands = [_handle(tile, "each operand of `tcgen05_mma`") for tile in tiles]
    barriers = [_handle(barrier, "an mbarrier") for barrier in mbarriers or []]
    predicates = [True] * len(barriers) if mbarrier_preds is None else mbarrier_preds
    assert len(predicates) == len(barriers), "`mbarrier_preds` needs one predicate for each of `mbarriers`"
    _emit(op, [*operands, use_acc, pred, *barriers, *predicates], None, is_async=True, **attributes)


def tcgen05_mma(a, b, acc, *, use_acc=True, pred=True, multicast=False, mbarriers=None, mbarrier_preds=None):
    _tensor_mma("ttng.tc_gen5_mma", [a, b, acc], use_acc, pred, mbarriers, mbarrier_preds)


def tcgen05_mma_scaled(
    a,
    b,
    acc,
    a_scale,
    b_scale,
    a_type,
    b_type,
    *,
    use_acc=True,
    pred=True,
    multicast=False,
    mbarriers=None,
    mbarrier_preds=None,
):
    for name in (a_type, b_type):
        assert name in ("e2m1", "e4m3", "e5m2"), f"a scaled dot's formats are e2m1, e4m3 and e5m2, and not {name}"
    tiles = [a, b, acc, a_scale, b_scale]
    _tensor_mma(
        "ttng.tc_gen5_mma_scaled", tiles, use_acc, pred, mbarriers, mbarrier_preds, a_type=a_type, b_type=b_type
    )


def tcgen05_mma_barrier_count(smems, multicast, two_ctas=False):
    return 1


def tcgen05_commit(barrier, pred=True, descs=()):
    _needs_tcgen05("`tcgen05_commit`")
    _emit("ttng.tc_gen5_commit", [_handle(barrier, "an mbarrier"), _predicate(pred)], None)


def _on_pairs(function, operands, dtype):
    """Triton gives two neighbours to one instruction. The values are those of plain arithmetic."""
    for operand in operands:
        if isinstance(operand, tensor) and not operand.dtype.is_floating():
            _unsupported("packed arithmetic is supported on floats, and not on pairs of fp4")
    return function(*[operand if dtype is None else tl.cast(operand, dtype) for operand in operands])


def add2(lhs, rhs, dtype=None):
    return _on_pairs(tl.add, [lhs, rhs], dtype)


def sub2(lhs, rhs, dtype=None):
    return _on_pairs(tl.sub, [lhs, rhs], dtype)


def mul2(lhs, rhs, dtype=None):
    return _on_pairs(tl.mul, [lhs, rhs], dtype)


def fma2(lhs, rhs, acc, dtype=None):
    return _on_pairs(tl.fma, [lhs, rhs, acc], dtype)


def min2(lhs, rhs, dtype=None):
    return _on_pairs(tl.minimum, [lhs, rhs], dtype)


def max2(lhs, rhs, dtype=None):
    return _on_pairs(tl.maximum, [lhs, rhs], dtype)
