// Conversions, buffers, banks and widths in IR that is compiled as it is written.
// quiet: triton-differs
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!values = tensor<32x32xf32, #rows>
!tile = !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
#columns = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#lanes = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [0, 1]}>
#same = #ttg.linear<{register = [[16, 0], [0, 1], [0, 2]], lane = [[0, 4], [0, 8], [0, 16], [1, 0], [2, 0]], warp = [[4, 0], [8, 0]], block = []}>
!padded = !ttg.memdesc<32x32xf32, #ttg.padded_shared<[32:+1] {order = [1, 0], shape = [32, 32]}>, #smem, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
// expected-remark @below {{in Tilescope's build each thread uses}}
tt.func public @k(%x: !values) {
  // expected-remark @below {{changes layout through shared memory: 4096 B in all}}
  %a = ttg.convert_layout %x : !values -> tensor<32x32xf32, #columns>
  // expected-remark @below {{within each warp, by shuffles; a thread holds 8 elements}}
  %b = ttg.convert_layout %x : !values -> tensor<32x32xf32, #lanes>
  // expected-remark @below {{at no cost}}
  %c = ttg.convert_layout %x : !values -> tensor<32x32xf32, #same>
  // expected-remark @below {{holds one 32x32 f32 tile in 4096 B of shared memory, with no swizzle}}
  // expected-note @below {{filled by stores from registers, and read by loads into registers}}
  // expected-remark @below {{store to shared memory can go 128 bits at a time, with no bank conflicts}}
  %tile = ttg.local_alloc %x : (!values) -> !tile
  // expected-remark @below {{32-way bank conflicts when it goes 32 bits at a time}}
  %d = ttg.local_load %tile : !tile -> tensor<32x32xf32, #columns>
  // expected-remark @below {{in 4220 B of shared memory, with padding of 1 after every 32 elements}}
  %padded = ttg.local_alloc %x : (!values) -> !padded
  // expected-remark @below {{32 bits at a time, with no bank conflicts}}
  %e = ttg.local_load %padded : !padded -> tensor<32x32xf32, #columns>
  tt.return
}
}

// -----
// A promise would widen this load only in another layout, so none is offered as a fix.
#single = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!pointers = tensor<512x!tt.ptr<f32>, #single>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
tt.func public @k(%p: !tt.ptr<f32>) {
  %range = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #single>
  %bases = tt.splat %p : !tt.ptr<f32> -> !pointers
  %pointers = tt.addptr %bases, %range : !pointers, tensor<512xi32, #single>
  // expected-remark @below {{32 bits at a time, not 128: its addresses are not known to be aligned}}
  // expected-note @below {{the layout would have to be chosen again too}}
  %x = tt.load %pointers : !pointers
  tt.store %pointers, %x : !pointers
  tt.return
}
}

// -----
// quiet: triton-differs
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>
!a = tensor<64x32xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>>
!b = tensor<32x64xf16, #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>>
!c = tensor<32x32xf32, #ttg.dot_op<{opIdx = 0, parent = #rows}>>
!d = tensor<32x32xf32, #ttg.dot_op<{opIdx = 1, parent = #rows}>>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
tt.func public @k(%a: !a, %b: !b, %c: !c, %d: !d, %first: tensor<64x64xf32, #mma>, %second: tensor<32x32xf32, #rows>) {
  // expected-remark-re @below {{runs on mma.sync.aligned.m16n8k16{{.*}}, with warps split 2x2}}
  %x = tt.dot %a, %b, %first : !a * !b -> tensor<64x64xf32, #mma>
  // expected-remark @below {{runs on FMA, 256 per thread: its result is not laid out for a matrix instruction}}
  // expected-note @below {{ieee precision rules out}}
  %y = tt.dot %c, %d, %second : !c * !d -> tensor<32x32xf32, #rows>
  tt.print "x" {hex = false, isSigned = array<i32: 0>} : %x : tensor<64x64xf32, #mma>
  tt.print "y" {hex = false, isSigned = array<i32: 0>} : %y : tensor<32x32xf32, #rows>
  tt.return
}
}
