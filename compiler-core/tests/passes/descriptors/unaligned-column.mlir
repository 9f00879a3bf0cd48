// The load may start anywhere in a row, so only the store gets a tensor map.
// options: target=sm_90
module {
  tt.func public @k(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i64
    %side = arith.constant 64 : i32
    %stride = arith.constant 64 : i64
    %from = tt.make_tensor_descriptor %a, [%n, %side], [%stride, %one] : !tt.ptr<f16>, !tt.tensordesc<64x64xf16>
    %to = tt.make_tensor_descriptor %c, [%side, %side], [%stride, %one] : !tt.ptr<f32>, !tt.tensordesc<64x64xf32>
    %x = tt.descriptor_load %from[%zero, %n] : !tt.tensordesc<64x64xf16> -> tensor<64x64xf16>
    %sum = arith.extf %x : tensor<64x64xf16> to tensor<64x64xf32>
    tt.descriptor_store %to[%zero, %zero], %sum : !tt.tensordesc<64x64xf32>, tensor<64x64xf32>
    tt.return
  }
}
