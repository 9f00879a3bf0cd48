# `gluon.language.amd.rdna3` and `rdna4`. Before this text, `mod.rs` puts the module's `_VERSION` of WMMA and `_TARGET`.


def wmma(a, b, acc):
    _needs(f"`rdna{_VERSION + 2}.wmma`", _target().arch == _TARGET, _TARGET)
    _check_dot_layouts("wmma", a, b, acc, gl.amd.AMDWMMALayout)
    if acc.type.layout.version != _VERSION:
        _bad_layout(f"this `wmma` needs a layout of version {_VERSION}, and this one has {acc.type.layout.version}")
    return tl.dot(a, b, acc, input_precision="ieee")
