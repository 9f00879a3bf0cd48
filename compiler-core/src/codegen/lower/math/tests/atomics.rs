use super::evaluator::Kernel;
use crate::{
    ir::{AtomicOp, AtomicOrder, MemoryHints, Scalar, Scope},
    lower::math::atomic,
    target::Target,
    thread::{Access, Atomic, Space, Width},
};

/// An atomic on the element at byte `offset`. It takes the predicate and then the operands.
fn kernel(op: Option<AtomicOp>, scalar: Scalar, offset: i32, memory: u64) -> Kernel {
    let access = Access {
        space: Space::Global(MemoryHints::default()),
        bytes: scalar.bytes(),
        offset,
    };
    let order = AtomicOrder {
        acquire: true,
        release: true,
        scope: Scope::Gpu,
        by_buffer: false,
    };
    let inputs = &[Scalar::I1, scalar, scalar][..if op.is_some() { 2 } else { 3 }];
    let mut kernel = Kernel::new(Target::Gfx1100, inputs, |b, inputs| {
        let address = b.constant(Width::B64, 0);
        vec![atomic(
            b,
            Atomic {
                op,
                scalar,
                order,
                access,
            },
            address,
            inputs[0],
            &inputs[1..],
        )]
    });
    kernel.machine.memory = memory;
    kernel
}

#[test]
fn a_narrow_atomic_leaves_its_neighbours_alone() {
    const MEMORY: u64 = 0x3c00_f055_4433_2211;
    for (op, scalar, offset, operands, old, memory) in [
        (
            Some(AtomicOp::Add),
            Scalar::I8,
            5,
            [0x20, 0],
            0xf0,
            0x3c00_1055_4433_2211,
        ),
        (
            Some(AtomicOp::Max),
            Scalar::I8,
            5,
            [0x01, 0],
            0xf0,
            0x3c00_0155_4433_2211,
        ),
        (Some(AtomicOp::UMax), Scalar::I8, 5, [0x01, 0], 0xf0, MEMORY),
        (
            Some(AtomicOp::Exchange),
            Scalar::I16,
            2,
            [0xabcd, 0],
            0x4433,
            0x3c00_f055_abcd_2211,
        ),
        (
            Some(AtomicOp::FAdd),
            Scalar::F16,
            6,
            [0x3c00, 0],
            0x3c00,
            0x4000_f055_4433_2211,
        ),
        (None, Scalar::BF16, 0, [0x2211, 7], 0x2211, 0x3c00_f055_4433_0007),
        (None, Scalar::I16, 0, [0x2212, 7], 0x2211, MEMORY),
    ] {
        let mut kernel = kernel(op, scalar, offset, MEMORY);
        kernel.run(&[0, operands[0], operands[1]]);
        assert_eq!(kernel.machine.memory, MEMORY, "{op:?} with its predicate false");
        assert_eq!(kernel.run(&[1, operands[0], operands[1]]), [old], "{op:?} {scalar}");
        assert_eq!(kernel.machine.memory, memory, "{op:?} {scalar}");
    }
}

#[test]
fn the_loop_starts_again_when_another_thread_gets_in_first() {
    let mut kernel = kernel(Some(AtomicOp::FAdd), Scalar::F64, 0, 1f64.to_bits());
    // Each doubles the number.
    kernel.machine.interference = vec![1 << 52; 2];
    assert_eq!(kernel.run(&[1, 0.5f64.to_bits()]), [4f64.to_bits()]);
    assert_eq!(kernel.machine.memory, 4.5f64.to_bits());
}
