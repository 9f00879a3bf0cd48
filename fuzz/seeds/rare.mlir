// Forms that no example or case has. The fuzzer cannot invent an op's name.
tt.func @integers(%p: !tt.ptr<i32>, %n: i32, %h: i8) {
  %k = arith.constant -3 : i32
  %a = arith.ceildivsi %n, %k : i32
  %b = arith.ceildivui %a, %n : i32
  %c = arith.floordivsi %b, %k : i32
  %w = arith.extui %h : i8 to i32
  %d = arith.maxsi %c, %w : i32
  %e = arith.maxui %d, %k : i32
  %g = tt.get_num_programs y : i32
  %f = arith.ori %e, %g : i32
  %ok = arith.cmpi sgt, %n, %k : i32
  llvm.intr.assume %ok : i1
  tt.assert %ok, "n > -3" : i1
  %at = tt.ptr_to_int %p : !tt.ptr<i32> -> i64
  %q = tt.int_to_ptr %at : i64 -> !tt.ptr<i32>
  tt.store %q, %f : !tt.ptr<i32>
  tt.return
}
// -----
tt.func @floats(%p: tensor<64x!tt.ptr<i32>>, %n: tensor<64xi32>) {
  %a = arith.uitofp %n : tensor<64xi32> to tensor<64xf32>
  %b = arith.negf %a : tensor<64xf32>
  %c = arith.remf %a, %b : tensor<64xf32>
  %d = arith.minimumf %c, %b : tensor<64xf32>
  %u = ub.poison : tensor<64xf32>
  %e = math.fma %d, %a, %u : tensor<64xf32>
  %f = arith.bitcast %e : tensor<64xf32> to tensor<64xi32>
  %g = tt.elementwise_inline_asm "add.s32 $0, $1, $2;" {constraints = "=r,r,r", packed_element = 1 : i32, pure = true} %f, %n : tensor<64xi32>, tensor<64xi32> -> tensor<64xi32>
  tt.print " g: " {hex = false, isSigned = array<i32: 1>} : %g : tensor<64xi32>
  ttg.barrier local
  tt.store %p, %g : tensor<64x!tt.ptr<i32>>
  tt.return
}
// -----
tt.func @blocks(%p: !tt.ptr<f16>, %rows: i64, %n: i32, %c: i1) {
  %l1 = arith.constant 1 : i64
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %from = tt.make_tensor_ptr %p, [%rows, %rows], [%rows, %l1], [%c0, %c0] {order = array<i32: 1, 0>} : <tensor<32x32xf16>>
  %zero = arith.constant dense<0.0> : tensor<32x32xf16>
  %r:2 = scf.for %i = %c0 to %n step %c16 iter_args(%at = %from, %sum = %zero) -> (!tt.ptr<tensor<32x32xf16>>, tensor<32x32xf16>) : i32 {
    %x = tt.load %at {boundaryCheck = array<i32: 0, 1>, padding = 1 : i32} : !tt.ptr<tensor<32x32xf16>>
    %t = tt.trans %x {order = array<i32: 1, 0>} : tensor<32x32xf16> -> tensor<32x32xf16>
    %more = tt.dot %x, %t, %sum : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
    %next = tt.advance %at, [%c16, %c0] : <tensor<32x32xf16>>
    scf.yield %next, %more : !tt.ptr<tensor<32x32xf16>>, tensor<32x32xf16>
  } {tt.num_stages = 3 : i32}
  %to = scf.if %c -> (!tt.ptr<tensor<32x32xf16>>) {
    scf.yield %from : !tt.ptr<tensor<32x32xf16>>
  } else {
    scf.yield %r#0 : !tt.ptr<tensor<32x32xf16>>
  }
  tt.store %to, %r#1 : !tt.ptr<tensor<32x32xf16>>
  tt.return
}
// -----
tt.func @rows(%p: !tt.ptr<f32>, %n: i32, %stride: i64) {
  %d = tt.make_tensor_descriptor %p, [%n, %n], [%stride, %stride] : <f32>, <tensor<1x16xf32>>
  %e = tt.make_tensor_descriptor %p, [%n, %n], [%stride, %stride] : <f32>, <tensor<8x16xf32>>
  %r = arith.constant dense<[3, 1, 4, 1, 5, 9, 2, 6]> : tensor<8xi32>
  %x = tt.descriptor_gather %d[%r, %n] : (!tt.tensordesc<tensor<1x16xf32>>, tensor<8xi32>, i32) -> tensor<8x16xf32>
  tt.descriptor_scatter %d[%r, %n], %x : !tt.tensordesc<tensor<1x16xf32>>, tensor<8xi32>, i32, tensor<8x16xf32>
  tt.descriptor_reduce add, %e[%n, %n], %x : !tt.tensordesc<tensor<8x16xf32>>, tensor<8x16xf32>
  tt.return
}
// -----
tt.func @flags(%p: !tt.ptr<i32>, %one: tensor<1xi32>, %c: i1) {
  %n = tt.unsplat %one : tensor<1xi32>
  %x = tt.atomic_load acquire, gpu, %p, %c : (!tt.ptr<i32>, i1) -> i32
  %seen = tt.atomic_poll acquire, gpu, %p, %x : !tt.ptr<i32>, i32 -> i1
  tt.atomic_store release, gpu, %p, %n, %seen : !tt.ptr<i32>
  tt.return
}
// -----
tt.func @branches(%p: tensor<16x!tt.ptr<i32>>, %r: tensor<8xi32>, %n: i32) {
  cf.br ^head(%n : i32)
^head(%i: i32):
  %a, %b = "tt.map_elementwise"(%r) <{pack = 1 : i32}> ({
  ^bb0(%x: i32):
    %less = arith.cmpi slt, %x, %i : i32
    cf.cond_br %less, ^bb1, ^bb2
  ^bb1:
    tt.map_elementwise.return %x, %n : i32, i32
  ^bb2:
    tt.map_elementwise.return %i, %x : i32, i32
  }) : (tensor<8xi32>) -> (tensor<8xi32>, tensor<8xi32>)
  %next = "arith.addi"(%i, %n) : (i32, i32) -> i32
  %more = arith.cmpi ult, %next, %n : i32
  cf.cond_br %more, ^head(%next : i32), ^exit
^exit:
  %both = tt.cat %a, %b : tensor<8xi32> -> tensor<16xi32>
  tt.store %p, %both : tensor<16x!tt.ptr<i32>>
  tt.return
}
// -----
#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>
#a = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>
#b = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
tt.func @mma(%p: tensor<32x32x!tt.ptr<f16>, #mma>) {
  %x = tt.load %p : tensor<32x32x!tt.ptr<f16>, #mma>
  %a = ttg.convert_layout %x : tensor<32x32xf16, #mma> -> tensor<32x32xf16, #a>
  %b = ttg.convert_layout %x : tensor<32x32xf16, #mma> -> tensor<32x32xf16, #b>
  %d = tt.dot %a, %b, %x : tensor<32x32xf16, #a> * tensor<32x32xf16, #b> -> tensor<32x32xf16, #mma>
  tt.store %p, %d : tensor<32x32x!tt.ptr<f16>, #mma>
  tt.return
}
// -----
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 1], instrShape = [16, 16, 16], isTransposed = true}>
#row = #ttg.slice<{dim = 1, parent = #mfma}>
#b = #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>
tt.func @mfma(%p: tensor<32x16x!tt.ptr<i32>, #b>) {
  %r = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32, #row>
  %c = tt.expand_dims %r {axis = 1 : i32} : tensor<32xi32, #row> -> tensor<32x1xi32, #mfma>
  %x = tt.broadcast %c : tensor<32x1xi32, #mfma> -> tensor<32x16xi32, #mfma>
  %y = ttg.convert_layout %x : tensor<32x16xi32, #mfma> -> tensor<32x16xi32, #b>
  tt.store %p, %y : tensor<32x16x!tt.ptr<i32>, #b>
  tt.return
}
// -----
#wmma = #ttg.amd_wmma<{version = 1, isTranspose = false, ctaLayout = {warp = [[0, 1]]}}>
!tile = tensor<16x32xf32, #wmma>
"builtin.module"() ({
  "tt.func"() <{function_type = (tensor<16x32x!tt.ptr<f32>, #wmma>) -> (), sym_name = "generic"}> ({
  ^bb0(%p: tensor<16x32x!tt.ptr<f32>, #wmma>):
    %x = "tt.load"(%p) <{cache = 1 : i32, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<16x32x!tt.ptr<f32>, #wmma>) -> !tile
    "tt.store"(%p, %x) : (tensor<16x32x!tt.ptr<f32>, #wmma>, !tile) -> ()
    "tt.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
