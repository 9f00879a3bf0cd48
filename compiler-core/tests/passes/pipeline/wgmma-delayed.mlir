// The second dot takes the first's result, and is put off until the next trip.
// options: target=sm_90 num_stages=3
module {
  tt.func public @k(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %b: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %r = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %0 = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %1 = arith.constant dense<64> : tensor<64x1xi32>
    %2 = arith.muli %0, %1 : tensor<64x1xi32>
    %3 = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %4 = tt.broadcast %2 : tensor<64x1xi32> -> tensor<64x64xi32>
    %5 = tt.broadcast %3 : tensor<1x64xi32> -> tensor<64x64xi32>
    %t = arith.addi %4, %5 : tensor<64x64xi32>
    %acc = arith.constant dense<0.0> : tensor<64x64xf32>
    %q_base = tt.splat %a : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %q_at = tt.addptr %q_base, %t : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %q = tt.load %q_at : tensor<64x64x!tt.ptr<f16>>
    %6 = arith.constant 0 : i32
    %7 = arith.constant 1 : i32
    %acc_0 = scf.for %i = %6 to %n step %7 iter_args(%acc_1 = %acc) -> (tensor<64x64xf32>) : i32 {
      %8 = arith.constant 4096 : i32
      %9 = arith.muli %i, %8 : i32
      %10 = tt.addptr %a, %9 : !tt.ptr<f16>, i32
      %11 = tt.splat %10 : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
      %12 = tt.addptr %11, %t : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
      %13 = tt.load %12 : tensor<64x64x!tt.ptr<f16>>
      %14 = arith.constant 4096 : i32
      %15 = arith.muli %i, %14 : i32
      %16 = tt.addptr %b, %15 : !tt.ptr<f16>, i32
      %17 = tt.splat %16 : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
      %18 = tt.addptr %17, %t : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
      %19 = tt.load %18 : tensor<64x64x!tt.ptr<f16>>
      %s = tt.dot %q, %13, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      %p = arith.truncf %s : tensor<64x64xf32> to tensor<64x64xf16>
      %v = tt.trans %19 {order = array<i32: 1, 0>} : tensor<64x64xf16> -> tensor<64x64xf16>
      %acc_2 = tt.dot %p, %v, %acc_1, inputPrecision = tf32 : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %acc_2 : tensor<64x64xf32>
    }
    %20 = tt.splat %c : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
    %21 = tt.addptr %20, %t : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    tt.store %21, %acc_0 : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
