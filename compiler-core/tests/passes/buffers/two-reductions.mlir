// Each small buffer keeps a place of its own.
// options: num_warps=2
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %r = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %0 = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %1 = tt.addptr %0, %r : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %2 = tt.load %1 : tensor<64x!tt.ptr<f32>>
    %total = "tt.reduce"(%2) <{axis = 0 : i32}> ({
    ^bb1(%3: f32, %4: f32):
      %5 = arith.addf %3, %4 : f32
      tt.reduce.return %5 : f32
    }) : (tensor<64xf32>) -> f32
    %6 = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %r : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.load %7 : tensor<64x!tt.ptr<f32>>
    %9 = tt.splat %total : f32 -> tensor<64xf32>
    %10 = arith.subf %8, %9 : tensor<64xf32>
    %11 = "tt.reduce"(%10) <{axis = 0 : i32}> ({
    ^bb2(%12: f32, %13: f32):
      %14 = arith.maxnumf %12, %13 : f32
      tt.reduce.return %14 : f32
    }) : (tensor<64xf32>) -> f32
    tt.store %y, %11 : !tt.ptr<f32>
    tt.return
  }
}
