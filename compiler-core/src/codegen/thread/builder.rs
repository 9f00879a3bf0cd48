//! Builds per-thread IR. A pure instruction is simplified, shared with an equal one, and put outside every loop
//! that it does not depend on, all as it is made.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Arm, Block, Float, If, Inst, Int, Loop, Node, Op, Pure, Val, ValData, Width};
use crate::{diagnostic::Span, ir::IntPredicate, target::Target};

/// The most instructions with which a value is computed again.
const MOST_REPEATED: usize = 128;

/// The tables start with room for so many.
const USUAL_VALUES: usize = 1500;

/// A pure instruction. Unused argument places hold the first value ever made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Expr {
    pub op: Pure,
    pub args: [Val; 3],
    pub arity: u8,
    pub width: Width,
}

impl Expr {
    pub(super) fn new(op: Pure, args: &[Val], width: Width) -> Self {
        let mut expr = Self {
            op,
            args: [Val::new(0); 3],
            arity: args.len() as u8,
            width,
        };
        expr.args[..args.len()].copy_from_slice(args);
        expr
    }
}

struct Facts {
    expr: Option<Expr>,
    /// The depth and the serial number of the scope that defines it.
    scope: (usize, u32),
    /// Whether it is thought to be the same in all threads. This guides simplification, and proves nothing.
    seems_uniform: bool,
}

struct Scope {
    serial: u32,
    is_loop: bool,
    block: Block,
}

/// A loop whose head is being built.
pub(crate) struct OpenLoop {
    pub params: Vec<Val>,
    inits: Vec<Val>,
    test: Option<(Block, Val)>,
    span: Span,
}

pub(crate) struct Builder {
    pub target: Target,
    pub threads: u32,
    /// Given to each new instruction.
    pub span: Span,
    vals: PrimaryMap<Val, ValData>,
    facts: Vec<Facts>,
    constants: FxHashMap<(Width, u64), Val>,
    exprs: FxHashMap<Expr, Val>,
    scopes: Vec<Scope>,
    serials: u32,
}

impl Builder {
    pub(crate) fn new(target: Target, threads: u32) -> Self {
        let scopes = vec![Scope {
            serial: 0,
            is_loop: false,
            block: Vec::new(),
        }];
        Self {
            target,
            threads,
            span: Span::default(),
            vals: PrimaryMap::with_capacity(USUAL_VALUES),
            facts: Vec::with_capacity(USUAL_VALUES),
            constants: FxHashMap::default(),
            exprs: FxHashMap::with_capacity_and_hasher(USUAL_VALUES, FxBuildHasher),
            scopes,
            serials: 0,
        }
    }

    pub(crate) fn finish(mut self) -> (PrimaryMap<Val, ValData>, Block) {
        (self.vals, self.scopes.swap_remove(0).block)
    }

    /// How many values there are so far.
    pub(crate) fn size(&self) -> usize {
        self.vals.len()
    }

    pub(crate) fn width(&self, val: Val) -> Width {
        self.vals[val].width
    }

    pub(crate) fn as_constant(&self, val: Val) -> Option<u64> {
        self.vals[val].constant
    }

    /// The bits of `val` that are not known to be zero.
    pub(crate) fn maybe_ones(&self, val: Val) -> u64 {
        self.vals[val].maybe_ones
    }

    /// Records that `val` has zeros wherever `maybe_ones` has.
    pub(crate) fn assume_bits(&mut self, val: Val, maybe_ones: u64) {
        self.vals[val].maybe_ones &= maybe_ones;
    }

    /// The pure instruction that defines `val`, with its arguments first in the array.
    pub(crate) fn definition(&self, val: Val) -> Option<(Pure, [Val; 3])> {
        self.facts[val.index()].expr.map(|expr| (expr.op, expr.args))
    }

    /// The same with only the arguments that it has.
    pub(crate) fn expression(&self, val: Val) -> Option<(Pure, SmallVec<[Val; 3]>)> {
        let expr = self.facts[val.index()].expr?;
        Some((expr.op, expr.args[..expr.arity.into()].into()))
    }

    /// How many loops and branches enclose the definition of `val`.
    pub(super) fn depth(&self, val: Val) -> usize {
        self.facts[val.index()].scope.0
    }

    pub(super) fn seems_uniform(&self, val: Val) -> bool {
        self.facts[val.index()].seems_uniform
    }

    /// Records that `val` holds a scalar.
    pub(crate) fn assume_uniform(&mut self, val: Val) {
        self.facts[val.index()].seems_uniform = true;
    }

    fn add_val(&mut self, data: ValData, expr: Option<Expr>, depth: usize) -> Val {
        let seems_uniform = match expr {
            Some(Expr { op: Pure::ThreadId, .. }) => false,
            Some(Expr { args, arity, .. }) => args[..arity.into()].iter().all(|&arg| self.seems_uniform(arg)),
            None => data.constant.is_some(),
        };
        self.facts.push(Facts {
            expr,
            seems_uniform,
            scope: (depth, self.scopes[depth].serial),
        });
        self.vals.push(data)
    }

    fn fresh(&mut self, width: Width) -> Val {
        self.add_val(
            ValData {
                width,
                constant: None,
                maybe_ones: width.mask(),
            },
            None,
            self.scopes.len() - 1,
        )
    }

    fn push(&mut self, node: Node) {
        self.scopes
            .last_mut()
            .expect("the outermost scope stays open")
            .block
            .push(node);
    }

    pub(crate) fn constant(&mut self, width: Width, bits: u64) -> Val {
        let bits = bits & width.mask();
        if let Some(&val) = self.constants.get(&(width, bits)) {
            return val;
        }
        let val = self.add_val(
            ValData {
                width,
                constant: Some(bits),
                maybe_ones: bits,
            },
            None,
            0,
        );
        self.constants.insert((width, bits), val);
        val
    }

    pub(crate) fn word(&mut self, bits: u32) -> Val {
        self.constant(Width::B32, bits.into())
    }

    pub(crate) fn boolean(&mut self, value: bool) -> Val {
        self.constant(Width::Bool, value.into())
    }

    pub(crate) fn pure(&mut self, op: Pure, args: &[Val], width: Width) -> Val {
        self.simplify(op, args, width)
            .unwrap_or_else(|| self.intern(op, args, width))
    }

    /// The value of `expr`, if it has been computed where this place can use it.
    pub(super) fn find(&self, expr: Expr) -> Option<Val> {
        self.exprs.get(&expr).copied().filter(|val| {
            let (depth, serial) = self.facts[val.index()].scope;
            self.scopes.get(depth).is_some_and(|scope| scope.serial == serial)
        })
    }

    /// Like [`Self::pure`], without simplifying.
    pub(super) fn intern(&mut self, op: Pure, args: &[Val], width: Width) -> Val {
        let expr = Expr::new(op, args, width);
        if let Some(val) = self.find(expr) {
            return val;
        }
        let maybe_ones = self.known_bits(op, args, width) & width.mask();
        if maybe_ones == 0 {
            return self.constant(width, 0);
        }
        let needed = args.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0);
        let mut depth = if args.is_empty() { 0 } else { self.scopes.len() - 1 };
        while depth > needed && self.scopes[depth].is_loop {
            depth -= 1;
        }
        let val = self.add_val(
            ValData {
                width,
                constant: None,
                maybe_ones,
            },
            Some(expr),
            depth,
        );
        let inst = Inst {
            op: Op::Pure(op),
            args: SmallVec::from_slice(args),
            results: SmallVec::from_slice(&[val]),
            span: self.span,
        };
        self.scopes[depth].block.push(Node::Inst(inst));
        self.exprs.insert(expr, val);
        val
    }

    /// Adds an instruction that stays where it is put.
    pub(crate) fn effect(&mut self, op: Op, args: &[Val], widths: &[Width]) -> SmallVec<[Val; 4]> {
        let results: SmallVec<[Val; 4]> = widths.iter().map(|&width| self.fresh(width)).collect();
        self.push(Node::Inst(Inst {
            op,
            args: SmallVec::from_slice(args),
            results: results.clone(),
            span: self.span,
        }));
        results
    }

    pub(crate) fn int(&mut self, op: Int, a: Val, b: Val) -> Val {
        self.pure(Pure::Int(op), &[a, b], self.width(a))
    }

    /// [`Self::int`] with a constant second argument.
    pub(crate) fn int_by(&mut self, op: Int, a: Val, bits: u64) -> Val {
        let width = if matches!(op, Int::Shl | Int::ShrS | Int::ShrU) {
            Width::B32
        } else {
            self.width(a)
        };
        let b = self.constant(width, bits);
        self.int(op, a, b)
    }

    pub(crate) fn float(&mut self, op: Float, args: &[Val]) -> Val {
        self.pure(Pure::Float(op), args, self.width(args[0]))
    }

    pub(crate) fn cmp(&mut self, predicate: IntPredicate, a: Val, b: Val) -> Val {
        self.pure(Pure::CmpInt(predicate), &[a, b], Width::Bool)
    }

    /// [`Self::cmp`] with a constant second argument.
    pub(crate) fn cmp_to(&mut self, predicate: IntPredicate, a: Val, bits: u64) -> Val {
        let b = self.constant(self.width(a), bits);
        self.cmp(predicate, a, b)
    }

    pub(crate) fn not(&mut self, a: Val) -> Val {
        self.int_by(Int::Xor, a, u64::MAX)
    }

    pub(crate) fn select(&mut self, condition: Val, if_true: Val, if_false: Val) -> Val {
        self.pure(Pure::Select, &[condition, if_true, if_false], self.width(if_true))
    }

    /// A `B32` as a `B64`.
    pub(crate) fn extend(&mut self, word: Val, signed: bool) -> Val {
        let one = self.word(1);
        let zero = self.constant(Width::B64, 0);
        self.pure(Pure::MadWide { signed }, &[word, one, zero], Width::B64)
    }

    pub(crate) fn join(&mut self, low: Val, high: Val) -> Val {
        self.pure(Pure::Join, &[low, high], Width::B64)
    }

    /// The low and high words of a `B64`.
    pub(crate) fn split(&mut self, wide: Val) -> [Val; 2] {
        [Pure::Low, Pure::High].map(|half| self.pure(half, &[wide], Width::B32))
    }

    fn open(&mut self, is_loop: bool) {
        self.serials += 1;
        self.scopes.push(Scope {
            serial: self.serials,
            is_loop,
            block: Vec::new(),
        });
    }

    fn close(&mut self) -> Block {
        self.scopes.pop().expect("a scope is open").block
    }

    /// Starts one arm of a branch.
    pub(crate) fn begin_arm(&mut self) {
        self.open(false);
    }

    pub(crate) fn end_arm(&mut self, yields: Vec<Val>) -> Arm {
        Arm {
            block: self.close(),
            yields,
            group: None,
        }
    }

    /// Whether `val` is defined outside every loop and branch, or follows from such values in a few pure steps.
    pub(crate) fn can_repeat(&self, val: Val) -> bool {
        let mut pending = vec![val];
        let mut seen = FxHashSet::default();
        while let Some(val) = pending.pop() {
            if self.depth(val) > 0 && seen.insert(val) {
                match self.facts[val.index()].expr {
                    Some(expr) if seen.len() <= MOST_REPEATED => pending.extend(&expr.args[..expr.arity.into()]),
                    _ => return false,
                }
            }
        }
        true
    }

    /// Computes again, where it can be used here, a value that [can be](Self::can_repeat).
    pub(crate) fn repeat(&mut self, val: Val, repeated: &mut FxHashMap<Val, Val>) -> Val {
        let Some(Expr { op, args, arity, .. }) = self.facts[val.index()].expr.filter(|_| self.depth(val) > 0) else {
            return val;
        };
        if let Some(&again) = repeated.get(&val) {
            return again;
        }
        let args: SmallVec<[Val; 3]> = args[..arity.into()]
            .iter()
            .map(|&arg| self.repeat(arg, repeated))
            .collect();
        let again = self.intern(op, &args, self.width(val));
        repeated.insert(val, again);
        again
    }

    /// Adds a branch on `condition`, which must be the same in all lanes of a warp.
    pub(crate) fn branch(&mut self, condition: Val, arms: [Arm; 2]) -> Vec<Val> {
        let results: Vec<Val> = arms[0].yields.iter().map(|&val| self.fresh(self.width(val))).collect();
        self.push(Node::If(Box::new(If {
            condition,
            arms,
            results: results.clone(),
            span: self.span,
        })));
        results
    }

    /// Starts a loop. Build its head, call [`Self::proceed_if`], build its body, and call [`Self::end_loop`].
    pub(crate) fn begin_loop(&mut self, inits: Vec<Val>) -> OpenLoop {
        self.open(true);
        let params = inits.iter().map(|&val| self.fresh(self.width(val))).collect();
        OpenLoop {
            params,
            inits,
            test: None,
            span: self.span,
        }
    }

    /// Ends the head. `condition` must be the same in all lanes of a warp.
    pub(crate) fn proceed_if(&mut self, open: &mut OpenLoop, condition: Val) {
        let head = std::mem::take(&mut self.scopes.last_mut().expect("the loop is open").block);
        open.test = Some((head, condition));
    }

    /// Ends a loop. `exports` are the values of its head that are used after it; its parameters always may be.
    pub(crate) fn end_loop(&mut self, open: OpenLoop, nexts: Vec<Val>, exports: &[Val]) {
        let body = self.close();
        let depth = self.scopes.len() - 1;
        for &val in open.params.iter().chain(exports) {
            let facts = &mut self.facts[val.index()];
            if facts.scope.0 > depth {
                (facts.scope, facts.expr) = ((depth, self.scopes[depth].serial), None);
            }
        }
        let OpenLoop {
            params,
            inits,
            test,
            span,
        } = open;
        let (head, proceed) = test.expect("the head was ended");
        self.push(Node::Loop(Box::new(Loop {
            params,
            inits,
            head,
            proceed,
            body,
            nexts,
            span,
        })));
    }
}
