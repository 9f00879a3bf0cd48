"""`triton.experimental.gluon`: the decorators.

Each file of this folder is one of Gluon's modules, or a part of one; `mod.rs` says which. They are evaluated as the rest
of the library is. `gl` and `tl` need no import, and the private names of both are in scope everywhere.
"""

jit = _gluon_jit
aggregate = constexpr_function = must_use_result = _triton_unwrap_if_constexpr
