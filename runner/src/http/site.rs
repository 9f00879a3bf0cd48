//! The playground's files. They hold nothing secret, so they need no token.

use std::io;
use std::path::PathBuf;

use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use rust_embed::Embed;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::services::ServeDir;
use tower_http::set_header::SetResponseHeaderLayer;

/// What `scripts/web build` had left when this crate was built, if anything.
#[derive(Embed)]
#[folder = "../dist"]
#[allow_missing = true]
struct Embedded;

pub(super) fn router(folder: Option<PathBuf>) -> io::Result<Router> {
    let router = match folder {
        Some(folder) if !folder.join("index.html").is_file() => {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("{} has no index.html", folder.display()),
            ));
        }
        Some(folder) => Router::new().fallback_service(ServeDir::new(folder)),
        None => Router::new().fallback_service(get(embedded)),
    };
    let set = |name: HeaderName, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    Ok(router
        // A static host serves the page's own file, which says `false`.
        .route("/served-by-runner.json", get(async || Json(true)))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        // A stale page must not meet a newer worker script.
        .layer(set(header::CACHE_CONTROL, "no-cache"))
        // The page holds the token, so no other page may frame it and steer a click onto Run.
        .layer(set(header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"))
        .layer(set(header::X_CONTENT_TYPE_OPTIONS, "nosniff")))
}

async fn embedded(uri: Uri) -> Response {
    let path = match uri.path().trim_start_matches('/') {
        "" => "index.html",
        path => path,
    };
    match Embedded::get(path) {
        Some(file) => ([(header::CONTENT_TYPE, file.metadata.mimetype().to_owned())], file.data).into_response(),
        None if path == "index.html" => {
            let advice = "This tilescope was built without the playground, and serves only the runner's API.\n\
                          Use scripts/serve, or name a built site with --site.\n";
            (StatusCode::NOT_FOUND, advice).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
