; Kernels for the audit tests, as a C++ compiler would produce them. KERNEL stands for the calling convention.

declare float @__nv_sinf(float)
declare float @__nv_cosf(float)

; x[0] *= 0.1, where the literal is a double.
define KERNEL void @_Z7plantedPf(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %wide = fpext float %value to double
  %product = fmul double %wide, 0.1
  %narrow = fptrunc double %product to float
  store float %narrow, ptr addrspace(1) %x
  ret void
}

; x[0] *= 0.1f
define KERNEL void @_Z4twinPf(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %product = fmul float %value, 0x3FB99999A0000000
  store float %product, ptr addrspace(1) %x
  ret void
}

define KERNEL void @_Z5scaleIdEvPT_(ptr addrspace(1) %x) {
  %value = load double, ptr addrspace(1) %x
  %product = fmul double %value, 0.1
  store double %product, ptr addrspace(1) %x
  ret void
}

define KERNEL void @unmangled_f64(ptr addrspace(1) %x) {
  %value = load double, ptr addrspace(1) %x
  %product = fmul double %value, 0.1
  store double %product, ptr addrspace(1) %x
  ret void
}

define internal float @_Z6helperf(float %value) noinline {
  %wide = fpext float %value to double
  %sum = fadd double %wide, 0.1
  %narrow = fptrunc double %sum to float
  ret float %narrow
}

; The promotion is in a callee, and `double` is only part of the name.
define KERNEL void @_Z15double_bufferedPf(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %result = call float @_Z6helperf(float %value)
  store float %result, ptr addrspace(1) %x
  ret void
}

define KERNEL void @unmangled_planted(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %result = call float @_Z6helperf(float %value)
  store float %result, ptr addrspace(1) %x
  ret void
}

; NVIDIA only from here.

define KERNEL void @_Z4wavePf(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %sin = call float @__nv_sinf(float %value)
  %cos = call float @__nv_cosf(float %sin)
  store float %cos, ptr addrspace(1) %x
  ret void
}

; sinf(x[0] * M_PI)
define KERNEL void @_Z12planted_wavePf(ptr addrspace(1) %x) {
  %value = load float, ptr addrspace(1) %x
  %wide = fpext float %value to double
  %product = fmul double %wide, 0x400921FB54442D18
  %narrow = fptrunc double %product to float
  %sin = call float @__nv_sinf(float %narrow)
  store float %sin, ptr addrspace(1) %x
  ret void
}
