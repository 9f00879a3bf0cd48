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

// quiet: pow-as-sqrt
tt.func public @cube_root(%x: tensor<128xf32>, %out: tensor<128x!tt.ptr<f32>>) {
  %third = arith.constant dense<0.333333> : tensor<128xf32>
  %a = math.powf %x, %third : tensor<128xf32>
  tt.store %out, %a : tensor<128x!tt.ptr<f32>>
  tt.return
}
