// options: target=sm_90 num_warps=1
// A thread's four elements share one comparison, and their sum needs one select.
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
  %range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %ns = tt.splat %n : i32 -> tensor<128xi32>
  %mask = arith.cmpi slt, %range, %ns : tensor<128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %from = tt.addptr %base, %range : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %values = tt.load %from : tensor<128x!tt.ptr<f32>>
  %zeros = arith.constant dense<0.0> : tensor<128xf32>
  %kept = arith.select %mask, %values, %zeros : tensor<128xi1>, tensor<128xf32>
  %sum = "tt.reduce"(%kept) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.store %x, %sum : !tt.ptr<f32>
  tt.return
}
