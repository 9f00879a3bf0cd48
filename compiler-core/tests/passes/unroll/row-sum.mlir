// Five trips, of which four fit at once. The mask is true on all of them.
// options: target=sm_90 num_warps=1
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %zero = arith.constant 0 : i32
    %block = arith.constant 256 : i32
    %end = arith.constant 1280 : i32
    %ends = arith.constant dense<1280> : tensor<256xi32>
    %start = arith.constant dense<0.0> : tensor<256xf32>
    %range = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32>
    %base = tt.splat %x : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
    %sum = scf.for %at = %zero to %end step %block iter_args(%acc = %start) -> (tensor<256xf32>) : i32 {
      %ats = tt.splat %at : i32 -> tensor<256xi32>
      %index = arith.addi %ats, %range : tensor<256xi32>
      %mask = arith.cmpi slt, %index, %ends : tensor<256xi32>
      %from = tt.addptr %base, %index : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
      %part = tt.load %from, %mask, %start : tensor<256x!tt.ptr<f32>>
      %next = arith.addf %acc, %part : tensor<256xf32>
      scf.yield %next : tensor<256xf32>
    }
    %to = tt.addptr %base, %range : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    tt.store %to, %sum : tensor<256x!tt.ptr<f32>>
    tt.return
  }
}
