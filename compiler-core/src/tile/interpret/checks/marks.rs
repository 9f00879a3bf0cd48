//! Follows single elements through a program: those that are undefined, and NaNs and infinities that it made.
//!
//! A value with such an element has a [`Mark`] for each. An infinity that is written as a constant or read from memory
//! is meant, and gets none. A mark ends where the element no longer matters: it is selected away, an undefined element
//! is multiplied by zero, or an infinity gives a finite result.

use smallvec::SmallVec;

use super::origins::{Kind, Mark, Origin, Origins, compared, is_unknown, kind_of};
use crate::{
    interpret::{Data, Values, collective::Runs, tensors},
    ir::{Cast, Elementwise, FloatOp, Function, IntOp, Op, OpKind, Scalar, Value},
};

/// Gives `results` their marks. With `marks_fills`, what a mask fills in is followed even if it is defined.
pub(super) fn follow<'m>(
    origins: &mut Origins<'m>,
    function: &'m Function,
    op: &'m Op,
    operands: &[Data],
    results: &mut Values,
    marks_fills: bool,
) {
    let is_marked = operands.iter().any(|operand| operand.marks().is_some());
    let mut marker = Marker {
        origins,
        function,
        op,
        operands,
    };
    for (position, (&value, result)) in op.results.iter().zip(results.iter_mut()).enumerate() {
        let scalar = function.ty(value).elem.storage();
        let needs_look = || is_marked || has_non_finite(scalar, result);
        let marks = match op.kind {
            OpKind::Load(_) => marker.load(scalar, result, marks_fills),
            OpKind::Elementwise(Elementwise::Select) if is_marked => marker.select(result.len()),
            OpKind::Elementwise(Elementwise::Select) => continue,
            OpKind::Elementwise(_) | OpKind::AddPtr if needs_look() => marker.elementwise(scalar, result),
            OpKind::Reduce { axis } if needs_look() => marker.reduce(axis as usize, scalar, result),
            OpKind::Scan { axis, reverse } if needs_look() => marker.scan(axis as usize, reverse, scalar, result),
            OpKind::Dot(_) if needs_look() && op.dot().factors().iter().all(|&it| function.ty(it).is_tensor()) => {
                marker.dot(scalar, result)
            }
            _ if is_marked && moves_elements(&op.kind) => marker.moved(position),
            _ => continue,
        };
        *result = result.with_marks(marks);
    }
}

fn moves_elements(kind: &OpKind) -> bool {
    use OpKind::*;
    matches!(
        kind,
        Splat | Broadcast | Trans { .. } | Join | Split | Cat | Gather { .. }
    )
}

fn has_non_finite(scalar: Scalar, elements: &[u64]) -> bool {
    scalar.float_format().is_some_and(|format| {
        let magnitude = format.sign_bit() - 1;
        let largest = format.largest();
        // With no early exit, the loop is vectorised.
        let excess = |found: u64, bits: &u64| found | largest.wrapping_sub(bits & magnitude);
        (elements.iter().fold(0, excess) as i64) < 0
    })
}

/// What went into one element of a result.
#[derive(Clone, Copy, Default)]
struct Inputs {
    mark: Mark,
    has_nan: bool,
    has_infinity: bool,
}

impl Inputs {
    fn and(self, other: Self) -> Self {
        Self {
            mark: self.mark.max(other.mark),
            has_nan: self.has_nan || other.has_nan,
            has_infinity: self.has_infinity || other.has_infinity,
        }
    }

    /// A fill that is defined marks its own lane, and not what is computed from all the lanes.
    fn without_fills(self) -> Self {
        match kind_of(self.mark) {
            Kind::Filled => Self { mark: 0, ..self },
            _ => self,
        }
    }
}

/// An operand, ready to be read element by element.
#[derive(Clone, Copy)]
struct Column<'d> {
    scalar: Scalar,
    bits: &'d [u64],
    marks: Option<&'d [Mark]>,
}

impl Column<'_> {
    fn number(self, at: usize) -> f64 {
        self.scalar.decode(self.bits[at])
    }

    fn mark(self, at: usize) -> Mark {
        self.marks.map_or(0, |marks| marks[at])
    }

    fn inputs(self, at: usize) -> Inputs {
        let number = self.number(at);
        Inputs {
            mark: self.mark(at),
            has_nan: number.is_nan(),
            has_infinity: number.is_infinite(),
        }
    }

    fn is_defined(self, at: usize) -> bool {
        !is_unknown(self.mark(at))
    }

    fn is_defined_zero(self, at: usize) -> bool {
        self.is_defined(at) && self.number(at) == 0.0
    }
}

struct Marker<'a, 'm> {
    origins: &'a mut Origins<'m>,
    function: &'m Function,
    op: &'m Op,
    operands: &'a [Data],
}

impl<'a, 'm> Marker<'a, 'm> {
    fn column(&self, position: usize) -> Column<'a> {
        Column {
            scalar: self.function.ty(self.op.operands[position]).elem.storage(),
            bits: &self.operands[position],
            marks: self.operands[position].marks(),
        }
    }

    fn columns(&self) -> SmallVec<[Column<'a>; 3]> {
        (0..self.operands.len()).map(|position| self.column(position)).collect()
    }

    fn shape(&self, value: Value) -> &'m [u32] {
        &self.function.ty(value).shape
    }

    /// The mark of the result's element `at`. `operands` are the columns that have an element at the same place.
    fn judge(&mut self, at: usize, value: f64, inputs: Inputs, operands: &[Column]) -> Mark {
        let is_new = match value {
            _ if value.is_nan() => !inputs.has_nan,
            _ => value.is_infinite() && !inputs.has_nan && !inputs.has_infinity,
        };
        match kind_of(inputs.mark) {
            Kind::Undefined | Kind::Undecided => inputs.mark,
            kind if is_new => {
                let origin = Origin {
                    element: at,
                    value,
                    operands: operands.iter().map(|column| column.number(at)).collect(),
                    parent: if kind == Kind::NonFinite { inputs.mark } else { 0 },
                    ..Origin::at(self.function, self.op)
                };
                self.origins.add(Kind::NonFinite, origin)
            }
            Kind::NonFinite if value.is_finite() => 0,
            _ => inputs.mark,
        }
    }

    fn load(&mut self, scalar: Scalar, result: &[u64], marks_fills: bool) -> Vec<Mark> {
        let load = self.op.memory();
        let kind = load.other.map_or(Kind::Undefined, |_| Kind::Filled);
        let mask = load.mask.map(|_| &*self.operands[1]);
        let follows_fills = (marks_fills || kind == Kind::Undefined) && mask.is_some_and(|mask| mask.contains(&0));
        let placing = self.operands.iter().take(2).filter_map(Data::marks);
        if !follows_fills && placing.clone().next().is_none() && !has_non_finite(scalar, result) {
            return Vec::new();
        }
        let fill = match follows_fills {
            true => self.origins.add(kind, Origin::at(self.function, self.op)),
            false => 0,
        };
        let mark = |at: usize| match scalar.decode(result[at]) {
            _ if mask.is_some_and(|mask| mask[at] == 0) => fill,
            _ if let Some(marks) = placing.clone().find(|marks| is_unknown(marks[at])) => marks[at],
            value if value.is_nan() => self.judge(at, value, Inputs::default(), &[]),
            _ => 0,
        };
        (0..result.len()).map(mark).collect()
    }

    fn select(&self, count: usize) -> Vec<Mark> {
        let [condition, if_true, if_false] = [0, 1, 2].map(|position| self.column(position));
        let mark = |at: usize| {
            let deciding = at % condition.bits.len();
            let chosen = if condition.bits[deciding] == 1 {
                if_true
            } else {
                if_false
            };
            chosen.mark(at).max(condition.mark(deciding))
        };
        (0..count).map(mark).collect()
    }

    fn elementwise(&mut self, scalar: Scalar, result: &[u64]) -> Vec<Mark> {
        use Elementwise::{Float, Int};
        let columns = self.columns();
        let is_product = matches!(
            self.op.kind,
            OpKind::Elementwise(Float(FloatOp::Mul | FloatOp::Fma) | Int(IntOp::Mul | IntOp::And))
        );
        let is_either = self.op.kind == OpKind::Elementwise(Int(IntOp::Or)) && scalar == Scalar::I1;
        // Bits that are taken for a float were no number before, so nothing overflowed.
        let is_arithmetic = self.op.kind != OpKind::Elementwise(Elementwise::Cast(Cast::Bits));
        let mark = |at: usize| {
            let value = if is_arithmetic { scalar.decode(result[at]) } else { 0.0 };
            let inherited = columns.iter().map(|column| column.mark(at)).max().unwrap_or(0);
            if inherited == 0 && value.is_finite() {
                return 0;
            }
            let settles = |column: &Column| {
                (is_product && column.is_defined_zero(at))
                    || (is_either && column.is_defined(at) && column.bits[at] == 1)
            };
            if is_unknown(inherited) && columns.iter().take(2).any(settles) {
                return columns.get(2).map_or(0, |addend| addend.mark(at));
            }
            if scalar == Scalar::I1 && is_unknown(inherited) {
                return compared(inherited);
            }
            let inputs = columns.iter().map(|column| column.inputs(at));
            self.judge(at, value, inputs.fold(Inputs::default(), Inputs::and), &columns)
        };
        (0..result.len()).map(mark).collect()
    }

    fn reduce(&mut self, axis: usize, scalar: Scalar, result: &[u64]) -> Vec<Mark> {
        let columns = self.columns();
        let runs = Runs::new(self.shape(self.op.operands[0]), axis, false);
        let mark = |(at, &start): (usize, &usize)| {
            let run = (0..runs.length).map(|along| runs.place(start, along));
            let inputs = run.flat_map(|element| columns.iter().map(move |column| column.inputs(element)));
            let inputs = inputs.fold(Inputs::default(), Inputs::and).without_fills();
            self.judge(at, scalar.decode(result[at]), inputs, &[])
        };
        runs.starts.iter().enumerate().map(mark).collect()
    }

    fn scan(&mut self, axis: usize, reverse: bool, scalar: Scalar, result: &[u64]) -> Vec<Mark> {
        let columns = self.columns();
        let runs = Runs::new(self.shape(self.op.operands[0]), axis, reverse);
        let mut marks = vec![0; result.len()];
        for &start in &runs.starts {
            let mut so_far = Inputs::default();
            for at in (0..runs.length).map(|along| runs.place(start, along)) {
                let own = columns.iter().map(|column| column.inputs(at));
                so_far = own.fold(so_far.without_fills(), Inputs::and);
                marks[at] = self.judge(at, scalar.decode(result[at]), so_far, &[]);
            }
        }
        marks
    }

    fn dot(&mut self, scalar: Scalar, result: &[u64]) -> Vec<Mark> {
        let [a, b, accumulator] = [0, 1, 2].map(|position| self.column(position));
        let &[.., m, k] = self.shape(self.op.dot().a) else {
            unreachable!("a dot's operands are matrices");
        };
        let m = m as usize;
        let k = k as usize;
        let n = b.bits.len() / (a.bits.len() / m);
        let mut marks = Vec::with_capacity(result.len());
        for batch in 0..result.len() / (m * n) {
            let in_a = |row: usize, depth: usize| (batch * m + row) * k + depth;
            let in_b = |column: usize, depth: usize| (batch * k + depth) * n + column;
            let rows = lines_of_factor(a, m, in_a, &zeroed_depths(b, n, k, in_b));
            let columns = lines_of_factor(b, n, in_b, &zeroed_depths(a, m, k, in_a));
            for (row, column) in rows
                .iter()
                .flat_map(|row| columns.iter().map(move |column| (row, column)))
            {
                let at = marks.len();
                let inputs = row.and(*column).and(accumulator.inputs(at));
                marks.push(self.judge(at, scalar.decode(result[at]), inputs, &[]));
            }
        }
        marks
    }

    /// Moves the marks as the op moves the elements.
    fn moved(&self, position: usize) -> Vec<Mark> {
        let marks_of = |operand: &Data| Data::from_fn(operand.len(), |at| operand.marks().map_or(0, |marks| marks[at]));
        let mut marks: Values = self.operands.iter().map(marks_of).collect();
        if let OpKind::Gather { .. } = self.op.kind {
            marks[1] = self.operands[1].clone();
        }
        let moved = tensors::rearrange(self.function, self.op, &marks).expect("the op has just run");
        moved[position].to_vec()
    }
}

/// For each position along K: whether a factor has a zero there, and no other element that is defined.
fn zeroed_depths(factor: Column, lines: usize, depths: usize, index: impl Fn(usize, usize) -> usize) -> Vec<bool> {
    let is_zeroed = |depth: usize| {
        let mut defined = (0..lines)
            .map(|line| index(line, depth))
            .filter(|&at| factor.is_defined(at));
        defined.clone().next().is_some() && defined.all(|at| factor.number(at) == 0.0)
    };
    (0..depths).map(is_zeroed).collect()
}

/// What each row of A, or each column of B, brings to a dot. `zeroed` is of the other factor.
fn lines_of_factor(
    factor: Column,
    lines: usize,
    index: impl Fn(usize, usize) -> usize,
    zeroed: &[bool],
) -> Vec<Inputs> {
    let of_line = |line: usize| {
        let elements = zeroed.iter().enumerate().filter_map(|(depth, &is_zeroed)| {
            let at = index(line, depth);
            (factor.is_defined(at) || !is_zeroed).then(|| factor.inputs(at))
        });
        let inputs = elements.clone().fold(Inputs::default(), Inputs::and);
        match elements.clone().all(|element| element.mark != 0) {
            true => inputs,
            false => inputs.without_fills(),
        }
    };
    (0..lines).map(of_line).collect()
}
