//! Which tiles a thread holds in registers at the point where it holds the most.
//!
//! Only data counts: what is loaded or multiplied, and what is computed from that. Indices and addresses are made again
//! where they are needed.

use cranelift_entity::SecondaryMap;

use crate::{
    Span,
    ir::{BlockId, Elem, Function, OpKind, Value},
};

pub(super) struct Peak {
    /// Of the op at which it is reached.
    pub span: Span,
    /// The largest first.
    pub values: Vec<LiveValue>,
}

pub(super) struct LiveValue {
    pub value: Value,
    pub span: Span,
    pub registers: u32,
}

/// From the step that makes a value up to, and without, the last that reads it.
#[derive(Clone, Copy, Default)]
struct Life {
    born: usize,
    dies: usize,
    span: Span,
}

struct Timeline<'f> {
    function: &'f Function,
    /// The op of each step.
    steps: Vec<Span>,
    lives: SecondaryMap<Value, Option<Life>>,
}

pub(super) fn peak(function: &Function) -> Option<Peak> {
    let mut timeline = Timeline {
        function,
        steps: Vec::new(),
        lives: SecondaryMap::new(),
    };
    timeline.block(function.entry());
    let lives = || {
        timeline
            .lives
            .iter()
            .filter_map(|(value, life)| Some((value, (*life)?)))
    };
    let mut changes = vec![0; timeline.steps.len() + 1];
    for (value, life) in lives() {
        let registers = i64::from(function.ty(value).registers());
        changes[life.born] += registers;
        changes[life.dies] -= registers;
    }
    let totals = changes.iter().scan(0, |total, change| {
        *total += change;
        Some(*total)
    });
    let (step, _) = totals.enumerate().min_by_key(|&(_, total)| -total)?;
    let live = lives().filter(|(_, life)| (life.born..life.dies).contains(&step));
    let mut values = Vec::from_iter(live.map(|(value, life)| LiveValue {
        value,
        span: life.span,
        registers: function.ty(value).registers(),
    }));
    tiny_sort::stable::sort_by_key(&mut values, |live| std::cmp::Reverse(live.registers));
    Some(Peak {
        span: *timeline.steps.get(step)?,
        values,
    })
}

impl Timeline<'_> {
    fn define(&mut self, value: Value, span: Span) {
        let ty = self.function.ty(value);
        let now = self.steps.len() - 1;
        if ty.is_tensor() && !matches!(ty.elem, Elem::Pointer(_)) {
            self.lives[value] = Some(Life {
                born: now,
                dies: now,
                span,
            });
        }
    }

    fn read(&mut self, value: Value) {
        if let Some(life) = &mut self.lives[value] {
            life.dies = self.steps.len() - 1;
        }
    }

    fn block(&mut self, block: BlockId) {
        let function = self.function;
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            self.steps.push(op.span);
            op.operands.iter().for_each(|&operand| self.read(operand));
            if op.kind.is_control_flow() {
                op.regions.iter().for_each(|&region| self.region(region, op.span));
                if op.kind != OpKind::If {
                    let outer = op.regions.iter().flat_map(|&region| function.free_values(region));
                    outer.for_each(|value| self.read(value));
                }
            }
            let reads_data = op.operands.iter().any(|&operand| self.lives[operand].is_some());
            let is_data = match op.kind {
                // These name the same registers again.
                OpKind::Broadcast | OpKind::Splat => false,
                _ => reads_data || !op.kind.is_pure() || op.as_dot().is_some(),
            };
            for &result in op.results.iter().filter(|_| is_data) {
                self.define(result, op.span);
            }
        }
    }

    fn region(&mut self, region: BlockId, span: Span) {
        let function = self.function;
        for &argument in &function[region].args {
            if function.ty(argument).elem.scalar().is_float() {
                self.define(argument, span);
            }
        }
        self.block(region);
    }
}
