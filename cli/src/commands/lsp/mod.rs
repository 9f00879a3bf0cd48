//! `tilescope lsp`: the language server. It says what `check` says, and what the crate `ide` works out.
//!
//! This thread keeps the open files and answers what needs only their text. All else goes to the `checker`, so that a
//! slow kernel never holds up a completion.

mod actions;
mod checker;
mod convert;
mod document;
mod playground;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as _,
};
use lsp_types::request::{Completion, GotoDefinition, Request as _};
use lsp_types::{
    CompletionOptions, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    ExecuteCommandOptions, Location, OneOf, ServerCapabilities, TextDocumentPositionParams, TextDocumentSyncKind,
    TextDocumentSyncOptions,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::checker::{Checker, Task};
use self::document::Document;
use crate::failure::{Failure, Outcome};
use crate::input::Flags;
use crate::{files, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address of a playground to open kernels in [default: the server starts its own]
    #[arg(long, value_name = "URL")]
    playground: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn lsp(args: &Args) -> Outcome {
    let (connection, io_threads) = Connection::stdio();
    let (id, client) = connection.initialize_start().map_err(broken)?;
    let server = json!({"name": "tilescope", "version": env!("CARGO_PKG_VERSION")});
    let answer = json!({"capabilities": capabilities(), "serverInfo": server});
    connection.initialize_finish(id, answer).map_err(broken)?;

    let was_shut_down = thread::scope(|scope| {
        let (tasks, queue) = mpsc::channel();
        let checker = Checker::new(&connection, args, &client["capabilities"]);
        thread::Builder::new()
            .stack_size(super::check::STACK_BYTES)
            .spawn_scoped(scope, move || checker.run(&queue))?;
        let server = Server {
            connection: &connection,
            args,
            tasks,
            open: BTreeMap::new(),
        };
        server.run()
    })?;
    drop(connection);
    io_threads.join()?;
    // The protocol asks for status 1 after an exit with no shutdown.
    Failure::unless(was_shut_down)
}

fn broken(problem: impl std::fmt::Display) -> Failure {
    Failure::Error(format!("the editor broke the protocol: {problem}"))
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec![".".into()]),
            ..CompletionOptions::default()
        }),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: vec![actions::OPEN_IN_PLAYGROUND.into()],
            ..ExecuteCommandOptions::default()
        }),
        ..ServerCapabilities::default()
    }
}

/// Answers `request` with what `answer` makes of its parameters.
fn respond<P: DeserializeOwned>(request: Request, answer: impl FnOnce(P) -> Value) -> Response {
    match serde_json::from_value(request.params) {
        Ok(parameters) => Response::new_ok(request.id, answer(parameters)),
        Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}

struct Server<'a> {
    connection: &'a Connection,
    args: &'a Args,
    tasks: mpsc::Sender<Task>,
    /// By their URIs.
    open: BTreeMap<String, Document>,
}

impl Server<'_> {
    /// Whether the editor asked for the end.
    fn run(mut self) -> Outcome<bool> {
        for message in &self.connection.receiver {
            match message {
                Message::Request(request) if self.connection.handle_shutdown(&request).map_err(broken)? => {
                    return Ok(true);
                }
                Message::Request(request) => self.request(request),
                Message::Notification(notification) => {
                    if let Err(error) = self.notification(notification) {
                        output::say_failure(&broken(error));
                    }
                }
                Message::Response(_) => {}
            }
        }
        Ok(false)
    }

    fn pass_on(&self, task: Task) {
        self.tasks.send(task).expect("the checker outlives its queue");
    }

    fn request(&self, request: Request) {
        let is_of_python = || {
            let uri = request.params["textDocument"]["uri"].as_str().unwrap_or_default();
            self.open.get(uri).is_some_and(Document::is_python)
        };
        let response = match request.method.as_str() {
            GotoDefinition::METHOD => respond(request, |place| json!(self.definition(&place))),
            // Only IR's completions need a build.
            Completion::METHOD if is_of_python() => respond(request, |place: TextDocumentPositionParams| {
                let document = &self.open[place.text_document.uri.as_str()];
                json!(convert::completions(document, &[], place.position))
            }),
            _ => return self.pass_on(Task::Answer(request)),
        };
        self.connection.sender.send(response.into()).ok();
    }

    fn notification(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match method.as_str() {
            DidOpenTextDocument::METHOD => {
                let DidOpenTextDocumentParams { text_document } = serde_json::from_value(params)?;
                self.keep(Document::new(text_document));
            }
            DidChangeTextDocument::METHOD => {
                let mut change: DidChangeTextDocumentParams = serde_json::from_value(params)?;
                let before = self.open.get(change.text_document.uri.as_str());
                if let Some((before, last)) = before.zip(change.content_changes.pop()) {
                    self.keep(before.changed(last.text, change.text_document.version));
                }
            }
            DidCloseTextDocument::METHOD => {
                let DidCloseTextDocumentParams { text_document } = serde_json::from_value(params)?;
                self.open.remove(text_document.uri.as_str());
                self.pass_on(Task::Forget(text_document.uri));
            }
            // Imported modules and the settings are read from disk.
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => self.pass_on(Task::CheckAll),
            _ => {}
        }
        Ok(())
    }

    fn keep(&mut self, document: Document) {
        self.pass_on(Task::Check(document.clone()));
        self.open.insert(document.uri.to_string(), document);
    }

    fn definition(&self, place: &TextDocumentPositionParams) -> Option<Location> {
        let document = self.open.get(place.text_document.uri.as_str())?;
        let read = |path: &Path| match self.open.values().find(|open| open.path == path) {
            Some(open) => Some(open.text.to_string()),
            None => path.is_file().then(|| files::read_text(path).ok())?,
        };
        let found = tilescope_ide::definition_across_files(
            document.source(),
            document.offset(place.position),
            &document.path,
            &self.args.flags.python_path,
            &read,
        )?;
        let uri = if found.path == document.path {
            document.uri.clone()
        } else {
            document::uri_of(&found.path)?
        };
        Some(Location::new(uri, convert::Ranges::new(&found.text).of(found.span)))
    }
}
