//! The thread that compiles. It checks the newest text of each file, and answers the requests that need the result.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{Notification as _, PublishDiagnostics, ShowMessage};
use lsp_types::request::{
    CodeActionRequest, Completion, ExecuteCommand, HoverRequest, InlayHintRefreshRequest, InlayHintRequest,
    Request as _, ShowDocument,
};
use lsp_types::{
    CodeActionParams, DiagnosticSeverity, ExecuteCommandParams, InlayHintParams, MessageType, Position,
    PublishDiagnosticsParams, Range, TextDocumentPositionParams, Uri,
};
use serde_json::{Value, json};
use tilescope_core::Kernel;
use tilescope_document::Field;
use tilescope_ide::Build;

use super::convert::{self, Ranges};
use super::document::Document;
use super::playground::Playground;
use super::{Args, actions, respond};
use crate::commands::check::{self, Report};
use crate::failure::Failure;
use crate::package;

pub(super) enum Task {
    Check(Document),
    CheckAll,
    Forget(Uri),
    Answer(Request),
}

struct File {
    document: Document,
    /// Whether `report` is of this text, and of the files on disk as they are.
    is_checked: bool,
    report: Report,
    /// By the kernel's name. One that no longer compiles keeps its last.
    builds: BTreeMap<String, KeptBuild>,
}

struct KeptBuild {
    text: Arc<str>,
    kernel: Kernel,
    arguments: Vec<Field>,
}

impl File {
    fn builds(&self) -> Vec<Build<'_>> {
        let builds = self.builds.values().map(|kept| Build {
            text: &kept.text,
            kernel: &kept.kernel,
            arguments: &kept.arguments,
        });
        builds.collect()
    }

    /// Keeps `report`, and gives what the editor is to show of it.
    fn take(&mut self, mut report: Report) -> Vec<lsp_types::Diagnostic> {
        // A syntax error may hide a kernel that is still there.
        if report.diagnostics.iter().all(|found| found.code != "syntax") {
            let is_there = |name: &String| report.kernels.iter().any(|kernel| kernel.name == *name);
            self.builds.retain(|name, _| is_there(name));
        }
        let document = &self.document;
        let ranges = Ranges::new(&document.text);
        let shown = report.diagnostics.iter().filter(|found| convert::is_shown(found));
        let mut shown = Vec::from_iter(shown.map(|found| convert::diagnostic(document, &ranges, found)));
        for kernel in &mut report.kernels {
            if let Some(why) = &kernel.skipped {
                let message = format!("`{}` was not checked: {why}", kernel.name);
                let severity = DiagnosticSeverity::INFORMATION;
                shown.push(convert::plain_diagnostic(ranges.of(kernel.span), severity, message));
            }
            if let Some(built) = kernel.built.take() {
                let kept = KeptBuild {
                    text: document.text.clone(),
                    kernel: built,
                    arguments: kernel.form.as_ref().map(Field::all_of).unwrap_or_default(),
                };
                self.builds.insert(kernel.name.clone(), kept);
            }
        }
        self.report = report;
        shown
    }
}

pub(super) struct Checker<'a> {
    connection: &'a Connection,
    args: &'a Args,
    refreshes_hints: bool,
    opens_addresses: bool,
    /// By their URIs.
    files: BTreeMap<String, File>,
    playground: Playground,
    last_request: i32,
}

impl<'a> Checker<'a> {
    pub(super) fn new(connection: &'a Connection, args: &'a Args, client: &Value) -> Self {
        Self {
            connection,
            args,
            refreshes_hints: client["workspace"]["inlayHint"]["refreshSupport"] == true,
            opens_addresses: client["window"]["showDocument"]["support"] == true,
            files: BTreeMap::new(),
            playground: Playground::new(args.playground.as_deref()),
            last_request: 0,
        }
    }

    /// Takes in all that has come before it checks anything, so that a text which was typed over is never compiled.
    pub(super) fn run(mut self, queue: &Receiver<Task>) {
        let mut requests: Vec<Request> = Vec::new();
        loop {
            let is_idle = self.files.values().all(|file| file.is_checked);
            let first = if is_idle { queue.recv().ok() } else { None };
            if is_idle && first.is_none() {
                return;
            }
            for task in first.into_iter().chain(queue.try_iter()) {
                self.take_in(task, &mut requests);
            }
            for request in requests.drain(..) {
                self.check(uri_in(&request));
                let response = self.answer(request);
                self.send(response);
            }
            if let Some((uri, _)) = self.files.iter().find(|(_, file)| !file.is_checked) {
                self.check(&uri.clone());
            }
        }
    }

    fn take_in(&mut self, task: Task, requests: &mut Vec<Request>) {
        match task {
            Task::Check(document) => {
                let uri = document.uri.to_string();
                for request in requests.extract_if(.., |request| uri_in(request) == uri) {
                    let why = "the text has changed".to_owned();
                    self.send(Response::new_err(request.id, ErrorCode::ContentModified as i32, why));
                }
                let file = File {
                    document,
                    is_checked: false,
                    report: Report::default(),
                    builds: self.files.remove(&uri).map(|file| file.builds).unwrap_or_default(),
                };
                self.files.insert(uri, file);
            }
            Task::CheckAll => {
                package::forget_uses();
                self.files.values_mut().for_each(|file| file.is_checked = false);
            }
            Task::Forget(uri) => {
                self.files.remove(uri.as_str());
                self.publish(PublishDiagnosticsParams::new(uri, Vec::new(), None));
            }
            Task::Answer(request) => requests.push(request),
        }
    }

    fn check(&mut self, uri: &str) {
        let Some(file) = self.files.get_mut(uri).filter(|file| !file.is_checked) else {
            return;
        };
        file.is_checked = true;
        let document = file.document.clone();
        // A fault of the compiler's must not end the session.
        let check = AssertUnwindSafe(|| check::open_file(&document.path, document.source(), &self.args.flags));
        let crashed = |_| {
            Err(Failure::Error(
                "Tilescope crashed on this file; please report it".into(),
            ))
        };
        let shown = match panic::catch_unwind(check).unwrap_or_else(crashed) {
            Ok(report) => file.take(report),
            Err(Failure::Error(why) | Failure::Usage(why)) => {
                vec![convert::plain_diagnostic(
                    Range::default(),
                    DiagnosticSeverity::ERROR,
                    why,
                )]
            }
            Err(Failure::Reported) => Vec::new(),
        };
        let has_dots = file.builds.values().any(|build| !build.kernel.dots.is_empty());
        self.publish(PublishDiagnosticsParams::new(
            document.uri,
            shown,
            Some(document.version),
        ));
        if self.refreshes_hints && has_dots {
            self.ask(InlayHintRefreshRequest::METHOD, Value::Null);
        }
    }

    fn answer(&mut self, request: Request) -> Response {
        if request.method == ExecuteCommand::METHOD {
            return self.execute(request);
        }
        let file = self.files.get(uri_in(&request));
        match request.method.as_str() {
            HoverRequest::METHOD => respond(request, |place: TextDocumentPositionParams| {
                json!(file.and_then(|file| convert::hover(&file.document, &file.builds(), place.position)))
            }),
            Completion::METHOD => respond(request, |place: TextDocumentPositionParams| {
                json!(file.and_then(|file| convert::completions(&file.document, &file.builds(), place.position)))
            }),
            InlayHintRequest::METHOD => respond(request, |asked: InlayHintParams| {
                json!(file.map(|file| convert::inlay_hints(&file.document, &file.builds(), asked.range)))
            }),
            CodeActionRequest::METHOD => respond(request, |asked: CodeActionParams| {
                json!(file.map(|File { document, report, .. }| {
                    actions::code_actions(document, &report.diagnostics, !report.kernels.is_empty(), &asked)
                }))
            }),
            method => {
                let why = format!("there is no method `{method}`");
                Response::new_err(request.id, ErrorCode::MethodNotFound as i32, why)
            }
        }
    }

    /// Opens a kernel in the playground, and answers with the address.
    fn execute(&mut self, request: Request) -> Response {
        let uri = uri_in(&request).to_owned();
        let asked = serde_json::from_value::<ExecuteCommandParams>(request.params).map_err(|error| error.to_string());
        let address = asked.and_then(|asked| {
            if asked.command != actions::OPEN_IN_PLAYGROUND {
                return Err(format!("there is no command `{}`", asked.command));
            }
            let position = asked.arguments.into_iter().nth(1);
            self.address_of(
                &uri,
                position.and_then(|position| serde_json::from_value(position).ok()),
            )
        });
        match address {
            Ok(address) => {
                if self.opens_addresses {
                    self.ask(ShowDocument::METHOD, json!({"uri": address, "external": true}));
                } else {
                    let message = json!({"type": MessageType::INFO, "message": address});
                    self.send(Notification::new(ShowMessage::METHOD.into(), message));
                }
                Response::new_ok(request.id, address)
            }
            Err(why) => Response::new_err(request.id, ErrorCode::RequestFailed as i32, why),
        }
    }

    /// Of the last kernel that starts on or above the line of `position`, or else the first.
    fn address_of(&mut self, uri: &str, position: Option<Position>) -> Result<String, String> {
        let File { document, report, .. } = self.files.get(uri).ok_or("this file is not open")?;
        let line_end = position.map_or(0, |position| document.source().offset(position.line, u32::MAX));
        let above = report.kernels.iter().rfind(|kernel| kernel.span.start <= line_end);
        let kernel = above.or(report.kernels.first()).ok_or("this file has no kernel")?;
        let link = tilescope_project::link_to(&document.text, &kernel.options);
        self.playground.address_of(&link)
    }

    fn publish(&self, diagnostics: PublishDiagnosticsParams) {
        self.send(Notification::new(PublishDiagnostics::METHOD.into(), diagnostics));
    }

    /// The editor's answer is of no use to us.
    fn ask(&mut self, method: &str, parameters: Value) {
        self.last_request += 1;
        self.send(Request::new(self.last_request.into(), method.into(), parameters));
    }

    /// If the editor has gone, the other thread finds that out too.
    fn send(&self, message: impl Into<Message>) {
        self.connection.sender.send(message.into()).ok();
    }
}

/// The file that a request is about.
fn uri_in(request: &Request) -> &str {
    let uri = request.params["textDocument"]["uri"].as_str();
    uri.or(request.params["arguments"][0].as_str()).unwrap_or_default()
}
