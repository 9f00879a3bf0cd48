//! The playground that kernels are opened in.

use tilescope_protocol::link::Link;

pub(super) struct Playground {
    /// What goes before a link's fragment.
    prefix: Option<String>,
}

impl Playground {
    /// With no `address`, one is served from this process when it is first needed.
    pub(super) fn new(address: Option<&str>) -> Self {
        let prefix = |address: &str| match address.split_once('#') {
            // A runner's address, with its token.
            Some((_, fragment)) if !fragment.is_empty() => format!("{address}&"),
            _ => format!("{}#", address.trim_end_matches('#')),
        };
        Self {
            prefix: address.map(prefix),
        }
    }

    pub(super) fn address_of(&mut self, link: &Link) -> Result<String, String> {
        let prefix = match &mut self.prefix {
            Some(prefix) => prefix,
            none => none.insert(serve()?),
        };
        Ok(format!("{prefix}{}", link.to_fragment()))
    }
}

/// As `tilescope serve --port 0` does, for as long as this process lives.
#[cfg(feature = "runner")]
fn serve() -> Result<String, String> {
    use std::net::Ipv4Addr;

    use tilescope_runner::{Config, Server, Token};

    let start = || {
        let token = Token::random();
        let fragment = format!("#token={}&", token.reveal());
        let runtime = tokio::runtime::Runtime::new()?;
        let server = runtime.block_on(Server::bind(Config::new((Ipv4Addr::LOCALHOST, 0).into(), token)))?;
        let address = server.address()?;
        std::thread::spawn(move || {
            // It has taken over the signals that end a process, and returns only on one of those.
            let outcome = runtime.block_on(server.run());
            std::process::exit(outcome.is_err().into());
        });
        std::io::Result::Ok(format!("http://{address}/{fragment}"))
    };
    start().map_err(|error| format!("the playground could not be served: {error}"))
}

#[cfg(not(feature = "runner"))]
fn serve() -> Result<String, String> {
    Err("this build cannot serve the playground; give one's address to `tilescope lsp --playground`".into())
}
