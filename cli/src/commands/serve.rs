//! `tilescope serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use tilescope_protocol::Limits;
use tilescope_runner::{Config, Server, SlurmDevice, Token};

use super::run::seconds;
use crate::failure::{Failure, Outcome};
use crate::triton::TritonFlags;
use crate::{output, recordings, render};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder that `tilescope record` wrote, whose kernels the page lists
    #[arg(value_name = "DIR")]
    recordings: Option<PathBuf>,
    /// 0 takes any free port
    #[arg(long, value_name = "N", default_value_t = 7878)]
    port: u16,
    /// What every request must bear [default: a random one, printed in the page's address]
    // Parsed later, as clap would echo a value that it refuses.
    #[arg(long, env = "TILESCOPE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// A name that clients may call this machine by, beside localhost and the address listened on
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// A site whose pages may use this runner, such as https://example.com
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Serve this built playground in place of the embedded one
    #[arg(long, value_name = "DIR")]
    site: Option<PathBuf>,
    /// Run jobs through srun, on a kind of device: name=h100,target=sm_90,partition=gpu,gres=gpu:h100:1
    #[arg(long, value_name = "DEVICE")]
    slurm: Vec<SlurmDevice>,
    #[command(flatten)]
    triton: TritonFlags,

    /// The size of a request, and of the buffers that a result returns
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = mebibytes(Limits::default().body_bytes))]
    max_body: u32,
    /// The size of a launch's buffers
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = mebibytes(Limits::default().memory_bytes))]
    max_memory: u32,
    /// The programs in a grid
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = Limits::default().programs)]
    max_programs: u64,
    /// The time that a job may run for [default: 60]
    #[arg(long, value_name = "SECONDS", help_heading = "Limits", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// The jobs that may wait for a device
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = Limits::default().queue)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    max_queue: u32,
    /// The size of the jobs that are being received or that wait, together
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = mebibytes(Config::QUEUED_BYTES))]
    max_queued_bytes: u32,
    /// The connections that may be open; fewer if the limit on file descriptors requires it
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = Config::CONNECTIONS)]
    max_connections: usize,
    /// The time in which a request's head must arrive, and the longest pause in its body [default: 10]
    #[arg(long, value_name = "SECONDS", help_heading = "Limits", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// The jobs that the interpreter and the emulator may run at once
    #[arg(long, value_name = "N", help_heading = "Limits", default_value = "2")]
    simulator_jobs: NonZeroU16,
}

fn mebibytes(bytes: u64) -> u32 {
    (bytes >> 20) as u32
}

pub(crate) fn serve(args: Args) -> Outcome {
    let given = args.token.map(|text| text.parse::<Token>()).transpose();
    let given = given.map_err(|problem| Failure::Usage(problem.to_owned()))?;
    let token = given.clone().unwrap_or_else(Token::random);
    // A token that the owner chose is never printed: under a service manager, what is printed is logged.
    let fragment = if given.is_some() {
        String::new()
    } else {
        format!("#token={}", token.reveal())
    };

    let mut config = Config::new(SocketAddr::new(args.listen, args.port), token);
    config.allowed_hosts = args.allow_host;
    config.allowed_origins = args.allow_origin;
    config.site = args.site;
    config.slurm = args.slurm;
    config.triton = args.triton.find()?;
    config.recordings = args
        .recordings
        .as_deref()
        .map(recordings::load)
        .transpose()?
        .unwrap_or_default();
    config.simulator_jobs = args.simulator_jobs.get().into();
    config.queued_bytes = u64::from(args.max_queued_bytes) << 20;
    config.connections = args.max_connections;
    config.idle_time = args.idle_timeout.unwrap_or(Config::IDLE_TIME);
    config.limits = Limits {
        body_bytes: u64::from(args.max_body) << 20,
        memory_bytes: u64::from(args.max_memory) << 20,
        programs: args.max_programs,
        time_ms: args.time_limit.map_or(config.limits.time_ms, |limit| {
            u64::try_from(limit.as_millis()).unwrap_or(u64::MAX)
        }),
        queue: args.max_queue,
    };

    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    tokio::runtime::Runtime::new()?.block_on(async {
        let server = Server::bind(config).await?;
        let mut address = server.address()?;
        tracing::info!(%address, "listening");
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        output::print_line(format!("http://{address}/{fragment}"))?;
        for gpu in server.info().devices.iter().filter(|device| device.is_gpu()) {
            output::print_line(render::device(gpu))?;
        }
        if let Some(reason) = &server.info().no_gpu {
            output::print_line(format!("There is no GPU, so Run uses the interpreter: {reason}."))?;
        }
        if let Some(version) = &server.info().triton {
            output::print_line(format!("Triton {version} builds each kernel too."))?;
        }
        Ok(server.run().await?)
    })
}
