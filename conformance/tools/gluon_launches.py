"""Small launches of Gluon kernels: those of Triton's tutorials 1 to 8, and ours in `data/gluon`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Tensor:
    """A dense tensor. `dtype` is spelled as in a signature, and `init` as in a launch file."""

    dtype: str
    shape: list[int]
    init: object = "normal"


@dataclass(frozen=True)
class Descriptor:
    """A host's descriptor, in the default layout for its block."""

    tensor: Tensor
    block: list[int]


@dataclass(frozen=True)
class Python:
    """An expression in the scope of the kernel's file."""

    text: str


@dataclass(frozen=True)
class Launch:
    file: str
    kernel: str
    target: str
    grid: list[int]
    # All of the kernel's parameters but `num_warps`, in order.
    arguments: Sequence[object]
    num_warps: int = 4


def f32(*shape: int) -> Tensor:
    return Tensor("fp32", list(shape))


def f16(*shape: int) -> Tensor:
    return Tensor("fp16", list(shape))


def integers(dtype: str, low: int, high: int, *shape: int) -> Tensor:
    return Tensor(dtype, list(shape), {"range": [low, high]})


def matmul(shape: list[int], block: list[int], transposed_b: bool = False) -> list[object]:
    """Descriptors of A, B and C."""
    (m, n, k), (block_m, block_n, block_k) = shape, block
    b = Descriptor(f16(n, k), [block_n, block_k]) if transposed_b else Descriptor(f16(k, n), [block_k, block_n])
    return [Descriptor(f16(m, k), [block_m, block_k]), b, Descriptor(f16(m, n), [block_m, block_n])]


def whole_tiles(m: int, n: int, k: int) -> list[object]:
    return [Descriptor(tensor, tensor.shape) for tensor in (f16(m, k), f16(k, n), f32(m, n), f32(m, n))]


def memory_tutorials() -> list[Launch]:
    copy = [f32(300), f32(300), 300]
    copy_2d = [f32(40, 50), f32(40, 50), 40, 50, 50, 1, 1, 40]
    add = [f32(40, 200), f32(40, 200), f32(40, 200), 40, 200, 200, 1, 200, 1, 200, 1, 32, 64]
    add_tma = [*(Descriptor(f32(40, 200), [32, 64]) for _ in range(3)), 40, 200, 32, 64]
    rows = Python("gl.BlockedLayout([1, 1], [1, 32], [1, 4], [1, 0])")
    columns = Python("gl.BlockedLayout([1, 1], [32, 1], [4, 1], [0, 1])")
    plain = Python("gl.SwizzledSharedLayout(1, 1, 1, [1, 0])")
    copy_tma = [Descriptor(f32(300), [64]), Descriptor(f32(300), [64]), 64]
    return [
        Launch("01-intro.py", "copy_scalar_kernel", "sm_90", [1], [f32(1), f32(1)], 1),
        Launch("01-intro.py", "memcpy_kernel", "sm_90", [5], [*copy, 64], 1),
        Launch("01-intro.py", "memcpy_kernel_autotune", "sm_90", [2], [*copy, 256], 1),
        Launch(
            "02-layouts.py",
            "memcpy_1d_kernel",
            "sm_90",
            [2],
            [*copy, 256, Python("gl.BlockedLayout([2], [32], [4], [0])")],
        ),
        Launch("02-layouts.py", "memcpy_2d_kernel", "sm_90", [2, 1], [*copy_2d, rows, 32, 64]),
        Launch("02-layouts.py", "memcpy_2d_inout_kernel", "sm_90", [2, 1], [*copy_2d, rows, columns, 32, 64]),
        Launch("03-async-copy.py", "memcpy_1d_cpasync_kernel", "sm_80", [2], [*copy, 256]),
        Launch("03-async-copy.py", "elementwise_add_kernel", "sm_80", [2], add),
        Launch("03-async-copy.py", "elementwise_add_cpasync_kernel", "sm_80", [2], [*add, plain]),
        Launch("03-async-copy.py", "elementwise_add_pipelined_kernel", "sm_80", [2], [*add, plain, 3]),
        Launch("04-tma.py", "memcpy_1d_tma_kernel", "sm_90", [5], copy_tma, 1),
        Launch("04-tma.py", "elementwise_add_tma_kernel", "sm_90", [2], [*add_tma, 2]),
        Launch("08-warp-specialization.py", "elementwise_add_warp_specialized_kernel", "sm_90", [2], [*add_tma, 2, 2]),
    ]


def matmul_tutorials() -> list[Launch]:
    shape, block = [80, 72, 136], [64, 64, 32]
    plain, transposed = matmul(shape, block), matmul(shape, block, transposed_b=True)
    halves = [*plain, Descriptor(f16(80, 72), [64, 32])]
    wgmma, tcgen05 = Python("WGMMA"), Python("MMAv5")
    in_order, grouped = Python("PersistentTileScheduler"), Python("GroupedPersistentTileScheduler(2)")
    quarters = [*matmul([136, 72, 136], [128, 64, 32])[:2], Descriptor(f16(136, 72), [128, 16])]
    specialized = [*quarters, Python("t7.GroupedPersistentTileScheduler(2)"), 2, 4]
    return [
        Launch("05-wgmma.py", "small_mma_kernel", "sm_90", [1], [*whole_tiles(64, 32, 32), True, 16]),
        Launch("05-wgmma.py", "blocked_matmul_kernel", "sm_90", [2, 2], [*transposed, True], 8),
        Launch("05-wgmma.py", "blocked_matmul_pipelined_kernel", "sm_90", [2, 2], plain),
        Launch("06-tcgen05.py", "tmem_example_kernel", "sm_100", [1], [f32(128, 64), f32(128, 64), 128, 64], 8),
        Launch("06-tcgen05.py", "small_mma_kernel", "sm_100", [1], [*whole_tiles(128, 64, 64), (128, 64), True, False]),
        Launch("06-tcgen05.py", "blocked_matmul_kernel", "sm_100", [2, 2], [*transposed, True]),
        Launch("06-tcgen05.py", "blocked_matmul_pipelined_kernel", "sm_100", [1, 2], plain),
        Launch("07-persistence.py", "matmul_pipelined_kernel", "sm_90", [2, 2], [*plain, wgmma, 3]),
        Launch("07-persistence.py", "matmul_pipelined_kernel", "sm_100", [2, 2], [*plain, tcgen05, 3]),
        Launch("07-persistence.py", "persistent_matmul_kernel", "sm_90", [2], [*plain, wgmma, grouped, 3]),
        Launch("07-persistence.py", "persistent_matmul_kernel", "sm_100", [2], [*plain, tcgen05, in_order, 2]),
        Launch(
            "07-persistence.py",
            "persistent_matmul_pipelined_kernel",
            "sm_90",
            [2],
            [*halves, wgmma, in_order, 3, False],
        ),
        Launch(
            "07-persistence.py",
            "persistent_matmul_pipelined_kernel",
            "sm_100",
            [2],
            [*halves, tcgen05, grouped, 4, True],
        ),
        # Each program has one tile. With more, the interpreter reports a race: the kernel's epilogue releases the
        # accumulator after the one that it has read.
        Launch("08-warp-specialization.py", "matmul_warp_specialized_kernel", "sm_100", [4], specialized),
    ]


def ours() -> list[Launch]:
    dot = [f16(64, 32), f16(32, 64), f32(64, 64)]
    fp8 = [Tensor("fp8e4nv", [128, 128]), Tensor("fp8e4nv", [128, 128])]
    scaled = [*fp8, integers("u8", 125, 129, 128, 4), integers("u8", 125, 129, 128, 4), f32(128, 128)]
    rows = [Descriptor(f16(40, 64), [1, 64]), Descriptor(f16(40, 64), [1, 64]), integers("i32", 0, 40, 16)]
    anywhere = [
        Launch("layouts.py", kernel, target, [1], [f32(32, 64), f32(32, 64), lanes])
        for kernel in ("rearrange", "inferred", "views")
        for target, lanes in (("sm_90", 32), ("gfx942", 64))
    ]
    return [
        *anywhere,
        Launch("nvidia.py", "mma_from_copies", "sm_80", [1], dot),
        Launch("nvidia.py", "specialized_matmul", "sm_90", [1], [*matmul([64, 64, 96], [64, 64, 32])[:2], f32(64, 64)]),
        Launch("nvidia.py", "accumulate_by_tma", "sm_90", [2], [f32(40, 32), f32(40, 32), 40]),
        Launch("nvidia.py", "halves_of_tensor_memory", "sm_100", [1], [f32(128, 64), f32(128, 64)], 8),
        Launch("nvidia.py", "scaled_dot", "sm_100", [1], scaled),
        Launch("nvidia.py", "move_rows", "sm_100", [1], rows),
        Launch("amd.py", "buffers", "gfx942", [2], [f32(400), f32(400), f32(400), 400]),
        Launch("amd.py", "mfma_from_lds", "gfx950", [1], dot),
        Launch("amd.py", "scaled_mfma", "gfx950", [1], scaled),
        Launch("amd.py", "wmma", "gfx1100", [1], [*dot, 1]),
        Launch("amd.py", "wmma", "gfx1201", [1], [*dot, 2]),
    ]


SUITES = {"tutorials": memory_tutorials() + matmul_tutorials(), "ours": ours()}
