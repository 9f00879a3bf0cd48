//! Dots on the instructions that take both operands from registers, and on multiply-adds.
//!
//! K is the outermost loop, and an operand in shared memory is loaded just before its first use, so that few
//! registers beyond the accumulator are live at once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Lowerer, Registers, math, memory::groups, shared::Reader};
use crate::{
    Diagnostic, Scalar,
    ir::{Cast, Elementwise, KOrder, OPERANDS, Op, OpKind, Operand, Plan, Rounding, Value},
    layout::{Layout, apply},
    target::{Bit, Unit},
    thread::{self, Float, Int, Mma, Touch, Val, Width},
};

/// An instruction's registers for one operand.
pub(super) type Words = SmallVec<[Val; 4]>;

enum Elements {
    Held(Layout, Registers),
    Shared(Box<Reader>),
}

/// Hands out an operand's fragments.
pub(super) struct Source {
    operand: Operand,
    order: KOrder,
    elements: Elements,
    /// By the index of their first element.
    fragments: FxHashMap<u32, Words>,
}

impl Lowerer<'_> {
    pub(super) fn source(&mut self, plan: &Plan, operand: Operand, order: KOrder, value: Value) -> Source {
        let elements = if let Some(&tile) = self.deferred.get(&value) {
            let layout = plan.operand_layout(operand, &order);
            let port = self.port(self.tile(tile), self.side(&layout, false), self.scalar(tile), false);
            self.touch(Touch::Read(self.tile(tile).0.buffer));
            Elements::Shared(Box::new(Self::reader(port)))
        } else {
            Elements::Held(self.layout(value), self.get(value))
        };
        Source {
            operand,
            order,
            elements,
            fragments: FxHashMap::default(),
        }
    }

    /// The registers for step `step` of the sum into the accumulator's element `index`.
    pub(super) fn fragment(&mut self, plan: &Plan, source: &mut Source, index: u32, step: u32) -> Words {
        let operand = source.operand;
        let order = &source.order;
        let first = plan.operand_index(operand, index, apply(&order.steps, step));
        if let Some(words) = source.fragments.get(&first) {
            return words.clone();
        }
        let stored = plan.stored[operand as usize];
        let input = plan.inputs[operand as usize].scalar();
        let [element_bits, lane_bits] = plan
            .fragment(operand)
            .map_or([&[][..]; 2], |fragment| [fragment.elements, fragment.lanes]);
        let padding = |bits: &[Bit]| {
            bits.iter()
                .enumerate()
                .map(|(at, &bit)| u32::from(plan.operand_bit(operand, order, bit).is_none()) << at)
                .sum::<u32>()
        };
        let offsets: Vec<u32> = element_bits
            .iter()
            .map(|&bit| plan.operand_bit(operand, order, bit).unwrap_or(0))
            .collect();
        let padded = padding(element_bits);
        let zero = self.b.constant(Width::of(stored), 0);
        let element = |at: u32| match &mut source.elements {
            _ if at & padded != 0 => zero,
            Elements::Held(layout, registers) => registers[layout.register_of(first | apply(&offsets, at))],
            Elements::Shared(reader) => {
                self.read_one(reader, reader.port.layout.register_of(first | apply(&offsets, at)))
            }
        };
        let mut elements: Vec<Val> = (0..1 << element_bits.len()).map(element).collect();
        let format = if plan.is_packed(operand) { stored } else { input };
        if stored != format {
            let cast = if stored.is_float() {
                Cast::Float(Rounding::NearestEven)
            } else {
                Cast::ExtS
            };
            elements = math::elementwise(&mut self.b, Elementwise::Cast(cast), &[(stored, &elements)], format);
        }
        let has_data = self.thread_has(padding(lane_bits), 0);
        let words = self.registers_for(&elements, format).into_iter();
        let words: Words = words
            .map(|word| {
                let zero = self.b.constant(self.b.width(word), 0);
                self.b.select(has_data, word, zero)
            })
            .collect();
        source.fragments.insert(first, words.clone());
        words
    }

    /// Elements as an instruction takes them: narrow ones packed, the rest as they are.
    pub(super) fn registers_for(&mut self, elements: &[Val], scalar: Scalar) -> Words {
        if scalar.bits() < 32 {
            self.b.pack(elements, scalar)
        } else {
            elements.into()
        }
    }

    pub(super) fn elements_of(&mut self, registers: &[Val], scalar: Scalar) -> Vec<Val> {
        if scalar.bits() < 32 {
            self.b
                .unpack(registers, scalar, registers.len() * 4 / scalar.bytes() as usize)
                .to_vec()
        } else {
            registers.to_vec()
        }
    }

    /// The accumulator as each instruction takes it: which of the thread's registers, and their values.
    pub(super) fn split_accumulator(&mut self, plan: &Plan, value: Value) -> Vec<(SmallVec<[usize; 8]>, Words)> {
        let registers = self.get(value);
        let scalar = self.scalar(value);
        let tile = |group: SmallVec<[usize; 8]>| {
            let words = self.registers_for(&group.iter().map(|&at| registers[at]).collect::<Vec<_>>(), scalar);
            (group, words)
        };
        groups(&plan.accumulator, &plan.accumulator_elements())
            .into_iter()
            .map(tile)
            .collect()
    }

    /// The inverse of [`Self::split_accumulator`].
    pub(super) fn join_accumulator(&mut self, result: Value, tiles: &[(SmallVec<[usize; 8]>, Words)]) {
        let mut registers = vec![None; self.register_count(result)];
        for (group, words) in tiles {
            for (&at, element) in group.iter().zip(self.elements_of(words, self.scalar(result))) {
                registers[at].get_or_insert(element);
            }
        }
        self.set(result, registers.into_iter().flatten().collect::<Vec<_>>());
    }

    pub(super) fn dot(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let plan = op.plan();
        let [a_order, b_order] = plan.k_orders(self.function.ty(op.dot().a).layout());
        self.reserve(plan.accumulator.register_count() << a_order.steps.len())?;
        if plan.reads_shared() {
            self.wgmma(op, plan, a_order);
        } else {
            self.register_dot(op, plan, [a_order, b_order]);
        }
        // A barrier in front of the second operand came before the first was read.
        let tiles = op
            .dot()
            .factors()
            .map(|factor| self.deferred.get(&factor).copied().unwrap_or(factor));
        self.touch_all(&tiles, Touch::StillRead);
        Ok(())
    }

    fn register_dot(&mut self, op: &Op, plan: &Plan, [a_order, b_order]: [KOrder; 2]) {
        let steps = a_order.steps.len();
        let mut a = self.source(plan, Operand::A, a_order, op.dot().a);
        let mut b = self.source(plan, Operand::B, b_order, op.dot().b);
        let mut tiles = self.split_accumulator(plan, op.dot().accumulator);
        for step in 0..1 << steps {
            for (group, accumulator) in &mut tiles {
                let index = plan.accumulator.index_of(group[0]);
                let operands = [
                    self.fragment(plan, &mut a, index, step),
                    self.fragment(plan, &mut b, index, step),
                ];
                let scales = self.scales(op, plan, index, step);
                *accumulator = self.multiply_add(plan, operands, accumulator, scales);
            }
        }
        self.join_accumulator(op.results[0], &tiles);
    }

    /// For each operand, a word with the scales of the thread's blocks.
    fn scales(&mut self, op: &Op, plan: &Plan, index: u32, step: u32) -> Option<[Val; 2]> {
        let OpKind::DotScaled(_) = op.kind else { return None };
        let instruction = plan.instruction?;
        let scaling = plan.scaling()?;
        let blocks = instruction.shape[2] / scaling.block;
        // On AMD, each of a step's blocks is in other lanes.
        let held = if instruction.unit == Unit::MmaSync { blocks } else { 1 };
        Some(OPERANDS.map(|operand| {
            let scale = |block: u32| match op.dot().scales[operand as usize] {
                Some(scales) => {
                    let element = plan.scale_index(operand, index, step * blocks + block);
                    self.get(scales)[self.layout(scales).register_of(element)]
                }
                None => self.b.word(scaling.one().into()),
            };
            match Vec::from_iter((0..held).map(scale))[..] {
                [only] => only,
                ref several => self.b.pack(several, Scalar::I8)[0],
            }
        }))
    }

    fn multiply_add(
        &mut self,
        plan: &Plan,
        mut operands: [Words; 2],
        accumulator: &Words,
        mut scales: Option<[Val; 2]>,
    ) -> Words {
        let Some(instruction) = plan.instruction else {
            let a = operands[0][0];
            let b = operands[1][0];
            let c = accumulator[0];
            if plan.inputs[0].scalar().is_float() {
                return [self.b.float(Float::Fma, &[a, b, c])][..].into();
            }
            let product = self.b.int(Int::Mul, a, b);
            return [self.b.int(Int::Add, product, c)][..].into();
        };
        let mut inputs = plan.inputs;
        if plan.issue().swaps_operands {
            operands.reverse();
            inputs.reverse();
            scales.iter_mut().for_each(|scales| scales.reverse());
        }
        let mma = Mma {
            instruction,
            inputs,
            counts: [operands[0].len(), operands[1].len()],
            scaled: scales.is_some(),
        };
        let args: Vec<Val> = operands
            .iter()
            .flatten()
            .chain(accumulator)
            .chain(scales.iter().flatten())
            .copied()
            .collect();
        self.b.effect(
            thread::Op::Mma(mma),
            &args,
            &vec![self.b.width(accumulator[0]); accumulator.len()],
        )
    }
}
