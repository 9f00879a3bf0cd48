tt.func public @mean(%mu: tensor<128xi32>, %noise: tensor<128xf32>, %out: tensor<128x!tt.ptr<i32>>) {
  // expected-warning @below {{`mu` passes through f32 and back, and f32 is exact only up to 2^24}}
  // expected-note @below {{fix: Add `mu` as an integer}}
  %mean = arith.sitofp %mu : tensor<128xi32> to tensor<128xf32>
  %sum = arith.addf %noise, %mean : tensor<128xf32>
  // expected-note @below {{it becomes an i32 again here}}
  %back = arith.fptosi %sum : tensor<128xf32> to tensor<128xi32>
  tt.store %out, %back : tensor<128x!tt.ptr<i32>>
  tt.return
}

// -----

tt.func public @quotient(%a: i64, %b: f32, %out: !tt.ptr<i64>) {
  // expected-warning @below {{int-precision-loss}}
  %real = arith.sitofp %a : i64 to f32
  %ratio = arith.divf %real, %b : f32
  %whole = math.floor %ratio : f32
  %back = arith.fptosi %whole : f32 to i64
  tt.store %out, %back : !tt.ptr<i64>
  tt.return
}

// -----

tt.func public @round_a_loop(%start: i16, %n: i32, %step: f16, %out: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %wide = arith.extsi %start : i16 to i32
  // expected-warning @below {{f16 is exact only up to 2^11 = 2048}}
  %real = arith.sitofp %wide : i32 to f16
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %real) -> (f16) : i32 {
    // expected-warning @below {{low-precision-sum}}
    %next = arith.addf %so_far, %step : f16
    scf.yield %next : f16
  }
  %back = arith.fptosi %sum : f16 to i32
  tt.store %out, %back : !tt.ptr<i32>
  tt.return
}

// -----

// quiet: int-precision-loss
tt.func public @harmless(%x: i32, %short: i16, %scale: f32, %out: !tt.ptr<i32>, %byte: !tt.ptr<i8>) {
  %small = arith.sitofp %short : i16 to f32
  %a = arith.fptosi %small : f32 to i32
  tt.store %out, %a : !tt.ptr<i32>

  %real = arith.sitofp %x : i32 to f32
  %tiny = arith.constant 4.6e-10 : f32
  %uniform = arith.mulf %real, %tiny : f32
  %drawn = arith.mulf %uniform, %scale : f32
  %b = arith.fptosi %drawn : f32 to i32
  tt.store %out, %b : !tt.ptr<i32>

  %log = math.log2 %real : f32
  %c = arith.fptosi %log : f32 to i32
  tt.store %out, %c : !tt.ptr<i32>

  %scaled = arith.mulf %real, %scale : f32
  %quantised = arith.fptosi %scaled : f32 to i8
  tt.store %byte, %quantised : !tt.ptr<i8>

  %id = tt.get_program_id x : i32
  %limit = arith.constant 1000 : i32
  %inside = arith.cmpi slt, %id, %limit : i32
  %index = arith.sitofp %id : i32 to f32
  %d = arith.fptosi %index : f32 to i32
  tt.store %out, %d, %inside : !tt.ptr<i32>
  tt.return
}
