# `gluon.language.nvidia.ampere.async_copy`: `cp.async`.


def async_load(smem, pointer, mask=None, cache_modifier=None, eviction_policy=None, volatile=False, cache_policy=None):
    _needs_sm("an asynchronous copy", 80)
    _copy_to_shared(smem, pointer, mask, None, _cache_hints(cache_modifier, eviction_policy, cache_policy), volatile)


async_copy_global_to_shared = async_load


def mbarrier_arrive(mbarrier, increment_count=True):
    _needs_sm("an mbarrier", 80)
    barrier = _handle(mbarrier, "an mbarrier")
    _emit("ttng.async_copy_mbarrier_arrive", [barrier], None, noIncrement=not increment_count)


def commit_group():
    _needs_sm("an asynchronous copy", 80)
    _emit("ttg.async_commit_group", [], _TOKEN)


def wait_group(num_outstanding=0):
    _needs_sm("an asynchronous copy", 80)
    _emit("ttg.async_wait", [], _TOKEN, num=num_outstanding)
