// A thread of 32 warps has 64 registers, and each tile takes 32. Three would be live if each op were finished first.
// options: target=sm_90 num_warps=32
module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %range = tt.make_range {end = 32768 : i32, start = 0 : i32} : tensor<32768xi32>
    %base = tt.splat %x : !tt.ptr<f32> -> tensor<32768x!tt.ptr<f32>>
    %at = tt.addptr %base, %range : tensor<32768x!tt.ptr<f32>>, tensor<32768xi32>
    %value = tt.load %at : tensor<32768x!tt.ptr<f32>>
    %low = math.floor %value : tensor<32768xf32>
    %high = math.ceil %value : tensor<32768xf32>
    %result = math.fma %low, %high, %value : tensor<32768xf32>
    tt.store %at, %result : tensor<32768x!tt.ptr<f32>>
    tt.return
  }
}
