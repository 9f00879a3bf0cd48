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
