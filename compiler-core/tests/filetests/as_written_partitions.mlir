// TMA, partitions and tcgen05 in IR that is compiled as it is written. They are described even where the target
// cannot run them.
// expected-error @unknown {{[unsupported]}}
#boxes = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#smem = #ttg.shared_memory
!barrier = !ttg.memdesc<1xi64, #plain, #smem, mutable>
!tile = !ttg.memdesc<128x128xf16, #boxes, #smem, mutable>
!ring = !ttg.memdesc<3x128x128xf16, #boxes, #smem, mutable>
!descriptor = !tt.tensordesc<128x128xf16, #boxes>
!sum = !ttg.memdesc<128x128xf32, #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
tt.func public @k(%map: !tt.ptr<i8>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %true = arith.constant true
  %descriptor = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !descriptor
  %full = ttg.local_alloc : () -> !barrier
  ttng.init_barrier %full, 1 : !barrier
  // expected-remark @below {{3 stages of a 128x128 f16 tile in 98304 B of shared memory, with a 128 B swizzle}}
  // expected-note @below {{filled by TMA, and read by tcgen05.mma}}
  %ring = ttg.local_alloc : () -> !ring
  // expected-remark @below {{one 128x128 f32 tile in tensor memory}}
  %sum = ttng.tmem_alloc : () -> !sum
  // expected-remark @below {{own 4 warps are joined by 1 more, in 1 partition}}
  // expected-note @below {{default, 4 warps: dots}}
  // expected-note @below {{partition 0, 1 warp, asking for 24 registers a thread: TMA loads}}
  ttg.warp_specialize(%descriptor, %ring, %full) attributes {requestedRegisters = array<i32: 24>}
  default {
    // expected-remark @below {{pipelined in 3 stages: it reads what other warps load for it}}
    scf.for %i = %c0 to %c3 step %c1 : i32 {
      %tile = ttg.memdesc_index %ring[%i] : !ring -> !tile
      // expected-remark @below {{128x128x128 dot runs on tcgen05.mma.cta_group::1.kind::f16, as 8 instructions of 128x128x16}}
      ttng.tc_gen5_mma %tile, %tile, %sum, %true, %true {is_async} : !tile, !tile, !sum
    }
    ttg.warp_yield
  }
  partition0(%source: !descriptor, %slots: !ring, %loaded: !barrier) num_warps(1) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %three = arith.constant 3 : i32
    %always = arith.constant true
    // expected-remark @below {{pipelined in 3 stages, with 1 of its 1 load}}
    scf.for %j = %zero to %three step %one : i32 {
      %into = ttg.memdesc_index %slots[%j] : !ring -> !tile
      // expected-remark @below {{TMA loads this 128x128 f16 block of 32768 B, as 2 boxes of 128x64}}
      // expected-note @below {{loaded by TMA for other warps, into a buffer of 3 slots}}
      ttng.async_tma_copy_global_to_local %source[%zero, %zero] %into, %loaded, %always : !descriptor, !barrier -> !tile
    }
    ttg.warp_return
  } : (!descriptor, !ring, !barrier) -> ()
  tt.return
}
}
