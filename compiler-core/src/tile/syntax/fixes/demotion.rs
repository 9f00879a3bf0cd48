//! Edits that turn every f64 into f32, and remove the conversions between the two.

use rustc_hash::FxHashMap;

use super::text::Text;
use crate::{Edit, Scalar, Span, diagnostic::remedy::DemotedOp, ir::MathFn};

pub(super) fn demote(text: Text, ops: &[DemotedOp]) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    let mut removals = Vec::new();
    // For each removed conversion, the name that stands in for its result.
    let mut stand_ins = FxHashMap::<Span, &str>::default();
    for op in ops {
        match *op {
            DemotedOp::Conversion { span, input, ref users } => {
                let [(_, result), (_, operand)] = text.names(span)[..] else {
                    return None;
                };
                let stand_in = input
                    .and_then(|input| stand_ins.get(&input).copied())
                    .unwrap_or(operand);
                stand_ins.insert(span, stand_in);
                removals.push(text.removal(span));
                let names = users.iter().flat_map(|&user| text.names(user));
                edits.extend(names.filter(|(_, name)| *name == result).map(|(span, _)| Edit {
                    span,
                    text: stand_in.into(),
                }));
            }
            DemotedOp::Constant { span, value } => {
                let hexadecimal = text.tokens(span).find(|(_, token)| token.starts_with("0x"));
                edits.extend(hexadecimal.map(|(span, _)| Edit {
                    span,
                    text: format!("0x{:08X}", value.to_bits()),
                }));
            }
            DemotedOp::DenseConstant(span) if text.get(span).contains("0x") => return None,
            DemotedOp::DenseConstant(_) => {}
            DemotedOp::Function(span) => {
                if let Some((span, symbol)) = text.tokens(span).find(|(_, token)| token.starts_with("\"__")) {
                    edits.push(Edit {
                        span,
                        text: format!("\"{}\"", single_symbol(symbol.trim_matches('"'))?),
                    });
                }
            }
        }
    }
    edits.extend(text.element_types(text.whole(), "f64").map(|span| Edit {
        span,
        text: "f32".into(),
    }));
    // A removal starts before the edits that it covers, and so takes their place.
    edits.extend(removals);
    tiny_sort::stable::sort_by_key(&mut edits, |edit| edit.span);
    edits.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    Some(edits)
}

/// The f32 twin of a library's f64 function.
fn single_symbol(symbol: &str) -> Option<String> {
    let meaning = |symbol: &str, first| MathFn::from_symbol(symbol, first).filter(|found| found.operands[0] == first);
    let wanted = meaning(symbol, Scalar::F64)?.op;
    let twins = [
        symbol.replace("_f64", "_f32"),
        format!("{symbol}f"),
        format!("{}f", symbol.trim_end_matches('d')),
    ];
    twins
        .into_iter()
        .find(|twin| meaning(twin, Scalar::F32).is_some_and(|found| found.op == wanted))
}
