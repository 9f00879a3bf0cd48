# `gluon.nvidia.hopper` and `blackwell`: the descriptor that host code passes to a kernel.


class TensorDescriptor:
    base: object
    shape: tuple
    strides: tuple
    block_shape: tuple
    layout: gl.NVMMASharedLayout
    padding: str = "zero"

    @staticmethod
    def from_tensor(tensor, block_shape, layout, padding="zero"):
        return TensorDescriptor(tensor, tensor.shape, tensor.stride(), block_shape, layout, padding)
