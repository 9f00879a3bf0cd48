//! Compiles the document whenever it changes, and holds the results.

use std::sync::Arc;
use std::time::Duration;

use leptos::prelude::*;
use tilescope_core::{Diagnostic, Kernel, LineIndex, Options, Severity, Span, Target};
use tilescope_frontend::messages::{CompileAnswer, CompileRequest, Source};
use tilescope_protocol::Launch;

use crate::document::Document;
use crate::editor::Utf16Range;
use crate::host::{Failure, Host};
use crate::panes::Pane;

/// A compilation, with the request that its spans refer to.
pub(crate) struct Compiled {
    pub request: CompileRequest,
    pub answer: CompileAnswer,
}

impl Compiled {
    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        self.answer.compilation.kernel.as_ref()
    }

    pub(crate) fn diagnostics(&self) -> &[Diagnostic] {
        &self.answer.compilation.diagnostics
    }

    pub(crate) fn count(&self, severity: Severity) -> usize {
        self.diagnostics().iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub(crate) fn lines(&self) -> LineIndex<'_> {
        LineIndex::new(&self.request.source.text)
    }

    pub(crate) fn places(&self) -> Places<'_> {
        Places(self.lines())
    }
}

/// Turns a compilation's spans into the editor's positions.
pub(crate) struct Places<'a>(LineIndex<'a>);

impl Places<'_> {
    pub(crate) fn line(&self, span: Span) -> u32 {
        self.0.position(span.start).line
    }

    pub(crate) fn range(&self, span: Span) -> Utf16Range {
        let (start, end) = (self.0.position(span.start), self.0.position(span.end));
        Utf16Range {
            start_line_number: start.line,
            start_column: start.utf16_column,
            end_line_number: end.line,
            end_column: end.utf16_column,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Compiler {
    /// What the document asks for now.
    pub request: Memo<CompileRequest>,
    /// The last answer, with or without errors.
    pub latest: RwSignal<Option<Arc<Compiled>>>,
    /// The last answer for this kernel that had no errors.
    pub good: RwSignal<Option<Arc<Compiled>>>,
    /// Why the last request got no answer.
    pub failure: RwSignal<Option<String>>,
    pub busy: RwSignal<bool>,
}

pub(crate) fn compile_host() -> Host {
    Host::new("compile-worker_loader.js", Duration::from_secs(20))
}

impl Compiler {
    pub(crate) fn start(document: Document) -> Self {
        let compiler = Self {
            request: Memo::new(move |_| request_for(document)),
            latest: RwSignal::new(None),
            good: RwSignal::new(None),
            failure: RwSignal::new(None),
            busy: RwSignal::new(true),
        };
        // There is no debounce: the host keeps only the newest request while the worker is busy.
        let host = compile_host();
        Effect::new(move || {
            document.generation.track();
            let request = compiler.request.get();
            compiler.busy.set(true);
            host.ask(&request.clone(), move |answer| {
                compiler.accept(answer.map(|answer| Compiled { request, answer }))
            });
        });
        Effect::new(move || {
            document.generation.track();
            compiler.latest.set(None);
            compiler.good.set(None);
        });
        compiler
    }

    fn accept(self, outcome: Result<Compiled, Failure>) {
        let compiled = match outcome {
            Ok(compiled) => {
                self.failure.set(None);
                Some(Arc::new(compiled))
            }
            Err(failure) => {
                self.failure.set(Some(format!("The compiler {failure}. Your text is intact; an edit tries again.")));
                None
            }
        };
        if compiled.as_ref().is_some_and(|compiled| compiled.kernel().is_some()) {
            self.good.set(compiled.clone());
        }
        self.latest.set(compiled);
        self.busy.set(false);
    }

    /// Whether the panes show an older text, because the present one does not compile.
    pub(crate) fn stale(self) -> bool {
        self.good.read().is_some() && self.latest.read().as_ref().is_none_or(|latest| latest.kernel().is_none())
    }

    /// Whether `compiled` is of the text now in the editor, so that its spans hold.
    pub(crate) fn is_current(self, compiled: &Compiled) -> bool {
        self.request.read_untracked().source.text == compiled.request.source.text
    }

    /// The target that was chosen, or else the one that the compiler settled on.
    pub(crate) fn target(self) -> Target {
        let settled = || Some(self.good.read().as_ref()?.kernel()?.target);
        self.request.read().options.target.or_else(settled).unwrap_or_default()
    }
}

fn request_for(document: Document) -> CompileRequest {
    let chosen = document.options.get();
    // As on the command line, a control overrides the launch, which overrides the module's attributes.
    let launch = document.launch.with(|text| Launch::parse(text.as_ref()?).ok());
    let mut options = Options::default();
    options.target = chosen.target.and_then(|name| name.parse().ok());
    options.num_warps = chosen.num_warps.or(launch.as_ref().and_then(|launch| launch.num_warps));
    options.num_stages = chosen.num_stages.or(launch.as_ref().and_then(|launch| launch.num_stages));
    options.matrix_instr_size = chosen.matrix_instr_size.unwrap_or(0);
    options.keep_stages = document.lower_pane.get() == Pane::Pipeline;
    options.inspect = true;
    let source = Source {
        language: document.language.get(),
        text: document.source.get(),
        specialization: document.specialization.get(),
    };
    CompileRequest { source, options }
}
