//! The API's routes, and the OpenAPI document that is derived from them.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use tilescope_protocol::{ApiError, Health, Job, JobStatus, RunnerInfo};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoParams, OpenApi};

use super::guard::{self, Guard};
use super::{body, recordings, refuse};
use crate::Recording;
use crate::queue::{Queue, Record, Refusal};

const MAX_WAIT_SECONDS: u64 = 60;
/// A place in the queue opens whenever a job starts, and most jobs take about this long.
const RETRY_AFTER_SECONDS: &str = "1";

#[derive(OpenApi)]
#[openapi(
    info(title = "Tilescope runner", description = "Runs and times GPU kernels."),
    paths(health, runner, submit, status, cancel, recordings::list, recordings::case, metrics),
    security(("token" = []))
)]
struct Document;

pub(super) fn router(queue: Arc<Queue>, guard: Arc<Guard>, idle_time: Duration, recorded: Vec<Recording>) -> Router {
    let recorded: Arc<[Recording]> = recorded.into();
    // `body::receive` keeps the limit.
    let submit = post(move |queue, request| submit(queue, request, idle_time)).layer(DefaultBodyLimit::disable());
    Router::new()
        .route("/api/v1/runner", get(runner))
        .route("/api/v1/jobs", submit)
        .route("/api/v1/jobs/{id}", get(status).delete(cancel))
        .route("/api/v1/recordings", get(recordings::list).with_state(recorded.clone()))
        .route(
            "/api/v1/recordings/{number}",
            get(recordings::case).with_state(recorded),
        )
        .route("/metrics", get(metrics))
        .route_layer(middleware::from_fn_with_state(guard, guard::check_token))
        .route("/api/v1/health", get(health))
        .route("/api/v1/openapi.json", get(document))
        .route(
            "/api/{*rest}",
            any(async || refuse(StatusCode::NOT_FOUND, "the API has no such route")),
        )
        .with_state(queue)
}

async fn document() -> Json<utoipa::openapi::OpenApi> {
    let mut document = Document::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", token);
    Json(document)
}

/// Whether the runner takes jobs.
#[utoipa::path(get, path = "/api/v1/health", security(()), responses(
    (status = 200, description = "It does", body = Health),
    (status = 503, description = "It is shutting down", body = ApiError),
))]
async fn health(State(queue): State<Arc<Queue>>) -> Response {
    if queue.is_closing() {
        Refusal::Closing.into_response()
    } else {
        Json(Health { status: "ok".into() }).into_response()
    }
}

/// The runner's devices and limits.
#[utoipa::path(get, path = "/api/v1/runner", responses(
    (status = 200, description = "The runner", body = RunnerInfo),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
))]
async fn runner(State(queue): State<Arc<Queue>>) -> Json<RunnerInfo> {
    Json(queue.info.clone())
}

/// Queues a job.
#[utoipa::path(post, path = "/api/v1/jobs", request_body = Job, responses(
    (status = 202, description = "It is queued", body = JobStatus),
    (status = 400, description = "The body is not JSON", body = ApiError),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
    (status = 408, description = "The body stopped coming", body = ApiError),
    (status = 413, description = "The body is past its limit", body = ApiError),
    (status = 415, description = "The body is not said to be JSON", body = ApiError),
    (status = 422, description = "It is not a job, is past a limit, or suits no device", body = ApiError),
    (status = 429, description = "The queue is full, of jobs or of bytes", body = ApiError,
        headers(("Retry-After" = u32, description = "Seconds to wait"))),
    (status = 503, description = "The runner is shutting down", body = ApiError),
))]
async fn submit(State(queue): State<Arc<Queue>>, request: Request, idle_time: Duration) -> Response {
    let (head, body) = request.into_parts();
    let (bytes, room) = match body::receive(body, &queue, idle_time).await {
        Ok(received) => received,
        Err(refusal) => return *refusal,
    };
    match Json::<Job>::from_request(Request::from_parts(head, bytes.into()), &()).await {
        Ok(Json(job)) => queue
            .submit(job, room)
            .map(|record| (StatusCode::ACCEPTED, Json(record.status())))
            .into_response(),
        Err(error) => refuse(error.status(), error.body_text()),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Seconds to hold the request, 60 at most, until the job's state is one that has not yet been reported.
    wait: Option<u64>,
}

/// A job's state, and in the end its result.
#[utoipa::path(get, path = "/api/v1/jobs/{id}", params(("id" = String, Path), Wait), responses(
    (status = 200, description = "The job", body = JobStatus),
    (status = 400, description = "`wait` is not a number of seconds", body = ApiError),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
    (status = 404, description = "There is no such job, or it has been forgotten", body = ApiError),
))]
async fn status(
    State(queue): State<Arc<Queue>>,
    id: Result<Path<String>, PathRejection>,
    query: Result<Query<Wait>, QueryRejection>,
) -> Response {
    let seconds = match query {
        Ok(Query(Wait { wait })) => wait.unwrap_or(0).min(MAX_WAIT_SECONDS),
        Err(error) => return refuse(error.status(), error.body_text()),
    };
    let Some(record) = find(&queue, id) else {
        return no_such_job();
    };
    record.news(Duration::from_secs(seconds)).await;
    Json(record.status()).into_response()
}

/// Cancels a job, and answers when its worker is gone. A job that has already ended keeps its result.
#[utoipa::path(delete, path = "/api/v1/jobs/{id}", params(("id" = String, Path)), responses(
    (status = 200, description = "The job, ended", body = JobStatus),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
    (status = 404, description = "There is no such job, or it has been forgotten", body = ApiError),
))]
async fn cancel(State(queue): State<Arc<Queue>>, id: Result<Path<String>, PathRejection>) -> Response {
    let Some(record) = find(&queue, id) else {
        return no_such_job();
    };
    record.cancel();
    record.ended().await;
    Json(record.status()).into_response()
}

/// Metrics, in the OpenMetrics text format that Prometheus reads.
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text"),
    (status = 401, description = "The token is missing or wrong", body = ApiError),
))]
async fn metrics(State(queue): State<Arc<Queue>>) -> impl IntoResponse {
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        queue.metrics.render(),
    )
}

fn find(queue: &Queue, id: Result<Path<String>, PathRejection>) -> Option<Arc<Record>> {
    queue.get(&id.ok()?)
}

fn no_such_job() -> Response {
    refuse(StatusCode::NOT_FOUND, "there is no such job, or it ended long ago")
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Unfit(reason) => refuse(StatusCode::UNPROCESSABLE_ENTITY, reason),
            Self::Full => {
                let refusal = refuse(StatusCode::TOO_MANY_REQUESTS, "the queue is full");
                ([(header::RETRY_AFTER, RETRY_AFTER_SECONDS)], refusal).into_response()
            }
            Self::Closing => refuse(StatusCode::SERVICE_UNAVAILABLE, "the runner is shutting down"),
        }
    }
}
