// One ring of mbarriers counts the bytes of each trip.
// options: target=sm_90
module {
  tt.func public @k(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %c: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i64
    %side = arith.constant 64 : i32
    %stride = arith.constant 64 : i64
    %from = tt.make_tensor_descriptor %a, [%n, %side], [%stride, %one] : !tt.ptr<f16>, !tt.tensordesc<64x64xf16>
    %to = tt.make_tensor_descriptor %c, [%side, %side], [%stride, %one] : !tt.ptr<f32>, !tt.tensordesc<64x64xf32>
    %start = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %row = %zero to %n step %side iter_args(%acc = %start) -> (tensor<64x64xf32>) : i32 {
      %x = tt.descriptor_load %from[%row, %zero] : !tt.tensordesc<64x64xf16> -> tensor<64x64xf16>
      %next = tt.dot %x, %x, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.descriptor_store %to[%zero, %zero], %sum : !tt.tensordesc<64x64xf32>, tensor<64x64xf32>
    tt.return
  }
}
