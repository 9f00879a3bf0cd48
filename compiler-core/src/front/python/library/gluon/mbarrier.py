# `mbarrier`, in each of `gluon.language.nvidia`'s modules.


class MBarrierLayout(gl.SwizzledSharedLayout):
    def __init__(self, cga_layout=None):
        self.vec = 1
        self.per_phase = 1
        self.max_phase = 1
        self.order = [0]
        self.cga_layout = _one_cta(cga_layout)

    @staticmethod
    def multicta(num_ctas, two_cta=False):
        _one_cta(num_ctas != 1 or two_cta)
        return MBarrierLayout()


def allocate_mbarrier(batch=None, two_ctas=False):
    shape = [1] if batch is None else [batch, 1]
    return gl.allocate_shared_memory(tl.int64, shape, MBarrierLayout.multicta(1, two_ctas))


def _barrier(mbarrier):
    _needs_sm("an mbarrier", 80)
    return _handle(mbarrier, "an mbarrier")


def init(mbarrier, count):
    _emit("ttng.init_barrier", [_barrier(mbarrier)], None, count=count)


def invalidate(mbarrier):
    _emit("ttng.inval_barrier", [_barrier(mbarrier)], None)


def wait(mbarrier, phase, pred=True, deps=()):
    kept = [_handle(buffer, "each of `deps`") for buffer in deps]
    _emit("ttng.wait_barrier", [_barrier(mbarrier), phase, _predicate(pred), *kept], None)


def arrive(mbarrier, *, count=1, pred=True, from_cta=None):
    _one_cta(from_cta)
    _emit("ttng.arrive_barrier", [_barrier(mbarrier), _predicate(pred)], None, count=count)


def expect(mbarrier, bytes_per_cta=None, pred=True, *, from_cta=None, bytes=None):
    """Triton 3.6 calls the count `bytes`."""
    _needs_sm("`mbarrier.expect`", 90)
    _one_cta(from_cta)
    _emit(
        "ttng.barrier_expect", [_barrier(mbarrier), pred], None, size=bytes if bytes_per_cta is None else bytes_per_cta
    )
