//! Receiving a job's body, within the limits on its size, on its pauses, and on the bytes that the queue holds.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::refuse;
use crate::queue::{Queue, Refusal, Room};

/// The bytes of `body` and the room that they take in the queue, or the answer that refuses them.
pub(super) async fn receive(body: Body, queue: &Queue, idle_time: Duration) -> Result<(Vec<u8>, Room), Box<Response>> {
    let most = queue.info.limits.body_bytes;
    let stalled = |_| {
        let message = format!("no more of the request came for {} s", idle_time.as_secs_f64());
        refuse(StatusCode::REQUEST_TIMEOUT, message)
    };
    let mut chunks = body.into_data_stream();
    let mut received = 0;
    // A body that finds no room is dropped but read to its end, or its client would see only a broken connection.
    let mut kept = Some((Vec::new(), Room::default()));
    while let Some(chunk) = timeout(idle_time, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|_| refuse(StatusCode::BAD_REQUEST, "the request broke off"))?;
        received += chunk.len() as u64;
        if received > most {
            let message = format!("the request is larger than the {most} bytes that this runner's --max-body allows");
            return Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, message).into());
        }
        if let Some((bytes, room)) = &mut kept {
            if queue.enlarge(room, chunk.len()).is_ok() && bytes.try_reserve(chunk.len()).is_ok() {
                bytes.extend_from_slice(&chunk);
            } else {
                kept = None;
            }
        }
    }
    kept.ok_or_else(|| Refusal::Full.into_response().into())
}
