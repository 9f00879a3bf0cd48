# `gluon.language.amd.cdna4.async_copy`: loads straight into LDS.


def _needs_lds_loads():
    _needs("a load straight into LDS", _target().arch in ("gfx942", "gfx950"), "gfx942 or gfx950")


def global_load_to_shared(dest, ptr, mask=None, other=None, cache_modifier=""):
    _needs_lds_loads()
    _copy_to_shared(dest, ptr, mask, other, _cache_hints(cache_modifier, None, None))


def buffer_load_to_shared(dest, ptr, offsets, mask=None, other=None, cache_modifier=""):
    _needs_lds_loads()
    gl.amd.cdna3._check_buffer(ptr, offsets)
    offsets, mask, other = _mask_and_other(offsets, _pointee(ptr), mask, other)
    operands = [ptr, offsets, _handle(dest, "a copy's destination"), mask, other]
    _emit("amdg.buffer_load_to_local", operands, _TOKEN, cache=_cache(cache_modifier, [".ca", ".cg", ".cs", ".cv"]))


def commit_group():
    _needs_lds_loads()
    _emit("ttg.async_commit_group", [], _TOKEN)


def wait_group(num_outstanding=0):
    _needs_lds_loads()
    _emit("ttg.async_wait", [], _TOKEN, num=num_outstanding)


def load_shared_relaxed(smem, layout):
    return smem.load(layout)
