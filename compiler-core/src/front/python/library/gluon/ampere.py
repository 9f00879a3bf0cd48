# `gluon.language.nvidia.ampere`


class FractionalEvictionPolicy:
    primary: str
    fraction: float
    secondary: str = "evict_unchanged"


class CachePolicy:
    """Of these hints, the IR has the modifier, and eviction first or last."""

    cache_modifier: str = None
    l1: str = None
    l2: FractionalEvictionPolicy = None
    l2_prefetch_size: int = None

    @property
    def eviction_policy(self):
        return self.l1 if self.l1 in ("evict_first", "evict_last") else None


def mma_v2(a, b, acc, input_precision=None):
    _needs("`mma_v2`", tl.is_cuda(), "an NVIDIA GPU")
    _check_dot_layouts("mma_v2", a, b, acc, gl.NVMMADistributedLayout)
    if acc.type.layout.version != [2, 0]:
        _bad_layout(f"`mma_v2` needs a layout of version [2, 0], and this one has {acc.type.layout.version}")
    return tl.dot(a, b, acc, input_precision)
