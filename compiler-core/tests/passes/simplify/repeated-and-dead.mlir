// One of two equal sums stays, and the unused product goes.
tt.func public @k(%out: !tt.ptr<i32>, %n: i32) {
  %first = arith.addi %n, %n : i32
  %second = arith.addi %n, %n : i32
  %unused = arith.muli %first, %n : i32
  %both = arith.muli %first, %second : i32
  tt.store %out, %both : !tt.ptr<i32>
  tt.return
}
