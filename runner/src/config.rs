//! What the owner of a runner decides.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use subtle::ConstantTimeEq;
use tilescope_bridge::Triton;
use tilescope_protocol::{Limits, RecordedCase, RecordedKernel};
use uuid::Uuid;

use crate::SlurmDevice;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    pub address: SocketAddr,
    pub token: Token,
    /// Names that requests may call this machine by, beside loopback's and the address listened on.
    pub allowed_hosts: Vec<String>,
    /// Pages that may call the API, beside the runner's own.
    pub allowed_origins: Vec<String>,
    pub limits: Limits,
    /// The size of the jobs that are being received or that wait, together. It is raised to that of one job.
    pub queued_bytes: u64,
    /// How many connections may be open. It is lowered to what the process has file descriptors for.
    pub connections: usize,
    /// How long a client may take to send a request's head, or pause in its body.
    pub idle_time: Duration,
    /// How many jobs the interpreter and the emulator may run at once.
    pub simulator_jobs: usize,
    /// If there are any, they take the place of this machine's GPUs.
    pub slurm: Vec<SlurmDevice>,
    /// A built playground to serve in place of the embedded one.
    pub site: Option<PathBuf>,
    /// Builds each job's kernel too.
    pub triton: Option<Triton>,
    /// What the page lists. Each row's `number` is its place here.
    pub recordings: Vec<Recording>,
}

#[derive(Clone, Debug)]
pub struct Recording {
    pub row: RecordedKernel,
    pub case: RecordedCase,
}

impl Config {
    pub const QUEUED_BYTES: u64 = 256 << 20;
    pub const CONNECTIONS: usize = 1024;
    pub const IDLE_TIME: Duration = Duration::from_secs(10);

    pub fn new(address: SocketAddr, token: Token) -> Self {
        Self {
            address,
            token,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            limits: Limits::default(),
            queued_bytes: Self::QUEUED_BYTES,
            connections: Self::CONNECTIONS,
            idle_time: Self::IDLE_TIME,
            simulator_jobs: 1,
            slurm: Vec::new(),
            site: None,
            triton: None,
            recordings: Vec::new(),
        }
    }
}

/// The secret that every request must bear. Formatting it does not show it.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// 122 bits from the operating system's generator.
    pub fn random() -> Self {
        Self(Uuid::new_v4().simple().to_string())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, offered: &str) -> bool {
        equal_in_constant_time(self.0.as_bytes(), offered.as_bytes())
    }
}

/// Does the same work wherever the first difference lies, so that its time gives nothing away.
fn equal_in_constant_time<Byte: ConstantTimeEq>(a: &[Byte], b: &[Byte]) -> bool {
    a.ct_eq(b).into()
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token must be printable ASCII, with no spaces, and not empty");
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// A byte that counts how often it is compared.
    struct Counted<'a>(u8, &'a Cell<usize>);

    impl ConstantTimeEq for Counted<'_> {
        fn ct_eq(&self, other: &Self) -> subtle::Choice {
            self.1.set(self.1.get() + 1);
            self.0.ct_eq(&other.0)
        }
    }

    #[test]
    fn every_byte_of_a_token_is_compared_wherever_it_differs() {
        for (offered, equal) in [
            (b"Secret", false),
            (b"secRet", false),
            (b"secreT", false),
            (b"secret", true),
        ] {
            let count = Cell::new(0);
            let [token, offered] = [b"secret", offered].map(|text| text.map(|byte| Counted(byte, &count)));
            assert_eq!((equal_in_constant_time(&token, &offered), count.get()), (equal, 6));
        }
    }
}
