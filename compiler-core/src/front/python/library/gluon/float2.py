# `gluon.language.nvidia.blackwell.float2`: pairs of f32 in an int64, the first in its low half. Triton computes on
# them with inline assembly. Here each half is computed by itself, which the interpreter can follow.


class Float2Tensor:
    value: tensor

    def __add__(self, other):
        return _by_halves(tl.add, self, other)

    def __sub__(self, other):
        return _by_halves(tl.sub, self, other)

    def __mul__(self, other):
        return _by_halves(tl.mul, self, other)

    def sum(self, axis):
        return pack2(*[tl.sum(half, axis) for half in unpack2(self)])


def pack2(x0, x1):
    return Float2Tensor(tl.cast(_joined(_as_int(x1), _as_int(x0)), tl.int64))


def unpack2(x):
    return [_reinterpret(tl.cast(word, tl.int32), tl.float32) for word in (x.value, x.value >> 32)]


def _by_halves(function, *operands):
    return pack2(*[function(*halves) for halves in zip(*[unpack2(operand) for operand in operands])])


def fma(a, b, c):
    return _by_halves(tl.fma, a, b, c)


def pack(x, axis):
    """Pairs neighbours along `axis`."""
    shape = x.shape
    rank = len(shape)
    pairs = tl.reshape(x, *shape[:axis], shape[axis] // 2, 2, *shape[axis + 1 :])
    return pack2(*tl.split(tl.permute(pairs, *range(axis + 1), *range(axis + 2, rank + 1), axis + 1)))


def unpack(x, axis):
    shape = x.value.shape
    rank = len(shape)
    pairs = tl.permute(tl.join(*unpack2(x)), *range(axis + 1), rank, *range(axis + 1, rank))
    return tl.reshape(pairs, *shape[:axis], 2 * shape[axis], *shape[axis + 1 :])


def full_like(x, fill_value):
    half = gl.full_like(x.value, fill_value, dtype=tl.float32)
    return pack2(half, half)
