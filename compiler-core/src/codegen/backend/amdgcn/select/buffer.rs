//! Buffer instructions, which add a 32-bit offset for each lane to a base in a resource of four scalar registers.
//!
//! A lane whose offset is out of the resource's range loads zeros. So a masked load needs no write to EXEC, and no
//! zeros put in its registers beforehand.

use super::{Selector, Value, memory::Based, operands::Derived, single};
use crate::{
    backend::amdgcn::{
        chip::Family,
        machine::{File, Form, Inst, Operand},
        opcodes::Op,
    },
    thread::{Int, Space, Val},
};

/// Each lane's offset must be less.
const LANE_OFFSETS: u64 = 1 << 31;
/// What the instruction's immediate can add, and its scalar offset. All three together stay below [`RANGE`].
const IMMEDIATES: i32 = 1 << 12;
const SCALAR_OFFSETS: i32 = 1 << 29;
/// The size of every resource, and so an offset that is out of range. As the bits of -2.0, it is an inline constant.
const RANGE: Operand = Operand::Constant(0xc000_0000);
/// The rest of a resource's second word is a stride.
const HIGH_ADDRESS_BITS: Operand = Operand::Constant(0xffff);

impl Selector<'_> {
    /// The parts of `address`, if it should go through a buffer resource: because the source says so, and thereby
    /// promises that the offsets fit, or because that saves a mask and they provably do.
    pub(super) fn buffer_for(&self, space: Space, address: Val, saves_mask: bool) -> Option<Based> {
        let Space::Global(hints) = space else { return None };
        let pays = |based: &Based| saves_mask && based.largest < LANE_OFFSETS && self.is_vector(based.offset);
        self.base_of(address).filter(|based| hints.by_buffer || pays(based))
    }

    /// `offset` in the lanes of `mask`, and out of range in the others.
    pub(super) fn guarded(&mut self, offset: Operand, mask: Operand) -> Operand {
        let guard = |this: &mut Self| this.blend(mask, single(offset), single(RANGE))[0];
        self.hoist(&[offset, mask], |this| {
            this.derive(Derived::Guarded { offset, mask }, guard)
        })
    }

    fn resource(&mut self, base: Value) -> Operand {
        self.derive(Derived::Resource(base), |this| {
            // The address of an access that is wholly masked may be anything.
            let high = this.word_op(Int::And, base[1], HIGH_ADDRESS_BITS);
            let low = this.copy(File::Scalar, 1, base[0]);
            this.tuple(
                &[low, high, RANGE, Operand::Constant(this.chip.buffer_flags)],
                File::Scalar,
            )
        })
    }

    /// The lanes' offsets, the resource and the scalar offset for `based` plus `distance`.
    pub(super) fn buffer_address(&mut self, based: Based, distance: i32) -> [Operand; 3] {
        let none = if self.chip.family == Family::Rdna4 {
            Operand::Null
        } else {
            Operand::ZERO
        };
        let (base, scalar_offset) = match distance {
            0 => (based.base, none),
            1..SCALAR_OFFSETS => (
                based.base,
                self.in_file(Operand::Constant(distance as u32), File::Scalar),
            ),
            _ => {
                let term = [distance as u32, (distance >> 31) as u32].map(Operand::Constant);
                (self.wide_sum(Int::Add, based.base, term), none)
            }
        };
        [
            self.in_file(based.offset, File::Vector),
            self.resource(base),
            scalar_offset,
        ]
    }

    /// An access by every lane to `based` plus `offset`. It has a `result` or `data`, or both.
    pub(super) fn buffer_access(&mut self, op: Op, based: Based, offset: i32, result: Operand, data: Operand) -> Inst {
        let immediate = offset.rem_euclid(IMMEDIATES);
        let [lanes, resource, scalar_offset] = self.buffer_address(based, offset - immediate);
        let mut inst = if result == Operand::None {
            Inst::new(op, &[], &[lanes, data, resource, scalar_offset], self.span)
        } else {
            let mut inst = Inst::new(op, &[result], &[lanes, resource, scalar_offset], self.span);
            inst.operands[Inst::TIED] = data;
            inst
        };
        inst.form = Form::Buffer;
        inst.immediate = immediate;
        inst
    }
}
