# `gluon.language`: the functions on tensors that differ from Triton's. `mod.rs` lists those that do not.

_unwrap_if_constexpr = _triton_unwrap_if_constexpr
extra = tl.extra
thread_barrier = tl.debug_barrier


class base_value:
    pass


class base_type:
    pass


def _needs(what, is_there, targets):
    """Refuses an op on a target that lacks it."""
    _in_gluon()
    if not is_there:
        target = f"sm_{_target().arch}" if tl.is_cuda() else _target().arch
        _unsupported(f"{what} needs {targets}, and the target is {target}")


def _needs_sm(what, first):
    _needs(what, tl.is_cuda() and _target().arch >= first, f"sm_{first} or later")


def _layout_of(value, what):
    assert isinstance(value, tensor) and value.shape, f"{what} must be a tensor in registers, and is `{value}`"
    return value.type.layout


def distributed_type(element_ty, shape, layout):
    return _distributed(element_ty, shape, layout)


def set_auto_layout(value, layout):
    current = _layout_of(value, "the value of `set_auto_layout`")
    if not isinstance(current, AutoLayout):
        _bad_layout(f"this tensor already has the layout `{current}`; use `convert_layout` to change it")
    return _emit("tt.reshape", [value], _distributed(value.dtype, value.shape, layout))


def _laid_out(value, layout):
    _in_gluon()
    return value if layout is None or not value.shape else set_auto_layout(value, layout)


def convert_layout(value, layout, assert_trivial=False):
    current = _layout_of(value, "the value of `convert_layout`")
    result = _distributed(value.dtype, value.shape, layout)
    if assert_trivial:
        before = _as_linear(current, value.shape)
        after = _as_linear(layout, value.shape)
        if before.lane_bases != after.lane_bases or before.warp_bases != after.warp_bases:
            _bad_layout(f"the conversion from `{current}` to `{layout}` is not trivial: elements change threads")
    return _emit("ttg.convert_layout", [value], result)


def arange(start, end, layout=None):
    return _laid_out(tl.arange(start, end), layout)


def full(shape, value, dtype, layout=None):
    return _laid_out(tl.full(shape, value, dtype), layout)


def zeros(shape, dtype, layout=None):
    return full(shape, 0, dtype, layout)


def full_like(input, value, shape=None, dtype=None, layout=None):
    if layout is None and input.shape:
        layout = input.type.layout
    return full(input.shape if shape is None else shape, value, dtype or input.dtype, layout)


def zeros_like(input, shape=None, dtype=None, layout=None):
    return full_like(input, 0, shape, dtype, layout)


def histogram(input, num_bins, mask=None, layout=None):
    if layout is None:
        _bad_layout("`histogram` needs a `layout` for its result")
    return _laid_out(tl.histogram(input, num_bins, mask), layout)


def _unpacked_type(pairs, elem_type, axis):
    return _block_type(elem_type, [2 * size if other == axis else size for other, size in enumerate(pairs.shape)])


def fp4_to_fp(src, elem_type, axis):
    _in_gluon()
    axis = _axis(axis, len(src.shape))
    return _emit("ttg.fp4_to_fp", [src], _unpacked_type(src, elem_type, axis), axis=axis)


class CachePolicy:
    cache_modifier: str = None
    eviction_policy: str = None


def _cache_hints(cache_modifier, eviction_policy, cache_policy):
    if cache_policy is None:
        return {"cache_modifier": cache_modifier, "eviction_policy": eviction_policy}
    assert not cache_modifier and not eviction_policy, "`cache_policy` takes the place of the other hints"
    modifier = cache_policy.cache_modifier and "." + cache_policy.cache_modifier.replace(".", "")
    return {"cache_modifier": modifier, "eviction_policy": cache_policy.eviction_policy}


def load(pointer, mask=None, other=None, cache_modifier=None, eviction_policy=None, volatile=False, cache_policy=None):
    hints = _cache_hints(cache_modifier, eviction_policy, cache_policy)
    return tl.load(pointer, mask, other, volatile=volatile, **hints)


def store(pointer, value, mask=None, cache_modifier=None, eviction_policy=None, cache_policy=None):
    tl.store(pointer, value, mask, **_cache_hints(cache_modifier, eviction_policy, cache_policy))


def _check_dot_layouts(name, a, b, acc, result_class):
    """A dot in registers takes each operand in the layout that belongs to its accumulator's."""
    result = _layout_of(acc, f"the accumulator of `{name}`")
    if not isinstance(result, result_class):
        _bad_layout(f"the accumulator of `{name}` needs the layout `{result_class}`, and has `{result}`")
    for index, operand in enumerate([a, b]):
        layout = _layout_of(operand, f"an operand of `{name}`")
        if not (isinstance(layout, DotOperandLayout) and layout.operand_index == index and layout.parent == result):
            wanted = f"`DotOperandLayout({index}, ..)` whose parent is the accumulator's layout"
            _bad_layout(f"`{'b' if index else 'a'}` of `{name}` needs a {wanted}, and has `{layout}`")
    if a.type.layout.k_width != b.type.layout.k_width and name != "mfma_scaled":
        _bad_layout(f"both operands of `{name}` need the same `k_width`")


def dot_fma(a, b, acc):
    _check_dot_layouts("dot_fma", a, b, acc, BlockedLayout)
    return tl.dot(a, b, acc, input_precision="ieee")


def barrier(*, cluster=False):
    tl.debug_barrier()


def num_ctas():
    return 1


def warp_specialize(functions_and_args, worker_num_warps, worker_num_regs=None):
    _needs("`warp_specialize`", tl.is_cuda(), "an NVIDIA GPU")
    workers = len(functions_and_args) - 1
    registers = [None] * workers if worker_num_regs is None else worker_num_regs
    assert workers >= 0, "`warp_specialize` needs a function for the default partition"
    assert len(worker_num_warps) == workers, f"there are {workers} workers, and {len(worker_num_warps)} counts of warps"
    assert len(registers) == workers, f"there are {workers} workers, and {len(registers)} counts of registers"
    assert tl.num_warps() % 4 == 0, f"`warp_specialize` needs a multiple of 4 warps, and there are {tl.num_warps()}"
    for warps in worker_num_warps:
        assert warps in (1, 2, 4, 8, 16), f"a worker has 1, 2, 4, 8 or 16 warps, and not {warps}"
    for _, arguments in functions_and_args:
        assert isinstance(arguments, tuple), "a partition's arguments are given as a tuple"
    return _specialize(functions_and_args, worker_num_warps, registers)
