//! What the owner of a runner decides.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use subtle::ConstantTimeEq;
use tilescope_protocol::Limits;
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
    /// How many jobs the interpreter and the emulator may run at once.
    pub simulator_jobs: usize,
    /// If there are any, they take the place of this machine's GPUs.
    pub slurm: Vec<SlurmDevice>,
    /// A built playground to serve in place of the embedded one.
    pub site: Option<PathBuf>,
}

impl Config {
    pub fn new(address: SocketAddr, token: Token) -> Self {
        Self {
            address,
            token,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            limits: Limits::default(),
            simulator_jobs: 1,
            slurm: Vec::new(),
            site: None,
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

    /// Takes the same time wherever the first difference lies.
    pub(crate) fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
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
