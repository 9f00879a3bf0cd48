// Each thread has one element of the tile.
// options: num_warps=1
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %r = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %0 = arith.constant 0 : i32
    %1 = arith.constant 32 : i32
    scf.for %start = %0 to %n step %1 : i32 {
      %2 = tt.addptr %x, %start : !tt.ptr<f32>, i32
      %3 = tt.splat %2 : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
      %4 = tt.addptr %3, %r : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
      %5 = tt.addptr %x, %start : !tt.ptr<f32>, i32
      %6 = tt.splat %5 : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>>
      %7 = tt.addptr %6, %r : tensor<32x!tt.ptr<f32>>, tensor<32xi32>
      %8 = tt.splat %start : i32 -> tensor<32xi32>
      %9 = arith.addi %8, %r : tensor<32xi32>
      %10 = tt.splat %n : i32 -> tensor<32xi32>
      %11 = arith.cmpi slt, %9, %10 : tensor<32xi32>
      %12 = tt.load %7, %11 : tensor<32x!tt.ptr<f32>>
      %13 = arith.constant dense<2.0> : tensor<32xf32>
      %14 = arith.mulf %12, %13 : tensor<32xf32>
      %15 = tt.splat %start : i32 -> tensor<32xi32>
      %16 = arith.addi %15, %r : tensor<32xi32>
      %17 = tt.splat %n : i32 -> tensor<32xi32>
      %18 = arith.cmpi slt, %16, %17 : tensor<32xi32>
      tt.store %4, %14, %18 : tensor<32x!tt.ptr<f32>>
    }
    tt.return
  }
}
