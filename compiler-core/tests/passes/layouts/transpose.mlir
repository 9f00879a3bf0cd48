// The load and the store each get a coalesced layout, and one conversion lies between.
// options: num_warps=2
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %r = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %0 = tt.expand_dims %r {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
    %1 = arith.constant dense<16> : tensor<16x1xi32>
    %2 = arith.muli %0, %1 : tensor<16x1xi32>
    %3 = tt.expand_dims %r {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
    %4 = tt.broadcast %2 : tensor<16x1xi32> -> tensor<16x16xi32>
    %5 = tt.broadcast %3 : tensor<1x16xi32> -> tensor<16x16xi32>
    %t = arith.addi %4, %5 : tensor<16x16xi32>
    %6 = tt.splat %y : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %7 = tt.addptr %6, %t : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    %8 = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %9 = tt.addptr %8, %t : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    %10 = tt.load %9 : tensor<16x16x!tt.ptr<f32>>
    %11 = tt.trans %10 {order = array<i32: 1, 0>} : tensor<16x16xf32> -> tensor<16x16xf32>
    tt.store %7, %11 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}
