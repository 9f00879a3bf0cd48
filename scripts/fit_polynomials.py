"""Prints compiler-core/src/codegen/lower/math/functions/tables.rs. Needs mpmath; run rustfmt on the output.

Each polynomial is a weighted least-squares fit on Chebyshev nodes, which is close to minimax. Coefficients are rounded
one at a time, lowest first, and the rest refitted to absorb the rounding. The degree is the lowest that meets the aim.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

Real = Any
SINGLE, DOUBLE = 24, 53
NODES = 96
mp.dps = 120


@dataclass
class Fit:
    name: str
    meaning: str
    low: float
    high: float
    function: Callable[[Real], Real]
    # The relative error of the final result, for an error of one in the polynomial.
    weight: Callable[[Real], Real]
    # The largest relative error allowed, in units of 2^-precision.
    aim: float = 0.3
    precisions: tuple[int, ...] = (SINGLE, DOUBLE)


def rounded(value: Real, precision: int) -> float:
    return float(struct.unpack("f", struct.pack("f", float(value)))[0] if precision == SINGLE else value)


def literal(value: float, precision: int) -> str:
    """The shortest text that reads back as the value."""
    texts = (repr(float(f"{value:.{digits}e}")) for digits in range(17))
    return next(text for text in texts if rounded(float(text), precision) == value)


def coefficients(fit: Fit, precision: int) -> list[float]:
    if precision not in fit.precisions:
        return []
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    points = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    samples = [(x, fit.function(x), fit.weight(x)) for x in points]
    moments = [mp.fsum(w * w * x**n for x, _, w in samples) for n in range(64)]
    targets = [mp.fsum(w * w * y * x**n for x, y, w in samples) for n in range(32)]

    def solve(known: list[float], count: int) -> list[Real]:
        free = range(len(known), count)
        right = [targets[i] - mp.fsum(c * moments[i + j] for j, c in enumerate(known)) for i in free]
        return list(mp.lu_solve([[moments[i + j] for j in free] for i in free], right))

    def error(terms: list[Real]) -> Real:
        return max(abs(w * (mp.fsum(c * x**n for n, c in enumerate(terms)) - y)) for x, y, w in samples)

    count = next(count for count in range(2, 32) if error(solve([], count)) * 2**precision <= fit.aim)
    known: list[float] = []
    while len(known) < count:
        known.append(rounded(solve(known, count)[0], precision))
    return known


def parts(value: Real, precision: int, count: int) -> list[float]:
    first = rounded(value, precision)
    return [first, *parts(value - first, precision, count - 1)] if count > 1 else [first]


def odd(name: str, text: str, function: Callable[[Real], Real], limit: float, **options: Any) -> Fit:
    def tail(z: Real) -> Real:
        return (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    meaning = f"{text}(x) = x + x^3 P(x^2), for |x| up to {limit:.3g}"
    return Fit(name, meaning, 0, limit**2, tail, lambda z: z / (1 + z * tail(z)), **options)


def relative(name: str, meaning: str, low: float, high: float, function: Callable[[Real], Real]) -> Fit:
    return Fit(name, meaning, low, high, function, lambda x: 1 / function(x))


def erfcx(x: Real) -> Real:
    return mp.exp(x * x) * mp.erfc(x)


def erfcx_mapped(t: Real) -> Real:
    x = 3 * (1 + t) / (1 - t)
    return (x + 0.5) * erfcx(x)


def erfinv_ratio(w: Real) -> Real:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def log_tail(z: Real) -> Real:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def stirling(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def bessel_fits(order: int) -> list[Fit]:
    """J and Y near zero, Hankel's P and Q beyond 4, and I on both sides of 8."""
    lead = "1" if order == 0 else "x/2"

    def series_tail(function: Callable[[int, Real], Real], z: Real) -> Real:
        """What follows the first term of J's or I's series in z = x^2."""
        return (function(order, mp.sqrt(z)) / mp.sqrt(z) ** order - mp.mpf(2) ** -order) / z

    def y_regular(t: Real) -> Real:
        x = mp.sqrt(t + 8)
        singular = 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)
        return (mp.bessely(order, x) - singular) / x**order

    def hankel(t: Real) -> Real:
        """P + i x Q."""
        x = mp.sqrt(32 / (t + 1))
        both = mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)
        return mp.mpc(both.real, x * both.imag)

    def i_scaled(t: Real) -> Real:
        x = 16 / (t + 1)
        return mp.besseli(order, x) * mp.sqrt(x) * mp.exp(-x)

    def i_weight(z: Real) -> Real:
        return z * mp.sqrt(z) ** order / mp.besseli(order, mp.sqrt(z))

    y_form = "2/pi log(x) J0(x) + P" if order == 0 else "2/pi (log(x) J1(x) - 1/x) + x P"
    # fmt: off
    return [
        Fit(f"BESSEL_J{order}", f"J{order}(x) = {lead} + x^{order + 2} P(x^2 - 8), for |x| up to 4", -8, 8,
            lambda t: series_tail(mp.besselj, t + 8), lambda t: 3 * (t + 8) ** (1 + order / 2) + 1),
        Fit(f"BESSEL_Y{order}", f"Y{order}(x) = {y_form}(x^2 - 8), for x up to 4", -8, 8,
            y_regular, lambda _: 3 * 4**order),
        Fit(f"BESSEL_P{order}", f"Hankel's P of order {order} is P(32/x^2 - 1), for x from 4 up", -1, 1,
            lambda t: hankel(t).real, lambda _: 1),
        Fit(f"BESSEL_Q{order}", f"Hankel's Q of order {order} is P(32/x^2 - 1)/x, for x from 4 up", -1, 1,
            lambda t: hankel(t).imag, lambda _: 0.25),
        Fit(f"BESSEL_I{order}", f"I{order}(x) = {lead} + x^{order + 2} P(x^2), for |x| up to 8", 0, 64,
            lambda z: series_tail(mp.besseli, z), i_weight),
        relative(f"BESSEL_I{order}_FAR", f"I{order}(x) = exp(x) P(16/x - 1)/sqrt(x), for x from 8 up", -1, 1, i_scaled),
    ]
    # fmt: on


# fmt: off
FITS = [
    Fit("EXP", "exp(r) = 1 + r + r^2 P(r), for |r| up to ln(2)/2", -0.35, 0.35,
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r)),
    Fit("LOG_DIRECT", "log(1 + f) = f + f^2 P(f), for 1 + f within a factor sqrt(2) of 1", -0.293, 0.4143,
        lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f), 0.7, (SINGLE,)),
    Fit("LOG", "log((1 + s)/(1 - s)) = 2s + s^3 P(s^2), over the same range", 0, 0.0295,
        log_tail, lambda z: z / 2, 0.3, (DOUBLE,)),
    Fit("LOG_EXTENDED", "log((1 + s)/(1 - s)) = 2s + 2s^3/3 + s^5 P(s^2), to ten more bits", 0, 0.0295,
        lambda z: (log_tail(z) - mp.mpf(2) / 3) / z, lambda z: z**2 / 2, 2**-12),
    odd("SIN", "sin", mp.sin, 0.79),
    Fit("COS", "cos(x) = 1 + x^2 P(x^2), for |x| up to 0.79", 0, 0.79**2,
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z))),
    odd("ASIN", "asin", mp.asin, 0.5),
    odd("ATAN", "atan", mp.atan, 1, aim=0.5),
    odd("TANH", "tanh", mp.tanh, 0.6, precisions=(SINGLE,)),
    Fit("ERF", "erf(x) = x + x P(x^2), for |x| up to 1", 0, 1,
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), 0.6),
    Fit("ERF_TAIL", "erf(x) = 1 - 2^P(x - 1), for x from 1 to 4", 0, 3,
        lambda t: mp.log(mp.erfc(t + 1), 2), lambda t: mp.erfc(t + 1) + 2e-6, 0.5, (SINGLE,)),
    relative("ERFCX", "erfcx(x) = P((x - 3)/(x + 3))/(x + 1/2), for x from 0 up", -1, 1, erfcx_mapped),
    relative("ERFINV_MIDDLE", "erfinv(x) = x P(w - 3), for w = -log(1 - x^2) up to 6.25", -3, 3.25,
             lambda t: erfinv_ratio(t + 3)),
    relative("ERFINV_TAIL", "erfinv(x) = x P(sqrt(w) - 3.25), for w from 6.25 to 16", -0.75, 0.75,
             lambda t: erfinv_ratio((t + 3.25) ** 2)),
    Fit("ERFINV_FAR", "erfinv(x) = x P(sqrt(w) - 5), for w from 16, which no f32 reaches", -1, 1.01,
        lambda t: erfinv_ratio((t + 5) ** 2), lambda t: 1 / (t + 5), 0.3, (DOUBLE,)),
    relative("LGAMMA", "lgamma(2 + t) = t P(t), for |t| up to 1/2", -0.5, 0.5, lambda t: mp.loggamma(2 + t) / t),
    Fit("STIRLING", "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi)/2 + P(1/x^2)/x, for x from 7.5 up", 0, 1 / 7.5**2,
        stirling, mp.sqrt, 0.1),
    *bessel_fits(0),
    *bessel_fits(1),
]
CONSTANTS = [
    ("HALF_PI", "pi/2", mp.pi / 2, 3), ("PI", "pi", mp.pi, 2), ("TWO_THIRDS", "2/3", mp.mpf(2) / 3, 2),
    ("LN_2", "log(2)", mp.log(2), 2), ("LN_10", "log(10)", mp.log(10), 2),
    ("LOG2_E", "log2(e)", 1 / mp.log(2), 2), ("LOG10_E", "log10(e)", 1 / mp.log(10), 2),
    ("HALF_LN_TAU", "log(2 pi)/2", mp.log(2 * mp.pi) / 2, 2),
]
# fmt: on


def print_table(name: str, meaning: str, single: list[float], double: list[float]) -> None:
    texts = [", ".join(literal(c, precision) for c in row) for row, precision in ((single, SINGLE), (double, DOUBLE))]
    print(f"\n/// {meaning}.")
    print(f"pub(super) const {name}: Table = Table {{ single: &[{texts[0]}], double: &[{texts[1]}] }};")


def main() -> None:
    print("//! Polynomials, lowest power first, and constants. Generated by `scripts/fit_polynomials.py`.")
    print("#![allow(clippy::approx_constant)]\n\nuse crate::lower::math::expr::Table;")
    for fit in FITS:
        print_table(fit.name, fit.meaning, coefficients(fit, SINGLE), coefficients(fit, DOUBLE))
    for name, text, value, count in CONSTANTS:
        print_table(name, f"{text}, as a sum", parts(value, SINGLE, count), parts(value, DOUBLE, count))
    with mp.workprec(1400):
        words = ", ".join(f"{int(mp.ldexp(2 / mp.pi, 32 * i)) % 2**32:#010x}" for i in range(38))
    print("\n/// The digits of 2/pi in base 2^32, from its integer part on.")
    print(f"pub(super) const TWO_OVER_PI: [u32; 38] = [{words}];")


if __name__ == "__main__":
    main()
