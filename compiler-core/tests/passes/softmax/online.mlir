// The scale is known only at run time, so the maximum is taken in a branch.
// options: target=sm_90
module {
  tt.func public @k(%q: !tt.ptr<f16>, %out: !tt.ptr<f32>, %scale: f32, %n: i32) {
    %first = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %zeros = arith.constant dense<0.0> : tensor<64x16xf32>
    %nothing = arith.constant dense<0.0> : tensor<64xf32>
    %keys = arith.constant dense<1.0> : tensor<16x16xf16>
    %from = tt.splat %q : !tt.ptr<f16> -> tensor<64x16x!tt.ptr<f16>>
    %queries = tt.load %from : tensor<64x16x!tt.ptr<f16>>
    %scales = tt.splat %scale : f32 -> tensor<64x16xf32>
    %last = scf.for %i = %first to %n step %one iter_args(%total = %nothing) -> (tensor<64xf32>) : i32 {
      %x = tt.dot %queries, %keys, %zeros : tensor<64x16xf16> * tensor<16x16xf16> -> tensor<64x16xf32>
      %s = arith.mulf %x, %scales : tensor<64x16xf32>
      %top = "tt.reduce"(%s) <{axis = 1 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %larger = arith.maxnumf %a, %b : f32
        tt.reduce.return %larger : f32
      }) : (tensor<64x16xf32>) -> tensor<64xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<64xf32> -> tensor<64x1xf32>
      %tops = tt.broadcast %column : tensor<64x1xf32> -> tensor<64x16xf32>
      %below = arith.subf %s, %tops : tensor<64x16xf32>
      %p = math.exp2 %below : tensor<64x16xf32>
      %gained = "tt.reduce"(%p) <{axis = 1 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %both = arith.addf %a, %b : f32
        tt.reduce.return %both : f32
      }) : (tensor<64x16xf32>) -> tensor<64xf32>
      %decay = math.exp2 %top : tensor<64xf32>
      %kept = arith.mulf %total, %decay : tensor<64xf32>
      %next = arith.addf %kept, %gained : tensor<64xf32>
      scf.yield %next : tensor<64xf32>
    }
    %rows = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %to = tt.addptr %base, %rows : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %to, %last : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
