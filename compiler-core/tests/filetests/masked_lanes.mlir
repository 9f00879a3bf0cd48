tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %from_base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %from = tt.addptr %from_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %limit = tt.splat %n : i32 -> tensor<128xi32>
  %live = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %zero = arith.constant dense<0.0> : tensor<128xf32>
  %v = tt.load %from, %live, %zero : tensor<128x!tt.ptr<f32>>
  // expected-warning @+2 {{their 0 wins if all the data are negative}}
  // expected-note @+1 {{fix: Put -inf in the masked lanes}}
  %r = "tt.reduce"(%v) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.maxnumf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.store %out, %r : !tt.ptr<f32>
  tt.return
}

// -----

tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %from_base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %from = tt.addptr %from_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %limit = tt.splat %n : i32 -> tensor<128xi32>
  %live = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %zero = arith.constant dense<0.0> : tensor<128xf32>
  %v = tt.load %from, %live, %zero : tensor<128x!tt.ptr<f32>>
  %e = math.exp %v : tensor<128xf32>
  // expected-warning @+2 {{they hold 1, and not 0}}
  // expected-note @+1 {{fix: Put 0 in the masked lanes}}
  %r = "tt.reduce"(%e) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.store %out, %r : !tt.ptr<f32>
  tt.return
}

// -----

tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %from_base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %from = tt.addptr %from_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %limit = tt.splat %n : i32 -> tensor<128xi32>
  %live = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %zero = arith.constant dense<0.0> : tensor<128xf32>
  %v = tt.load %from, %live : tensor<128x!tt.ptr<f32>>
  // expected-warning @+2 {{they are undefined}}
  // expected-note @+1 {{fix: Fill the masked lanes with 0}}
  %r = "tt.reduce"(%v) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.store %out, %r : !tt.ptr<f32>
  tt.return
}

// -----

// quiet: masked-lanes
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %from_base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %from = tt.addptr %from_base, %i : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %limit = tt.splat %n : i32 -> tensor<128xi32>
  %live = arith.cmpi slt, %i, %limit : tensor<128xi32>
  %zero = arith.constant dense<0.0> : tensor<128xf32>
  %v = tt.load %from, %live, %zero : tensor<128x!tt.ptr<f32>>
  %r = "tt.reduce"(%v) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<128xf32>) -> f32
  tt.store %out, %r : !tt.ptr<f32>
  tt.return
}
