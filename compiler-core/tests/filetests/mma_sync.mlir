// options: target=sm_80
!pair = !llvm.struct<(f64, f64)>
#row = #nvvm.mma_layout<row>
module {
  llvm.func @chained(%a: f64, %b: f64) -> !pair attributes {nvvm.kernel} {
    %zero = llvm.mlir.constant(0.0 : f64) : f64
    // expected-remark @below {{mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64}}
    %first = nvvm.mma.sync A[%a] B[%b] C[%zero, %zero]
      {shape = #nvvm.shape<m = 8, n = 8, k = 4>, layoutA = #row, layoutB = #nvvm.mma_layout<col>} : (f64, f64, f64) -> !pair
    %c = llvm.extractvalue %first[1] : !pair
    // expected-remark @below {{m8n8k4}}
    %second = "nvvm.mma.sync"(%a, %b, %c, %c) <{operandSegmentSizes = array<i32: 1, 1, 2>,
      shape = #nvvm.shape<m = 8, n = 8, k = 4>, layoutA = #row, layoutB = #nvvm.mma_layout<col>}> : (f64, f64, f64, f64) -> !pair
    %both = llvm.insertvalue %c, %second[0] : !pair
    llvm.return %both : !pair
  }
}

// -----

// options: target=sm_75
llvm.func @too_old(%x: i32) {
  // expected-error @below {{m8n8k128 on b1.and.popc needs sm_80 or later, and the target is sm_75}}
  %d = nvvm.mma.sync A[%x] B[%x] C[%x, %x] {shape = #nvvm.shape<m = 8, n = 8, k = 128>, b1Op = #nvvm.mma_b1op<and_popc>,
    layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
    multiplicandAPtxType = #nvvm.mma_type<b1>, multiplicandBPtxType = #nvvm.mma_type<b1>} : (i32, i32, i32) -> !llvm.struct<(i32, i32)>
  llvm.return
}

llvm.func @misspelt(%x: f64) {
  // expected-error @below {{nvvm.mma.sync has no attribute `layoutb`}}
  %d = nvvm.mma.sync A[%x] B[%x] C[%x, %x] {layoutb = #nvvm.mma_layout<col>} : (f64, f64, f64) -> !llvm.struct<(f64, f64)>
  llvm.return
}

llvm.func @other_op(%x: i32) {
  // expected-error @below {{`llvm.add` is not supported}}
  %y = llvm.add %x, %x : i32
  llvm.return
}

llvm.func @wrong_signature(%x: f64) {
  // expected-error @below {{this gives (f64), where (f32) is declared}}
  %d = nvvm.mma.sync A[%x] B[%x] C[%x, %x] {} : (f32, f64, f64) -> !llvm.struct<(f64, f64)>
  llvm.return
}

llvm.func @too_few(%h: vector<2xf16>, %f: f32) {
  // expected-error @below {{A of m16n8k8 takes 2 x vector<2xf16> in each lane, and has 1}}
  %d = nvvm.mma.sync A[%h] B[%h] C[%f, %f, %f, %f] {shape = #nvvm.shape<m = 16, n = 8, k = 8>,
    layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  // expected-error @below {{f16 has no shape m16n8k4; it has m8n8k4 or m16n8k8 or m16n8k16}}
  %e = nvvm.mma.sync A[%h] B[%h] C[%f, %f, %f, %f] {shape = #nvvm.shape<m = 16, n = 8, k = 4>,
    layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
  llvm.return
}

// -----

// options: target=gfx942
llvm.func @on_amd(%x: f64) {
  // expected-error @below {{nvvm.mma.sync is NVIDIA's}}
  %d = nvvm.mma.sync A[%x] B[%x] C[%x, %x] {shape = #nvvm.shape<m = 8, n = 8, k = 4>,
    layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>} : (f64, f64, f64) -> !llvm.struct<(f64, f64)>
  llvm.return
}
