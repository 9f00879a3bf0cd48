//! Reading text files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use tilescope_protocol::JsonError;

use crate::failure::{Failure, Outcome};

/// Far past the compiler's own limit on a source. It only stops the reading of something endless.
const MAX_BYTES: u64 = 256 << 20;

/// The text of a file, or of standard input if `path` is `-`, without any byte-order mark.
pub(crate) fn read_text(path: &Path) -> Outcome<String> {
    let read = || {
        let reader: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| Failure::in_file(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Failure::in_file(
            path,
            format!("it is larger than {} MiB", MAX_BYTES >> 20),
        ));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        let what = if text.starts_with("\x7fELF") {
            "an ELF binary, such as a cubin or hsaco"
        } else {
            "a binary file"
        };
        return Err(Failure::in_file(path, format!("it is {what}, not text")));
    }
    if malformed {
        let line = 1 + text
            .lines()
            .take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER))
            .count();
        return Err(Failure::in_file(
            path,
            format!("line {line} is not {}; save the file as UTF-8", encoding.name()),
        ));
    }
    Ok(text.into_owned())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Outcome<T> {
    parse_json(path, &read_text(path)?)
}

/// A mistake in `text` is told as `path:line:column`.
pub(crate) fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Outcome<T> {
    tilescope_protocol::parse_json(text).map_err(
        |JsonError {
             line, column, message, ..
         }| { Failure::Error(format!("{}:{line}:{column}: {message}", path.display())) },
    )
}
