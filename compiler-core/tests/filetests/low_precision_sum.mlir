tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %start = arith.constant 0.0 : bf16
  %term = arith.constant 0.1 : bf16
  %total = scf.for %trip = %c0 to %n step %c1 iter_args(%sum = %start) -> (bf16) : i32 {
    // expected-warning @+1 {{the loop carries this sum in bf16}}
    %next = arith.addf %sum, %term : bf16
    scf.yield %next : bf16
  }
  %wide = arith.extf %total : bf16 to f32
  tt.store %out, %wide : !tt.ptr<f32>
  tt.return
}

// -----

// quiet: low-precision-sum
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %start = arith.constant 0.0 : f32
  %term = arith.constant 0.1 : f32
  %total = scf.for %trip = %c0 to %n step %c1 iter_args(%sum = %start) -> (f32) : i32 {
    %next = arith.addf %sum, %term : f32
    scf.yield %next : f32
  }
  tt.store %out, %total : !tt.ptr<f32>
  tt.return
}
