//! How a kernel's text uses each parameter: as an address, as an integer, as a condition.
//!
//! Each use is a demand on an expression, which passes back through assignments and helpers' arguments until it
//! reaches a parameter. Only the text is read, as there are no types yet to evaluate it with.

use ruff_python_ast::{
    self as ast, CmpOp, Expr, Operator, Stmt, UnaryOp,
    visitor::{self, Visitor},
};
use rustc_hash::FxHashMap;

use super::guess::{has_word, is_count};
use crate::python::evaluate::statement::{is_constexpr, last_name};

/// What a value must be. Of two demands on one value, the later kind wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Any,
    /// For a function such as `exp`, which takes no narrower float.
    F32,
    Integer,
    /// Bits that are read as an 8-bit float, or as a scale.
    Byte,
    /// An integer that is cast to a pointer.
    Address,
    Mask,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use<'a> {
    Value(Kind),
    /// A pointer to values of that kind.
    Pointer(Kind),
    /// A pointer to which a range is added as it is, with no stride.
    Contiguous,
    /// A pointer to which an index is added that is multiplied by this parameter of the kernel.
    Strided(&'a str),
    /// A descriptor, with the function that reads it and the offsets at which it does, if they are written out.
    Descriptor(Scope, &'a [Expr]),
    /// The length of a tensor's side.
    Size,
    /// A load's or a store's mask.
    Guard,
    /// What such a mask keeps an index below.
    Limit,
    /// The bound of an unrolled loop.
    Trips,
    Condition,
    Type,
    /// One of Gluon's layouts in registers.
    Layout,
    Function,
    /// It is compared with this literal.
    Equals(&'a Expr),
    /// It is a tuple, and this item is read.
    Item(usize),
}

/// A function's place among those that were read. The kernel is the first.
type Scope = usize;
type Name<'a> = (Scope, &'a str);

/// An expression that a name is given, or that is added to it.
#[derive(Clone, Copy)]
struct Source<'a> {
    scope: Scope,
    node: &'a Expr,
    added: bool,
}

/// Stands for a function's result among its names.
const RESULT: &str = "return";
/// How many expressions are looked at to answer one question, so that no text makes the search long.
const FUEL: usize = 64;
/// More different uses of one name would add nothing to a guess.
const MOST_USES: usize = 16;

/// Functions and methods whose result has the type of their operands.
#[rustfmt::skip]
const KEEP_TYPE: [&str; 20] = [
    "abs", "advance", "broadcast_to", "cumsum", "expand_dims", "flip", "item", "make_block_ptr", "max", "max_constancy",
    "max_contiguous", "maximum", "min", "minimum", "multiple_of", "permute", "reshape", "sort", "sum", "trans",
];

#[derive(Default)]
pub(crate) struct Usage<'a> {
    jitted: FxHashMap<&'a str, &'a ast::StmtFunctionDef>,
    scopes: Vec<&'a ast::StmtFunctionDef>,
    scope: Scope,
    sources: FxHashMap<Name<'a>, Vec<Source<'a>>>,
    demands: Vec<(Scope, &'a Expr, Use<'a>)>,
    uses: FxHashMap<Name<'a>, Vec<Use<'a>>>,
    has_dot: bool,
    /// The first 16-bit float type that is named, as a signature spells it.
    narrow_float: Option<&'static str>,
}

fn items(node: &Expr) -> &[Expr] {
    match node {
        Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => elts,
        _ => std::slice::from_ref(node),
    }
}

/// What a method is called on, unless that looks like a module.
fn receiver(call: &ast::ExprCall) -> Option<&Expr> {
    let owner = &*call.func.as_attribute_expr()?.value;
    let modules = [
        "tl",
        "gl",
        "ttgl",
        "triton",
        "language",
        "lang",
        "core",
        "math",
        "tl_math",
        "libdevice",
        "tldevice",
    ];
    (owner.is_call_expr() || !modules.contains(&last_name(owner))).then_some(owner)
}

/// A call's positional arguments, after its receiver.
fn operands(call: &ast::ExprCall) -> impl Iterator<Item = &Expr> {
    let named = || {
        ["pointer", "base", "input"]
            .iter()
            .find_map(|name| Some(&call.arguments.find_keyword(name)?.value))
    };
    receiver(call).or_else(named).into_iter().chain(&call.arguments.args)
}

impl<'a> Usage<'a> {
    /// Reads `kernel`, and the `jitted` functions that it calls, by the names that it knows them by.
    pub(crate) fn of(kernel: &'a ast::StmtFunctionDef, jitted: FxHashMap<&'a str, &'a ast::StmtFunctionDef>) -> Self {
        let mut usage = Self {
            jitted,
            scopes: vec![kernel],
            ..Self::default()
        };
        while let Some(&function) = usage.scopes.get(usage.scope) {
            usage.visit_body(&function.body);
            usage.scope += 1;
        }
        // Taken from the end, so that a name's uses are listed as they are written.
        usage.demands.reverse();
        while let Some((scope, node, used)) = usage.demands.pop() {
            usage.pass_back(scope, node, used);
        }
        usage
    }

    pub(crate) fn of_parameter(&self, name: &'a str) -> &[Use<'a>] {
        self.uses.get(&(0, name)).map_or(&[], Vec::as_slice)
    }

    /// The parameters by which `pointer` is stepped through, unless it is also stepped through by single elements.
    pub(crate) fn strides_of(&self, pointer: &'a str) -> Vec<&'a str> {
        let uses = self.of_parameter(pointer);
        let strides = uses.iter().filter_map(|used| {
            if let Use::Strided(stride) = used {
                Some(*stride)
            } else {
                None
            }
        });
        if uses.contains(&Use::Contiguous) {
            Vec::new()
        } else {
            strides.collect()
        }
    }

    /// The type that dots' operands seem to have, going by the types that the kernel names.
    pub(crate) fn dot_operand_type(&self) -> Option<&'static str> {
        self.narrow_float.filter(|_| self.has_dot)
    }

    /// The name that an offset is a multiple of, such as `BLOCK_M` for `pid * BLOCK_M`, if `accept` takes it.
    pub(crate) fn step_of<T>(&self, scope: Scope, offset: &'a Expr, accept: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut pending = vec![(scope, offset)];
        for _ in 0..FUEL {
            let (scope, node) = pending.pop()?;
            match node {
                Expr::Name(name) if let Some(step) = accept(&name.id) => return Some(step),
                Expr::Name(name) => {
                    pending.extend(self.sources_of((scope, &name.id)).map(|from| (from.scope, from.node)))
                }
                Expr::BinOp(node) if matches!(node.op, Operator::Add | Operator::Mult) => {
                    pending.extend([(scope, &*node.left), (scope, &*node.right)]);
                }
                _ => {}
            }
        }
        None
    }

    fn sources_of(&self, name: Name<'a>) -> impl Iterator<Item = Source<'a>> {
        self.sources.get(&name).into_iter().flatten().copied()
    }

    fn assign(&mut self, name: Name<'a>, node: &'a Expr, added: bool) {
        self.sources.entry(name).or_default().push(Source {
            scope: self.scope,
            node,
            added,
        });
    }

    fn demand(&mut self, nodes: impl IntoIterator<Item = &'a Expr>, used: Use<'a>) {
        self.demands
            .extend(nodes.into_iter().map(|node| (self.scope, node, used)));
    }

    fn scope_of(&self, function: &str) -> Option<Scope> {
        let function = *self.jitted.get(function)?;
        self.scopes.iter().position(|&known| std::ptr::eq(known, function))
    }

    /// Hands a demand on an expression to those of its parts that decide the matter.
    fn pass_back(&mut self, scope: Scope, node: &'a Expr, used: Use<'a>) {
        use Operator::{Add, BitAnd, BitOr, Div, Sub};
        self.scope = scope;
        match (node, used) {
            (Expr::Name(name), _) => self.use_name((scope, &name.id), used),
            (Expr::If(node), _) => self.demand([&*node.body, &*node.orelse], used),
            (Expr::Subscript(node), Use::Value(_) | Use::Pointer(_)) => self.demand([&*node.value], used),
            (Expr::Attribute(node), Use::Value(_)) if &node.attr == "T" => self.demand([&*node.value], used),
            (Expr::UnaryOp(node), Use::Value(_) | Use::Condition) => self.demand([&*node.operand], used),
            (Expr::BoolOp(node), _) => self.demand(&node.values, used),
            (Expr::BinOp(sum), Use::Pointer(_) | Use::Contiguous | Use::Strided(_)) if matches!(sum.op, Add | Sub) => {
                let [left, right] = [&*sum.left, &*sum.right].map(|side| self.likeness_to_pointer(scope, side));
                let (base, offset) = if right > left {
                    (&sum.right, &sum.left)
                } else {
                    (&sum.left, &sum.right)
                };
                self.demand([&**base], used);
                self.demand([&**offset], Use::Value(Kind::Integer));
                if matches!(used, Use::Pointer(_)) {
                    self.demand_steps(base, offset);
                }
            }
            (Expr::Subscript(node), Use::Guard) => self.demand([&*node.value], used),
            (Expr::Compare(node), Use::Guard) if matches!(node.ops[..], [CmpOp::Lt | CmpOp::LtE]) => {
                self.demand(&node.comparators, Use::Limit);
            }
            (Expr::BinOp(node), _) => {
                let reaches_both = match used {
                    Use::Value(Kind::Integer | Kind::Address) | Use::Size | Use::Trips => node.op != Div,
                    Use::Value(Kind::Mask) | Use::Guard => matches!(node.op, BitAnd | BitOr),
                    Use::Value(Kind::F32) => matches!(node.op, Add | Sub),
                    _ => false,
                };
                self.demand([&*node.left, &*node.right].into_iter().filter(|_| reaches_both), used);
            }
            (Expr::Call(call), Use::Value(kind) | Use::Pointer(kind)) => match last_name(&call.func) {
                "load" if used == Use::Value(kind) => self.demand(operands(call).take(1), Use::Pointer(kind)),
                "where" => self.demand(operands(call).skip(1), used),
                "minimum" | "maximum" => self.demand(operands(call).take(2), used),
                name if KEEP_TYPE.contains(&name) => self.demand(operands(call).take(1), used),
                name if let Some(callee) = self.scope_of(name) => self.use_name((callee, RESULT), used),
                _ => {}
            },
            _ => {}
        }
    }

    /// Notes how `pointer` is stepped through when `offset` is added to it.
    fn demand_steps(&mut self, pointer: &'a Expr, offset: &'a Expr) {
        let terms: Vec<_> = self.terms(self.scope, offset).collect();
        for (scope, term) in terms {
            match term {
                Expr::BinOp(product) if product.op == Operator::Mult => {
                    self.demand_stride(pointer, scope, &product.left);
                    self.demand_stride(pointer, scope, &product.right);
                }
                Expr::BinOp(wrapped) if wrapped.op == Operator::Mod => self.demand([pointer], Use::Contiguous),
                _ if last_name(term) == "arange" => self.demand([pointer], Use::Contiguous),
                _ => {}
            }
        }
    }

    /// Notes that `pointer` is stepped through by `stride`, if that is 1 or one of the kernel's parameters.
    fn demand_stride(&mut self, pointer: &'a Expr, scope: Scope, stride: &'a Expr) {
        let parameters = &self.scopes[0].parameters;
        let aliases: Vec<_> = self
            .terms(scope, stride)
            .take_while(|(_, node)| !node.is_bin_op_expr())
            .collect();
        let used = aliases.into_iter().find_map(|(scope, node)| match node {
            Expr::NumberLiteral(number) if number.value.as_int().is_some_and(|value| *value == 1) => {
                Some(Use::Contiguous)
            }
            Expr::Name(name) if scope == 0 && parameters.includes(&name.id) => Some(Use::Strided(&name.id)),
            _ => None,
        });
        if let Some(used) = used {
            self.demand([pointer], used);
        }
    }

    fn use_name(&mut self, name: Name<'a>, used: Use<'a>) {
        let uses = self.uses.entry(name).or_default();
        if uses.contains(&used)
            || (uses.len() >= MOST_USES && !matches!(used, Use::Value(_) | Use::Pointer(_) | Use::Contiguous))
        {
            return;
        }
        uses.push(used);
        for Source { scope, node, added } in self.sources.get(&name).into_iter().flatten().copied() {
            let is_offset = added && matches!(used, Use::Pointer(_) | Use::Contiguous | Use::Strided(_));
            self.demands
                .push((scope, node, if is_offset { Use::Value(Kind::Integer) } else { used }));
        }
    }

    /// The parts of a sum, and of the sums that its names were given.
    fn terms(&self, scope: Scope, sum: &'a Expr) -> impl Iterator<Item = (Scope, &'a Expr)> {
        let mut pending = vec![(scope, sum)];
        let next = move || {
            let (scope, node) = pending.pop()?;
            match node {
                Expr::Name(name) => {
                    let given = self.sources_of((scope, &name.id)).filter(|from| !from.added).take(FUEL);
                    pending.extend(given.map(|from| (from.scope, from.node)));
                }
                Expr::BinOp(node) if matches!(node.op, Operator::Add | Operator::Sub) => {
                    pending.extend([(scope, &*node.right), (scope, &*node.left)]);
                }
                Expr::Subscript(node) => pending.push((scope, &node.value)),
                _ => {}
            }
            Some((scope, node))
        };
        std::iter::from_fn(next).take(FUEL)
    }

    /// 2 if a term of this sum is named like a pointer, 1 if one is a parameter that may be a pointer, and else 0.
    fn likeness_to_pointer(&self, scope: Scope, sum: &'a Expr) -> u8 {
        let likeness = |(scope, term): (Scope, &Expr)| match term {
            Expr::Name(name) if is_count(&name.id) => 0,
            Expr::Name(name) if has_word(&name.id, &["ptr", "ptrs", "pointer"]) => 2,
            Expr::Name(name) if scope == 0 => self.scopes[0]
                .parameters
                .find(&name.id)
                .is_some_and(|found| !is_constexpr(&found.parameter))
                .into(),
            Expr::Call(call) if operands(call).any(|to| last_name(to) == "pointer_type") => 2,
            _ => 0,
        };
        self.terms(scope, sum).map(likeness).max().unwrap_or(0)
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let name = last_name(&call.func);
        let arguments = &call.arguments;
        let keyword = |name| arguments.find_keyword(name).map(|keyword| &keyword.value);
        self.demand(keyword("mask"), Use::Value(Kind::Mask));
        self.demand(keyword("dtype").into_iter().chain(keyword("out_dtype")), Use::Type);
        match (name, receiver(call), arguments.args.first()) {
            ("load" | "store" | "atomic_add", Some(descriptor), Some(offsets @ (Expr::List(_) | Expr::Tuple(_)))) => {
                self.demand([descriptor], Use::Descriptor(self.scope, items(offsets)));
                self.demand(items(offsets), Use::Value(Kind::Integer));
            }
            ("load" | "store", ..) => {
                self.demand(operands(call).take(1), Use::Pointer(Kind::Any));
                self.demand(
                    arguments.find_argument_value("mask", if name == "load" { 1 } else { 2 }),
                    Use::Guard,
                );
            }
            ("make_block_ptr" | "make_tensor_descriptor", ..) if let Some(base) = operands(call).next() => {
                self.demand([base], Use::Pointer(Kind::Any));
                for stride in arguments.find_argument_value("strides", 2).map_or(&[][..], items) {
                    self.demand_stride(base, self.scope, stride);
                }
            }
            ("atomic_cas" | "atomic_xchg" | "atomic_and" | "atomic_or" | "atomic_xor", ..) => {
                self.demand(operands(call).take(1), Use::Pointer(Kind::Integer));
            }
            _ if name.starts_with("atomic_") => self.demand(operands(call).take(1), Use::Pointer(Kind::Any)),
            ("range" | "cdiv" | "histogram" | "rand" | "randn" | "randint" | "rand4x" | "randint4x", ..) => {
                self.demand(operands(call), Use::Value(Kind::Integer));
            }
            ("static_range", ..) => self.demand(operands(call), Use::Trips),
            ("arange", ..) => {
                self.demand(operands(call).take(2), Use::Size);
                self.demand(arguments.find_argument_value("layout", 2), Use::Layout);
            }
            ("SliceLayout", ..) => self.demand(arguments.find_argument_value("parent", 1), Use::Layout),
            ("convert_layout" | "set_auto_layout", ..) => {
                self.demand(arguments.find_argument_value("layout", 1), Use::Layout);
            }
            (_, Some(_), Some(_))
                if name.starts_with("async_") || name.starts_with("buffer_") || name.ends_with("_to_shared") =>
            {
                self.gluon_access(name, &arguments.args);
            }
            ("zeros" | "full", _, Some(shape)) => {
                self.demand(items(shape), Use::Size);
                self.demand(arguments.args.get(if name == "zeros" { 1 } else { 2 }), Use::Type);
            }
            ("exp" | "exp2" | "log" | "log2" | "sqrt" | "rsqrt" | "sigmoid" | "sin" | "cos" | "erf" | "tanh", ..) => {
                self.demand(operands(call).take(1), Use::Value(Kind::F32));
            }
            ("dot_scaled", ..) => {
                for (at, [operand, scale, format]) in [
                    (0, ["lhs", "lhs_scale", "lhs_format"]),
                    (3, ["rhs", "rhs_scale", "rhs_format"]),
                ] {
                    let format = arguments.find_argument_value(format, at + 2).map_or("", last_name);
                    let bytes = arguments
                        .find_argument_value(operand, at)
                        .filter(|_| format.starts_with('e'));
                    self.demand(
                        bytes.into_iter().chain(arguments.find_argument_value(scale, at + 1)),
                        Use::Value(Kind::Byte),
                    );
                }
            }
            ("to" | "cast", ..)
                if keyword("bitcast").is_some()
                    && let [value, to, ..] = operands(call).collect::<Vec<_>>()[..] =>
            {
                self.demand([to], Use::Type);
                match last_name(to) {
                    "float32" => self.demand([value], Use::Value(Kind::Integer)),
                    "int32" | "uint32" => self.demand([value], Use::Value(Kind::F32)),
                    name if name.starts_with("float8") => self.demand([value], Use::Value(Kind::Byte)),
                    _ => self.cast(value, to),
                }
            }
            ("dot" | "mma_v2" | "warpgroup_mma" | "tcgen05_mma" | "mfma" | "wmma", ..) => self.has_dot = true,
            ("to" | "cast", ..) if let [value, to, ..] = operands(call).collect::<Vec<_>>()[..] => self.cast(value, to),
            _ if let Some(&callee) = self.jitted.get(name) => {
                let scope = self.scope_of(name).unwrap_or_else(|| {
                    self.scopes.push(callee);
                    self.scopes.len() - 1
                });
                for (at, parameter) in callee.parameters.iter_non_variadic_params().enumerate() {
                    if let Some(given) = arguments.find_argument_value(parameter.name(), at) {
                        self.assign((scope, parameter.name()), given, false);
                    }
                }
            }
            _ => self.demand([&*call.func], Use::Function),
        }
    }

    /// One of Gluon's copies or buffer instructions.
    fn gluon_access(&mut self, name: &str, arguments: &'a [Expr]) {
        match arguments {
            [descriptor, offsets @ (Expr::List(_) | Expr::Tuple(_)), ..] => {
                self.demand([descriptor], Use::Descriptor(self.scope, items(offsets)));
                self.demand(items(offsets), Use::Value(Kind::Integer));
            }
            _ if name == "buffer_load" || name.starts_with("buffer_atomic") => {
                self.demand(arguments.first(), Use::Pointer(Kind::Any));
            }
            // The others take a tile or a value first.
            _ => self.demand(arguments.get(1), Use::Pointer(Kind::Any)),
        }
    }

    fn cast(&mut self, value: &'a Expr, to: &'a Expr) {
        self.demand([to], Use::Type);
        match last_name(to) {
            "pointer_type" => {
                self.demand([value], Use::Value(Kind::Address));
                self.demand(
                    to.as_call_expr().and_then(|call| call.arguments.args.first()),
                    Use::Type,
                );
            }
            "int32" | "int64" if last_name(value) == "load" => self.demand([value], Use::Value(Kind::Integer)),
            _ => {}
        }
    }

    fn operator(&mut self, op: Operator, operands: [&'a Expr; 2]) {
        use Operator::{BitAnd, BitOr, BitXor, FloorDiv, LShift, Mod, RShift};
        if matches!(op, FloorDiv | Mod | LShift | RShift | BitAnd | BitOr | BitXor) {
            self.demand(operands, Use::Value(Kind::Integer));
        }
    }
}

impl<'a> Visitor<'a> for Usage<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        match node {
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                for (target, value) in items(&targets[0]).iter().zip(items(value)) {
                    self.assign((self.scope, last_name(target)), value, false);
                }
            }
            Stmt::AnnAssign(ast::StmtAnnAssign {
                target,
                value: Some(value),
                ..
            }) => {
                self.assign((self.scope, last_name(target)), value, false);
            }
            Stmt::AugAssign(node) => {
                self.operator(node.op, [&node.target, &node.value]);
                self.assign((self.scope, last_name(&node.target)), &node.value, true);
            }
            Stmt::For(node) if let Some(range) = node.iter.as_call_expr() => {
                operands(range)
                    .skip(2)
                    .for_each(|step| self.assign((self.scope, last_name(&node.target)), step, true));
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) => self.assign((self.scope, RESULT), value, false),
            Stmt::If(node) => {
                let others = node.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref());
                self.demand([&*node.test].into_iter().chain(others), Use::Condition);
            }
            _ => {}
        }
        visitor::walk_stmt(self, node);
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Attribute(node) if &node.attr == "element_ty" => {
                self.demand(
                    node.value.as_attribute_expr().map(|inner| &*inner.value),
                    Use::Pointer(Kind::Any),
                );
            }
            Expr::Attribute(node) if ["block_type", "block_shape", "layout"].contains(&node.attr.as_str()) => {
                self.demand([&*node.value], Use::Descriptor(self.scope, &[]));
            }
            Expr::Attribute(node) if &node.attr == "float16" => self.narrow_float = self.narrow_float.or(Some("fp16")),
            Expr::Attribute(node) if &node.attr == "bfloat16" => self.narrow_float = self.narrow_float.or(Some("bf16")),
            Expr::Call(call) => self.call(call),
            Expr::BinOp(node) => self.operator(node.op, [&node.left, &node.right]),
            Expr::If(node) => self.demand([&*node.test], Use::Condition),
            Expr::UnaryOp(node) if node.op == UnaryOp::Not => self.demand([&*node.operand], Use::Condition),
            Expr::Compare(node) if matches!(node.ops[..], [CmpOp::Eq | CmpOp::NotEq | CmpOp::In]) => {
                let literal = items(&node.comparators[0])
                    .first()
                    .filter(|other| other.is_literal_expr());
                literal
                    .into_iter()
                    .for_each(|literal| self.demand([&*node.left], Use::Equals(literal)));
            }
            Expr::Subscript(node) => {
                let index = node
                    .slice
                    .as_number_literal_expr()
                    .and_then(|index| index.value.as_int()?.as_u8());
                index
                    .into_iter()
                    .for_each(|index| self.demand([&*node.value], Use::Item(index.into())));
            }
            _ => {}
        }
        visitor::walk_expr(self, node);
    }
}
