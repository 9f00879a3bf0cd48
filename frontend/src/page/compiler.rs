//! Compiles the document whenever it changes, and holds the results.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use leptos::prelude::*;
use tilescope_core::{Diagnostic, Kernel, LineIndex, Severity, Span, Target};
use tilescope_document::{DocumentId, Form};
use tilescope_ide::Build;
use tilescope_protocol::link::Language;
use tilescope_workers::messages::{CompileAnswer, CompileRequest};

use crate::document::OpenDocument;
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

    pub(crate) fn build(&self) -> Option<Build<'_>> {
        Some(Build {
            text: &self.request.source.text,
            kernel: self.kernel()?,
            arguments: self.answer.form.as_ref().map_or(&[], |form| &form.fields),
        })
    }

    fn has_syntax_error(&self) -> bool {
        self.diagnostics().iter().any(|found| found.code == "syntax")
    }

    /// Leaves only what can be said of a text that does not parse.
    fn keep_only_syntax_errors(&mut self) {
        self.answer.form = None;
        let compilation = &mut self.answer.compilation;
        let mut errors = std::mem::take(compilation).diagnostics;
        errors.retain(|found| found.code == "syntax");
        compilation.diagnostics = errors;
    }

    pub(crate) fn diagnostics(&self) -> &[Diagnostic] {
        &self.answer.compilation.diagnostics
    }

    pub(crate) fn count(&self, severity: Severity) -> usize {
        self.diagnostics()
            .iter()
            .filter(|diagnostic| diagnostic.severity == severity)
            .count()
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

impl<'a> Places<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self(LineIndex::new(text))
    }

    pub(crate) fn line(&self, span: Span) -> u32 {
        self.0.position(span.start).line
    }

    pub(crate) fn range(&self, span: Span) -> Utf16Range {
        let start = self.0.position(span.start);
        let end = self.0.position(span.end);
        Utf16Range {
            start_line_number: start.line,
            start_column: start.utf16_column,
            end_line_number: end.line,
            end_column: end.utf16_column,
        }
    }
}

/// Who chose a kernel's layouts, buffers and stages.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    Tilescope,
    /// The source is its TritonGPU IR, which is for one target and one number of warps.
    Triton,
    /// The source is Gluon.
    User,
}

impl Author {
    fn of(compiled: &Compiled) -> Self {
        match compiled.request.source.language {
            _ if !compiled.kernel().is_some_and(|kernel| kernel.as_written) => Self::Tilescope,
            Language::Ir => Self::Triton,
            Language::Python => Self::User,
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
    /// Of that answer.
    pub author: Memo<Author>,
    /// Why the last request got no answer.
    pub failure: RwSignal<Option<String>>,
    /// The form of the last text of this document that parsed as Python.
    pub form: RwSignal<Option<Form>>,
    /// Whether the document has changed since the last answer.
    pub busy: Memo<bool>,
    /// Who waits for the next answer.
    waiting: StoredValue<Vec<oneshot::Sender<()>>>,
}

pub(crate) fn compile_host() -> Host {
    Host::new("compile-worker_loader.js", Duration::from_secs(20))
}

impl Compiler {
    pub(crate) fn start(document: OpenDocument) -> Self {
        let request = Memo::new(move |_| request_for(document));
        let answered = RwSignal::new(None::<(DocumentId, CompileRequest)>);
        let good = RwSignal::new(None::<Arc<Compiled>>);
        let compiler = Self {
            request,
            latest: RwSignal::new(None),
            good,
            author: Memo::new(move |_| good.read().as_deref().map_or(Author::Tilescope, Author::of)),
            failure: RwSignal::new(None),
            form: RwSignal::new(None),
            busy: Memo::new(move |_| answered.get() != Some((document.id.get(), request.get()))),
            waiting: StoredValue::default(),
        };
        // There is no debounce: the host keeps only the newest request while the worker is busy.
        let host = compile_host();
        Effect::new(move |id_before| {
            let id = document.id.get();
            if id_before != Some(id) {
                compiler.latest.set(None);
                compiler.good.set(None);
                compiler.form.set(None);
            }
            answered.set(None);
            let request = request.get();
            host.ask(&request.clone(), move |answer| {
                answered.set(Some((id, request.clone())));
                compiler.accept(document, answer.map(|answer| Compiled { request, answer }));
            });
            id
        });
        compiler
    }

    fn accept(self, document: OpenDocument, outcome: Result<Compiled, Failure>) {
        let compiled = match outcome {
            Ok(mut compiled) => {
                self.failure.set(None);
                if compiled.has_syntax_error() && self.shows_another_kernel(document, &compiled) {
                    compiled.keep_only_syntax_errors();
                }
                Some(Arc::new(compiled))
            }
            Err(failure) => {
                self.failure.set(Some(format!(
                    "The compiler {failure}. Your text is intact; an edit tries again."
                )));
                None
            }
        };
        if compiled.as_ref().is_some_and(|compiled| compiled.kernel().is_some()) {
            self.good.set(compiled.clone());
        }
        if let Some(compiled) = &compiled {
            self.take_form(document, compiled);
        }
        self.latest.set(compiled);
        self.waiting.write_value().clear();
    }

    /// When a syntax error is in the very kernel that is shown, the compiler goes on to another. The panes must not.
    /// A kernel that was only renamed leaves the file with as many as it had.
    fn shows_another_kernel(self, document: OpenDocument, compiled: &Compiled) -> bool {
        let (Some(old), Some(new)) = (&*self.form.read_untracked(), &compiled.answer.form) else {
            return false;
        };
        new.kernel != document.stamp.read_untracked().kernel
            && new.outline.names().count() < old.outline.names().count()
    }

    fn take_form(self, document: OpenDocument, compiled: &Compiled) {
        if let Some(form) = &compiled.answer.form {
            document.learn(form.outline.clone(), !compiled.answer.compilation.has_errors());
            self.form.set(Some(form.clone()));
        } else if compiled.request.source.language != Language::Python {
            self.form.set(None);
        }
    }

    /// Waits for the compilation of the document as it stands, or for the reason why there is none.
    pub(crate) async fn settled(self) -> Result<Arc<Compiled>, String> {
        while self.busy.get_untracked() {
            let (sender, dropped) = oneshot::channel();
            self.waiting.write_value().push(sender);
            dropped.await.ok();
        }
        self.latest
            .get_untracked()
            .ok_or_else(|| self.failure.get_untracked().unwrap_or_default())
    }

    /// Whether the panes show an older text, because the present one does not compile.
    pub(crate) fn stale(self) -> bool {
        self.good.read().is_some()
            && self
                .latest
                .read()
                .as_ref()
                .is_none_or(|latest| latest.kernel().is_none())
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

fn request_for(document: OpenDocument) -> CompileRequest {
    let mut options = document.with(|workspace| workspace.compiler_options());
    options.keep_stages = document.lower_pane.get() == Pane::Pipeline;
    options.inspect = true;
    CompileRequest {
        source: document.with(|workspace| workspace.document().source()),
        options,
    }
}
