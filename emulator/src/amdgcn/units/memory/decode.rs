//! Decodes memory instructions, in CDNA's spelling and RDNA's.

use super::access::{Access, Action, Kind, MAX_BYTES, Transfer};
use super::address::Address;
use super::atomic::Atomic;
use super::permute::Permute;
use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{Halves, M0, Registers, WORD};
use crate::amdgcn::state::waits::Counter;
use crate::amdgcn::text::decoder::Decoder;

/// `space` and `name` are the mnemonic's first word and the rest.
pub(crate) fn decode(decoder: &mut Decoder, space: &str, name: &str) -> Result<Option<Access>, Fault> {
    match space {
        "s" => scalar_load(decoder, name),
        "ds" => Ok(shared(decoder, name)?.map(|kind| Access::new(Counter::Shared, kind))),
        "global" | "buffer" | "scratch" => vector_memory(decoder, space, name),
        _ => Ok(None),
    }
}

/// What the words after `load` or `store` in a mnemonic say.
#[derive(Default)]
struct Shape {
    size: usize,
    signed: bool,
    d16: bool,
    high: bool,
    to_shared: bool,
    two_addresses: bool,
    stride64: bool,
    transposed_bits: Option<usize>,
}

impl Shape {
    fn parse(text: &str) -> Option<Self> {
        let mut shape = Self::default();
        let mut words = text.split('_');
        while let Some(word) = words.next() {
            match word {
                "" => {}
                "d16" => shape.d16 = true,
                "hi" => shape.high = true,
                "lds" => shape.to_shared = true,
                "2" | "2addr" => shape.two_addresses = true,
                "2st64" | "stride64" => (shape.two_addresses, shape.stride64) = (true, true),
                "tr" => shape.transposed_bits = Some(words.next()?.strip_prefix('b')?.parse().ok()?),
                "byte" | "ubyte" | "b8" | "u8" => shape.size = 1,
                "short" | "ushort" | "b16" | "u16" => shape.size = 2,
                "sbyte" | "i8" => (shape.size, shape.signed) = (1, true),
                "sshort" | "i16" => (shape.size, shape.signed) = (2, true),
                "dword" | "b32" => shape.size = 4,
                "dwordx2" | "b64" => shape.size = 8,
                "dwordx3" | "b96" => shape.size = 12,
                "dwordx4" | "b128" => shape.size = 16,
                "dwordx8" | "b256" => shape.size = 32,
                "dwordx16" | "b512" => shape.size = 64,
                _ => return None,
            }
        }
        (shape.size > 0).then_some(shape)
    }

    fn for_lanes(text: &str) -> Option<Self> {
        Self::parse(text).filter(|shape| shape.size <= MAX_BYTES)
    }

    fn words(&self) -> u16 {
        self.size.div_ceil(WORD) as u16
    }

    fn destination(&self, decoder: &mut Decoder, copies: u16) -> Result<Registers, Fault> {
        let registers = decoder.vector(self.words() * copies)?;
        Ok(decoder.write(Registers {
            halves: self.halves(self.d16),
            ..registers
        }))
    }

    fn data(&self, decoder: &mut Decoder) -> Result<Registers, Fault> {
        let registers = decoder.vector(self.words())?;
        Ok(decoder.read(Registers {
            halves: self.halves(self.size < WORD),
            ..registers
        }))
    }

    fn halves(&self, partial: bool) -> Halves {
        match (partial, self.high) {
            (false, _) => Halves::Both,
            (true, false) => Halves::Low,
            (true, true) => Halves::High,
        }
    }
}

/// What matters of an access's cache modifiers, given that caches are not modelled.
struct CachePolicy {
    /// Whether an atomic returns the old value.
    returning: bool,
    has_system_scope: bool,
}

fn cache_policy(decoder: &mut Decoder) -> CachePolicy {
    let has_system_scope = decoder.arch == Arch::Gfx1201 && decoder.modifier("scope") == Some("SCOPE_SYS");
    let (returning, others): (_, &[&str]) = match decoder.arch {
        Arch::Gfx90a => (decoder.flag("glc"), &["slc", "scc"]),
        Arch::Gfx942 | Arch::Gfx950 => (decoder.flag("sc0"), &["sc1", "nt", "glc"]),
        Arch::Gfx1100 => (decoder.flag("glc"), &["slc", "dlc"]),
        Arch::Gfx1201 => (decoder.modifier("th").is_some_and(|hint| hint.ends_with("RETURN")), &[]),
    };
    others.iter().for_each(|name| _ = decoder.flag(name));
    CachePolicy {
        returning,
        has_system_scope,
    }
}

fn scalar_load(decoder: &mut Decoder, name: &str) -> Result<Option<Access>, Fault> {
    let Some(shape @ Shape { size, signed, .. }) = name.strip_prefix("load").and_then(Shape::parse) else {
        return Ok(None);
    };
    let destination = decoder.write_scalar(shape.words())?;
    let base = decoder.read_scalar(2)?;
    let last = (decoder.operands_left() > 0)
        .then(|| decoder.uniform_operand(Type::B32))
        .transpose()?;
    let (offset, constant) = match last {
        Some(Operand::Constant(bits)) => (None, (bits as i32).into()),
        _ => (
            last.and_then(Operand::registers),
            decoder.number_modifier("offset")?.unwrap_or(0),
        ),
    };
    cache_policy(decoder);
    let kind = Kind::ScalarLoad {
        destination,
        base,
        offset,
        constant,
        size,
        signed,
    };
    Ok(Some(Access::new(Counter::Scalar, kind)))
}

fn shared(decoder: &mut Decoder, name: &str) -> Result<Option<Kind>, Fault> {
    if let Some(permute) = Permute::decode(decoder, name)? {
        return Ok(Some(Kind::Permute(permute)));
    }
    if let Some(atomic) = Atomic::named(name) {
        return shared_atomic(decoder, name, atomic).map(|transfer| Some(Kind::Transfers(vec![transfer])));
    }
    let after = |verbs: [&str; 2]| {
        verbs
            .iter()
            .find_map(|verb| name.strip_prefix(verb))
            .and_then(Shape::for_lanes)
    };
    let (is_load, shape) = match (after(["read", "load"]), after(["write", "store"])) {
        (Some(shape), _) => (true, shape),
        (_, Some(shape)) => (false, shape),
        _ => return Ok(None),
    };
    let can_transpose = |bits| decoder.arch == Arch::Gfx950 && shape.size == 8 && matches!(bits, 4 | 8 | 16);
    if shape.to_shared || !shape.transposed_bits.is_none_or(can_transpose) {
        return Ok(None);
    }
    let (offsets, unit): (&[&str], _) = match (shape.two_addresses, shape.stride64) {
        (false, _) => (&["offset"], 1),
        (true, stride64) => (
            &["offset0", "offset1"],
            shape.size as i64 * if stride64 { 64 } else { 1 },
        ),
    };
    let destinations = is_load
        .then(|| shape.destination(decoder, offsets.len() as u16))
        .transpose()?;
    let lane = decoder.read_vector(1)?;
    let transfers = offsets.iter().zip(0..).map(|(offset, index)| {
        let action = match destinations {
            Some(all) => {
                let destination = Registers {
                    first: all.first + index * shape.words(),
                    count: shape.words(),
                    ..all
                };
                match shape.transposed_bits {
                    Some(bits) => Action::LoadTransposed { destination, bits },
                    None => Action::Load {
                        destination,
                        signed: shape.signed,
                    },
                }
            }
            None => Action::Store {
                data: shape.data(decoder)?,
            },
        };
        let constant = decoder.number_modifier(offset)?.unwrap_or(0).wrapping_mul(unit);
        Ok(Transfer {
            address: Address::Shared { lane, constant },
            size: shape.size,
            action,
        })
    });
    Ok(Some(Kind::Transfers(transfers.collect::<Result<_, Fault>>()?)))
}

fn shared_atomic(decoder: &mut Decoder, name: &str, atomic: Atomic) -> Result<Transfer, Fault> {
    let old = name
        .contains("_rtn")
        .then(|| decoder.write_vector(atomic.words))
        .transpose()?;
    let lane = decoder.read_vector(1)?;
    let first = decoder.read_vector(atomic.words)?;
    // RDNA renamed the compare-and-swap when it turned its operands round.
    let (data, compare) = match atomic.compares.then(|| decoder.read_vector(atomic.words)).transpose()? {
        Some(second) if name.starts_with("cmpst_") => (second, Some(first)),
        second => (first, second),
    };
    let address = Address::Shared {
        lane,
        constant: decoder.number_modifier("offset")?.unwrap_or(0),
    };
    Ok(Transfer {
        address,
        size: WORD * usize::from(atomic.words),
        action: Action::Atomic {
            atomic,
            data,
            compare,
            old,
        },
    })
}

fn vector_memory(decoder: &mut Decoder, space: &str, name: &str) -> Result<Option<Access>, Fault> {
    let CachePolicy {
        returning,
        has_system_scope,
    } = cache_policy(decoder);
    let is_plain = |shape: &Shape| !shape.two_addresses && shape.transposed_bits.is_none();
    let (verb, rest) = name.split_once('_').unwrap_or_default();
    let transfer = match (
        verb,
        Shape::for_lanes(rest).filter(is_plain),
        Atomic::in_global(decoder.arch, rest),
    ) {
        ("load", Some(shape), _) => {
            let action = if decoder.arch.is_cdna() && (shape.to_shared || decoder.flag("lds")) {
                decoder.read(Registers::new(M0, 1));
                Action::LoadToShared
            } else {
                Action::Load {
                    destination: shape.destination(decoder, 1)?,
                    signed: shape.signed,
                }
            };
            Transfer {
                address: address_and_data(decoder, space, |_| Ok(()))?.0,
                size: shape.size,
                action,
            }
        }
        ("store", Some(shape), _) => {
            let (address, data) = address_and_data(decoder, space, |decoder| shape.data(decoder))?;
            Transfer {
                address,
                size: shape.size,
                action: Action::Store { data },
            }
        }
        ("atomic", _, Some(atomic)) if space != "scratch" => vector_atomic(decoder, space, atomic, returning)?,
        _ => return Ok(None),
    };
    let counter = if decoder.writes.is_empty() && !decoder.arch.is_cdna() {
        Counter::Store
    } else {
        Counter::Load
    };
    let is_system_scope_store = has_system_scope && verb == "store";
    Ok(Some(Access {
        counter,
        kind: Kind::Transfers(vec![transfer]),
        is_system_scope_store,
    }))
}

fn vector_atomic(decoder: &mut Decoder, space: &str, atomic: Atomic, returning: bool) -> Result<Transfer, Fault> {
    let words = atomic.words;
    let own_destination = (returning && space == "global")
        .then(|| decoder.write_vector(words))
        .transpose()?;
    let count = if atomic.compares { 2 * words } else { words };
    let (address, values) = address_and_data(decoder, space, |decoder| decoder.read_vector(count))?;
    let data = Registers::new(values.first, words);
    let compare = atomic.compares.then(|| Registers::new(values.first + words, words));
    let old = own_destination.or_else(|| returning.then(|| decoder.write(data)));
    Ok(Transfer {
        address,
        size: WORD * usize::from(words),
        action: Action::Atomic {
            atomic,
            data,
            compare,
            old,
        },
    })
}

/// The data operand, which `data` reads, stands before a buffer's address and in the middle of the others'.
fn address_and_data<T>(
    decoder: &mut Decoder,
    space: &str,
    data: impl FnOnce(&mut Decoder) -> Result<T, Fault>,
) -> Result<(Address, T), Fault> {
    let constant = decoder.number_modifier("offset")?.unwrap_or(0);
    let optional_lane = |decoder: &mut Decoder| (!decoder.skip("off")).then(|| decoder.read_vector(1)).transpose();
    match space {
        "buffer" => {
            let data = data(decoder)?;
            let lane = optional_lane(decoder)?.filter(|_| decoder.flag("offen"));
            let resource = decoder.read_scalar(4)?;
            let offset = decoder.uniform_operand(Type::B32)?;
            Ok((
                Address::Buffer {
                    lane,
                    resource,
                    offset,
                    constant,
                },
                data,
            ))
        }
        "scratch" => {
            let lane = optional_lane(decoder)?;
            let data = data(decoder)?;
            let base = (!decoder.skip("off")).then(|| decoder.read_scalar(1)).transpose()?;
            Ok((Address::Scratch { lane, base, constant }, data))
        }
        _ => {
            let has_base = !decoder.last_operand_is("off");
            let lane = decoder.read_vector(if has_base { 1 } else { 2 })?;
            let data = data(decoder)?;
            let base = (!decoder.skip("off")).then(|| decoder.read_scalar(2)).transpose()?;
            Ok((Address::Global { lane, base, constant }, data))
        }
    }
}
