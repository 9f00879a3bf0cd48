//! Stores to a tensor whose rows may not end at a multiple of 16 bytes.
//!
//! TMA writes whole chunks of 16 bytes. For rows of 5 f32 it would write 8, and so overwrite the 3 that follow each row.
//! The kernel therefore tests the rows' length as it runs, and stores to such a tensor without TMA.

use crate::{analysis::Analysis, ir::*, passes::rewrite::rebuild};

fn elements_in_chunk(descriptor: &Type) -> u32 {
    TMA_ALIGNMENT as u32 / descriptor.elem.scalar().bytes()
}

/// `made` is a `tt.make_tensor_descriptor`.
pub(super) fn may_be_ragged(function: &Function, analysis: &Analysis, made: &Op) -> bool {
    let row_length = analysis.facts(made.make_descriptor().row_length());
    row_length.twos_outside(0) < elements_in_chunk(function.ty(made.results[0])).ilog2()
}

/// Puts each store through `descriptors` under a test. The other branch has a descriptor that is yet to be expanded.
pub(super) fn guard_stores(function: &mut Function, descriptors: &[Value]) {
    rebuild(function, |function, block, id, _| {
        let store = function[id].clone();
        let is_guarded = |descriptor: &Value| store.written_value().is_some() && descriptors.contains(descriptor);
        let Some(descriptor) = store.global_address().filter(is_guarded) else {
            return function.blocks[block].ops.push(id);
        };
        let made = function.defining_op(descriptor).expect("the kernel makes it").clone();
        let mut builder = Builder::new(function, block, store.span);
        let ty = builder.ty(descriptor);
        let chunk = u64::from(elements_in_chunk(&ty));
        let left_over = builder.int_with(IntOp::And, made.make_descriptor().row_length(), chunk - 1);
        let has_whole_chunks = builder.compare_with(IntPredicate::Eq, left_over, 0);

        let [by_tma, by_threads] = [(); 2].map(|()| builder.function.add_block());
        builder.function.blocks[by_tma].ops.push(id);
        builder.at(by_tma).append(OpKind::Yield, &[]);

        let mut plain = builder.at(by_threads);
        let unmapped = plain.emit(made.kind, &made.operands, Type { encoding: None, ..ty });
        let operands = [&[unmapped], &store.operands[1..]].concat();
        plain.append(store.kind, &operands);
        plain.append(OpKind::Yield, &[]);

        builder.emit_all(OpKind::If, &[has_whole_chunks], &[by_tma, by_threads], &[]);
    });
}
