//! The editor of the kernel's launch, which shows a proposed one until the user types in it.

use leptos::prelude::*;
use tilescope_document::Action;
use tilescope_protocol::{JobError, Launch, Proposal};
use tilescope_workers::messages::RunRequest;

use super::session::{run_host, worker_error};
use super::tensors;
use crate::App;
use crate::host::{Failure, Host};
use crate::widgets::prose;

thread_local!(static PROPOSER: Host = run_host());

pub(super) fn editor(app: App) -> AnyView {
    let own = Memo::new(move |_| app.document.settings.read().launch.clone());
    let is_own = Memo::new(move |_| own.read().is_some());
    let proposal = follow_proposal(app, is_own);
    let text = Memo::new(move |_| match (own.get(), &*proposal.read()) {
        (Some(own), _) => own,
        (None, Some(Ok(proposal))) => proposal.launch.to_json(),
        (None, _) => String::new(),
    });
    let buffers = Memo::new(move |_| {
        Launch::parse(&text.read())
            .map(|it| it.buffers.into_keys().collect())
            .unwrap_or_default()
    });
    let placeholder = move || match &*proposal.read() {
        _ if is_own.get() => String::new(),
        Some(Err(error)) => format!("No launch can be proposed: {}", error.message),
        _ => "Proposing a launch…".to_owned(),
    };
    let problem = move || Launch::parse(own.read().as_ref()?).err().map(|error| error.to_string());
    view! {
        <div class="row">
            <h3 class="heading">"Launch"</h3>
            <span class="badge" hidden=is_own>"proposed"</span>
            <button class="link push" hidden=move || !is_own.get() on:click=move |_| app.document.apply(Action::ProposeLaunch)>
                "Propose a launch"
            </button>
        </div>
        <textarea
            class="mono"
            aria-label="Launch"
            spellcheck="false"
            data-document
            placeholder=placeholder
            rows=move || text.read().lines().count().clamp(4, 16) + 1
            prop:value=text
            on:input=move |event| app.document.apply(Action::TypeLaunch(event_target_value(&event)))
        />
        <p class="error-text" role="status" id="launch-problem">{problem}</p>
        {move || proposal.get().and_then(Result::ok).map(grounds)}
        {tensors::list(app, buffers)}
    }
    .into_any()
}

/// The proposal for the open kernel, while it has no launch of its own.
fn follow_proposal(app: App, is_own: Memo<bool>) -> RwSignal<Option<Result<Proposal, JobError>>> {
    let proposal = RwSignal::new(None);
    let kernel = Memo::new(move |_| (app.document.id.get(), app.document.stamp.read().kernel.clone()));
    Effect::new(move |before| {
        // An edit leaves the last proposal on show until the next arrives. Another kernel does not.
        if is_own.get() || before != Some(kernel.get()) {
            proposal.set(None);
        }
        if is_own.get() {
            PROPOSER.with(Host::cancel);
        } else {
            let accept = move |answer: Result<_, Failure>| {
                proposal.set(Some(answer.unwrap_or_else(|failure| Err(worker_error(failure)))));
            };
            PROPOSER.with(|host| host.ask(&RunRequest::Propose(Box::new(app.compiler.request.get())), accept));
        }
        kernel.get()
    });
    on_cleanup(|| PROPOSER.with(Host::cancel));
    proposal
}

/// What a proposal rests on.
fn grounds(proposal: Proposal) -> AnyView {
    let doubt = |doubt: &String| view! { <p><span class="badge warning">"guessed"</span>" "{prose(doubt)}</p> };
    view! {
        <div id="proposal">
            {proposal.doubts.iter().map(doubt).collect_view()}
            <p class="muted">{prose(&proposal.notes.join(" "))}</p>
        </div>
    }
    .into_any()
}
