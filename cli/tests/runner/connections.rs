//! Clients that connect and then fall silent.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::daemon::{Daemon, PATIENCE, TOKEN, assert_quick_result, quick_job, tilescope_with_descriptors};

const HALF_A_HEAD: &str = "GET /api/v1/health HTTP/1.1\r\nHost: localhost\r\n";

fn send(daemon: &Daemon, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// All that the daemon says before it closes the connection, which it must.
fn until_closed(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    let ended = stream.read_to_string(&mut answer).map_err(|error| error.kind());
    assert!(
        matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)),
        "the connection is still open: {ended:?}"
    );
    answer
}

#[test]
fn idle_and_half_sent_connections_are_closed() {
    let daemon = Daemon::start(&["--idle-timeout", "2"]);
    let half_a_body = format!(
        "POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\
         Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{{"
    );
    let streams = ["", HALF_A_HEAD, &format!("{HALF_A_HEAD}\r\n"), &half_a_body].map(|text| send(&daemon, text));
    let answers = streams.map(until_closed);
    let first_lines = answers.each_ref().map(|answer| answer.lines().next());
    assert_eq!(
        first_lines,
        [
            None,
            None,
            Some("HTTP/1.1 200 OK"),
            Some("HTTP/1.1 408 Request Timeout")
        ]
    );
}

#[tokio::test]
async fn a_flood_of_idle_connections_shuts_nobody_out() {
    // None of them is timed out within the test.
    let daemon = Daemon::start_with(&mut tilescope_with_descriptors(256), &["--idle-timeout", "3600"]);
    let with_token = format!("{HALF_A_HEAD}Authorization: Bearer {TOKEN}\r\n");
    let mut trusted = send(&daemon, &format!("{with_token}\r\n"));
    trusted.read_exact(&mut [0]).unwrap();

    let mut flood: Vec<_> = (0..300)
        .map(|number| send(&daemon, ["", HALF_A_HEAD][number % 2]))
        .collect();
    let health = until_closed(send(&daemon, &format!("{HALF_A_HEAD}Connection: close\r\n\r\n")));
    assert!(health.starts_with("HTTP/1.1 200 OK"), "{health}");
    // A worker needs descriptors too.
    assert_quick_result(&daemon.run(&quick_job()).await.unwrap());

    assert_eq!(until_closed(flood.remove(0)), "");
    trusted
        .write_all(format!("{with_token}Connection: close\r\n\r\n").as_bytes())
        .unwrap();
    assert_eq!(
        until_closed(trusted).matches("200 OK").count(),
        2,
        "the oldest connection had the token"
    );
}
