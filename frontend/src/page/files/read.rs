//! From the browser's handles on files to their texts. Nothing leaves the browser.

use std::collections::BTreeSet;

use js_sys::{Array, Promise, Reflect, Uint8Array};
use tilescope_project::Folder;
use tilescope_protocol::link;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

use crate::format;

/// The largest source that is opened: half of what a link may hold, which leaves room for JSON's escapes.
const MAX_SOURCE_BYTES: u64 = link::MAX_BYTES as u64 / 2;
/// Of all the files that are read together, and so of a notebook or a trace.
const MAX_FOLDER_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 100_000;

pub(super) struct Chosen {
    /// From the folder that was chosen, with its name; or a file's name alone.
    pub path: String,
    pub file: File,
}

pub(super) fn chosen(files: Option<FileList>) -> Vec<Chosen> {
    let files = files
        .iter()
        .flat_map(|files| (0..files.length()).filter_map(|index| files.get(index)));
    let with_path = |file: File| {
        let path = Reflect::get(&file, &"webkitRelativePath".into()).ok();
        let path = path.and_then(|path| path.as_string()).filter(|path| !path.is_empty());
        Chosen {
            path: path.unwrap_or_else(|| file.name()),
            file,
        }
    };
    files.map(with_path).collect()
}

/// `data` is emptied when its event ends, so this takes what it needs before it returns.
pub(super) fn dropped(data: &DataTransfer) -> impl Future<Output = Result<Vec<Chosen>, String>> + use<> {
    let items = data.items();
    let entries = (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?);
    let entries = Vec::from_iter(entries);
    let files = chosen(data.files());
    async move {
        if entries.iter().any(FileSystemEntry::is_directory) {
            walk(entries).await
        } else {
            Ok(files)
        }
    }
}

async fn walk(mut pending: Vec<FileSystemEntry>) -> Result<Vec<Chosen>, String> {
    let mut found = Vec::new();
    while let Some(entry) = pending.pop() {
        let path = entry.full_path().trim_start_matches('/').to_owned();
        if is_hidden(&path) {
            continue;
        }
        if found.len() + pending.len() > MAX_FILES {
            return Err(too_many_files());
        }
        if entry.is_directory() {
            let entries = entries_of(entry.unchecked_ref()).await;
            pending.extend(entries.map_err(|_| format!("{path} cannot be read"))?);
        } else if let Ok(file) = file_of(entry.unchecked_ref()).await {
            found.push(Chosen { path, file });
        }
    }
    Ok(found)
}

async fn entries_of(folder: &FileSystemDirectoryEntry) -> Result<Vec<FileSystemEntry>, JsValue> {
    let reader = folder.create_reader();
    let mut entries = Vec::new();
    // They come in batches, and last an empty one.
    loop {
        let batch = Promise::new(&mut |resolve, reject| {
            if let Err(error) = reader.read_entries_with_callback_and_callback(&resolve, &reject) {
                reject.call1(&JsValue::NULL, &error).ok();
            }
        });
        let batch: Array = JsFuture::from(batch).await?.unchecked_into();
        if batch.length() == 0 {
            return Ok(entries);
        }
        entries.extend(batch.iter().map(JsCast::unchecked_into::<FileSystemEntry>));
    }
}

async fn file_of(entry: &FileSystemFileEntry) -> Result<File, JsValue> {
    let file = Promise::new(&mut |resolve, reject| entry.file_with_callback_and_callback(&resolve, &reject));
    Ok(JsFuture::from(file).await?.unchecked_into())
}

/// The folder that was chosen may itself be hidden, as `.triton` is.
fn is_hidden(path: &str) -> bool {
    path.contains("/.")
}

fn too_many_files() -> String {
    format!("it has more than {MAX_FILES} files; choose a folder within it")
}

/// The texts of the files that may be needed.
pub(super) struct Found {
    pub folder: Folder,
    /// For each file that could not be read, its path and why.
    pub problems: Vec<String>,
}

pub(super) async fn folder(chosen: &[Chosen]) -> Result<Found, String> {
    let visible = Vec::from_iter(chosen.iter().filter(|each| !is_hidden(&each.path)));
    if visible.len() > MAX_FILES {
        return Err(too_many_files());
    }
    let paths = BTreeSet::from_iter(visible.iter().map(|each| each.path.as_str()));
    let is_needed = |each: &&Chosen| Folder::needs(&each.path, |path| paths.contains(path));
    let needed = Vec::from_iter(visible.iter().copied().filter(is_needed));
    if needed.iter().map(|each| each.file.size()).sum::<f64>() > MAX_FOLDER_BYTES as f64 {
        return Err(format!(
            "it holds more than {} of sources",
            format::bytes(MAX_FOLDER_BYTES)
        ));
    }
    let mut found = Found {
        folder: Folder::default(),
        problems: Vec::new(),
    };
    for each in needed {
        let added = bytes(each)
            .await
            .and_then(|bytes| Ok(found.folder.add(&each.path, bytes)?));
        if let Err(problem) = added {
            found.problems.push(format!("{}: {problem}", each.path));
        }
    }
    Ok(found)
}

pub(super) async fn bytes(Chosen { path, file }: &Chosen) -> Result<Vec<u8>, String> {
    if !Folder::is_container(path) && file.size() > MAX_SOURCE_BYTES as f64 {
        return Err(format!(
            "it is larger than the limit of {}",
            format::bytes(MAX_SOURCE_BYTES)
        ));
    }
    let buffer = JsFuture::from(file.array_buffer()).await;
    Ok(Uint8Array::new(&buffer.map_err(|_| "it cannot be read")?).to_vec())
}
