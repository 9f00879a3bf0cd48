# An f32 holds integers exactly only up to 2^24. Near two billion its values
# are 128 apart, so small amounts of noise vanish.
import triton
import triton.language as tl


@triton.jit
def add_noise(noise, out, mean):
    offsets = tl.arange(0, 512)
    spread = tl.load(noise + offsets) * 10.0
    # The integer mean is rounded here. Add it after converting back instead.
    sample = mean + spread
    tl.store(out + offsets, sample.to(tl.int32))
