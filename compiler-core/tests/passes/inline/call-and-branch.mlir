// The call goes, and its branches become an `scf.if`.
tt.func public @k(%out: !tt.ptr<i32>, %n: i32) {
  %size = tt.call @magnitude(%n) : (i32) -> i32
  tt.store %out, %size : !tt.ptr<i32>
  tt.return
}
tt.func private @magnitude(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %negative = arith.cmpi slt, %x, %zero : i32
  cf.cond_br %negative, ^negate, ^keep
^negate:
  %minus = arith.subi %zero, %x : i32
  tt.return %minus : i32
^keep:
  tt.return %x : i32
}
