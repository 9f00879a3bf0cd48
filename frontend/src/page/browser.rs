//! The few browser services that the page uses.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, HtmlAnchorElement, Storage, Url};

use leptos::prelude::{document, window};

/// A plain JavaScript value with the same JSON.
pub(crate) fn to_js(value: &impl Serialize) -> JsValue {
    js_sys::JSON::parse(&serde_json::to_string(value).unwrap_throw()).unwrap_throw()
}

/// The browser's local storage, which a user may have turned off.
fn storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

pub(crate) fn load<T: DeserializeOwned>(key: &str) -> Option<T> {
    serde_json::from_str(&storage()?.get_item(key).ok()??).ok()
}

/// Whether the value was stored. Storage may be full or turned off.
pub(crate) fn store(key: &str, value: &impl Serialize) -> bool {
    storage().is_some_and(|storage| {
        storage
            .set_item(key, &serde_json::to_string(value).unwrap_throw())
            .is_ok()
    })
}

/// Local storage, for drafts.
pub(crate) struct DraftStorage;

impl tilescope_document::Storage for DraftStorage {
    fn get(&self, key: &str) -> Option<String> {
        storage()?.get_item(key).ok()?
    }

    fn set(&self, key: &str, value: &str) -> bool {
        storage().is_some_and(|storage| storage.set_item(key, value).is_ok())
    }

    fn remove(&self, key: &str) {
        if let Some(storage) = storage() {
            storage.remove_item(key).ok();
        }
    }

    fn keys(&self) -> Vec<String> {
        let Some(storage) = storage() else { return Vec::new() };
        (0..storage.length().unwrap_or(0))
            .filter_map(|index| storage.key(index).ok()?)
            .collect()
    }

    fn now(&self) -> f64 {
        js_sys::Date::now()
    }

    fn new_id(&self) -> String {
        format!("{:x}", (js_sys::Math::random() * 2f64.powi(52)) as u64)
    }
}

/// The page's address without its fragment.
pub(crate) fn page_url() -> String {
    let href = window().location().href().unwrap_throw();
    href.split('#').next().unwrap_or_default().to_owned()
}

/// Whether the text reached the clipboard. Only secure pages have one.
pub(crate) async fn copy(text: &str) -> bool {
    window().is_secure_context()
        && wasm_bindgen_futures::JsFuture::from(window().navigator().clipboard().write_text(text))
            .await
            .is_ok()
}

pub(crate) fn download(file_name: &str, text: &str) {
    let blob = Blob::new_with_str_sequence(&js_sys::Array::of1(&text.into())).unwrap_throw();
    let url = Url::create_object_url_with_blob(&blob).unwrap_throw();
    let anchor: HtmlAnchorElement = document().create_element("a").unwrap_throw().unchecked_into();
    anchor.set_href(&url);
    anchor.set_download(file_name);
    anchor.click();
    Url::revoke_object_url(&url).ok();
}
