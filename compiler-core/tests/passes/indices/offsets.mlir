// The offsets into `a` cannot wrap, and are split. Those into `b` have an unknown term, and are left.
module {
  tt.func public @k(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %out: !tt.ptr<f32>, %skip: i32) {
    %flat = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32>
    %as = tt.splat %a : !tt.ptr<f16> -> tensor<256x!tt.ptr<f16>>
    %bs = tt.splat %b : !tt.ptr<f16> -> tensor<256x!tt.ptr<f16>>
    %skips = tt.splat %skip : i32 -> tensor<256xi32>
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %c256 = arith.constant 256 : i32
    %sum = scf.for %k = %c1 to %c8 step %c1 iter_args(%acc = %zero) -> (tensor<16x16xf32>) : i32 {
      %start = arith.muli %k, %c256 : i32
      %starts = tt.splat %start : i32 -> tensor<256xi32>
      %in_a = arith.addi %starts, %flat : tensor<256xi32>
      %in_b = arith.addi %in_a, %skips : tensor<256xi32>
      %pa = tt.addptr %as, %in_a : tensor<256x!tt.ptr<f16>>, tensor<256xi32>
      %pb = tt.addptr %bs, %in_b : tensor<256x!tt.ptr<f16>>, tensor<256xi32>
      %flat_a = tt.load %pa : tensor<256x!tt.ptr<f16>>
      %flat_b = tt.load %pb : tensor<256x!tt.ptr<f16>>
      %ta = tt.reshape %flat_a : tensor<256xf16> -> tensor<16x16xf16>
      %tb = tt.reshape %flat_b : tensor<256xf16> -> tensor<16x16xf16>
      %next = tt.dot %ta, %tb, %acc : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      scf.yield %next : tensor<16x16xf32>
    }
    %flat_sum = tt.reshape %sum : tensor<16x16xf32> -> tensor<256xf32>
    %outs = tt.splat %out : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
    %po = tt.addptr %outs, %flat : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    tt.store %po, %flat_sum : tensor<256x!tt.ptr<f32>>
    tt.return
  }
}
