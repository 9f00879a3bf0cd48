// The loop carries one offset, and not 128 pointers.
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %0 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
    %1 = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
    %p = tt.addptr %1, %0 : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
    %2 = arith.constant 0 : i32
    %3 = arith.constant 1 : i32
    %p_0 = scf.for %_ = %2 to %n step %3 iter_args(%p_1 = %p) -> (tensor<128x!tt.ptr<f32>>) : i32 {
      %4 = arith.constant dense<1.0> : tensor<128xf32>
      tt.store %p_1, %4 : tensor<128x!tt.ptr<f32>>
      %5 = arith.constant dense<128> : tensor<128xi32>
      %p_2 = tt.addptr %p_1, %5 : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
      scf.yield %p_2 : tensor<128x!tt.ptr<f32>>
    }
    tt.return
  }
}
