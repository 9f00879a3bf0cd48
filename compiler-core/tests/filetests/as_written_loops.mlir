// Which loads of IR that is compiled as it is written are for a later trip.
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
!values = tensor<32x32xf32, #rows>
!tile = !ttg.memdesc<32x32xf32, #plain, #smem, mutable>
!pointers = tensor<32x32x!tt.ptr<f32>, #rows>
!ring = !ttg.memdesc<2x32x32xf32, #plain, #smem, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:80"} {
tt.func public @k(%from: !pointers, %to: !pointers, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  // expected-remark @below {{holds 2 stages of a 32x32 f32 tile in 8192 B}}
  %ring = ttg.local_alloc : () -> !ring
  %first = ttg.memdesc_index %ring[%c0] : !ring -> !tile
  %prologue = ttg.async_copy_global_to_local %from, %first : !pointers -> <32x32xf32, #plain, #smem, mutable>
  // expected-remark @below {{pipelined in 2 stages, with 1 of its 2 loads started early}}
  scf.for %i = %c0 to %n step %c1 : i32 {
    %now = arith.andi %i, %c1 : i32
    %later = arith.xori %now, %c1 : i32
    %next = ttg.memdesc_index %ring[%later] : !ring -> !tile
    // expected-note @below {{loaded 1 trip ahead by an asynchronous copy, into a buffer of 2 slots}}
    %copy = ttg.async_copy_global_to_local %from, %next : !pointers -> <32x32xf32, #plain, #smem, mutable>
    %this = ttg.memdesc_index %ring[%now] : !ring -> !tile
    %x = ttg.local_load %this : !tile -> !values
    // expected-note @below {{not started early}}
    %y = tt.load %to : !pointers
    %sum = arith.addf %x, %y : !values
    tt.store %to, %sum : !pointers
  }

  // The ring has been filled before, but each trip reads the slot that it has just filled.
  // expected-remark @below {{not pipelined: each trip waits for its own loads}}
  scf.for %i = %c0 to %n step %c1 : i32 {
    %slot = arith.andi %i, %c1 : i32
    %filled = ttg.memdesc_index %ring[%slot] : !ring -> !tile
    %copy = ttg.async_copy_global_to_local %from, %filled : !pointers -> <32x32xf32, #plain, #smem, mutable>
    %again = arith.andi %i, %c1 : i32
    %read = ttg.memdesc_index %ring[%again] : !ring -> !tile
    %x = ttg.local_load %read : !tile -> !values
    tt.store %to, %x : !pointers
  }

  %early = tt.load %from : !pointers
  // expected-remark @below {{pipelined in 2 stages, with 1 of its 1 load started early}}
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%held = %early) -> (!values) : i32 {
    // expected-note @below {{loaded 1 trip ahead through registers}}
    %next = tt.load %from : !pointers
    tt.store %to, %held : !pointers
    scf.yield %next : !values
  }

  // A sum also goes round the loop, and is no prefetch.
  // expected-remark @below {{not pipelined: each trip waits}}
  // expected-note @below {{a loop with no dot only if it asks}}
  // expected-remark @below {{asks for `warp_specialize`, and the IR has no partitions}}
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %early) -> (!values) : i32 {
    %x = tt.load %from : !pointers
    %next = arith.addf %sum, %x : !values
    scf.yield %next : !values
  } {tt.warp_specialize}
  tt.store %to, %total : !pointers
  tt.return
}
}
