tt.func public @row(%x: !tt.ptr<f32>, %stride: i32) {
  %id = tt.get_program_id x : i32
  // expected-warning @below {{the program id times `stride` is computed in i32}}
  // expected-note @below {{over 8 GiB of f32}}
  // expected-note @below {{fix: Widen to i64 before multiplying}}
  %start = arith.muli %stride, %id : i32
  %starts = tt.splat %start : i32 -> tensor<128xi32>
  %columns = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %offsets = arith.addi %starts, %columns : tensor<128xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  // expected-note @below {{added to this pointer}}
  %pointers = tt.addptr %base, %offsets : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  %zero = arith.constant dense<0.0> : tensor<128xf32>
  tt.store %pointers, %zero : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

tt.func public @widened_too_late(%x: !tt.ptr<i32>, %stride: i32) {
  %id = tt.get_program_id x : i32
  // expected-remark @below {{offset-overflow}}
  // expected-note @below {{fix: Widen}}
  %start = arith.muli %id, %stride : i32
  %wide = arith.extsi %start : i32 to i64
  %pointer = tt.addptr %x, %wide : !tt.ptr<i32>, i64
  tt.store %pointer, %id : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @constant_stride(%x: !tt.ptr<i32>) {
  %id = tt.get_program_id x : i32
  %stride = arith.constant 131072 : i32
  // expected-remark @below {{times 131072 is computed in i32}}
  // expected-note @below {{index 16384 gets offset -2147483648 instead of 2147483648}}
  %start = arith.muli %id, %stride : i32
  %pointer = tt.addptr %x, %start : !tt.ptr<i32>, i32
  tt.store %pointer, %start : !tt.ptr<i32>
  tt.return
}

// -----

tt.func public @batch(%x: !tt.ptr<i32>, %length: i32) {
  %id = tt.get_program_id y : i32
  %width = arith.constant 64 : i32
  // expected-remark @below {{an index that grows with the program id times `length`}}
  %row = arith.muli %id, %length : i32
  %start = arith.muli %row, %width : i32
  %pointer = tt.addptr %x, %start : !tt.ptr<i32>, i32
  tt.store %pointer, %id : !tt.ptr<i32>
  tt.return
}

// -----

// quiet: offset-overflow
tt.func public @harmless(%x: !tt.ptr<i32>, %stride: i32, %long_stride: i64) {
  %id = tt.get_program_id x : i32
  %wide = arith.extsi %id : i32 to i64
  %row = arith.muli %wide, %long_stride : i64
  %a = tt.addptr %x, %row : !tt.ptr<i32>, i64

  %block = arith.constant 1024 : i32
  %start = arith.muli %id, %block : i32
  %b = tt.addptr %a, %start : !tt.ptr<i32>, i32

  %not_an_offset = arith.muli %id, %stride : i32
  tt.store %b, %not_an_offset : !tt.ptr<i32>
  tt.return
}
