// Program x makes x / 16 trips, and adds one more than its sum to an element of its own.
// options: target=sm_80 num_warps=1
module {
  tt.func public @k(%out: !tt.ptr<f32>) {
    %first = arith.constant 0 : i32
    %step = arith.constant 16 : i32
    %one = arith.constant 1.0 : f32
    %ones = arith.constant dense<1.0> : tensor<16x16xf16>
    %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %product = scf.for %i = %first to %x step %step iter_args(%acc = %zeros) -> (tensor<16x16xf32>) : i32 {
      %next = tt.dot %ones, %ones, %acc : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      scf.yield %next : tensor<16x16xf32>
    }
    %flat = tt.reshape %product : tensor<16x16xf32> -> tensor<256xf32>
    %sum = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %both = arith.addf %a, %b : f32
      tt.reduce.return %both : f32
    }) : (tensor<256xf32>) -> f32
    %columns = tt.get_num_programs x : i32
    %row = arith.muli %y, %columns : i32
    %index = arith.addi %row, %x : i32
    %at = tt.addptr %out, %index : !tt.ptr<f32>, i32
    %old = tt.load %at : !tt.ptr<f32>
    %gain = arith.addf %sum, %one : f32
    %new = arith.addf %old, %gain : f32
    tt.store %at, %new : !tt.ptr<f32>
    tt.return
  }
}
