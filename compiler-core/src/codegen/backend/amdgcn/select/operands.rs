//! Emits arithmetic instructions, moving their operands to where the encodings can reach them.

use smallvec::SmallVec;

use super::{Selector, Value};
use crate::backend::amdgcn::{
    machine::{File, Form, INLINE_FLOATS, Inst, Node, Operand, is_inline_integer},
    opcodes::*,
};

/// Something computed only to satisfy an encoding, and so worth sharing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Derived {
    /// An operand in another file.
    Moved(Operand, File),
    /// Two words as one operand.
    Pair(Value, File),
    /// An address plus what an access's offset cannot hold.
    Displaced(Value, i32),
    /// A buffer resource with this base.
    Resource(Value),
    /// Each lane's offset into a buffer where this mask has its bit, and elsewhere one that is out of range.
    Guarded { offset: Operand, mask: Operand },
    /// The lanes that the first mask has and the second lacks.
    Without(Operand, Operand),
    /// The lanes that both masks have.
    Both(Operand, Operand),
    /// So many vector words of zero.
    Zeros(u8),
    /// Where a load of so many bytes a lane into shared memory at `start` puts each lane's.
    LanePlace { start: Operand, bytes: u32 },
    /// The address from which `ds_bpermute` reads the lane whose number differs by this mask.
    Partner(u32),
    /// The address from which it reads this lane.
    Lane(Operand),
}

/// A source of a vector instruction.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub operand: Operand,
    pub negated: bool,
    pub absolute: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self {
            operand,
            negated: false,
            absolute: false,
        }
    }
}

impl std::ops::Neg for Source {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            negated: !self.negated,
            ..self
        }
    }
}

impl Source {
    pub(super) fn is_modified(self) -> bool {
        self.negated || self.absolute
    }
}

impl Selector<'_> {
    pub(super) fn is_vector(&self, operand: Operand) -> bool {
        self.function.file(operand) == Some(File::Vector)
    }

    pub(super) fn any_vector(&self, operands: &[Operand]) -> bool {
        operands.iter().any(|&operand| self.is_vector(operand))
    }

    pub(super) fn fresh_mask(&mut self) -> Operand {
        self.function.fresh(File::Scalar, self.chip.mask_words())
    }

    pub(super) fn copy(&mut self, file: File, len: u8, from: Operand) -> Operand {
        let to = self.function.fresh(file, len);
        self.push(Inst::copy(to, from, self.span));
        to
    }

    /// The result of `make`, or of an earlier call whose instructions have run whenever this place is reached.
    pub(super) fn derive(&mut self, key: Derived, make: impl FnOnce(&mut Self) -> Operand) -> Operand {
        if let Some(&(operand, depth, serial)) = self.derived.get(&key)
            && self.scopes.get(depth).is_some_and(|scope| scope.serial == serial)
        {
            return operand;
        }
        let operand = make(self);
        self.derived
            .insert(key, (operand, self.scopes.len() - 1, self.scope().serial));
        operand
    }

    /// Like [`Self::derive`], outside every loop and branch.
    pub(super) fn derive_once(&mut self, key: Derived, make: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let inner = self.scopes.split_off(1);
        let operand = self.derive(key, make);
        self.scopes.extend(inner);
        operand
    }

    /// Runs `make`, which reads only `inputs`, outside the loops in which those do not change.
    pub(super) fn hoist<T>(&mut self, inputs: &[Operand], make: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth_for(inputs);
        let inner = self.scopes.split_off(depth + 1);
        let first = self.function.files.len();
        let made = make(self);
        if !inner.is_empty() {
            self.hoisted
                .extend((first..self.function.files.len()).map(|word| (word, depth)));
        }
        self.scopes.extend(inner);
        made
    }

    /// Whether this place is in a loop that does not change `value`.
    pub(super) fn is_loop_invariant(&self, value: &Value) -> bool {
        self.depth_for(value) + 1 < self.scopes.len()
    }

    /// The outermost scope that has `inputs`, and that only loops part from the present one.
    fn depth_for(&self, inputs: &[Operand]) -> usize {
        let can_leave = |depth: usize| {
            let Some(first) = self.scopes[depth].first_word else {
                return false;
            };
            let is_outside = |word: usize| word < first || self.hoisted.get(&word).is_some_and(|&made| made < depth);
            inputs
                .iter()
                .flat_map(|&input| self.function.words(input))
                .all(is_outside)
        };
        (0..self.scopes.len())
            .rfind(|&depth| !can_leave(depth))
            .expect("the outermost scope is no loop")
    }

    /// A register of `file` that holds `operand`, which is not a 64-bit constant.
    pub(super) fn in_file(&mut self, operand: Operand, file: File) -> Operand {
        let key = Derived::Moved(operand, file);
        match self.function.file(operand) {
            Some(held) if held == file => operand,
            Some(_) => self.derive(key, |this| this.copy(file, operand.len(), operand)),
            None => self.derive_once(key, |this| this.copy(file, 1, operand)),
        }
    }

    /// One operand of `file` that holds `parts`, which are single words.
    pub(super) fn tuple(&mut self, parts: &[Operand], file: File) -> Operand {
        let len = parts.len() as u8;
        if matches!(parts[0], Operand::Constant(_)) && parts.iter().all(|&part| part == parts[0]) {
            return self.copy(file, len, parts[0]);
        }
        let mut words = SmallVec::<[u32; 16]>::new();
        for &part in parts {
            let held = matches!(part, Operand::Words { .. }) && self.function.file(part) == Some(file);
            let part = if held { part } else { self.copy(file, 1, part) };
            words.push(part.words().start as u32);
        }
        if words.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            return Operand::Words { first: words[0], len };
        }
        let at = self.function.lists.len() as u32;
        self.function.lists.extend(words);
        Operand::List { at, len }
    }

    /// Registers of `file` that hold a 64-bit value.
    pub(super) fn pair_in(&mut self, value: Value, file: File) -> Operand {
        let key = Derived::Pair(value, file);
        let make = |this: &mut Self| this.tuple(&value, file);
        match value {
            [Operand::Words { first, .. }, Operand::Words { first: high, .. }]
                if high == first + 1 && value.iter().all(|&word| self.function.file(word) == Some(file)) =>
            {
                Operand::Words { first, len: 2 }
            }
            [Operand::Constant(_), Operand::Constant(_)] => self.derive_once(key, make),
            // Words that are in other company would be copied together for each use, on every trip.
            _ if file == File::Scalar && self.is_loop_invariant(&value) => self.hoist(&value, |this| {
                this.derive(key, |this| {
                    let copies = value.map(|word| this.copy(file, 1, word));
                    this.tuple(&copies, file)
                })
            }),
            _ => self.derive(key, make),
        }
    }

    /// A value of either width as one operand.
    pub(super) fn whole(&mut self, value: Value) -> Operand {
        match value {
            [word, Operand::None] => word,
            [Operand::Constant(low), Operand::Constant(high)]
                if is_inline_integer(i64::from(high) << 32 | i64::from(low)) =>
            {
                Operand::Constant(low)
            }
            _ => self.pair_in(
                value,
                if self.any_vector(&value) {
                    File::Vector
                } else {
                    File::Scalar
                },
            ),
        }
    }

    /// Like [`Self::whole`], for an instruction that reads a float.
    pub(super) fn whole_float(&mut self, value: Value) -> Operand {
        match value {
            [Operand::ZERO, Operand::Constant(high)]
                if INLINE_FLOATS
                    .iter()
                    .any(|&(float, _)| f64::from(float).to_bits() == u64::from(high) << 32) =>
            {
                Operand::Double(high)
            }
            _ => self.whole(value),
        }
    }

    /// A scalar instruction has room for one literal.
    pub(super) fn one_literal(&mut self, [a, b]: [Operand; 2]) -> [Operand; 2] {
        if a.is_literal() && b.is_literal() && a != b {
            [self.in_file(a, File::Scalar), b]
        } else {
            [a, b]
        }
    }

    pub(super) fn scalar(&mut self, op: Op, len: u8, a: Operand, b: Operand) -> Operand {
        let sources = self.one_literal([a, b]);
        let result = self.function.fresh(File::Scalar, len);
        self.push(Inst::new(op, &[result], &sources, self.span));
        result
    }

    /// `choices[0]` if the scalar comparison succeeds, and otherwise `choices[1]`.
    pub(super) fn scalar_select(
        &mut self,
        (op, [a, b]): (Op, [Operand; 2]),
        len: u8,
        choices: [Operand; 2],
    ) -> Operand {
        let [yes, no] = self.one_literal(choices);
        let result = self.function.fresh(File::Scalar, len);
        self.push(Inst {
            form: Form::Select,
            ..Inst::new(op, &[result], &[a, b, yes, no], self.span)
        });
        result
    }

    /// A vector instruction with a result of `len` words.
    pub(super) fn vector<S: Into<Source> + Copy>(&mut self, op: Op, len: u8, sources: &[S]) -> Operand {
        let result = self.function.fresh(File::Vector, len);
        self.vector_into(op, &[result], sources, Operand::None);
        result
    }

    /// A vector instruction whose result is a mask.
    pub(super) fn vector_test<S: Into<Source> + Copy>(&mut self, op: Op, sources: &[S]) -> Operand {
        let result = self.fresh_mask();
        self.vector_into(op, &[result], sources, Operand::None);
        result
    }

    /// Emits a vector instruction, and returns it for amendment. A `mask` follows the other sources.
    pub(super) fn vector_into<S: Into<Source> + Copy>(
        &mut self,
        op: Op,
        results: &[Operand],
        sources: &[S],
        mask: Operand,
    ) -> &mut Inst {
        let mut sources: SmallVec<[Source; 3]> = sources.iter().map(|&source| source.into()).collect();
        if op.commutative && !self.is_vector(sources[1].operand) {
            sources.swap(0, 1);
        }
        let short = op.short
            && sources.iter().all(|source| !source.is_modified())
            && sources.get(1).is_none_or(|second| self.is_vector(second.operand));

        // Scalar registers and literals reach the vector unit over a bus with room for one or two.
        let room = if self.chip.is_cdna() { 1 } else { 2 };
        let mut bus = SmallVec::<[Operand; 2]>::new();
        bus.extend((mask != Operand::None).then_some(mask));
        let mut inst = Inst::new(op, results, &[], self.span);
        for (source, at) in sources.iter().zip(results.len()..) {
            let mut operand = source.operand;
            let on_bus = operand.is_literal() || self.function.file(operand) == Some(File::Scalar);
            if on_bus && !bus.contains(&operand) {
                let takes_literal = if self.chip.is_cdna() {
                    short
                } else {
                    !bus.iter().any(|held| held.is_literal())
                };
                if bus.len() == room {
                    operand = self.in_file(operand, File::Vector);
                } else {
                    if operand.is_literal() && !takes_literal {
                        operand = self.in_file(operand, File::Scalar);
                    }
                    bus.push(operand);
                }
            }
            inst.operands[at] = operand;
            inst.negated |= u8::from(source.negated) << at;
            inst.absolute |= u8::from(source.absolute) << at;
        }
        inst.operands[results.len() + sources.len()] = mask;
        self.push(inst);
        match self.scopes.last_mut().and_then(|scope| scope.nodes.last_mut()) {
            Some(Node::Inst(inst)) => inst,
            _ => unreachable!("an instruction was just added"),
        }
    }

    /// In each lane, `yes` if `mask` has its bit and otherwise `no`.
    pub(super) fn blend(&mut self, mask: Operand, yes: Value, no: Value) -> Value {
        [0, 1].map(|half| {
            if yes[half] == no[half] || mask == Operand::ONES {
                return yes[half];
            }
            if mask == Operand::ZERO {
                return no[half];
            }
            let result = self.function.fresh(File::Vector, 1);
            self.vector_into(V_CNDMASK_B32, &[result], &[no[half], yes[half]], mask);
            result
        })
    }
}
