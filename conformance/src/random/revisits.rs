//! Several accesses to one tile of memory, with no barrier between them, which must take effect in order.

use tilescope_core::Scalar::*;

use super::builder::{Builder, Contents, Type, Value};
use super::memory::DATA_BOUND;

/// No value that is stored or added is larger than this.
const OPERAND_BOUND: f64 = 100.0;
const MOST_ACCESSES: u32 = 4;

impl Builder {
    /// Loads, stores and atomics on the same elements. Their layouts differ with their operands' and with what is known
    /// of each pointer. Outside loops, where nothing is pipelined, some go through another argument for the same buffer.
    pub(super) fn revisit_step(&mut self) {
        let shape = self.tensor().ty.shape;
        let ty = Type::new(&shape, self.weighted(&[(4, F32), (3, I32), (2, F16), (1, I64)]));
        let placement = self.placement(&shape);
        let (length, offsets) = self.own_part(placement.length(), placement.span);
        let buffer = self.buffer(ty.scalar, length, Contents::Within(DATA_BOUND));
        let mut pointers = None;
        let mut bound = DATA_BOUND as f64;
        for _ in 0..self.random.u32(2..=MOST_ACCESSES) {
            let current = match pointers.take() {
                Some(same) if self.chance(30) => same,
                _ => {
                    let argument = if self.depth == 0 && self.chance(50) {
                        self.alias(&buffer)
                    } else {
                        buffer.clone()
                    };
                    let base = offsets
                        .iter()
                        .fold(argument, |pointer, offset| self.add_to_pointer(&pointer, offset));
                    self.pointers(&base, &shape, &placement.strides)
                }
            };
            let mask = self.mask(&shape, &placement.extents);
            self.revisit(&ty, &current, mask, bound);
            bound += OPERAND_BOUND;
            pointers = Some(current);
        }
    }

    /// One access to a tile whose elements are within `bound`.
    fn revisit(&mut self, ty: &Type, pointers: &Value, mask: Option<Value>, bound: f64) {
        if self.chance(30) {
            let loaded = self.load_through(pointers, mask, DATA_BOUND);
            return self.offer(Value { bound, ..loaded });
        }
        let value = self.operand(ty);
        let value = self.within(&value, OPERAND_BOUND);
        if self.chance(30) {
            return self.store_through(pointers, &value, mask);
        }
        let name = if ty.scalar.is_float() {
            "fadd"
        } else {
            self.pick(&["add", "max", "min", "exch"])
        };
        let is_used = self.chance(70);
        self.atomic_through(name, pointers, &value, mask, is_used.then_some(bound));
    }
}
