//! Finds a file's kernels, and the places where it launches them.

use std::rc::Rc;

use ruff_python_ast::{
    self as ast, Expr, Stmt,
    visitor::{self, Visitor},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::python::{
    Evaluator,
    evaluate::object::{Definition, Object, Place},
    evaluate::statement::{Effects, last_name},
    sources::File,
    span_of,
};

/// The most functions that are looked at in one file.
const MAX_FUNCTIONS: usize = 1000;

/// PyTorch's element types: the name of each, the method that converts to it, and its name in a signature.
#[rustfmt::skip]
const TORCH_TYPES: [(&str, &str, &str); 12] = [
    ("bfloat16", "bfloat16", "bf16"), ("float16", "half", "fp16"), ("float32", "float", "fp32"),
    ("float64", "double", "fp64"), ("float8_e4m3fn", "", "fp8e4nv"), ("float8_e5m2", "", "fp8e5"), ("bool", "bool", "i1"),
    ("int8", "", "i8"), ("uint8", "", "u8"), ("int16", "short", "i16"), ("int32", "int", "i32"), ("int64", "long", "i64"),
];

/// One `kernel[grid](..)`.
pub(crate) struct Launch<'a> {
    kernel: &'a str,
    callee: &'a Expr,
    /// Whether it is in the kernel's own file.
    pub is_own: bool,
    pub grid: &'a Expr,
    pub arguments: &'a ast::Arguments,
    pub place: Place<'a>,
}

/// One call of a function that the file defines.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub callee: &'a ast::StmtFunctionDef,
    /// How many of the callee's parameters come before those that the call passes: 1 for the `ctx` of a `forward`.
    pub implicit: usize,
    pub arguments: &'a ast::Arguments,
    pub place: Place<'a>,
}

pub(crate) struct Survey<'a> {
    place: Place<'a>,
    /// The jitted functions: those that the file launches, then those that nothing calls and that return nothing.
    pub kernels: Vec<Definition<'a>>,
    launches: Vec<Launch<'a>>,
    pub calls: Rc<[Call<'a>]>,
    called: FxHashSet<&'a str>,
    /// Each call by a plain name or of `NAME.apply`, with that name.
    named_calls: Vec<(&'a str, &'a ast::Arguments, Place<'a>)>,
    /// What such a name leads to, and its [`Call::implicit`]: a function, or the `forward` of an autograd class.
    callees: FxHashMap<&'a str, (&'a ast::StmtFunctionDef, usize)>,
    /// How often host code names each of the first three of [`TORCH_TYPES`].
    mentions: [usize; 3],
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        self.note_callee(node);
        let Stmt::FunctionDef(syntax) = node else {
            return visitor::walk_stmt(self, node);
        };
        let outer = self.place.clone();
        self.kernels.push(Definition {
            place: outer.clone(),
            syntax,
            jitted: true,
        });
        self.place.within = outer.within.iter().copied().chain([syntax]).collect();
        self.visit_body(&syntax.body);
        self.place = outer;
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Call(ast::ExprCall { func, arguments, .. }) => match &**func {
                Expr::Subscript(ast::ExprSubscript { value, slice: grid, .. }) => {
                    // As in `wrap_triton(kernel)[grid](..)`.
                    let wrapped = value.as_call_expr().and_then(|call| call.arguments.args.first());
                    let callee = wrapped.unwrap_or(value);
                    self.launches.push(Launch {
                        kernel: last_name(callee),
                        callee,
                        is_own: true,
                        grid,
                        arguments,
                        place: self.place.clone(),
                    });
                }
                callee => {
                    let name = applied_class(callee).or(callee.as_name_expr().map(|name| name.id.as_str()));
                    self.named_calls
                        .extend(name.map(|name| (name, arguments, self.place.clone())));
                    let passed = arguments.args.iter().filter(|node| node.is_name_expr());
                    self.called.extend([callee].into_iter().chain(passed).map(last_name));
                }
            },
            Expr::Attribute(node) if last_name(&node.value) == "torch" => {
                for (count, (name, ..)) in self.mentions.iter_mut().zip(TORCH_TYPES) {
                    *count += usize::from(&node.attr == name);
                }
            }
            _ => {}
        }
        visitor::walk_expr(self, node);
    }
}

impl<'a> Survey<'a> {
    /// With every function among its kernels.
    fn of_file(file: &'a File<'a>) -> Self {
        let mut survey = Self {
            place: Place::top(file),
            kernels: Vec::new(),
            launches: Vec::new(),
            calls: Rc::new([]),
            called: file.names_in_broken().collect(),
            named_calls: Vec::new(),
            callees: FxHashMap::default(),
            mentions: [0; 3],
        };
        survey.visit_body(survey.place.statements());
        let calls = survey.named_calls.drain(..).filter_map(|(name, arguments, place)| {
            let &(callee, implicit) = survey.callees.get(name)?;
            Some(Call {
                callee,
                implicit,
                arguments,
                place,
            })
        });
        survey.calls = calls.collect();
        survey
    }

    pub(crate) fn new(evaluator: &mut Evaluator<'a>) -> Self {
        let sources = evaluator.sources;
        let mut survey = Self::of_file(&sources.main);
        survey.kernels.retain(|kernel| evaluator.is_jitted(kernel.syntax));
        let main = &evaluator.sources.main;
        let mut launched: FxHashSet<&str> = survey.launches.iter().map(|launch| launch.kernel).collect();
        launched.extend(main.broken.iter().flat_map(|broken| broken.may_launch(main.text)));
        let mut ranked = Vec::from_iter(survey.kernels.drain(..).map(|kernel| {
            let name = kernel.syntax.name.as_str();
            let is_helper = survey.called.contains(name) || Effects::of(&kernel.syntax.body).returns_value;
            ((!launched.contains(name), is_helper), kernel)
        }));
        tiny_sort::stable::sort_by_key(&mut ranked, |&(rank, _)| rank);
        survey.kernels.extend(ranked.into_iter().map(|(_, kernel)| kernel));
        survey.kernels.truncate(MAX_FUNCTIONS);
        for path in sources.launchers {
            let module = path
                .trim_end_matches(".py")
                .trim_end_matches("/__init__")
                .replace('/', ".");
            if let Some(file) = evaluator.module_file(&module) {
                survey.add_launches(evaluator, Self::of_file(file));
            }
        }
        survey
    }

    /// Takes over those launches of another file whose names lead to a kernel that this one does not launch.
    fn add_launches(&mut self, evaluator: &mut Evaluator<'a>, other: Self) {
        let main = &evaluator.sources.main;
        let count = self.launches.len();
        for launch in other.launches {
            let is_named = |kernel: &Definition| kernel.syntax.name.as_str() == launch.kernel;
            let is_launched = self
                .launches
                .iter()
                .any(|own| own.is_own && own.kernel == launch.kernel);
            if self.kernels.iter().any(is_named)
                && !is_launched
                && let Some(Object::Function(function)) = evaluator.try_host(&launch.place, launch.callee)
                && is_named(&function)
                && function.place.file.text == main.text
            {
                self.launches.push(Launch {
                    is_own: false,
                    ..launch
                });
            }
        }
        if self.launches.len() > count {
            self.calls = self.calls.iter().chain(&*other.calls).cloned().collect();
            self.mentions = std::array::from_fn(|at| self.mentions[at] + other.mentions[at]);
        }
    }

    fn note_callee(&mut self, node: &'a Stmt) {
        let callee = match node {
            Stmt::FunctionDef(function) => Some((function.name.as_str(), (function, 0))),
            Stmt::ClassDef(class) => {
                let mut methods = class.body.iter().filter_map(Stmt::as_function_def_stmt);
                methods
                    .find(|method| &method.name == "forward")
                    .map(|forward| (class.name.as_str(), (forward, 1)))
            }
            // As in `layer_norm = LayerNorm.apply`.
            Stmt::Assign(assignment) => applied_class(&assignment.value)
                .and_then(|class| Some((last_name(&assignment.targets[0]), *self.callees.get(class)?))),
            _ => None,
        };
        self.callees.extend(callee);
    }

    pub(crate) fn launches_of(&self, kernel: &Definition<'a>) -> impl Iterator<Item = &Launch<'a>> {
        // Of two functions with one name, each inside a host function, a launch sees the one in its own.
        let has_namesake = self
            .kernels
            .iter()
            .filter(|other| other.syntax.name.id == kernel.syntax.name.id)
            .count()
            > 1;
        let scope = kernel.place.within.last().filter(|_| has_namesake);
        let sees = move |launch: &Launch<'a>| {
            scope.is_none_or(|scope| launch.place.within.iter().any(|around| std::ptr::eq(*around, *scope)))
        };
        self.launches
            .iter()
            .filter(move |launch| kernel.syntax.name.as_str() == launch.kernel && sees(launch))
    }

    /// The float type that the host code names most often, as a signature spells it.
    pub(crate) fn commonest_float(&self) -> &'static str {
        self.mentions
            .iter()
            .zip(TORCH_TYPES)
            .max_by_key(|(count, _)| **count)
            .map_or("fp32", |(_, row)| row.2)
    }
}

impl<'a> Launch<'a> {
    /// What it passes for a parameter of `kernel`, or for a setting such as `num_warps`.
    pub(crate) fn argument(&self, kernel: &Definition<'a>, name: &str) -> Option<&'a Expr> {
        self.arguments
            .find_argument_value(name, kernel.syntax.parameters.index(name).unwrap_or(usize::MAX))
    }

    /// Whether it has no `*items` and no `**entries`, which may pass anything.
    pub(crate) fn is_spelled_out(&self) -> bool {
        !self.arguments.args.iter().any(Expr::is_starred_expr)
            && self.arguments.keywords.iter().all(|keyword| keyword.arg.is_some())
    }

    /// The tensor whose stride `argument` is, if the launch passes the strides of its axes up to that one and no later.
    pub(crate) fn tensor_of_last_stride(&self, argument: &'a Expr) -> Option<&'a str> {
        let (tensor, axis) = stride(argument)?;
        let passed = self
            .arguments
            .args
            .iter()
            .chain(self.arguments.keywords.iter().map(|keyword| &keyword.value));
        let axes: Vec<_> = passed
            .filter_map(stride)
            .filter(|other| other.0 == tensor)
            .map(|other| other.1)
            .collect();
        let is_last = axis > 0 && axes.iter().all(|&other| other <= axis) && axes.len() as i64 > axis;
        (is_last || axis == -1).then_some(tensor)
    }

    /// The element type of the tensor that `argument` is, if the statement that makes it says.
    pub(crate) fn element_type(&self, argument: &'a Expr) -> Option<&'static str> {
        let made = argument.as_name_expr().map_or(Some(argument), |name| {
            let scope = self
                .place
                .within
                .last()
                .map_or_else(|| self.place.statements(), |function| &function.body);
            let earlier = scope
                .iter()
                .take_while(|node| span_of(node).end <= span_of(argument).start);
            let assignments = earlier.filter_map(Stmt::as_assign_stmt);
            assignments
                .filter(|node| last_name(&node.targets[0]) == name.id)
                .last()
                .map(|node| &*node.value)
        });
        let call = made?.as_call_expr()?;
        let method = last_name(&call.func);
        let named = call
            .arguments
            .find_argument_value("dtype", if method == "to" { 0 } else { usize::MAX });
        let named = named
            .and_then(Expr::as_attribute_expr)
            .filter(|node| last_name(&node.value) == "torch");
        let converted = call.func.is_attribute_expr() && call.arguments.is_empty();
        torch_type(named.map(|node| node.attr.as_str()).or(converted.then_some(method))?)
    }
}

/// How a signature spells `torch.NAME`.
pub(crate) fn torch_type(name: &str) -> Option<&'static str> {
    TORCH_TYPES
        .iter()
        .find(|(own, alias, _)| name == *own || name == *alias)
        .map(|row| row.2)
}

/// Reads `Class.apply`.
fn applied_class(node: &Expr) -> Option<&str> {
    node.as_attribute_expr()
        .filter(|method| &method.attr == "apply")
        .map(|method| last_name(&method.value))
}

/// Reads `x.stride(1)`.
fn stride(node: &Expr) -> Option<(&str, i64)> {
    let call = node.as_call_expr()?;
    let method = call
        .func
        .as_attribute_expr()
        .filter(|method| &method.attr == "stride")?;
    let (sign, axis) = match call.arguments.args.first()? {
        Expr::UnaryOp(negated) => (-1, &*negated.operand),
        axis => (1, axis),
    };
    Some((
        last_name(&method.value),
        sign * axis.as_number_literal_expr()?.value.as_int()?.as_i64()?,
    ))
}
