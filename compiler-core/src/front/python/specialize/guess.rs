//! Types and values for the parameters that nothing in the file describes, from their names and their uses.

use std::collections::BTreeMap;

use ruff_python_ast::{Expr, Parameters};

use super::usage::{Kind, Usage, Use};

use crate::Constant;

/// The side of a tile, and the length of the one block of a kernel that has no other size.
const SIDE: i64 = 64;
const LENGTH: i64 = 1024;
/// For a size that masks compare with: it fills no such tile, so that they matter.
const RAGGED: i64 = 48;
/// The one layout of Gluon's that fits any shape and any number of warps.
pub(crate) const LAYOUT: &str = "gl.CoalescedLayout()";

pub(crate) fn has_word(name: &str, words: &[&str]) -> bool {
    let mut own = name
        .split('_')
        .map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    own.any(|own| words.iter().any(|word| word.eq_ignore_ascii_case(own)))
}

/// Whether a name suggests a number of elements.
pub(crate) fn is_count(name: &str) -> bool {
    has_word(name, &["stride", "strides", "size", "n", "num", "len", "dim", "offset"]) && !name.ends_with("_ptr")
}

fn is_real(name: &str) -> bool {
    #[rustfmt::skip]
    let words = [
        "scale", "eps", "epsilon", "alpha", "beta", "gamma", "lr", "p", "temperature", "softcap", "factor", "threshold",
    ];
    has_word(name, &words) && !is_count(name)
}

/// Whether a pointer's name suggests integers.
fn holds_indices(name: &str) -> bool {
    #[rustfmt::skip]
    let words = [
        "idx", "index", "indices", "ids", "offsets", "seqlens", "labels", "keys", "lock", "count", "counts", "lens",
        "lengths", "positions", "indptr", "mapping", "loc", "locs", "num", "slots", "starts", "ends",
    ];
    has_word(name, &words) || (has_word(name, &["table", "tables"]) && has_word(name, &["block", "page"]))
}

/// A type for a signature. `element` is the float type that the file mostly uses.
pub(crate) fn argument_type<'a>(
    name: &'a str,
    usage: &Usage<'a>,
    element: &str,
    constants: &BTreeMap<String, Constant>,
) -> String {
    let uses = usage.of_parameter(name);
    let element = usage.dot_operand_type().unwrap_or(element);
    let pointee = uses
        .iter()
        .filter_map(|used| {
            if let Use::Pointer(kind) = used {
                Some(*kind)
            } else {
                None
            }
        })
        .max();
    let named_pointer = has_word(name, &["ptr", "ptrs", "pointer"]) && !is_count(name);
    let one = match pointee.or(named_pointer.then_some(Kind::Any)) {
        Some(Kind::Mask) => "*i1".into(),
        Some(Kind::Address) => "*i64".into(),
        Some(Kind::Byte) => "*u8".into(),
        Some(Kind::Integer) => "*i32".into(),
        Some(Kind::F32) => "*fp32".into(),
        Some(Kind::Any) => format!("*{}", if holds_indices(name) { "i32" } else { element }),
        None if is_real(name) && !uses.contains(&Use::Value(Kind::Integer)) => "fp32".into(),
        None => "i32".to_owned(),
    };
    let side = |name: &str| match constants.get(name) {
        Some(&Constant::Int(side)) if side >= 16 && side.count_ones() == 1 => Some(side),
        _ => None,
    };
    // A kernel that takes either a pointer or a descriptor is given the pointer.
    let accesses = uses.iter().filter_map(|used| match *used {
        Use::Descriptor(scope, offsets) if pointee.is_none() => Some((scope, offsets)),
        _ => None,
    });
    if let Some((scope, offsets)) = accesses.min_by_key(|(_, offsets)| offsets.is_empty()) {
        // Before the last two axes come those of a batch, of which a block has one item.
        let usual = |axis: usize| if axis + 2 < offsets.len() { 1 } else { SIDE };
        let sides: Vec<i64> = (0..)
            .zip(offsets)
            .map(|(axis, offset)| usage.step_of(scope, offset, side).unwrap_or(usual(axis)))
            .collect();
        return format!(
            "tensordesc<{element}{:?}>",
            if sides.is_empty() { vec![SIDE; 2] } else { sides }
        );
    }
    tuple_length(uses).map_or_else(|| one.clone(), |length| format!("({})", vec![&*one; length].join(", ")))
}

/// For each pointer that is only ever stepped through by strides, the last of them. In a dense tensor it is 1.
pub(crate) fn innermost_strides<'a>(
    parameters: &'a Parameters,
    usage: &Usage<'a>,
    constants: &BTreeMap<String, Constant>,
) -> Vec<&'a str> {
    let innermost = |pointer| {
        // Of the constants, only a 1 is a stride. The others are the sizes of blocks.
        let strides = usage.strides_of(pointer).into_iter();
        let strides = strides.filter(|&stride| constants.get(stride).is_none_or(|value| *value == Constant::Int(1)));
        strides.max_by_key(|&stride| (constants.contains_key(stride), parameters.index(stride)))
    };
    parameters
        .iter_non_variadic_params()
        .filter_map(|parameter| innermost(parameter.name().as_str()))
        .collect()
}

fn tuple_length(uses: &[Use]) -> Option<usize> {
    uses.iter()
        .filter_map(|used| {
            if let Use::Item(index) = used {
                Some(index + 1)
            } else {
                None
            }
        })
        .max()
}

/// Whether [`constant`] takes this constexpr for a size of a tile.
pub(crate) fn is_size<'a>(name: &'a str, usage: &Usage<'a>) -> bool {
    constant(name, usage, 1) == Constant::Int(LENGTH)
}

/// A value for a constexpr. `sizes` is how many of the kernel's look like sizes of a tile.
pub(crate) fn constant<'a>(name: &'a str, usage: &Usage<'a>, sizes: usize) -> Constant {
    let uses = usage.of_parameter(name);
    let size = Constant::Int(if sizes == 1 { LENGTH } else { SIDE });
    let is_number = uses
        .iter()
        .any(|used| matches!(used, Use::Value(Kind::Integer) | Use::Trips));
    let compared = uses.iter().find_map(|used| match used {
        Use::Equals(Expr::StringLiteral(text)) => Some(Constant::Text(text.value.to_string())),
        Use::Equals(Expr::BooleanLiteral(_)) => Some(Constant::Bool(false)),
        Use::Equals(Expr::NumberLiteral(number)) if !is_number => number.value.as_int()?.as_i64().map(Constant::Int),
        _ => None,
    });
    let flags = [
        "use", "is", "has", "even", "do", "store", "return", "enable", "causal", "reverse", "with",
    ];
    if let Some(length) = tuple_length(uses) {
        Constant::List(vec![Constant::Int(SIDE); length])
    } else if uses.contains(&Use::Layout) {
        Constant::Python { python: LAYOUT.into() }
    } else if uses.contains(&Use::Function) {
        Constant::None
    } else if uses.contains(&Use::Size) {
        size
    } else if has_word(name, &["activation"]) && !matches!(compared, Some(Constant::Int(_))) {
        // None at all, so that the kernel's own work is what is shown.
        Constant::Text(String::new())
    } else if let Some(compared) = compared {
        compared
    } else if uses.contains(&Use::Type) {
        Constant::Python {
            python: "tl.float32".into(),
        }
    } else if has_word(name, &flags) || (uses.contains(&Use::Condition) && !is_number) {
        Constant::Bool(false)
    } else if has_word(name, &["dtype", "type"]) && !has_word(name, &["min", "max"]) {
        Constant::Python {
            python: "tl.float32".into(),
        }
    } else if has_word(name, &["precision"]) {
        Constant::Text("ieee".into())
    } else if has_word(name, &["group"]) {
        Constant::Int(8)
    } else if has_word(name, &["stages", "stage", "split", "mode", "axis"]) {
        Constant::Int(1)
    } else if uses.contains(&Use::Trips) {
        Constant::Int(4)
    } else if is_real(name) && !is_number {
        Constant::Float(if has_word(name, &["eps", "epsilon"]) { 1e-5 } else { 1.0 })
    } else if uses.contains(&Use::Limit) && !has_word(name, &["block", "tile"]) {
        Constant::Int(RAGGED)
    } else {
        size
    }
}
