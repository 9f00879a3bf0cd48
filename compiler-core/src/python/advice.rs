//! Restates the compiler's advice for Python. The passes see only IR, so they word their notes and fixes for that.

use ruff_python_ast::ExprCall;

use super::{span_of, text::Text};
use crate::{Change, Compilation, Diagnostic, Edit, Parameter, Span, prose};

/// The phrases that name an attribute of the IR, and what a Python kernel has in its place.
const PHRASES: [(&str, &str); 2] =
    [("tt.divisibility of", "a divisibility of"), ("tt.num_stages on the loop", "`tl.range(.., num_stages=N)`")];

pub(crate) fn advise(source: &str, compilation: &mut Compilation) {
    let (text, parameters) = (Text::new(source), compilation.kernel.as_ref().map(|kernel| &kernel.parameters[..]));
    for diagnostic in &mut compilation.diagnostics {
        for sentence in diagnostic.notes.iter_mut().chain([&mut diagnostic.message]) {
            for (ir, python) in PHRASES.iter().filter(|(ir, _)| sentence.contains(ir)).collect::<Vec<_>>() {
                *sentence = sentence.replace(ir, python);
            }
        }
        let precision = |title: &str, value| Some((title.to_owned(), set_precision(&text, diagnostic.span, value)?));
        let fixes = match &*diagnostic.code {
            "dot-tf32-precision" => [precision("Use ieee precision", "ieee"), precision("Use tf32x3", "tf32x3")],
            "dot-fma-fallback" if field(diagnostic, "tf32").is_some() => {
                [precision("Allow tf32, which keeps 10 mantissa bits of each input", "tf32"), None]
            }
            "dot-accumulator-type" => [convert_accumulator(&text, diagnostic), None],
            "narrow-access" => [promise_divisibility(source, diagnostic, parameters.unwrap_or_default()), None],
            _ => continue,
        };
        for (title, change) in fixes.into_iter().flatten() {
            *diagnostic = diagnostic.clone().fix(title, change);
        }
    }
}

fn field<'d>(diagnostic: &'d Diagnostic, name: &str) -> Option<&'d str> {
    diagnostic.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn set_precision(text: &Text, span: Span, precision: &str) -> Option<Change> {
    let ExprCall { arguments, .. } = text.call(span, &["dot"])?;
    let setting = format!("input_precision=\"{precision}\"");
    let old = ["allow_tf32", "input_precision"].iter().find_map(|name| arguments.find_keyword(name));
    let edit = match (old, &arguments.args[..]) {
        (Some(old), _) => Edit { span: span_of(old), text: setting },
        (_, [_, _, _, old]) => text.replace(old, format!("\"{precision}\"")),
        (_, given) if given.len() > 4 => return None,
        (_, given) => {
            let end = given.iter().map(span_of).chain(arguments.keywords.iter().map(span_of)).max()?.end;
            // After the brackets that may close the last argument, and before a trailing comma or a comment.
            let rest = &text.of(text.expression(span)?)[(end - span.start) as usize..];
            let closing = rest[..rest.len() - 1].split([',', '#']).next()?.trim_end().len() as u32;
            Edit { span: Span { start: end + closing, end: end + closing }, text: format!(", {setting}") }
        }
    };
    Some(Change::Edits(vec![edit]))
}

/// Converts the accumulator on its way into the dot, and the result on its way out.
fn convert_accumulator(text: &Text, error: &Diagnostic) -> Option<(String, Change)> {
    let ExprCall { arguments, .. } = text.call(error.span, &["dot"])?;
    let dtype = |name| {
        let types = [("f16", "float16"), ("bf16", "bfloat16"), ("f32", "float32"), ("f64", "float64")];
        Some(format!("{}.{}", text.tl(), types.iter().find(|(ir, _)| Some(*ir) == field(error, name))?.1))
    };
    let (wanted, given) = (dtype("required")?, dtype("accumulator")?);
    let accumulator = arguments.find_argument_value("acc", 2).filter(|node| !node.is_none_literal_expr());
    let accumulator = accumulator.map(|node| text.replace(node, format!("{}.to({wanted})", text.operand(node))));
    let stated = arguments.find_keyword("out_dtype").map(|keyword| text.replace(&keyword.value, wanted.clone()));
    let back = Edit { span: Span { start: error.span.end, ..error.span }, text: format!(".to({given})") };
    let edits = accumulator.into_iter().chain(stated).chain([back]).collect();
    Some((format!("Accumulate in {}", field(error, "required")?), Change::Edits(edits)))
}

/// Triton learns an argument's divisibility at the launch, and drops a hint on it. So this is no edit of the source.
fn promise_divisibility(source: &str, remark: &Diagnostic, parameters: &[Parameter]) -> Option<(String, Change)> {
    let named = |name: &str| parameters.iter().find(|parameter| parameter.name.trim_start_matches('%') == name);
    let wanted = field(remark, "if_divisible")?.split(' ').map(|name| promised_as(source, named(name)?));
    let mut wanted: Vec<&str> = wanted.collect::<Option<_>>()?;
    wanted.dedup();
    let mut divisible: Vec<String> = parameters
        .iter()
        .filter_map(|parameter| {
            promised_as(source, parameter).filter(|name| parameter.divisibility >= 16 || wanted.contains(name))
        })
        .map(str::to_owned)
        .collect();
    divisible.dedup();
    let title = format!("Promise that 16 divides {}", prose::list(wanted.iter().map(|name| format!("`{name}`"))));
    Some((title, Change::DivisibleBy16(divisible)))
}

/// The name under which a specialisation promises a parameter of the IR: `n` for `n`, and `strides` for the tuple's
/// item `strides_0`. It has no way to promise a descriptor's `desc_shape0`.
fn promised_as<'s>(source: &'s str, parameter: &Parameter) -> Option<&'s str> {
    let written = source.get(parameter.span.start as usize..parameter.span.end as usize)?;
    let suffix = parameter.name.trim_start_matches('%').strip_prefix(written)?;
    suffix.chars().all(|c| c == '_' || c.is_ascii_digit()).then_some(written)
}
