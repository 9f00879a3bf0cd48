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

// -----

tt.func public @roots(%x: tensor<128xf32>, %out: tensor<128x!tt.ptr<f32>>) {
  %half = arith.constant dense<0.5> : tensor<128xf32>
  %minus_half = arith.constant dense<-0.5> : tensor<128xf32>
  // expected-remark @below {{pow-as-sqrt}}
  // expected-note @below {{at -0, where pow gives +0 and sqrt -0, and at -inf, where pow gives +inf and sqrt NaN}}
  // expected-note @below {{fix: Use sqrt}}
  %a = tt.extern_elementwise %x, %half {libname = "", libpath = "", pure = true, symbol = "__nv_powf"} : (tensor<128xf32>, tensor<128xf32>) -> tensor<128xf32>
  // expected-note @below {{fix: Use rsqrt}}
  %b = math.powf %a, %minus_half : tensor<128xf32>
  tt.store %out, %b : tensor<128x!tt.ptr<f32>>
  tt.return
}

// -----

// options: target=gfx942
tt.func public @ocp_on_cdna3(%x: tensor<256xf8E4M3FN>, %out: tensor<256x!tt.ptr<f32>>) {
  // expected-remark @below {{f8E4M3FN is converted in software on gfx942: the hardware conversion needs gfx950}}
  // expected-note @below {{f8E4M3FNUZ has bias 8 and maximum 240, and f8E4M3FN has bias 7 and maximum 448}}
  %wide = tt.fp_to_fp %x : tensor<256xf8E4M3FN> -> tensor<256xf32>
  tt.store %out, %wide : tensor<256x!tt.ptr<f32>>
  tt.return
}

// -----

// options: target=sm_89
// quiet: foreign-fp8
tt.func public @native(%x: tensor<256xf8E4M3FN>, %out: tensor<256x!tt.ptr<f32>>) {
  %wide = tt.fp_to_fp %x : tensor<256xf8E4M3FN> -> tensor<256xf32>
  tt.store %out, %wide : tensor<256x!tt.ptr<f32>>
  tt.return
}
