# `gluon.language.amd`: the layouts of AMD's matrix instructions.


class AMDMFMALayout(_MatrixLayout):
    def __init__(
        self, version, instr_shape, transposed, warps_per_cta, element_bitwidth=None, tiles_per_warp=None, cga_layout=()
    ):
        assert version in (1, 2, 3, 4), "an `AMDMFMALayout` has a version from 1 to 4"
        assert len(instr_shape) == 3, "`instr_shape` is `[M, N, K]`"
        self.version = version
        self.instr_shape = instr_shape
        self.transposed = transposed
        self.warps_per_cta = warps_per_cta
        self.element_bitwidth = element_bitwidth or 32
        self.tiles_per_warp = tiles_per_warp or [1] * len(warps_per_cta)
        self.cga_layout = _one_cta(cga_layout)

    @property
    def rank(self):
        return len(self.warps_per_cta)

    @property
    def _attribute(self):
        instruction = (
            f"version = {self.version}, instrShape = {self.instr_shape}, isTransposed = {int(self.transposed)}"
        )
        division = f"warpsPerCTA = {self.warps_per_cta}, tilesPerWarp = {self.tiles_per_warp}"
        return f"#ttg.amd_mfma<{{{instruction}, {division}, elementBitWidth = {self.element_bitwidth}}}>"


class AMDWMMALayout(_MatrixLayout):
    def __init__(
        self,
        version,
        transposed,
        warp_bases=None,
        reg_bases=None,
        instr_shape=None,
        cga_layout=(),
        rank=None,
        warps_per_cta=None,
        tiles_per_warp=None,
    ):
        if warp_bases and isinstance(warp_bases[0], int):
            # Triton 3.6 takes `warps_per_cta, instr_shape, tiles_per_warp` in these places.
            warps_per_cta = warp_bases
            if reg_bases is not None:
                instr_shape, tiles_per_warp = reg_bases, tiles_per_warp or instr_shape
        if warps_per_cta is not None:
            rank = len(warps_per_cta)
            tiles = tiles_per_warp or [1] * rank
            axes = reversed(range(rank))
            reg_bases = [_basis(rank, axis, bit) for axis in axes for bit in _bits_below(tiles[axis])]
            steps = [(axis, bit * tiles[axis]) for axis in axes for bit in _bits_below(warps_per_cta[axis])]
            warp_bases = [_basis(rank, axis, step) for axis, step in steps]
        assert warp_bases is not None, "an `AMDWMMALayout` needs `warp_bases`"
        self.version = version
        self.transposed = transposed
        self.warp_bases = warp_bases
        self.reg_bases = reg_bases or []
        self.instr_shape = instr_shape or [16, 16, 16]
        self.cga_layout = _one_cta(cga_layout)
        self.rank = rank or 2

    @property
    def _attribute(self):
        instruction = f"version = {self.version}, isTranspose = {int(self.transposed)}"
        return f"#ttg.amd_wmma<{{{instruction}, ctaLayout = {{warp = {self.warp_bases}}}}}>"


def warp_pipeline_stage(label=None, *, priority=None):
    """Asks Triton to have two groups of warps take turns, which changes no result. Here it does nothing."""
    return tl.scope(label)


def _sched_barrier(allow=None):
    _needs("`sched_barrier`", tl.is_hip(), "an AMD GPU")
    _emit("rocdl.sched.barrier", [], None, text="0")


hint = _record("module", sched_barrier=_sched_barrier)
