//! A launch for a kernel that came without one, in the form of a launch file.

use std::collections::BTreeMap;

use tilescope_core::{Contents, Diagnostic, Options, ProposedArgument, Scalar, propose_launch};
use tilescope_protocol::{Arg, BufferSpec, DType, Init, Launch, Number, Proposal};

/// The launch that [`propose_launch`] works out for `text`, or the errors that keep it from being read.
pub fn propose(text: &str, options: &Options) -> Result<Proposal, Vec<Diagnostic>> {
    let proposed = propose_launch(text, options)?;
    let mut buffers = BTreeMap::new();
    let args = proposed.arguments.into_iter().map(|argument| match argument {
        ProposedArgument::Integer(value) => Arg::Number(integer(value)),
        ProposedArgument::Float(value) => Arg::Number(Number::Float(value)),
        ProposedArgument::Buffer {
            name,
            scalar,
            unsigned,
            len,
            contents,
        } => {
            let buffer = name.trim_start_matches('%').to_owned();
            buffers.insert(
                buffer.clone(),
                BufferSpec {
                    dtype: dtype(scalar, unsigned),
                    len,
                    init: init(contents),
                },
            );
            Arg::Buffer { buffer, offset: 0 }
        }
    });
    let launch = Launch::new(proposed.grid, args.collect(), buffers);
    Ok(Proposal {
        launch,
        notes: proposed.notes,
        doubts: proposed.doubts,
    })
}

fn integer(value: i64) -> Number {
    Number::Int(value.into())
}

/// A format that a launch file has no name for is held as bytes.
fn dtype(scalar: Scalar, unsigned: bool) -> DType {
    let signed = DType::from_name(scalar.name()).unwrap_or(DType::I8);
    let twin = DType::ALL
        .iter()
        .copied()
        .find(|twin| unsigned && twin.is_unsigned() && twin.signed() == signed);
    twin.unwrap_or(signed)
}

fn init(contents: Contents) -> Init {
    match contents {
        Contents::Normal => Init::Normal,
        Contents::Fill(value) => {
            let value = Number::Float(value);
            Init::Fill(value.to_integer().map_or(value, Number::Int))
        }
        Contents::Uniform { low, high } => Init::Range([low, high].map(integer)),
        Contents::Ramp { first, step } => Init::Ramp([first, step].map(integer)),
        _ => Init::Zeros,
    }
}
