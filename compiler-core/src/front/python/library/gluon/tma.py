# `tma`, in `gluon.language.nvidia.hopper` and `blackwell`.


class tensor_descriptor_type:
    def __init__(self, block_type, layout):
        _needs_sm("a tensor descriptor", 90)
        if not isinstance(layout, gl.NVMMASharedLayout):
            _bad_layout(f"a descriptor needs an `NVMMASharedLayout`, and has `{layout}`")
        if layout.element_bitwidth != block_type.element_ty.primitive_bitwidth:
            _bad_layout(f"a layout for {layout.element_bitwidth} bits does not fit a descriptor of {block_type}")
        self.block_type = block_type
        self.layout = layout

    @property
    def nbytes_per_cta(self):
        return self.block_type.nbytes

    @property
    def _ir_type(self):
        element = self.block_type.element_ty
        block = _separated("x", [*self.block_type.shape, element._ir_name])
        return _parsed_type(element, f"!tt.tensordesc<{block}, {self.layout._attribute}>")


class tensor_descriptor:
    handle: tensor
    shape: tuple
    strides: tuple
    type: tensor_descriptor_type

    @property
    def block_type(self):
        return self.type.block_type

    @property
    def block_shape(self):
        return self.block_type.shape

    @property
    def dtype(self):
        return self.block_type.element_ty

    @property
    def layout(self):
        return self.type.layout

    @property
    def nbytes_per_cta(self):
        return self.type.nbytes_per_cta


def _parameter_type(element, block_shape, fields):
    """`fields` are those of the layout in the signature, if it has one."""
    layout = gl.NVMMASharedLayout(**fields) if fields else gl.NVMMASharedLayout.get_default_for(block_shape, element)
    return tensor_descriptor_type(_block_type(element, block_shape), layout)


def make_tensor_descriptor(base, shape, strides, block_shape, layout, padding_option="zero"):
    described = tensor_descriptor_type(_block_type(_pointee(base), block_shape), layout)
    made = _make_descriptor(base, shape, strides, described._ir_type, padding_option)
    return tensor_descriptor(made.handle, made.shape, made.strides, described)


def _map(descriptor):
    assert isinstance(descriptor, tensor_descriptor), f"expected a tensor descriptor, found `{descriptor}`"
    return descriptor.handle


def _coordinates(descriptor, coordinates):
    rank = len(descriptor.block_shape)
    assert len(coordinates) == rank, f"this descriptor needs {rank} coordinates, and is given {len(coordinates)}"
    return coordinates


def async_load(tensor_desc, coord, barrier, result, pred=True, multicast=False, cache_policy=None):
    box = [_map(tensor_desc), *_coordinates(tensor_desc, coord)]
    tiles = [_handle(barrier, "an mbarrier"), _handle(result, "a copy's destination")]
    _emit("ttng.async_tma_copy_global_to_local", [*box, *tiles, pred], None)


def _store_operands(descriptor, coordinates, tile):
    return [_map(descriptor), *_coordinates(descriptor, coordinates), _handle(tile, "a copy's source")]


def async_store(tensor_desc, coord, src, cache_policy=None):
    _emit("ttng.async_tma_copy_local_to_global", _store_operands(tensor_desc, coord, src), None)


async_copy_global_to_shared = async_load
async_copy_shared_to_global = async_store


def _async_atomic(kind, tensor_desc, coord, src):
    operands = _store_operands(tensor_desc, coord, src)
    _emit("ttng.async_tma_reduce", operands, None, kind=kind, unsigned=tensor_desc.dtype.is_int_unsigned())


async_atomic_add = _bound(_async_atomic, "add")
async_atomic_min = _bound(_async_atomic, "min")
async_atomic_max = _bound(_async_atomic, "max")
async_atomic_and = _bound(_async_atomic, "and")
async_atomic_or = _bound(_async_atomic, "or")
async_atomic_xor = _bound(_async_atomic, "xor")


def store_wait(pendings, read_only=True):
    _needs_sm("TMA", 90)
    _emit("ttng.async_tma_store_wait", [], None, pendings=pendings, read_only=read_only)


def async_gather(tensor_desc, x_offsets, y_offset, barrier, result, pred=True, multicast=False, cache_policy=None):
    _needs_sm("a TMA gather", 100)
    tiles = [_handle(barrier, "an mbarrier"), _handle(result, "a copy's destination")]
    _emit("ttng.async_tma_gather", [_map(tensor_desc), x_offsets, y_offset, *tiles, pred], None)


def async_scatter(tensor_desc, x_offsets, y_offset, src, cache_policy=None):
    _needs("a TMA scatter", _target().arch == 100, "sm_100")
    _emit("ttng.async_tma_scatter", [_map(tensor_desc), x_offsets, y_offset, _handle(src, "a copy's source")], None)
