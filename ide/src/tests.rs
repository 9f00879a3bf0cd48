use std::collections::BTreeMap;
use std::path::Path;

use tilescope_core::{Kernel, Language, LineIndex, Options, compile};
use tilescope_document::Field;

use super::*;

const PYTHON: &str = r#"import triton.language as tl
from .helpers import (halve as half,
                      THIRD)
from pkg import util
from .more import *

@triton.jit
def first(x_ptr, BLOCK: tl.constexpr = 64):
    offsets = tl.arange(0, BLOCK)  # offsets
    tile = tl.load(x_ptr + offsets[:, None] * BLOCK + offsets[None, :]).to(tl.float16)
    tile = tl.dot(tile, tile)
    same = tile
    tl.store(x_ptr + offsets[:, None] * BLOCK + offsets[None, :], same)

def second(offsets, größe="offsets"):
    for row, (a, b) in enumerate(offsets):
        table[row] = half(util.twice(a)) + THIRD + STARRED + MISSING
"#;
const IR: &str = include_str!("../../examples/welcome.ttir");

fn python(text: &str) -> Source<'_> {
    Source {
        text,
        language: Language::Python,
    }
}

const IR_SOURCE: Source = Source {
    text: IR,
    language: Language::Ir,
};

/// The offset of the `|` in `marked`, which is otherwise a piece of `text`.
fn at(text: &str, marked: &str) -> u32 {
    (text.find(&marked.replace('|', "")).unwrap() + marked.find('|').unwrap()) as u32
}

struct Compiled(&'static str, Kernel, Vec<Field>);

impl Compiled {
    fn new(source: Source<'static>) -> Self {
        let mut options = Options::default();
        options.language = source.language;
        options.inspect = true;
        let form = options.python_kernel(source.text);
        let kernel = compile(source.text, &options).kernel.unwrap();
        Self(
            source.text,
            kernel,
            form.as_ref().map(Field::all_of).unwrap_or_default(),
        )
    }

    fn builds(&self) -> [Build<'_>; 1] {
        let Self(text, kernel, arguments) = self;
        [Build {
            text,
            kernel,
            arguments,
        }]
    }

    fn hover(&self, source: Source, marked: &str) -> String {
        let found = hover(source, &self.builds(), at(source.text, marked));
        found.map(|found| found.contents.join("\n")).unwrap_or_default()
    }
}

#[test]
fn a_python_name_has_the_type_of_the_assignment_that_reaches_it() {
    let compiled = Compiled::new(python(PYTHON));
    let says = |marked| compiled.hover(python(PYTHON), marked);
    assert!(says("dot(|tile").contains("tile : tensor<64x64xf16>"));
    assert!(says("|tile = tl.dot").contains("tile : tensor<64x64xf32>"));
    assert!(says("|tile = tl.dot").contains("elements a thread"));
    assert!(says(", |same)").contains("same : tensor<64x64xf32>"));
    assert!(says("load(|x_ptr").contains("x_ptr : !tt.ptr<"));
    assert!(says("load(|x_ptr").contains("with a guess for `x_ptr`"));
    assert!(says("0, BL|OCK").contains("BLOCK = 64\n```\nIts default."));
    assert!(says("tl.|arange").contains("tl.arange(start, end"));
    assert_eq!(says("# |offsets"), "");
    assert_eq!(says("enumerate(|offsets"), "");
}

#[test]
fn hovers_and_hints_outlive_an_edit_that_does_not_compile() {
    let compiled = Compiled::new(python(PYTHON));
    let edited = PYTHON.replace("    tile = tl.load", "    broken = = 🙂\n    tile = tl.load");
    assert!(compiled.hover(python(&edited), ", |same)").contains("xf32>"));
    let [hint] = &dot_hints(&edited, &compiled.builds())[..] else {
        panic!("there is one dot");
    };
    assert_eq!(hint.span.end, at(&edited, "tile, tile)|"));
    assert!(hint.instruction.starts_with("wgmma"));
    assert_eq!(
        dot_hints(&PYTHON.replace("dot(tile", "dot(other"), &compiled.builds()),
        []
    );
}

#[test]
fn ir_has_hovers_definitions_and_completions() {
    let compiled = Compiled::new(IR_SOURCE);
    assert!(compiled.hover(IR_SOURCE, "|%offsets =").contains("contiguity: 1 × 64"));
    assert!(compiled.hover(IR_SOURCE, "tt.d|ot").contains("tt.dot"));
    let defined = |marked| definition(IR_SOURCE, at(IR, marked)).map(|span| span.start);
    assert_eq!(defined("%|x, %y"), Some(at(IR, "|%x = ")));
    assert_eq!(defined("|%scale : f64"), Some(at(IR, "|%scale: f64")));
    let offers = |marked, label: &str| {
        let found = completions(IR_SOURCE, &compiled.builds(), at(IR, marked));
        found.is_some_and(|found| found.items.iter().any(|item| item.label == label))
    };
    assert!(offers("tt.d|ot", "tt.make_range"));
    assert!(offers("%|x, %y", "%offsets"));
    assert!(!offers("One| 64x64", "tt.make_range"));
}

#[test]
fn python_completes_the_language_after_its_dot() {
    let offered = |text: &str| completions(python(text), &[], text.len() as u32);
    let found = offered("x = (tl.make_t").unwrap();
    assert_eq!((found.span.start, found.span.end), (8, 14));
    assert!(found.items.iter().any(|item| item.label == "make_tensor_descriptor"));
    assert!(offered("x = 'a' + gl.").is_some());
    for text in ["# tl.", "x = '''\ntl.", "torch.", "tl"] {
        assert!(offered(text).is_none(), "{text}");
    }
}

#[test]
fn a_python_definition_is_in_its_own_scope() {
    let broken = PYTHON.replace("same = tile", "same = f(tile");
    for text in [PYTHON, &broken] {
        let defined = |marked| definition(python(text), at(text, marked)).map(|span| span.start);
        assert_eq!(defined("dot(|tile"), Some(at(text, "|tile = tl.load")));
        assert_eq!(defined("enumerate(|offsets"), Some(at(text, "second(|offsets")));
        assert_eq!(defined("twice(|a"), Some(at(text, "(|a, b")));
        assert_eq!(defined("[|row]"), Some(at(text, "for |row")));
        assert_eq!(defined("|half("), Some(at(text, "as |half")));
        assert_eq!(defined("|table"), None);
    }
}

#[test]
fn a_definition_is_followed_through_imports() {
    let files = BTreeMap::from([
        ("/r/pkg/__init__.py", "from . import util\n"),
        ("/r/pkg/util.py", "import math\n\ndef twice(x): ...\n"),
        (
            "/r/pkg/a/helpers.py",
            "from ..deep import halve\nif X:\n    THIRD: int = 3\n",
        ),
        ("/r/pkg/deep.py", "@jit\ndef halve(x):\n    halve = 1\n"),
        ("/r/pkg/a/more.py", "from .more import *\nSTARRED = 1\n"),
    ]);
    let read = |path: &Path| files.get(path.to_str()?).map(|text| text.to_string());
    let defined = |marked| {
        let path = Path::new("/r/pkg/a/k.py");
        let found = definition_across_files(python(PYTHON), at(PYTHON, marked), path, &[], &read)?;
        let line = LineIndex::new(&found.text).position(found.span.start).line;
        Some(format!("{}:{line}", found.path.display()))
    };
    assert_eq!(defined("|half(").unwrap(), "/r/pkg/deep.py:2");
    assert_eq!(defined("+ |THIRD").unwrap(), "/r/pkg/a/helpers.py:3");
    assert_eq!(defined("util.|twice").unwrap(), "/r/pkg/util.py:3");
    assert_eq!(defined("(|util").unwrap(), "/r/pkg/util.py:1");
    assert_eq!(defined("|STARRED").unwrap(), "/r/pkg/a/more.py:2");
    assert_eq!(defined(".|helpers").unwrap(), "/r/pkg/a/helpers.py:1");
    assert_eq!(defined("|tl.arange").unwrap(), "/r/pkg/a/k.py:1");
    assert_eq!(defined("|MISSING"), None);
}

#[test]
fn places_count_utf16_units_and_stop_at_ends() {
    let source = python("🙂é=1\r\nx");
    assert_eq!([2, 3, 99].map(|column| source.offset(0, column)), [4, 6, 8]);
    assert_eq!([source.offset(1, 1), source.offset(7, 0)], [11, 11]);
}

#[test]
fn no_place_in_any_prefix_panics() {
    let compiled = Compiled::new(python(PYTHON));
    for end in (0..PYTHON.len()).step_by(29) {
        let text = &PYTHON[..PYTHON.floor_char_boundary(end)];
        for language in [Language::Python, Language::Ir] {
            let source = Source { text, language };
            for offset in (0..end as u32 + 4).rev().take(40) {
                let spans = [
                    hover(source, &compiled.builds(), offset).map(|found| found.span),
                    definition_across_files(source, offset, Path::new("k.py"), &[], &|_| None).map(|found| found.span),
                ];
                for span in spans.into_iter().flatten() {
                    assert!(text.get(span.start as usize..span.end as usize).is_some());
                }
            }
        }
    }
}
