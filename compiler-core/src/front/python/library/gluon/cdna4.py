# `gluon.language.amd.cdna4`: block-scaled MFMA.


def get_mfma_scale_layout(dot_operand_layout, shape, scale_factor=32):
    """Scales are `[M or N, K / 32]`. Each group of 16 or 32 lanes has the scales of one block along K."""
    assert scale_factor == 32, "each scale of an MFMA is for 32 elements"
    parent = dot_operand_layout.parent
    side = dot_operand_layout.operand_index
    rows, blocks = shape
    tile_rows = parent.instr_shape[0]
    lane_blocks = 64 // tile_rows
    warp_rows = tile_rows * parent.tiles_per_warp[side]

    lanes = [[bit, 0] for bit in _bits_below(tile_rows)] + [[0, bit] for bit in _bits_below(lane_blocks)]
    own_warps = [[warp_rows * bit, 0] for bit in _bits_below(parent.warps_per_cta[side])]
    other_warps = [[0, 0]] * len(_bits_below(parent.warps_per_cta[1 - side]))
    warps = other_warps + own_warps if side == 0 else own_warps + other_warps
    repeats = _bits_below(warp_rows, tile_rows) + _bits_below(rows, warp_rows << len(own_warps))
    registers = [[0, bit] for bit in _bits_below(blocks, lane_blocks)] + [[bit, 0] for bit in repeats]
    return gl.DistributedLinearLayout(*[_within(shape, bases) for bases in (registers, lanes, warps)], [], shape)


def _scales(scale, operand, format):
    """One number may stand for all of an operand's scales."""
    if scale is None or (isinstance(scale, tensor) and scale.numel > 1):
        return scale
    side = operand.type.layout.operand_index
    depth = operand.shape[1 - side] * (2 if format == "e2m1" else 1)
    shape = [operand.shape[side], depth // 32]
    element = scale.dtype if isinstance(scale, tensor) else tl.uint8 if isinstance(scale, int) else tl.float8e4nv
    return gl.full(shape, scale, element, get_mfma_scale_layout(operand.type.layout, shape))


def mfma_scaled(a, a_scale, a_format, b, b_scale, b_format, acc, cd_regclass=None):
    _needs("`mfma_scaled`", _target().arch == "gfx950", "gfx950")
    _check_dot_layouts("mfma_scaled", a, b, acc, gl.amd.AMDMFMALayout)
    for name in (a_format, b_format):
        assert name in ("e2m1", "e4m3", "e5m2"), f"a scaled dot's formats are e2m1, e4m3 and e5m2, and not {name}"
    return tl.dot_scaled(a, _scales(a_scale, a, a_format), a_format, b, _scales(b_scale, b, b_format), b_format, acc)
