# `gluon.language.nvidia.blackwell`: layouts in tensor memory, and the layouts in registers that its instructions move.
#
# Tensor memory has 128 lanes, each a row of 32-bit columns. A warp reaches the quarter of the lanes that its number
# selects, modulo 4. A basis here is `[row, column]` of the tile, and `_NOWHERE` selects nothing.

_NOWHERE = [0, 0]


def _row_bases(end, first=1):
    return [[bit, 0] for bit in _bits_below(end, first)]


def _column_bases(end, first=1):
    return [[0, bit] for bit in _bits_below(end, first)]


class _TensorMemoryLayout(_Layout):
    """`_cells` gives the element at each of the 7 bits of a lane's number, and at each bit of a place in the lane."""

    _rank = 2
    two_ctas = False


class TensorMemoryLayout(_TensorMemoryLayout):
    def __init__(self, block, col_stride, cga_layout=(), two_ctas=False, fp4_padded=False, cta_split_num=None):
        assert len(block) == 2, "a block of tensor memory has two dimensions"
        if fp4_padded:
            _unsupported("`fp4_padded` is not supported in tensor memory")
        # Triton 3.6 has `cta_split_num` where later releases have `cga_layout`.
        splits = [split for split in (cga_layout, cta_split_num) if split and split != [1, 1]]
        self.block = block
        self.col_stride = col_stride
        self.cga_layout = _one_cta(splits or two_ctas)

    @property
    def _attribute(self):
        fields = f"blockM = {self.block[0]}, blockN = {self.block[1]}, colStride = {self.col_stride}"
        return f"#ttng.tensor_memory_encoding<{fields}>"

    def _cells(self, shape):
        rows, columns = shape
        width = min(self.block[1], columns)
        blocks = _row_bases(rows, self.block[0]) + _column_bases(columns, width)
        places = [_NOWHERE] * len(_bits_below(self.col_stride)) + _column_bases(width)
        if self.block[0] == 128:
            return _row_bases(128), places + blocks
        # A block of 64 rows fills half of each warp's lanes, and the next block the other half.
        other_half = blocks[:1] or [_NOWHERE]
        return _row_bases(16) + other_half + _row_bases(64, 16), places + blocks[1:]


class TensorMemoryScalesLayout(_TensorMemoryLayout):
    _attribute = "#ttng.tensor_memory_scales_encoding<>"

    def __init__(self, cga_layout=(), cta_split_num=None):
        splits = [split for split in (cga_layout, cta_split_num) if split and split != [1, 1]]
        self.cga_layout = _one_cta(splits)

    def _cells(self, shape):
        """Each warp's quarter has all the scales. A column holds four of one row."""
        rows, columns = shape
        lanes = _row_bases(32) + [_NOWHERE, _NOWHERE]
        places = _column_bases(4) + _row_bases(max(rows, 64), 32) + _column_bases(columns, 4)
        return _within(shape, lanes), _within(shape, places)


def _cells_of_slice(layout, shape, whole_shape):
    """A slice keeps the gaps that the rest of its tile leaves between its columns."""
    lanes, places = layout._cells(whole_shape)
    while _within(shape, places[-1:]) != places[-1:]:
        places = places[:-1]
    return _within(shape, lanes), _within(shape, places)


def _split_columns(places, bits):
    """Parts the bits of a place in a lane into those within one 32-bit register, and those that count columns."""
    within = len(_bits_below(32 // bits))
    packed = [basis for basis in places[:within] if basis != _NOWHERE]
    columns = places[within:]
    # An instruction packs two 16-bit elements that have a column each.
    if bits == 16 and not packed and columns[:1] == [[0, 1]]:
        return columns[:1], columns[1:]
    return packed, columns


def _instruction_tile(variant, lanes, columns):
    """What one instruction gives to a thread's registers and to a warp's threads, and how many column bits it covers."""
    if variant == "32x32b":
        return [], lanes[:5], 0
    if variant == "16x64b":
        return [], [lanes[3], *columns[:1], *lanes[:3]], 1
    if variant == "16x128b":
        return [lanes[3]], columns[:2] + lanes[:3], 2
    assert variant == "16x256b", "`instr_variant` is 32x32b, 32x32b_splitn, 16x64b, 16x128b or 16x256b"
    return [*columns[:1], lanes[3]], columns[1:3] + lanes[:3], 3


def _register_layout(element, shape, lanes, places, num_warps, variant):
    packed, columns = _split_columns(places, element.primitive_bitwidth)
    registers, threads, covered = _instruction_tile(variant, lanes, columns)
    takes_all_lanes = variant == "32x32b"
    if len(columns) < covered or _NOWHERE in registers + (threads[:4] if takes_all_lanes else threads):
        _bad_layout(f"the instruction {variant} cannot move a tile of the shape {shape} in this layout")

    # The other 16 lanes of a quarter go to the next four warps, or else to more registers.
    other_half = [] if takes_all_lanes or lanes[4] == _NOWHERE else [lanes[4]]
    warps = lanes[5:] + (other_half if num_warps > 4 else [])
    # Any further warps divide the columns, and each thread repeats the instruction over its share.
    spare_bits = len(_bits_below(num_warps)) - len(warps)
    first_divided = max(covered, len(columns) - spare_bits)
    warps = (warps + columns[first_divided:] + [_NOWHERE] * spare_bits)[: len(warps) + spare_bits]
    repeats = columns[covered:first_divided]
    if takes_all_lanes and lanes[4] == _NOWHERE and repeats:
        # With only 16 lanes in use, `16x32bx2` gives half of the columns to the other 16 threads.
        threads = threads[:4] + repeats[-1:]
        repeats = repeats[:-1]
    registers = packed + registers + repeats + (other_half if num_warps == 4 else [])
    return gl.DistributedLinearLayout(registers, threads, warps, [], shape)


def _exchanged(bases, old, new):
    return [new if basis == old else basis for basis in bases]


def _with_halves_in_registers(layout, element):
    """Makes a thread's last register bit the one that parts the halves of a row, so that `split` moves nothing."""
    half = [0, layout.shape[1] // 2]
    registers, threads, warps = layout.reg_bases, layout.lane_bases, layout.warp_bases
    if registers[-1:] == [half]:
        return layout
    is_too_narrow = registers and 1 << len(registers) <= 32 // element.primitive_bitwidth
    if is_too_narrow or half not in (threads + warps[2:] if registers else threads[-1:]):
        _bad_layout("`32x32b_splitn` does not fit this tile; load it with `32x32b`, and convert its layout")
    last = registers[-1] if registers else _NOWHERE
    threads = _exchanged(threads, half, last)
    warps = _exchanged(warps, half, last)
    return gl.DistributedLinearLayout(registers[:-1] + [half], threads, warps, [], layout.shape)
