#!/usr/bin/env python3
"""How closely two correct builds of a kernel can be expected to agree, from the types of its ops.

    tolerance.py FILE.ttir...

The rule is that of `tilescope run --check`, written again so that the compiler does not set the terms on which it is
judged. It reads IR as Triton prints it, with one op on each line.
"""

import re
import sys
from pathlib import Path

F32 = 1e-4
COARSE = 5e-3

FLOAT = r"(?<![a-wyzA-Z_])(bf16|f16|f32|f64|f8E\w+|f4E\w+)\b"
NARROWING_CASTS = ("arith.truncf", "tt.fp_to_fp")
DOTS = ("tt.dot", "tt.dot_scaled")
ARITHMETIC = re.compile(r"arith\.(add|sub|mul|div|rem|neg|min\w*|max\w*)f|math\.|tt\.(precise_|clampf|.*elementwise|atomic_rmw)")


def width(float_type: str) -> int:
    return int(re.findall(r"\d+", float_type)[0])


def tolerance_of_line(line: str) -> float:
    # Strings, comments, locations and names say nothing of what an op computes.
    code = re.sub(r'"(\\.|[^"\\])*"|//.*|\bloc\(.*|[%@#][\w$.-]+', "", line)
    op = re.search(r"\b(arith|math|tt)\.\w+", code)
    types = re.findall(FLOAT, code)
    if not op or not types:
        return 0.0
    name, operand, result = op[0], types[0], types[-1]
    at_result = {64: 0.0, 32: F32}.get(width(result), COARSE)
    if name in NARROWING_CASTS:
        return at_result if width(result) < width(operand) else 0.0
    if name in DOTS:
        in_tf32 = operand == "f32" and re.search(r"inputPrecision = tf32\b", code)
        return COARSE if in_tf32 or any(width(ty) == 8 for ty in types) else at_result
    return min(at_result, F32) if ARITHMETIC.match(name) else 0.0


def least_tolerance(ttir: str) -> float:
    """What the kernel's own roundings allow, whatever the type of its outputs."""
    return max(map(tolerance_of_line, ttir.splitlines()), default=0.0)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(least_tolerance(Path(path).read_text()))
