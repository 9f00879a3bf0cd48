// 16 divides the start and the size, so each 16 elements share a test, in 32 bits.
module {
  tt.func public @k(%x: !tt.ptr<f32>, %first: i32 {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
    %range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
    %wide_range = arith.extsi %range : tensor<128xi32> to tensor<128xi64>
    %wide_first = arith.extsi %first : i32 to i64
    %wide_n = arith.extsi %n : i32 to i64
    %start = tt.splat %wide_first : i64 -> tensor<128xi64>
    %size = tt.splat %wide_n : i64 -> tensor<128xi64>
    %index = arith.addi %start, %wide_range : tensor<128xi64>
    %inside = arith.cmpi slt, %index, %size : tensor<128xi64>
    %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
    %p = tt.addptr %base, %index : tensor<128x!tt.ptr<f32>>, tensor<128xi64>
    %ones = arith.constant dense<1.0> : tensor<128xf32>
    tt.store %p, %ones, %inside : tensor<128x!tt.ptr<f32>>
    tt.return
  }
}
