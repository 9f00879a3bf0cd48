//! Which parameters a kernel only writes through.

use super::{Analysis, parameters_among};
use crate::ir::{Effects, Function, OpId, OpKind};

/// The positions of the pointer parameters that `ops` may store through and cannot read through.
pub(crate) fn write_only(function: &Function, analysis: &Analysis, ops: &[OpId]) -> Vec<usize> {
    let mut read = 0;
    let mut written = 0;
    for op in ops.iter().map(|&op| &function[op]) {
        // It may load from an address that it is given in any form.
        if let OpKind::InlineAsm(_) = op.kind {
            return Vec::new();
        }
        let Some(address) = op.global_address() else { continue };
        let roots = analysis.facts(address).roots;
        if op.kind.effects().contains(Effects::READS_GLOBAL) {
            read |= roots;
        } else {
            written |= roots;
        }
    }
    parameters_among(function, written & !read).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Options, compile};

    /// Of a kernel that stores `%value` through `%c` after `body`.
    fn write_only(body: &str) -> Vec<usize> {
        let source = format!(
            "tt.func public @f(%a: !tt.ptr<i64>, %b: !tt.ptr<i64>, %c: !tt.ptr<i64>, %n: i64, %flag: i1) {{
              {body}
              tt.store %c, %value : !tt.ptr<i64>
              tt.return
            }}"
        );
        let compilation = compile(&source, &Options::default());
        compilation
            .kernel
            .unwrap_or_else(|| panic!("{:?}", compilation.diagnostics))
            .write_only
    }

    #[test]
    fn outputs_are_told_from_inputs_and_unused_pointers() {
        assert_eq!(write_only("%value = tt.load %a : !tt.ptr<i64>"), [2]);
        assert_eq!(
            write_only("%value = tt.load %a : !tt.ptr<i64>\n tt.store %b, %n : !tt.ptr<i64>"),
            [1, 2]
        );
    }

    #[test]
    fn a_read_counts_by_whatever_route_its_address_came() {
        for body in [
            "%value = tt.load %c : !tt.ptr<i64>",
            "%value = tt.atomic_rmw add, relaxed, gpu, %c, %n, %flag : (!tt.ptr<i64>, i64, i1) -> i64",
            "%value = tt.atomic_cas relaxed, gpu, %c, %n, %n : (!tt.ptr<i64>, i64, i64) -> i64",
            "%p = arith.select %flag, %a, %c : !tt.ptr<i64>
             %value = tt.load %p : !tt.ptr<i64>",
            "%p, %value = scf.for %i = %n to %n step %n iter_args(%q = %a, %sum = %n) -> (!tt.ptr<i64>, i64) : i64 {
               %next = tt.load %q : !tt.ptr<i64>
               scf.yield %c, %next : !tt.ptr<i64>, i64
             }",
            "%address = tt.load %a : !tt.ptr<i64>
             %p = tt.int_to_ptr %address : i64 -> !tt.ptr<i64>
             %value = tt.load %p : !tt.ptr<i64>",
            r#"%address = tt.ptr_to_int %c : !tt.ptr<i64> -> i64
               %value = tt.elementwise_inline_asm "ld.global.b64 $0, [$1];"
                 {constraints = "=l,l", packed_element = 1 : i32, pure = true} %address : i64 -> i64"#,
        ] {
            assert_eq!(write_only(body), [0; 0], "{body}");
        }
    }
}
