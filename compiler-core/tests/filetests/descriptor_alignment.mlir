tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %c1 = arith.constant 1 : i64
  %stride = arith.constant 64 : i64
  %column = arith.constant 3 : i32
  %view = tt.make_tensor_descriptor %x, [%n, %n], [%stride, %c1] : <f32>, <tensor<8x8xf32>>
  %tile = tt.descriptor_load %view[%n, %n] : !tt.tensordesc<tensor<8x8xf32>> -> tensor<8x8xf32>
  // expected-warning @+1 {{this block can start 12 bytes into its rows}}
  tt.descriptor_store %view[%n, %column], %tile : !tt.tensordesc<tensor<8x8xf32>>, tensor<8x8xf32>
  tt.return
}

// -----

// quiet: descriptor-alignment
tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %c1 = arith.constant 1 : i64
  %stride = arith.constant 64 : i64
  %column = arith.constant 4 : i32
  %view = tt.make_tensor_descriptor %x, [%n, %n], [%stride, %c1] : <f32>, <tensor<8x8xf32>>
  %tile = tt.descriptor_load %view[%n, %n] : !tt.tensordesc<tensor<8x8xf32>> -> tensor<8x8xf32>
  tt.descriptor_store %view[%n, %column], %tile : !tt.tensordesc<tensor<8x8xf32>>, tensor<8x8xf32>
  tt.return
}
