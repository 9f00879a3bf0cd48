// options: target=sm_86
tt.func public @constant(%x: tensor<128xf32>, %out: tensor<128x!tt.ptr<f32>>) {
  // expected-warning @below {{FP64 begins at this f64 constant (0.1), and spreads to 2 operations}}
  // expected-note @below {{sm_86 does 2 f64 multiply-adds per clock on each SM, 1/64 of f32's 128}}
  // expected-note @below {{fix: Compute in f32}}
  %tenth = arith.constant dense<0.1> : tensor<128xf64>
  %low = arith.constant dense<0xFFF0000000000000> : tensor<128xf64>
  // expected-note @below {{an f32 becomes f64 here}}
  %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64> loc("a.py":1:2)
  // expected-note @below {{so this arith.mulf is in f64}}
  %product = arith.mulf %wide, %tenth : tensor<128xf64>
  %most = arith.maxnumf %product, %low : tensor<128xf64>
  // expected-note @below {{cut back to f32}}
  %narrow = arith.truncf %most : tensor<128xf64> to tensor<128xf32>
  tt.store %out, %narrow : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

// expected-warning @below {{FP64 begins at the f64 argument `scale`}}
// expected-note @below {{fix: Take f32 arguments}}
tt.func public @argument(%x: tensor<128xf16>, %scale: f64, %out: tensor<128x!tt.ptr<f16>>) {
  %wide = arith.extf %x : tensor<128xf16> to tensor<128xf64>
  %scales = tt.splat %scale : f64 -> tensor<128xf64>
  %product = arith.mulf %wide, %scales : tensor<128xf64>
  %narrow = arith.truncf %product : tensor<128xf64> to tensor<128xf16>
  tt.store %out, %narrow : tensor<128x!tt.ptr<f16>>
  tt.return
}

// -----

tt.func public @select_then_reduce(%x: tensor<128xf32>, %keep: tensor<128xi1>, %out: !tt.ptr<f32>) {
  // expected-warning @below {{which widens the other arm of a select}}
  // expected-note @below {{fix: Compute in f32}}
  %zero = arith.constant dense<0.0> : tensor<128xf64>
  %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64>
  %kept = arith.select %keep, %wide, %zero : tensor<128xi1>, tensor<128xf64>
  %sum = "tt.reduce"(%kept) <{axis = 0 : i32}> ({
  ^bb0(%a: f64, %b: f64):
    %both = arith.addf %a, %b : f64
    tt.reduce.return %both : f64
  }) : (tensor<128xf64>) -> f64
  %narrow = arith.truncf %sum : f64 to f32
  tt.store %out, %narrow : !tt.ptr<f32>
  tt.return
}

// -----

tt.func public @call(%x: tensor<128xf32>, %out: tensor<128x!tt.ptr<f32>>) {
  %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64>
  // expected-warning @below {{FP64 begins at this call of the f64 erf}}
  // expected-note @below {{fix: Compute in f32}}
  %y = tt.extern_elementwise %wide {libname = "", libpath = "", pure = true, symbol = "__nv_erf"} : (tensor<128xf64>) -> tensor<128xf64>
  %narrow = arith.truncf %y : tensor<128xf64> to tensor<128xf32>
  tt.store %out, %narrow : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @loaded_scalar(%x: tensor<128xf32>, %from: !tt.ptr<f64>, %out: tensor<128x!tt.ptr<f32>>) {
  // expected-warning @below {{FP64 begins at this load of one f64}}
  %scale = tt.load %from : !tt.ptr<f64>
  %scales = tt.splat %scale : f64 -> tensor<128xf64>
  %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64>
  %product = arith.mulf %wide, %scales : tensor<128xf64>
  %narrow = arith.truncf %product : tensor<128xf64> to tensor<128xf32>
  tt.store %out, %narrow : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @accumulator(%from: tensor<128x!tt.ptr<f32>>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : tensor<128xf64>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %zero) -> (tensor<128xf64>) : i32 {
    %x = tt.load %from : tensor<128x!tt.ptr<f32>>
    %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64>
    // expected-remark @below {{this sum of narrower numbers is kept in f64}}
    %next = arith.addf %so_far, %wide : tensor<128xf64>
    scf.yield %next : tensor<128xf64>
  }
  %narrow = arith.truncf %sum : tensor<128xf64> to tensor<128xf32>
  tt.store %from, %narrow : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

// quiet: fp64-promotion
tt.func public @deliberate(%x: tensor<128xf32>, %a: tensor<128x!tt.ptr<f64>>, %b: tensor<128x!tt.ptr<f32>>, %eps: f64, %c: !tt.ptr<f32>) {
  %wide = arith.extf %x : tensor<128xf32> to tensor<128xf64>
  %stored = arith.mulf %wide, %wide : tensor<128xf64>
  tt.store %a, %stored : tensor<128x!tt.ptr<f64>>

  %loaded = tt.load %a : tensor<128x!tt.ptr<f64>>
  %root = math.sqrt %loaded : tensor<128xf64>
  %narrow = arith.truncf %root : tensor<128xf64> to tensor<128xf32>
  tt.store %b, %narrow : tensor<128x!tt.ptr<f32>>

  %square = arith.mulf %eps, %eps : f64
  %one_number = arith.truncf %square : f64 to f32
  tt.store %c, %one_number : !tt.ptr<f32>
  tt.return
}
