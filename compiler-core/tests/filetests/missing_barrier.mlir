tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %to_base = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %to = tt.addptr %to_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %v = arith.sitofp %i : tensor<128xi32> to tensor<128xf32>
  tt.store %to, %v : tensor<128x!tt.ptr<f32>>
  // expected-warning @+2 {{this load reads what other threads stored}}
  // expected-note @+1 {{fix: Add a barrier}}
  %first = tt.load %out : !tt.ptr<f32>
  tt.store %x, %first : !tt.ptr<f32>
  tt.return
}

// -----

// quiet: missing-barrier
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %to_base = tt.splat %out : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %to = tt.addptr %to_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %v = arith.sitofp %i : tensor<128xi32> to tensor<128xf32>
  tt.store %to, %v : tensor<128x!tt.ptr<f32>>
  gpu.barrier
  %first = tt.load %out : !tt.ptr<f32>
  tt.store %x, %first : !tt.ptr<f32>
  tt.return
}
