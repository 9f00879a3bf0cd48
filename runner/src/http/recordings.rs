//! The routes that give the page a folder of recordings. They were read when the daemon started.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tilescope_protocol::{ApiError, RecordedCase, RecordedKernel};

use super::refuse;
use crate::Recording;

/// The recorded kernels, by share of GPU time.
#[utoipa::path(get, path = "/api/v1/recordings", responses(
    (status = 200, description = "The kernels", body = Vec<RecordedKernel>),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
))]
pub(super) async fn list(State(recordings): State<Arc<[Recording]>>) -> Json<Vec<RecordedKernel>> {
    Json(recordings.iter().map(|recording| recording.row.clone()).collect())
}

/// One recorded kernel's source, launch and build by Triton.
#[utoipa::path(get, path = "/api/v1/recordings/{number}", params(("number" = u32, Path)), responses(
    (status = 200, description = "The kernel", body = RecordedCase),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
    (status = 404, description = "There is no such recording", body = ApiError),
))]
pub(super) async fn case(
    State(recordings): State<Arc<[Recording]>>,
    number: Result<Path<usize>, PathRejection>,
) -> Response {
    match number.ok().and_then(|Path(number)| recordings.get(number)) {
        Some(recording) => Json(&recording.case).into_response(),
        None => refuse(StatusCode::NOT_FOUND, "there is no such recording"),
    }
}
