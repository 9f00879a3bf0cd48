//! Fills in an [`Alu`] from each of the ways in which a vector instruction can be written.

use super::alu::{Alu, Destination, Field, Rest, Source, Value, Vector};
use super::cross_lane::{CrossLane, Shuffle};
use super::format::exponent_mask;
use super::semantics::{Input, Semantics};
use super::{convert, float, integer};
use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::{malformed, unsupported};
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{EXEC, Halves, Registers, VCC};
use crate::amdgcn::text::decoder::{Decoder, call};
use crate::amdgcn::text::source::first_word;

/// `name` is what follows `v_`.
pub(crate) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Vector>, Fault> {
    let name = classic_name(name);
    if let Some(cross_lane) = CrossLane::decode(decoder, &name)? {
        return Ok(Some(Vector::CrossLane(cross_lane)));
    }
    if let Some(name) = name.strip_prefix("pk_") {
        return Ok(packed(decoder, name)?.map(|pair| Vector::Pair(Box::new(pair))));
    }
    if let Some(width) = name.strip_prefix("swap_") {
        return Ok(swap(decoder, width)?.map(|pair| Vector::Pair(Box::new(pair))));
    }
    let (name, is_scalar) = name
        .strip_prefix("s_")
        .map_or((name.as_str(), false), |name| (name, true));
    Ok(single(decoder, name, is_scalar)?.map(|alu| Vector::Single(Box::new(alu))))
}

/// `v_dual_X operands :: v_dual_Y operands`, with `name` as X.
pub(crate) fn decode_dual<'a>(decoder: &mut Decoder<'a>, name: &str, rest: &'a str) -> Result<Vector, Fault> {
    let (operands, other) = rest
        .split_once("::")
        .ok_or_else(|| malformed("a dual instruction needs its second half"))?;
    let (other_name, other_operands) = first_word(other.trim());
    let mut half = |name: &str, operands| {
        decoder.load(operands);
        let alu = single(decoder, &classic_name(name), false)?.filter(|alu| alu.flag.is_none());
        decoder.finish()?;
        alu.ok_or_else(|| unsupported(format!("`v_dual_{name}`")))
    };
    Ok(Vector::Pair(Box::new([
        half(name, operands)?,
        half(other_name.trim_start_matches("v_dual_"), other_operands)?,
    ])))
}

/// gfx12's scalar float instructions compute what their vector namesakes do. `name` is what follows `s_`.
pub(crate) fn decode_scalar_float(decoder: &mut Decoder, name: &str) -> Result<Option<Vector>, Fault> {
    if decoder.arch != Arch::Gfx1201 || !name.contains("_f16") && !name.contains("_f32") {
        return Ok(None);
    }
    let mut alu = match name.strip_prefix("cmp_").map(integer::comparison) {
        Some(None) => return Ok(None),
        Some(Some(semantics)) => {
            let sources = sources(decoder, &semantics, None, 0)?;
            return Ok(Some(Vector::Condition(
                Box::new(Alu {
                    sources,
                    shuffle: None,
                    value: None,
                    flag: None,
                }),
                semantics.compute,
            )));
        }
        None => single(decoder, &classic_name(name).replace("cvt_hi_", "cvt_"), true)?,
    };
    if let Some(Source::Value(value)) = alu.iter_mut().find_map(|alu| alu.sources.first_mut())
        && name.starts_with("cvt_hi_")
    {
        value.field = Some(Field::HIGH);
    }
    Ok(alu.map(|alu| Vector::Single(Box::new(alu))))
}

/// Drops the encoding's suffix, and undoes RDNA's renamings.
fn classic_name(mut name: &str) -> String {
    const RENAMED: [(&str, &str); 9] = [
        ("add_co_ci_", "addc_co_"),
        ("sub_co_ci_", "subb_co_"),
        ("subrev_co_ci_", "subbrev_co_"),
        ("mad_co_", "mad_"),
        ("_nc_", "_"),
        ("_num_", "_"),
        ("clz_i32_", "ffbh_"),
        ("ctz_i32_", "ffbl_"),
        ("cls_", "ffbh_"),
    ];
    for suffix in ["_dpp", "_sdwa", "_e32", "_e64"] {
        name = name.strip_suffix(suffix).unwrap_or(name);
    }
    match RENAMED.iter().find(|(new, _)| name.contains(new)) {
        Some((new, classic)) => name.replace(new, classic),
        None => name.to_owned(),
    }
}

fn lookup(arch: Arch, name: &str) -> Option<Semantics> {
    match name.split_once('_')? {
        ("cvt", name) => convert::lookup(arch, name),
        ("cmp" | "cmpx", name) => integer::comparison(name).or_else(|| float::lookup(&format!("cmp_{name}"))),
        _ => integer::lookup(name).or_else(|| float::lookup(name)),
    }
}

fn single(decoder: &mut Decoder, name: &str, is_scalar: bool) -> Result<Option<Alu>, Fault> {
    let Some(mut semantics) = lookup(decoder.arch, name) else {
        return Ok(None);
    };
    let is_mixed = name.starts_with("fma_mix");
    let immediate = match name {
        _ if is_mixed => decoder.bits_modifier("op_sel_hi")?.map(u64::from),
        "dot4_i32_iu8" => decoder.bits_modifier("neg_lo")?.map(u64::from),
        "bitop3_b32" | "bitop3_b16" => decoder.number_modifier("bitop3")?.map(|table| table as u64),
        _ => None,
    };
    semantics.immediate = immediate.unwrap_or(semantics.immediate);

    // `op_sel` has an entry for each source, then one for the destination.
    let op_sel = decoder.list_modifier("op_sel")?.unwrap_or_default();
    let high_halves = op_sel
        .iter()
        .rev()
        .fold(0, |bits, &entry| bits << 1 | u32::from(entry != 0));
    let operands = semantics
        .inputs
        .iter()
        .filter(|input| matches!(input, Input::Operand(_)))
        .count();
    let high_result = op_sel.len() > operands && op_sel.last() != Some(&0);

    let words = decoder.arch.mask_words();
    let sdwa_select = decoder.modifier("dst_sel");
    let (value, flag) = match semantics.result {
        Input::Operand(ty) => {
            let mut destination = destination(decoder, ty, is_scalar)?;
            if ty.bits() == 16 && !is_scalar {
                place_half(decoder.arch, &mut destination, name, operands, high_result);
            }
            if ty == Type::B8 {
                // The last two entries of `op_sel` number the byte.
                let byte = high_halves >> 2;
                destination.part = Some((Field::byte(byte), Rest::Keep));
                destination.displaced = byte != 0;
            }
            if let Some(select) = sdwa_select {
                select_destination(decoder, &mut destination, select)?;
            }
            destination.clamp = exponent_mask(ty) != 0 && decoder.flag("clamp");
            let carry = semantics
                .carry
                .map(|carry| Ok((carry, [decoder.write_scalar_or_null(words)?, None])));
            (Some((semantics.compute, destination)), carry.transpose()?)
        }
        _ => {
            let writes_exec = name.starts_with("cmpx_");
            let mask = if writes_exec && !decoder.arch.is_cdna() {
                None
            } else {
                decoder.write_scalar_or_null(words)?
            };
            (
                None,
                Some((
                    semantics.compute,
                    [mask, writes_exec.then(|| decoder.write(Registers::new(EXEC, words)))],
                )),
            )
        }
    };
    let destination = value.map(|(_, destination)| destination);
    let mut sources = sources(
        decoder,
        &semantics,
        destination,
        if is_mixed { semantics.immediate } else { 0 },
    )?;
    select_sources(decoder, &mut sources, high_halves)?;
    let shuffle = Shuffle::decode(decoder)?;
    // These read their destination, to merge the result into it.
    let merges = |destination: &Destination| {
        let keeps = matches!(destination.part, Some((_, Rest::Keep)));
        shuffle.is_some()
            || keeps && (name.starts_with("cvt_") && name.contains("pk_") || is_mixed || sdwa_select.is_some())
    };
    decoder
        .reads
        .extend(destination.filter(merges).map(|destination| destination.registers));
    Ok(Some(Alu {
        sources,
        shuffle,
        value,
        flag,
    }))
}

fn destination(decoder: &mut Decoder, ty: Type, is_scalar: bool) -> Result<Destination, Fault> {
    let registers = if is_scalar {
        decoder.write_scalar(ty.words())?
    } else {
        decoder.write_vector(ty.words())?
    };
    Ok(Destination {
        registers,
        ty,
        part: None,
        clamp: false,
        displaced: false,
    })
}

/// A 16-bit result keeps the rest of its register, except in CDNA's older instructions, which clear it.
fn place_half(arch: Arch, destination: &mut Destination, name: &str, operands: usize, high: bool) {
    let keeps = !arch.is_cdna()
        || operands > 2 && !name.contains("legacy") && !name.ends_with("k_f16")
        || name.starts_with("cvt_") && name.contains("pk_")
        || matches!(name, "add_i16" | "sub_i16");
    if high || destination.registers.halves == Halves::High || name == "fma_mixhi_f16" {
        destination.part = Some((Field::HIGH, Rest::Keep));
        destination.displaced = high;
    } else if keeps {
        destination.part = Some((Field::LOW, Rest::Keep));
    }
}

/// `halves` has a bit for each source that is an f16 whatever `semantics` says.
fn sources(
    decoder: &mut Decoder,
    semantics: &Semantics,
    destination: Option<Destination>,
    halves: u64,
) -> Result<Vec<Source>, Fault> {
    let constant = |bits| Source::Value(Value::plain(Operand::Constant(bits), Type::B32));
    let mask_type = if decoder.arch.is_cdna() { Type::B64 } else { Type::B32 };
    let sources = semantics.inputs.iter().enumerate().map(|(position, &input)| {
        Ok(match (input, destination) {
            (Input::Operand(ty), _) => Source::Value(value(
                decoder,
                if halves >> position & 1 == 1 { Type::F16 } else { ty },
            )?),
            (Input::Destination(ty), Some(Destination { registers, part, .. })) => {
                let old = Value::plain(Operand::Registers(decoder.read(registers)), ty);
                Source::Value(Value {
                    field: part.map(|(field, _)| field),
                    ..old
                })
            }
            (Input::Mask, _) if decoder.operands_left() > 0 => Source::Mask(decoder.uniform_operand(mask_type)?),
            (Input::Mask, _) => Source::Mask(Operand::Registers(decoder.read(Registers::new(VCC, mask_type.words())))),
            (Input::Clamp, _) => constant(decoder.flag("clamp").into()),
            (Input::Mode, _) => Source::Mode,
            (Input::Lane, _) => Source::Lane,
            (Input::Immediate | Input::Destination(_), _) => constant(semantics.immediate),
        })
    });
    sources.collect()
}

/// The next operand, with any of `-x`, `neg(x)`, `|x|`, `abs(x)` and `sext(x)` round it.
fn value(decoder: &mut Decoder, ty: Type) -> Result<Value, Fault> {
    let mut text = decoder.operand()?;
    let mut unwrap = |inner: fn(&str) -> Option<&str>| inner(text).map(|inner| text = inner).is_some();
    let negate = unwrap(|text| {
        call(text, "neg").or(text
            .strip_prefix('-')
            .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit())))
    });
    let absolute = unwrap(|text| call(text, "abs").or_else(|| text.strip_prefix('|')?.strip_suffix('|')));
    let sign_extend = unwrap(|text| call(text, "sext"));
    let operand = decoder.source_operand(text, ty)?;
    let field = operand
        .registers()
        .filter(|registers| registers.halves == Halves::High)
        .map(|_| Field::HIGH);
    Ok(Value {
        operand,
        ty,
        field,
        sign_extend,
        absolute,
        negate,
    })
}

/// Applies `op_sel`, `byte_sel` and SDWA's source selects.
fn select_sources(decoder: &mut Decoder, sources: &mut [Source], high_halves: u32) -> Result<(), Fault> {
    for (position, source) in sources.iter_mut().enumerate().take(3) {
        let Source::Value(value) = source else { continue };
        if value.ty == Type::B8 {
            let byte = decoder
                .number_modifier("byte_sel")?
                .map_or(high_halves, |byte| byte as u32);
            value.field = Some(Field::byte(byte));
        } else if value.ty.bits() == 16 && high_halves >> position & 1 == 1 {
            value.field = Some(Field::HIGH);
        }
        if let Some(select) = decoder.modifier(["src0_sel", "src1_sel", "src2_sel"][position]) {
            value.field = sdwa_field(select)?;
        }
    }
    Ok(())
}

fn select_destination(decoder: &mut Decoder, destination: &mut Destination, select: &str) -> Result<(), Fault> {
    let rest = match decoder.modifier("dst_unused") {
        Some("UNUSED_PAD") => Rest::Zero,
        Some("UNUSED_SEXT") => Rest::Sign,
        Some("UNUSED_PRESERVE") | None => Rest::Keep,
        Some(other) => return Err(malformed(format!("`{other}` is not a choice of `dst_unused`"))),
    };
    destination.part = sdwa_field(select)?.map(|field| (field, rest));
    destination.displaced = destination.part.is_some();
    Ok(())
}

fn sdwa_field(select: &str) -> Result<Option<Field>, Fault> {
    Ok(match select {
        "DWORD" => None,
        "WORD_0" => Some(Field::LOW),
        "WORD_1" => Some(Field::HIGH),
        "BYTE_0" => Some(Field::byte(0)),
        "BYTE_1" => Some(Field::byte(1)),
        "BYTE_2" => Some(Field::byte(2)),
        "BYTE_3" => Some(Field::byte(3)),
        _ => return Err(malformed(format!("`{select}` is not an SDWA select"))),
    })
}

/// Two 16-bit operations in one register, or two 32-bit ones in a pair. `name` is what follows `v_pk_`.
fn packed(decoder: &mut Decoder, name: &str) -> Result<Option<[Alu; 2]>, Fault> {
    let semantics = lookup(decoder.arch, name).filter(|semantics| semantics.carry.is_none());
    let Some(
        semantics @ Semantics {
            result: Input::Operand(ty),
            ..
        },
    ) = semantics
    else {
        return Ok(None);
    };
    let is_wide = ty.bits() == 32;
    if semantics
        .inputs
        .iter()
        .any(|input| matches!(input, Input::Mask | Input::Destination(_)))
        || ty.bits() > 32
    {
        return Ok(None);
    }
    let words = if is_wide { 2 } else { 1 };
    let registers = decoder.write_vector(words)?;
    let count = if name == "mov_b32" { 2 } else { decoder.operands_left() };
    let selects = [
        decoder.bits_modifier("op_sel")?.unwrap_or(0),
        decoder.bits_modifier("op_sel_hi")?.unwrap_or(7),
    ];
    let mut operands = Vec::new();
    for position in 0..count {
        let text = decoder.operand()?;
        let Some(registers) = decoder.register(text, words)? else {
            operands.push(decoder.source_operand(text, ty)?);
            continue;
        };
        // If both halves select one register of a pair, nothing depends on the other.
        let [for_low, for_high] = selects.map(|select| select.checked_shr(position as u32).unwrap_or(0) as u16 & 1);
        let selects_one = is_wide && name != "mov_b32" && for_low == for_high;
        decoder.read(if selects_one {
            Registers::new(registers.first + for_low, 1)
        } else {
            registers
        });
        operands.push(Operand::Registers(registers));
    }
    let negates = [
        decoder.bits_modifier("neg_lo")?.unwrap_or(0),
        decoder.bits_modifier("neg_hi")?.unwrap_or(0),
    ];
    let clamp = decoder.flag("clamp");
    let half = |side: usize| {
        let source = |(position, input): (usize, &Input)| {
            // A packed move takes its first source for the low result and its second for the high.
            let (position, select) = if name == "mov_b32" {
                (side, selects[0])
            } else {
                (position, selects[side])
            };
            let constant = |bits| Source::Value(Value::plain(Operand::Constant(bits), Type::B32));
            Ok(match *input {
                Input::Operand(ty) => {
                    let operand = *operands.get(position).ok_or_else(|| malformed("too few operands"))?;
                    let value = packed_half(operand, ty, select >> position & 1 == 1);
                    Source::Value(Value {
                        negate: negates[side] >> position & 1 == 1,
                        ..value
                    })
                }
                Input::Mode => Source::Mode,
                Input::Clamp => constant(clamp.into()),
                _ => constant(semantics.immediate),
            })
        };
        let destination = Destination {
            registers: Registers::new(registers.first + if is_wide { side as u16 } else { 0 }, 1),
            ty,
            part: (!is_wide).then_some(([Field::LOW, Field::HIGH][side], Rest::Keep)),
            clamp: clamp && exponent_mask(ty) != 0,
            displaced: false,
        };
        let sources = semantics
            .inputs
            .iter()
            .enumerate()
            .map(source)
            .collect::<Result<_, Fault>>()?;
        Ok::<_, Fault>(Alu {
            sources,
            shuffle: None,
            value: Some((semantics.compute, destination)),
            flag: None,
        })
    };
    Ok(Some([half(0)?, half(1)?]))
}

fn packed_half(operand: Operand, ty: Type, high: bool) -> Value {
    match operand {
        _ if ty.bits() == 16 => Value {
            field: high.then_some(Field::HIGH),
            ..Value::plain(operand, ty)
        },
        Operand::Registers(pair) => {
            Value::plain(Operand::Registers(Registers::new(pair.first + u16::from(high), 1)), ty)
        }
        Operand::Constant(bits) => Value::plain(Operand::Constant(if high { 0 } else { bits }), ty),
    }
}

fn swap(decoder: &mut Decoder, width: &str) -> Result<Option<[Alu; 2]>, Fault> {
    let (ty, semantics) = match (width, integer::lookup("mov_b32")) {
        ("b16", Some(semantics)) => (Type::B16, semantics),
        ("b32", Some(semantics)) => (Type::B32, semantics),
        _ => return Ok(None),
    };
    let [a, b] = [decoder.update_vector()?, decoder.update_vector()?];
    let field = |registers: Registers| {
        (ty == Type::B16).then_some(if registers.halves == Halves::High {
            Field::HIGH
        } else {
            Field::LOW
        })
    };
    Ok(Some([(a, b), (b, a)].map(|(to, from)| {
        let source = Source::Value(Value {
            field: field(from),
            ..Value::plain(Operand::Registers(from), ty)
        });
        let part = field(to).map(|field| (field, Rest::Keep));
        let destination = Destination {
            registers: to,
            ty,
            part,
            clamp: false,
            displaced: false,
        };
        Alu {
            sources: vec![source],
            shuffle: None,
            value: Some((semantics.compute, destination)),
            flag: None,
        }
    })))
}
