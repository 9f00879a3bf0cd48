// The verifier's rules on mbarriers, TMA, tensor memory, views, AMD's ops and partitions, each broken once.
#smem = #ttg.shared_memory
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#boxes = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#line = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#blocks = #ttng.tensor_memory_encoding<blockM = 128, blockN = 32, colStride = 1>
!values = tensor<128x32xf32, #rows>
!offsets = tensor<128x32xi32, #rows>
!tile = !ttg.memdesc<128x32xf32, #boxes, #smem, mutable>
!square = !ttg.memdesc<32x32xf32, #boxes, #smem, mutable>
!part = !ttg.memdesc<32x32xf32, #boxes, #smem, mutable, 128x32>
!flat = !ttg.memdesc<128x32xf32, #plain, #smem, mutable>
!ring = !ttg.memdesc<2x128x32xf32, #boxes, #smem, mutable>
!bar = !ttg.memdesc<1xi64, #line, #smem, mutable>
!desc = !tt.tensordesc<128x32xf32, #boxes>
!row = !tt.tensordesc<1x32xf32, #boxes>
!sum = !ttg.memdesc<128x32xf32, #blocks, #ttng.tensor_memory, mutable>
!scales = !ttg.memdesc<128x4xi8, #ttng.tensor_memory_scales_encoding<>, #ttng.tensor_memory, mutable>
tt.func public @k(%p: !tt.ptr<f32>, %map: !tt.ptr<i8>, %n: i32, %wide: i64, %flag: i1, %x: !values, %at: !offsets, %rows: tensor<128xi32>, %pairs: tensor<8xi8>, %fp8: tensor<8xf8E5M2>) {
  %tile = ttg.local_alloc : () -> !tile
  %square = ttg.local_alloc : () -> !square
  %flat = ttg.local_alloc : () -> !flat
  %ring = ttg.local_alloc : () -> !ring
  %bar = ttg.local_alloc : () -> !bar
  %sum = ttng.tmem_alloc : () -> !sum
  %desc = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !desc
  %row = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !row
  // expected-error @below {{an mbarrier, which is one i64}}
  ttng.inval_barrier %tile : !tile
  // expected-error @below {{`%n` to be `i1`}}
  ttng.arrive_barrier %bar, 1, %n : !bar
  // expected-error @below {{`%flag` to be `i32`}}
  ttng.wait_barrier %bar, %flag : !bar
  // expected-error @below {{a predicate, or a tile to keep}}
  ttng.wait_barrier %bar, %n, %n : !bar
  // expected-error @below {{at most 4096 bytes}}
  %r4 = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 8192 : i32} : !tt.ptr<i8>
  // expected-error @below {{gives `!tt.ptr<i8>` here}}
  %r5 = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 128 : i32} : i32
  // expected-error @below {{one pointer}}
  ttng.tensormap_fenceproxy_acquire %n : i32
  // expected-error @below {{gives a descriptor with a shared layout}}
  %r7 = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !tt.tensordesc<8x32xf32>
  // expected-error @below {{a box, a shape, strides and steps}}
  ttng.tensormap_create %map, %p, [%n], [%n], [%wide], [%n] {elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 3 : i32} : (!tt.ptr<i8>, !tt.ptr<f32>, i32, i32, i64, i32) -> ()
  // expected-error @below {{`%n` to be `i64`}}
  ttng.tensormap_create %map, %p, [%n, %n], [%n, %n], [%n], [%n, %n] {elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 3 : i32} : (!tt.ptr<i8>, !tt.ptr<f32>, i32, i32, i32, i32, i32, i32, i32) -> ()
  // expected-error @below {{to be a descriptor with a shared layout}}
  ttng.async_tma_copy_local_to_global %p[%n, %n] %tile : !tt.ptr<f32>, !tile
  // expected-error @below {{a coordinate for each}}
  ttng.async_tma_copy_global_to_local %desc[%n] %tile, %bar, %flag : !desc, !bar -> !tile
  // expected-error @below {{`%wide` to be `i32`}}
  ttng.async_tma_copy_local_to_global %desc[%n, %wide] %tile : !desc, !tile
  // expected-error @below {{a tile for a `tensor<128x32xf32>`}}
  ttng.async_tma_copy_local_to_global %desc[%n, %n] %square : !desc, !square
  // expected-error @below {{layout of its descriptor}}
  ttng.async_tma_copy_local_to_global %desc[%n, %n] %flat : !desc, !flat
  // expected-error @below {{ttng.async_tma_reduce}}
  ttng.async_tma_reduce xor, %desc[%n, %n] %tile : !desc, !tile
  // expected-error @below {{blocks of one row}}
  ttng.async_tma_scatter %desc[%rows, %n] %tile : !desc, tensor<128xi32>, i32, !tile
  // expected-error @below {{a vector of at least 4 i32s}}
  ttng.async_tma_scatter %row[%n, %n] %tile : !row, i32, i32, !tile
  // expected-error @below {{in tensor memory, and not}}
  %r18 = ttng.tmem_alloc : () -> !tile
  // expected-error @below {{only a buffer of one tile}}
  %r19 = ttng.tmem_alloc %x : (!values) -> !ttg.memdesc<2x128x32xf32, #blocks, #ttng.tensor_memory, mutable>
  // expected-error @below {{needs `%at` to be}}
  %r20 = ttng.tmem_alloc %at : (!offsets) -> !sum
  // expected-error @below {{one tile in tensor memory}}
  %r21 = ttng.tmem_load %tile : !tile -> !values
  // expected-error @below {{here, and not}}
  %r22 = ttng.tmem_load %sum : !sum -> !offsets
  %half = ttng.tmem_alloc : () -> !ttg.memdesc<128x32xf16, #blocks, #ttng.tensor_memory, mutable>
  // expected-error @below {{made of f32}}
  %r24:2 = ttng.tmem_load %half {redOp = #ttng.redOp<max>} : !ttg.memdesc<128x32xf16, #blocks, #ttng.tensor_memory, mutable> -> tensor<128x32xf16>, tensor<128xf32>
  // expected-error @below {{needs `%at` to be}}
  ttng.tmem_store %at, %sum, %flag : !offsets -> !sum
  // expected-error @below {{the same elements in tensor memory}}
  %r26 = ttng.tmem_subslice %sum {N = 0 : i32} : !sum -> !tile
  // expected-error @below {{must stay within its operand}}
  %r27 = ttng.tmem_subslice %sum {N = 32 : i32} : !sum -> !sum
  // expected-error @below {{as large as a}}
  ttng.tmem_copy %square, %sum : !square, !sum
  // expected-error @below {{an mbarrier}}
  ttng.tc_gen5_commit %tile : !tile
  // expected-error @below {{`%n` to be `i1`}}
  ttng.tc_gen5_mma %tile, %square, %sum, %n, %flag : !tile, !square, !sum
  // expected-error @below {{in shared or in tensor memory}}
  ttng.tc_gen5_mma %x, %square, %sum, %flag, %flag : !values, !square, !sum
  // expected-error @below {{tiles of two dimensions}}
  ttng.tc_gen5_mma %bar, %square, %sum, %flag, %flag : !bar, !square, !sum
  // expected-error @below {{cannot multiply 128x32 by 128x32}}
  ttng.tc_gen5_mma %tile, %tile, %sum, %flag, %flag : !tile, !tile, !sum
  // expected-error @below {{operands of one element type}}
  ttng.tc_gen5_mma %half, %square, %sum, %flag, %flag : !ttg.memdesc<128x32xf16, #blocks, #ttng.tensor_memory, mutable>, !square, !sum
  // expected-error @below {{one tile in tensor memory}}
  ttng.tc_gen5_mma_scaled %tile, %square, %sum, %tile, %tile, %flag, %flag lhs = e4m3 rhs = e4m3 : !tile, !square, !sum, !tile, !tile
  // expected-error @below {{a tensor of i8}}
  %r36 = ttg.fp4_to_fp %x {axis = 0 : i32} : !values -> !values
  // expected-error @below {{axis}}
  %r37 = ttg.fp4_to_fp %pairs {axis = 1 : i32} : tensor<8xi8> -> tensor<16xf16>
  // expected-error @below {{gives f16, bf16 or f32}}
  %r38 = ttg.fp4_to_fp %pairs {axis = 0 : i32} : tensor<8xi8> -> tensor<16xi32>
  // expected-error @below {{here, and not}}
  %r39 = ttg.fp4_to_fp %pairs {axis = 0 : i32} : tensor<8xi8> -> tensor<8xf16>
  // expected-error @below {{made of fp8}}
  %r40 = amdg.scaled_upcast_fp8 %pairs scale %pairs : tensor<8xi8>, tensor<8xi8> -> tensor<8xbf16>
  // expected-error @below {{a scale of bf16 or i8}}
  %r41 = amdg.scaled_upcast_fp8 %fp8 scale %fp8 : tensor<8xf8E5M2>, tensor<8xf8E5M2> -> tensor<8xbf16>
  // expected-error @below {{integers in the tile's shape}}
  %r42 = ttg.local_gather %tile[%x] {axis = 0 : i32} : !tile, !values -> !values
  // expected-error @below {{one pointer to whole bytes}}
  %r43 = amdg.buffer_load %n[%at] : !values
  // expected-error @below {{a tensor of i32}}
  %r44 = amdg.buffer_load %p[%x] : !values
  // expected-error @below {{needs `%at` to be `tensor<128x32xf32}}
  amdg.buffer_store %at, %p[%at] : !offsets
  // expected-error @below {{needs `%flag` to be `tensor<128x32xi1}}
  %r46 = amdg.buffer_load %p[%at], %flag : !values
  // expected-error @below {{a tile for what is loaded}}
  %r47 = amdg.buffer_load_to_local %p[%at] into %square : !tt.ptr<f32>[!offsets] -> <32x32xf32, #boxes, #smem, mutable>
  // expected-error @below {{gives a whole `!ttg.memdesc`}}
  %r48 = ttg.local_alloc : () -> !part
  // expected-error @below {{to be in shared memory}}
  %r49 = ttg.memdesc_subslice %sum[0, 0] : !sum -> !part
  // expected-error @below {{an offset for each dimension}}
  %r50 = ttg.memdesc_subslice %tile[0] : !tile -> !part
  // expected-error @below {{a multiple of its own size}}
  %r51 = ttg.memdesc_subslice %tile[8, 0] : !tile -> !part
  // expected-error @below {{here, and not}}
  %r52 = ttg.memdesc_subslice %flat[0, 0] : !flat -> !part
  // expected-error @below {{keep the number of elements}}
  %r53 = ttg.memdesc_reshape %tile : !tile -> !square
  // expected-error @below {{here, and not}}
  %r54 = ttg.memdesc_reshape %tile : !tile -> !flat
  // expected-error @below {{to be a `!ttg.memdesc`}}
  %r55 = ttg.memdesc_reinterpret %x : !values -> !tile
  // expected-error @below {{in the same memory}}
  %r56 = ttg.memdesc_reinterpret %tile : !tile -> !sum
  // expected-error @below {{views 16384 bytes of 4096}}
  %r57 = ttg.memdesc_reinterpret %square : !square -> !tile
  // expected-error @below {{cannot hold another specialisation}}
  ttg.warp_specialize()
  default {
    ttg.warp_specialize()
    default {
      ttg.warp_yield
    } : () -> ()
    ttg.warp_yield
  } : () -> ()
  // expected-error @below {{to other warps}}
  ttg.warp_specialize(%x)
  default {
    ttg.warp_yield
  }
  partition0(%y: !values) num_warps(4) {
    %z = arith.negf %y : !values
    ttg.warp_return
  } : (!values) -> ()
  // expected-error @below {{for 4 warps in a partition of 1}}
  ttg.warp_specialize()
  default {
    ttg.warp_yield
  }
  partition0() num_warps(1) {
    %z = arith.constant dense<0.0> : !values
    ttg.warp_return
  } : () -> ()
  tt.return
}
