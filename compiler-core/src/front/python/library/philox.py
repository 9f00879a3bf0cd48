# Random numbers: the Philox 4x32 and 4x64 generators of Salmon and others, with Triton's use of their outputs.

# For each width: the two multipliers, then the two increments of the key.
_PHILOX = {
    32: (0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85),
    64: (0xD2E7470EE14C6C93, 0xCA5A826395121157, 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B),
}


def philox_impl(c0, c1, c2, c3, k0, k1, n_rounds=10):
    assert c0.dtype in (tl.uint32, tl.uint64), "Philox counts in uint32 or uint64"
    first, second, bump0, bump1 = _PHILOX[c0.dtype.int_bitwidth]
    for _ in range(n_rounds):
        c0, c1, c2, c3 = umulhi(c2, second) ^ c1 ^ k0, c2 * second, umulhi(c0, first) ^ c3 ^ k1, c0 * first
        k0, k1 = k0 + bump0, k1 + bump1
    return c0, c1, c2, c3


def _halves(x):
    wide = x.dtype.int_bitwidth > 32
    return cast(x, tl.uint32), cast(x >> 32, tl.uint32) if wide else zeros(x.shape, tl.uint32)


def philox(seed, c0, c1, c2, c3, n_rounds=10):
    assert _tensor(seed).dtype.is_int(), "a seed is an integer"
    seed, word = cast(seed, tl.uint64), get_int_dtype(_tensor(c0).dtype.primitive_bitwidth, False)
    key = _halves(seed) if word == tl.uint32 else (seed, zeros([], word))
    return philox_impl(*[cast(counter, word, bitcast=True) for counter in (c0, c1, c2, c3)], *key, n_rounds)


def randint4x(seed, offset, n_rounds=10):
    low, high = _halves(_tensor(offset))
    return philox(seed, low, high, zeros_like(low), zeros_like(low), n_rounds)


def randint(seed, offset, n_rounds=10):
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x):
    # The largest f32 scales that keep every result below 1.
    signed, scale = _as_int(x), {32: 4.6566127342e-10, 64: 1.0842020432385337e-19}[x.dtype.int_bitwidth]
    return where(signed < 0, ~signed, signed) * scale


def rand(seed, offset, n_rounds=10):
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def rand4x(seed, offsets, n_rounds=10):
    return [uint_to_uniform_float(word) for word in randint4x(seed, offsets, n_rounds)]


def pair_uniform_to_normal(u1, u2):
    """The Box-Muller transform, kept away from the logarithm of zero."""
    radius, angle = sqrt(-2.0 * log(maximum(1.0e-7, u1))), 2 * _math_pi * u2
    return radius * cos(angle), radius * sin(angle)


def randn(seed, offset, n_rounds=10):
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]


def randn4x(seed, offset, n_rounds=10):
    uniform = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(*uniform[:2]) + pair_uniform_to_normal(*uniform[2:])


