# `gluon.language.nvidia.hopper`

CachePolicy = gl.nvidia.ampere.CachePolicy
FractionalEvictionPolicy = gl.nvidia.ampere.FractionalEvictionPolicy
mma_v2 = gl.nvidia.ampere.mma_v2

# A dot that is still running gives an ordinary tensor here. The verifier refuses to let it be read before a wait.
warpgroup_mma_accumulator = tensor


def fence_async_shared(cluster=False):
    _needs_sm("`fence_async_shared`", 90)
    _emit("ttng.fence_async_shared", [], None)


def warpgroup_mma_init(value):
    _layout_of(value, "an accumulator")
    return value


def _needs_wgmma():
    _needs("`warpgroup_mma`", _target().arch == 90, "sm_90")


def _shared_operand(tile, name):
    assert isinstance(tile, gl.shared_memory_descriptor), f"`{name}` of `warpgroup_mma` must be in shared memory"
    if not isinstance(tile.layout, (gl.NVMMASharedLayout, gl.SharedLinearLayout)):
        _bad_layout(f"`{name}` of `warpgroup_mma` needs an `NVMMASharedLayout`, and has `{tile.layout}`")
    return tile.handle


def _register_operand(a, result_layout):
    wanted = gl.DotOperandLayout(0, result_layout, 32 // a.dtype.primitive_bitwidth)
    given = _layout_of(a, "`a` of `warpgroup_mma`")
    if not isinstance(given, gl.DotOperandLayout) or (given.operand_index, given.k_width) != (0, wanted.k_width):
        _bad_layout(f"in registers, `a` of `warpgroup_mma` needs `{wanted}`, and has `{given}`")
    return a


def warpgroup_mma(a, b, acc, *, use_acc=True, precision=None, max_num_imprecise_acc=None, is_async=False):
    _needs_wgmma()
    layout = _layout_of(acc, "the accumulator of `warpgroup_mma`")
    if not isinstance(layout, gl.NVMMADistributedLayout) or layout.version[0] != 3:
        _bad_layout(f"the accumulator needs an `NVMMADistributedLayout` of version [3, 0], and has `{layout}`")
    assert tl.num_warps() % 4 == 0, f"`warpgroup_mma` needs a multiple of 4 warps, and there are {tl.num_warps()}"
    assert acc.shape[0] % 64 == 0, f"`warpgroup_mma` needs a multiple of 64 rows, and there are {acc.shape[0]}"
    left = _register_operand(a, layout) if isinstance(a, tensor) else _shared_operand(a, "a")
    right = _shared_operand(b, "b")
    if max_num_imprecise_acc is None and a.dtype.is_fp8():
        max_num_imprecise_acc = 1 << 30
    attributes = dict(inputPrecision=(precision or "tf32").lower(), maxNumImpreciseAcc=max_num_imprecise_acc)
    return _emit(
        "ttng.warp_group_dot", [left, right, acc, _predicate(use_acc)], acc.type, isAsync=is_async, **attributes
    )


def warpgroup_mma_wait(num_outstanding=0, deps=None):
    _needs_wgmma()
    assert deps is not None, "`warpgroup_mma_wait` needs `deps`: the accumulators that it gives back"
    operands = [dep if isinstance(dep, tensor) else _handle(dep, "each of `deps` but a tensor") for dep in deps]
    types = [dep.type if isinstance(dep, tensor) else dep.type._ir_type for dep in deps]
    values = _emit("ttng.warp_group_dot_wait", operands, types, pendings=num_outstanding)
    results = [new if isinstance(dep, tensor) else _replaced(dep, {"handle": new}) for dep, new in zip(deps, values)]
    return results[0] if len(results) == 1 else results
