//! The command line, when the way to its runner fails.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use crate::daemon::{Daemon, tilescope};

/// A proxy for `daemon` that answers its first connections with `failures`. Gives its address.
fn faulty_proxy(daemon: &Daemon, failures: &'static [&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let upstream = daemon.url.trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        let mut clients = listener.incoming().map(Result::unwrap);
        for (failure, mut client) in failures.iter().zip(&mut clients) {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write!(client, "HTTP/1.1 {failure}\r\nConnection: close\r\n\r\n<html>").unwrap();
        }
        for client in clients {
            let server = TcpStream::connect(&upstream).unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
            }
        }
    });
    url
}

#[test]
fn a_passing_failure_is_retried_and_a_lasting_one_names_its_remedy() {
    let daemon = Daemon::start(&[]);
    let cases: [(&[&str], _, _); 3] = [
        (&["502 Bad Gateway", "429 Too Many Requests"], 0, "waiting for a place"),
        (
            &["502 Bad Gateway"; 5],
            1,
            "Check that `tilescope serve` runs behind it",
        ),
        (
            &["200 OK"],
            1,
            "is not a runner. Use the address that `tilescope serve` prints",
        ),
    ];
    for (failures, status, words) in cases {
        let mut command = tilescope();
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels"));
        command.args([
            "run",
            "scale.ttir",
            "--launch",
            "scale.json",
            "--device",
            &faulty_proxy(&daemon, failures),
        ]);
        let output = command.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && said.contains(words), "{said}");
    }
}
