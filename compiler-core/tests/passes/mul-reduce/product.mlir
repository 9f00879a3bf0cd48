// A sum over a broadcast product becomes a dot.
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %r = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %0 = tt.expand_dims %r {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
    %1 = arith.constant dense<16> : tensor<16x1xi32>
    %2 = arith.muli %0, %1 : tensor<16x1xi32>
    %3 = tt.expand_dims %r {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
    %4 = tt.broadcast %2 : tensor<16x1xi32> -> tensor<16x16xi32>
    %5 = tt.broadcast %3 : tensor<1x16xi32> -> tensor<16x16xi32>
    %t = arith.addi %4, %5 : tensor<16x16xi32>
    %6 = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %7 = tt.addptr %6, %t : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    %a = tt.load %7 : tensor<16x16x!tt.ptr<f32>>
    %8 = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %9 = tt.addptr %8, %t : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    %10 = tt.expand_dims %a {axis = 2 : i32} : tensor<16x16xf32> -> tensor<16x16x1xf32>
    %11 = tt.expand_dims %a {axis = 0 : i32} : tensor<16x16xf32> -> tensor<1x16x16xf32>
    %12 = tt.broadcast %10 : tensor<16x16x1xf32> -> tensor<16x16x16xf32>
    %13 = tt.broadcast %11 : tensor<1x16x16xf32> -> tensor<16x16x16xf32>
    %14 = arith.mulf %12, %13 : tensor<16x16x16xf32>
    %15 = "tt.reduce"(%14) <{axis = 1 : i32}> ({
    ^bb1(%16: f32, %17: f32):
      %18 = arith.addf %16, %17 : f32
      tt.reduce.return %18 : f32
    }) : (tensor<16x16x16xf32>) -> tensor<16x16xf32>
    tt.store %9, %15 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}
