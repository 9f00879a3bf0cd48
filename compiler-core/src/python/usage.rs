//! What a kernel's text suggests about parameters that nothing in the file describes.

use ruff_python_ast::{
    self as ast, Expr, Operator, Stmt,
    visitor::{self, Visitor},
};
use rustc_hash::FxHashSet;

use super::{Constant, statement::last_name};

/// Names that hold addresses, and what each name was computed from.
#[derive(Default)]
struct Addresses<'a> {
    functions: &'a [&'a ast::StmtFunctionDef],
    used: Vec<&'a str>,
    derived: Vec<(&'a str, &'a str)>,
    visited: FxHashSet<&'a str>,
}

/// By custom, an address is its base pointer followed by offsets.
fn base(node: &Expr) -> Option<&str> {
    match node {
        Expr::Name(name) => Some(&name.id),
        Expr::BinOp(node) if matches!(node.op, Operator::Add | Operator::Sub) => {
            base(&node.left).or_else(|| base(&node.right))
        }
        Expr::Subscript(node) => base(&node.value),
        Expr::If(node) => base(&node.body),
        Expr::Call(node) if matches!(last_name(&node.func), "multiple_of" | "max_contiguous" | "broadcast_to") => {
            base(node.arguments.args.first()?)
        }
        _ => None,
    }
}

impl<'a> Visitor<'a> for Addresses<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        if let Stmt::Assign(ast::StmtAssign { targets, value, .. }) = node {
            let parts = |node: &'a Expr| node.as_tuple_expr().map_or(std::slice::from_ref(node), |tuple| &tuple.elts);
            self.derived.extend(
                parts(&targets[0]).iter().zip(parts(value)).filter_map(|(target, value)| base(target).zip(base(value))),
            );
        }
        visitor::walk_stmt(self, node);
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Attribute(node) if &node.attr == "element_ty" => {
                self.used.extend(node.value.as_attribute_expr().and_then(|inner| base(&inner.value)))
            }
            Expr::Call(call) => {
                let name = last_name(&call.func);
                if matches!(name, "load" | "store" | "make_block_ptr" | "make_tensor_descriptor")
                    || name.starts_with("atomic_")
                {
                    let address = call
                        .arguments
                        .find_argument_value("base", 0)
                        .or(call.arguments.find_argument_value("pointer", 0));
                    self.used.extend(address.and_then(base));
                } else if let Some(callee) = self.functions.iter().find(|function| &function.name == name) {
                    // Helpers are taken to share one namespace with the kernel, which is near enough for a guess.
                    for (at, parameter) in callee.parameters.iter_non_variadic_params().enumerate() {
                        let name = parameter.parameter.name.as_str();
                        self.derived.extend(
                            call.arguments.find_argument_value(name, at).and_then(base).map(|from| (name, from)),
                        );
                    }
                    self.visited.insert(&callee.name);
                }
            }
            _ => {}
        }
        visitor::walk_expr(self, node);
    }
}

/// The names that end up as the base of an address, in `kernel` or in the `functions` that it calls.
pub(super) fn pointers<'a>(
    kernel: &'a ast::StmtFunctionDef,
    functions: &'a [&'a ast::StmtFunctionDef],
) -> FxHashSet<&'a str> {
    let (mut addresses, mut done) = (Addresses { functions, ..Addresses::default() }, FxHashSet::default());
    let mut next = Some(kernel);
    while let Some(function) = next {
        done.insert(function.name.as_str());
        addresses.visit_body(&function.body);
        next = functions.iter().copied().find(|function| {
            addresses.visited.contains(function.name.as_str()) && !done.contains(function.name.as_str())
        });
    }
    addresses.derived.sort_unstable();
    let mut found = FxHashSet::default();
    while let Some(name) = addresses.used.pop() {
        if found.insert(name) {
            let from = &addresses.derived[addresses.derived.partition_point(|(target, _)| *target < name)..];
            addresses.used.extend(from.iter().take_while(|(target, _)| *target == name).map(|(_, source)| *source));
        }
    }
    found
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.to_lowercase().split('_').any(|word| words.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit())))
}

/// A type for a signature. `element` is the float type that the file mostly uses.
pub(super) fn guess_type(name: &str, is_address: bool, element: &str) -> String {
    let is_count = has_word(name, &["stride", "strides", "size", "n", "num", "len", "dim"]);
    if has_word(name, &["ptr", "ptrs", "pointer"]) && !has_word(name, &["stride"]) || (is_address && !is_count) {
        let indexes = has_word(
            name,
            &[
                "idx", "index", "indices", "ids", "offsets", "seqlens", "labels", "keys", "lock", "locks", "count",
                "counts",
            ],
        );
        return format!("*{}", if indexes { "i32" } else { element });
    }
    let is_real = has_word(
        name,
        &[
            "scale",
            "eps",
            "epsilon",
            "alpha",
            "beta",
            "gamma",
            "lr",
            "p",
            "temperature",
            "softcap",
            "factor",
            "threshold",
        ],
    );
    if is_real && !is_count { "fp32".into() } else { "i32".into() }
}

/// `sizes` is how many of the kernel's constants look like sizes of a tile.
pub(super) fn guess_constant(name: &str, sizes: usize) -> Constant {
    if has_word(name, &["use", "is", "has", "even", "do", "store", "return", "enable", "causal", "reverse", "with"]) {
        Constant::Bool(false)
    } else if has_word(name, &["dtype", "type"]) {
        Constant::Python { python: "tl.float32".into() }
    } else if has_word(name, &["precision"]) {
        Constant::Text("ieee".into())
    } else if has_word(name, &["activation"]) {
        Constant::Text(String::new())
    } else if has_word(name, &["group", "stages", "stage", "split", "mode"]) {
        Constant::Int(if has_word(name, &["group"]) { 8 } else { 1 })
    } else {
        Constant::Int(if sizes == 1 { 1024 } else { 64 })
    }
}
