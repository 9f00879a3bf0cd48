// A block pointer becomes a tensor of pointers and a mask.
tt.func public @k(%x: !tt.ptr<f32>, %n: i64) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %block = tt.make_tensor_ptr %x, [%n], [%one], [%zero] {order = array<i32: 0>} : <tensor<128xf32>>
  %values = arith.constant dense<1.0> : tensor<128xf32>
  tt.store %block, %values {boundaryCheck = array<i32: 0>} : !tt.ptr<tensor<128xf32>>
  tt.return
}
