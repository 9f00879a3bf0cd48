tt.func public @window(%out: tensor<128x!tt.ptr<i32>>) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %seven = arith.constant dense<7> : tensor<128xi32>
  %eight = arith.constant dense<8> : tensor<128xi32>
  %shifted = arith.subi %i, %eight : tensor<128xi32>
  // expected-warning @below {{this dividend starts at -8}}
  // expected-note @below {{-7 over 8 is 0 here, and -1 in Python}}
  // expected-note @below {{fix: Round down}}
  %a = arith.divsi %shifted, %eight : tensor<128xi32>
  // expected-remark @below {{negative-division}}
  %b = arith.divsi %shifted, %seven : tensor<128xi32>
  %sum = arith.addi %a, %b : tensor<128xi32>
  tt.store %out, %sum : tensor<128x!tt.ptr<i32>>
  tt.return
}

// -----

// quiet: negative-division
tt.func public @never_negative(%out: tensor<128x!tt.ptr<i32>>) {
  %i = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %eight = arith.constant dense<8> : tensor<128xi32>
  %within = arith.remsi %i, %eight : tensor<128xi32>
  %start = arith.subi %i, %within : tensor<128xi32>
  %group = arith.divsi %start, %eight : tensor<128xi32>
  tt.store %out, %group : tensor<128x!tt.ptr<i32>>
  tt.return
}
