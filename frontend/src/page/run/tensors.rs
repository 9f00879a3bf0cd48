//! The user's own tensors: files that were dropped on the page, and the part that each plays in a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_protocol::{Bytes, ErrorKind, Job, JobError, Tensor};
use tilescope_simulate::{EXPECTED_SUFFIX, check_fit};
use tilescope_workers::messages::{Experiment, RunRequest};
use web_sys::{File, HtmlInputElement};

use super::session::{ask, run_host};
use crate::host::Host;
use crate::panes::Pane;
use crate::{App, format};

const ENDINGS: [&str; 3] = [".npy", ".npz", ".safetensors"];
/// A file travels to the workers as text, and is held in several copies.
const MOST_FILE_BYTES: u64 = 64 << 20;

thread_local!(static READER: Host = run_host());

#[derive(Clone)]
pub(super) struct Brought {
    /// Its own name, or else its file's.
    name: String,
    tensor: Arc<Tensor>,
    /// A buffer's name if it is that buffer's contents, with [`EXPECTED_SUFFIX`] if it is its reference, or nothing.
    role: String,
}

pub(crate) fn is_tensor_file(file: &File) -> bool {
    ENDINGS.iter().any(|ending| file.name().ends_with(ending))
}

/// Reads the files, and adds their tensors in the place of any of the same names.
pub(crate) fn bring_tensors(app: App, files: Vec<File>) {
    spawn_local(async move {
        for file in files {
            match read(&file).await {
                Ok(new) => {
                    let mut all = app.runs.tensors.write();
                    all.retain(|old| new.iter().all(|new| new.name != old.name));
                    all.extend(new);
                }
                Err(problem) => app
                    .notices
                    .problem(format!("{} was not opened: {problem}.", file.name())),
            }
        }
        app.document.show(Pane::Run);
    });
}

async fn read(file: &File) -> Result<Vec<Brought>, String> {
    if file.size() > MOST_FILE_BYTES as f64 {
        return Err(format!(
            "it is larger than the limit of {}",
            format::bytes(MOST_FILE_BYTES)
        ));
    }
    let buffer = wasm_bindgen_futures::JsFuture::from(file.array_buffer()).await;
    let bytes = js_sys::Uint8Array::new(&buffer.map_err(|_| "it cannot be read")?).to_vec();
    let tensors: Result<Vec<Tensor>, _> = ask(&READER, RunRequest::ReadTensors(Bytes(bytes))).await;
    let brought = |tensor: Tensor| {
        let name = match tensor.name.as_str() {
            "" => file.name().trim_end_matches(".npy").to_owned(),
            name => name.to_owned(),
        };
        Brought {
            role: name.clone(),
            name,
            tensor: Arc::new(tensor),
        }
    };
    Ok(tensors
        .map_err(|error| error.message)?
        .into_iter()
        .map(brought)
        .collect())
}

/// `job`, with the tensors that have a part in it.
pub(super) fn experiment(mut job: Job, tensors: &[Brought]) -> Result<Experiment, JobError> {
    let mut input_shapes = BTreeMap::new();
    let mut references = Vec::new();
    for Brought { name, tensor, role } in tensors {
        if let Some(spec) = job.launch.buffers.get(role) {
            let refuse =
                |problem| JobError::new(ErrorKind::Launch, format!("`{name}` cannot fill `{role}`: {problem}"));
            check_fit(tensor, spec).map_err(refuse)?;
            job.data.insert(role.clone(), tensor.data.clone());
            input_shapes.insert(role.clone(), tensor.shape.clone());
        } else if role
            .strip_suffix(EXPECTED_SUFFIX)
            .is_some_and(|it| job.launch.buffers.contains_key(it))
        {
            references.push(Tensor {
                name: role.clone(),
                ..Tensor::clone(tensor)
            });
        }
    }
    Ok(Experiment {
        job,
        input_shapes,
        references,
    })
}

/// `buffers` are the names in the launch.
pub(super) fn list(app: App, buffers: Memo<Vec<String>>) -> AnyView {
    let choose_files = move |event| {
        let input = event_target::<HtmlInputElement>(&event);
        let files = input
            .files()
            .map(|files| (0..files.length()).filter_map(|at| files.get(at)).collect());
        bring_tensors(app, files.unwrap_or_default());
        input.set_value("");
    };
    let rows = move || {
        let tensors = app.runs.tensors.get().into_iter().enumerate();
        tensors
            .map(|(position, brought)| row(app, position, brought, &buffers.read()))
            .collect_view()
    };
    view! {
        <div class="row">
            <label class="button quiet">
                "Add tensors"<input type="file" multiple accept=ENDINGS.join(",") class="offscreen" on:change=choose_files />
            </label>
            <span class="muted">"Or drop .npy, .npz or .safetensors files, as inputs or as a reference. Links and drafts do not keep them."</span>
        </div>
        <div id="tensors">{rows}</div>
    }
    .into_any()
}

fn row(app: App, position: usize, brought: Brought, buffers: &[String]) -> AnyView {
    let Brought { name, tensor, role } = brought;
    let inputs = buffers.iter().map(|buffer| (buffer.clone(), format!("fills {buffer}")));
    let references = buffers
        .iter()
        .map(|it| (format!("{it}{EXPECTED_SUFFIX}"), format!("is the reference for {it}")));
    let roles = [(String::new(), "is not used".to_owned())]
        .into_iter()
        .chain(inputs)
        .chain(references);
    let option =
        |(value, text): (String, String)| view! { <option value=value.clone() selected=value == role>{text}</option> };
    let assign = move |event| app.runs.tensors.write()[position].role = event_target_value(&event);
    view! {
        <div class="row">
            <code>{format!("{name} : {:?} {}", tensor.shape, tensor.dtype)}</code>
            <select aria-label=format!("Use of {name}") on:change=assign>{roles.map(option).collect_view()}</select>
            <button class="link" on:click=move |_| drop(app.runs.tensors.write().remove(position))>"Remove"</button>
        </div>
    }
    .into_any()
}
