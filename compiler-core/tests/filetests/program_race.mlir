tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %id = tt.get_program_id x : i32
  %v = arith.sitofp %id : i32 to f32
  // expected-warning @+1 {{store different values to the same addresses}}
  tt.store %out, %v : !tt.ptr<f32>
  tt.return
}

// -----

// quiet: program-race
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %id = tt.get_program_id x : i32
  %v = arith.sitofp %id : i32 to f32
  %own = tt.addptr %out, %id : !tt.ptr<f32>, i32
  tt.store %own, %v : !tt.ptr<f32>
  tt.return
}
