//! What a name means: an op, a function of `triton.language`, a constant, or a value with its type and layout.

use tilescope_core::{ArgumentOrigin, LayoutReport, LineIndex, Span, ValueReport};
use tilescope_document::{Entry, Field};

use crate::build::Shift;
use crate::markdown::{code_span, escape, fenced};
use crate::python::library;
use crate::python::scopes::{Binding, Scopes};
use crate::source::Word;
use crate::{Build, Source, ir};

/// How many assignments such as `b = a` are followed.
const MAX_ALIASES: usize = 16;
/// How many types are shown of a name in a helper or an unrolled loop.
const MAX_TYPES: usize = 4;

#[derive(Debug)]
pub struct Hover {
    pub span: Span,
    /// Paragraphs of Markdown.
    pub contents: Vec<String>,
}

pub fn hover(source: Source, builds: &[Build], offset: u32) -> Option<Hover> {
    let word = source.word_at(offset)?;
    let contents = if !source.is_python() {
        op(word).or_else(|| builds.iter().find_map(|build| ir_value(source, build, word)))
    } else if let Some(owner) = source.owner_before(word.span.start) {
        library_function(owner, word)
    } else {
        python_name(source, builds, word)
    };
    Some(Hover {
        span: word.span,
        contents: contents?,
    })
}

fn op(word: Word) -> Option<Vec<String>> {
    let (name, summary) = tilescope_core::op_summaries().find(|&(name, _)| name == word.text)?;
    Some(vec![fenced("text", name), escape(summary)])
}

fn library_function(owner: Word, word: Word) -> Option<Vec<String>> {
    let mut members = library::members(owner.text).into_iter();
    let (name, parameters) = members.find(|&(name, _)| name == word.text)?;
    Some(vec![fenced(
        "python",
        &format!("{}.{name}({})", owner.text, parameters?),
    )])
}

fn ir_value(source: Source, build: &Build, word: Word) -> Option<Vec<String>> {
    let shift = Shift::between(build.text, source.text);
    let line_end = source.line_at(word.span.start).span.end;
    let values = build.kernel.values.iter();
    let named = values.filter(|value| word.text.starts_with('%') && ir::bare(&value.name) == ir::bare(word.text));
    let placed = named.filter_map(|value| Some((shift.apply(value.span)?.start, value)));
    // A name may be defined again in another region: the nearest definition above is the one meant.
    let (_, value) = placed.min_by_key(|&(start, _)| (start > line_end, start.abs_diff(line_end)))?;
    Some(vec![heading(word, value), facts(value)])
}

fn python_name(source: Source, builds: &[Build], word: Word) -> Option<Vec<String>> {
    let scopes = Scopes::new(source.text);
    let shifts = Vec::from_iter(builds.iter().map(|build| Shift::between(build.text, source.text)));
    let describe = |binding: &Binding| {
        let mut builds = builds.iter().zip(&shifts);
        builds.find_map(|(build, shift)| python_value(build, shift, binding, word).or_else(|| constant(build, binding)))
    };
    let mut sought = word;
    for _ in 0..MAX_ALIASES {
        let bindings = scopes.bindings_of(sought);
        let (nearest, others) = bindings.split_first()?;
        if let Some(contents) = describe(nearest) {
            return Some(contents);
        }
        let Some(other) = nearest.alias_of else {
            // The nearest is in a branch that was not taken, or made no new value.
            let (binding, mut contents) = others.iter().find_map(|binding| Some((binding, describe(binding)?)))?;
            let line = LineIndex::new(source.text).position(binding.name.span.start).line;
            contents.push(format!("This is its value as of line {line}."));
            return Some(contents);
        };
        sought = other;
    }
    None
}

fn python_value(build: &Build, shift: &Shift, binding: &Binding, word: Word) -> Option<Vec<String>> {
    let mut values: Vec<&ValueReport> = Vec::new();
    for value in &build.kernel.values {
        let is_bound_here = shift.apply(value.span) == Some(binding.name.span);
        if is_bound_here && values.len() < MAX_TYPES && values.iter().all(|known| known.ty != value.ty) {
            values.push(value);
        }
    }
    let described = values.iter().flat_map(|value| [heading(word, value), facts(value)]);
    (!values.is_empty()).then(|| described.chain([provenance(build)]).collect())
}

/// A parameter that is fixed at compile time.
fn constant(build: &Build, binding: &Binding) -> Option<Vec<String>> {
    binding
        .parameter_of
        .filter(|&function| function == build.kernel.entry)?;
    let is_it = |field: &&Field| field.name == binding.name.text && matches!(field.entry, Entry::Constant(_));
    let field = build.arguments.iter().find(is_it)?;
    let origin = match field.origin {
        ArgumentOrigin::Given => "As it was set.",
        ArgumentOrigin::Annotation => "From its annotation.",
        ArgumentOrigin::Autotune => "From an autotune config.",
        ArgumentOrigin::Launch => "From a launch.",
        ArgumentOrigin::Default => "Its default.",
        ArgumentOrigin::Heuristic => "From a heuristic.",
        ArgumentOrigin::Guess => "A guess.",
        _ => "",
    };
    let assignment = format!("{} = {}", field.name, field.entry);
    Some(vec![fenced("python", &assignment), origin.to_owned()])
}

/// Whose figures these are, and which guesses they rest on.
fn provenance(build: &Build) -> String {
    let kernel = build.kernel;
    let guessed = build.arguments.iter();
    let guessed = guessed.filter(|field| field.origin == ArgumentOrigin::Guess);
    let guessed = Vec::from_iter(guessed.map(|field| code_span(&field.name)));
    let guesses = match guessed.len() {
        0 => String::new(),
        1..=4 => format!(", with a guess for {}", guessed.join(", ")),
        count => format!(", with guesses for {count} arguments"),
    };
    let name = code_span(&kernel.entry);
    let target = escape(kernel.target.name());
    format!("In Tilescope's build of {name} for {target}{guesses}.")
}

fn heading(word: Word, value: &ValueReport) -> String {
    fenced("ir", &format!("{} : {}", word.text, value.ty))
}

fn facts(value: &ValueReport) -> String {
    let fact = |name: &str, each_axis: &[u32]| {
        let each_axis = Vec::from_iter(each_axis.iter().map(u32::to_string));
        format!("- {name}: {}", each_axis.join(" × "))
    };
    let mut lines = vec![
        fact("contiguity", &value.contiguity),
        fact("divisibility", &value.divisibility),
        fact("constancy", &value.constancy),
    ];
    lines.extend(value.layouts.iter().map(layout_fact));
    lines.join("\n")
}

fn layout_fact(layout: &LayoutReport) -> String {
    // Each basis that is not zero doubles the number of different elements, lanes or warps.
    let distinct = |bases: &[u32], noun: &str| match bases.iter().filter(|&&basis| basis != 0).count() {
        0 => format!("1 {noun}"),
        bits => format!("{} {noun}s", 1_u64 << bits),
    };
    // Registers with the bases 1, 2 and 4 hold runs of 8 neighbours.
    let run_bits = (0..).take_while(|bit| layout.registers.contains(&(1 << bit))).count();
    format!(
        "- layout: {} a thread, in runs of {}, over {} and {}",
        distinct(&layout.registers, "element"),
        1_u64 << run_bits,
        distinct(&layout.lanes, "lane"),
        distinct(&layout.warps, "warp"),
    )
}
