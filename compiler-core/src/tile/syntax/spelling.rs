//! From what an op means back to its name and attributes.

use std::fmt::{self, Write};

use smallvec::{SmallVec, smallvec};

use super::{
    gpu_spelling, layouts, memory_layouts,
    ops::{self, BY_BUFFER, FILL_IS_UNREAD, Keywords, MFMA_DEPTH, Meaning, keywords::*},
};
use crate::ir::*;

/// An op as the table's forms want it.
pub(super) struct Spelling {
    pub name: &'static str,
    /// Each value as text. An empty one is a flag.
    pub attributes: Vec<(&'static str, String)>,
    /// How many operands each group has, where not one each.
    pub groups: SmallVec<[usize; 5]>,
}

/// The op's name in the IR, for messages.
pub(crate) fn op_name(function: &Function, op: &Op) -> &'static str {
    spell(function, op).name
}

pub(super) fn word<T: PartialEq>(table: Keywords<T>, value: T) -> String {
    table.iter().find(|row| row.2 == value).map_or("", |row| row.0).into()
}

pub(super) fn integer(value: impl fmt::Display) -> String {
    format!("{value} : i32")
}

/// Those of `all` that are set.
pub(super) fn flags<const COUNT: usize>(all: [(&'static str, bool); COUNT]) -> Vec<(&'static str, String)> {
    let set = all.into_iter().filter(|&(_, is_set)| is_set);
    set.map(|(name, _)| (name, String::new())).collect()
}

/// How a store through a descriptor names its way of combining. The descriptor's type tells floats from integers.
pub(super) fn reduction(op: AtomicOp) -> (&'static str, String) {
    ("kind", word(ATOMIC, op).trim_start_matches(['f', 'u']).into())
}

pub(super) fn array(values: impl IntoIterator<Item = u32>) -> String {
    let items: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    if items.is_empty() {
        "array<i32>".into()
    } else {
        format!("array<i32: {}>", items.join(", "))
    }
}

pub(crate) fn quoted(text: &str) -> String {
    let escape = |byte: u8| {
        if matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:02X}")
        }
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

pub(super) fn symbol(name: &str) -> String {
    let bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    format!("@{}", if bare { name.into() } else { quoted(name) })
}

/// One element, in a form that reads back to the same bits.
pub(super) fn element(scalar: Scalar, bits: u64) -> String {
    let value = scalar.decode(bits);
    match scalar {
        Scalar::I1 => (bits == 1).to_string(),
        _ if !scalar.is_float() => scalar.signed(bits).to_string(),
        _ if !value.is_finite() => format!("0x{bits:X}"),
        _ => {
            let short = format!("{:?}", value as f32);
            let exact = if short.parse().is_ok_and(|read| scalar.encode(read) == bits) {
                short
            } else {
                format!("{value:?}")
            };
            // MLIR reads a float only if it has a point.
            if exact.contains('.') {
                exact
            } else {
                exact.replace('e', ".0e")
            }
        }
    }
}

fn order(order: AtomicOrder) -> Vec<(&'static str, String)> {
    let mut attributes = vec![
        ("sem", word(SEMANTICS, (order.acquire, order.release))),
        ("scope", word(SCOPE, order.scope)),
    ];
    attributes.extend(flags([(BY_BUFFER, order.by_buffer)]));
    attributes
}

pub(super) fn memory(hints: MemoryHints) -> Vec<(&'static str, String)> {
    let cache = word(CACHE, hints.cache);
    let eviction = word(EVICTION, hints.eviction);
    let policy = format!("#tt.cache_policy<cache_modifier = {cache}, eviction_policy = {eviction}>");
    let policy = (hints.cache.is_some() || hints.eviction.is_some()).then_some(("cachePolicy", policy));
    policy
        .into_iter()
        .chain(hints.volatile.then(|| ("isVolatile", "true".into())))
        .chain((hints.vector_bits > 0).then(|| ("contiguity", integer(1u32 << hints.vector_bits))))
        .chain(flags([
            (BY_BUFFER, hints.by_buffer),
            (FILL_IS_UNREAD, hints.fill_is_unread),
        ]))
        .collect()
}

/// Tolerates ops that the verifier would reject, so that it can name them.
pub(super) fn spell(function: &Function, op: &Op) -> Spelling {
    let count = op.operands.len();
    let mut groups = SmallVec::new();
    let (name, attributes) = match &op.kind {
        OpKind::Constant(_) | OpKind::DenseConstant(_) => ("arith.constant", vec![]),
        OpKind::ProgramId(axis) => ("tt.get_program_id", vec![("axis", word(AXIS, *axis))]),
        OpKind::NumPrograms(axis) => ("tt.get_num_programs", vec![("axis", word(AXIS, *axis))]),
        OpKind::MakeRange { start } => {
            let length = op.results.first().map_or(0, |&result| function.ty(result).count());
            (
                "tt.make_range",
                vec![
                    ("end", integer(i64::from(*start) + i64::from(length))),
                    ("start", integer(start)),
                ],
            )
        }
        OpKind::Elementwise(kind) => elementwise(function, op, *kind),
        OpKind::InlineAsm(asm) => {
            let text = [
                ("asm_string", quoted(&asm.text)),
                ("constraints", quoted(&asm.constraints)),
            ];
            (
                "tt.elementwise_inline_asm",
                [
                    text,
                    [("packed_element", integer(asm.pack)), ("pure", asm.pure.to_string())],
                ]
                .concat(),
            )
        }
        OpKind::MapElementwise { pack } => ("tt.map_elementwise", vec![("pack", integer(pack))]),
        OpKind::ExpandDims { axis } => ("tt.expand_dims", vec![("axis", integer(axis))]),
        OpKind::Reshape { allow_reorder } => (
            "tt.reshape",
            Vec::from_iter(allow_reorder.then(|| ("allow_reorder", String::new()))),
        ),
        OpKind::Trans { order } => ("tt.trans", vec![("order", array(order.iter().copied()))]),
        OpKind::Reduce { axis } => ("tt.reduce", vec![("axis", integer(axis))]),
        OpKind::Scan { axis, reverse } => (
            "tt.scan",
            vec![("axis", integer(axis)), ("reverse", reverse.to_string())],
        ),
        OpKind::Gather { axis } => ("tt.gather", vec![("axis", integer(axis))]),
        OpKind::Dot(dot) => plain_dot(dot),
        OpKind::DotScaled(dot) => {
            groups = smallvec![1, 1, 1, dot.has_scale[0].into(), dot.has_scale[1].into()];
            let [a, b] = dot.formats.map(|format| word(SCALED_FORMAT, format));
            let mut attributes = vec![
                ("a_elem_type", a),
                ("b_elem_type", b),
                ("fastMath", dot.fast_math.to_string()),
            ];
            let sides = ["lhs_k_pack", "rhs_k_pack"].into_iter().zip(dot.k_packed);
            attributes.extend(
                sides
                    .filter(|(_, packed)| !packed)
                    .map(|(name, _)| (name, "false".into())),
            );
            ("tt.dot_scaled", attributes)
        }
        OpKind::Load(hints) => ("tt.load", memory(*hints)),
        OpKind::Store(hints) => ("tt.store", memory(*hints)),
        OpKind::AtomicRmw(kind, how) => (
            "tt.atomic_rmw",
            [vec![("atomic_rmw_op", word(ATOMIC, *kind))], order(*how)].concat(),
        ),
        OpKind::AtomicCas(how) => ("tt.atomic_cas", order(*how)),
        OpKind::Ordered(Ordered::Load, how) => ("tt.atomic_load", order(*how)),
        OpKind::Ordered(Ordered::Store, how) => ("tt.atomic_store", order(*how)),
        OpKind::Ordered(Ordered::Poll, how) => ("tt.atomic_poll", order(*how)),
        OpKind::Assert(message) => ("tt.assert", vec![("message", quoted(message))]),
        OpKind::Print(print) => {
            let signs = array(print.signed.iter().map(|&signed| signed.into()));
            (
                "tt.print",
                vec![
                    ("prefix", quoted(&print.prefix)),
                    ("hex", print.hex.to_string()),
                    ("isSigned", signs),
                ],
            )
        }
        OpKind::For(options) => {
            let mut attributes = flags([
                ("tt.flatten", options.flatten),
                ("tt.warp_specialize", options.warp_specialize),
            ]);
            attributes.extend(options.num_stages.map(|stages| ("tt.num_stages", integer(stages))));
            ("scf.for", attributes)
        }
        OpKind::Call(callee) => ("tt.call", vec![("callee", symbol(callee))]),
        OpKind::Branch(_) => ("cf.br", vec![]),
        OpKind::CondBranch(..) => ("cf.cond_br", vec![]),
        OpKind::Tiled(kind) => tiled(kind, count, &mut groups),
        OpKind::Hint(hint) => (
            hint.name,
            Vec::from_iter((!hint.text.is_empty()).then(|| ("text", hint.text.to_string()))),
        ),
        _ => return gpu_spelling::spell(function, op),
    };
    Spelling {
        name,
        attributes,
        groups,
    }
}

fn plain_dot(dot: &Dot) -> (&'static str, Vec<(&'static str, String)>) {
    let mut attributes = Vec::new();
    if dot.form == DotForm::Plain {
        attributes
            .extend((dot.precision != Precision::Ieee).then(|| ("inputPrecision", word(PRECISION, dot.precision))));
    } else {
        let code = PRECISION
            .iter()
            .find(|row| row.2 == dot.precision)
            .map_or(0, |row| row.1);
        attributes.push(("inputPrecision", integer(code)));
    }
    attributes.extend((dot.form == DotForm::WarpGroupAsync).then(|| ("isAsync", "true".into())));
    attributes.extend((dot.max_imprecise_acc > 0).then(|| ("maxNumImpreciseAcc", integer(dot.max_imprecise_acc))));
    attributes.extend((dot.mfma_depth > 0).then(|| (MFMA_DEPTH, integer(dot.mfma_depth))));
    (
        if dot.form == DotForm::Plain {
            "tt.dot"
        } else {
            "ttng.warp_group_dot"
        },
        attributes,
    )
}

fn tiled(kind: &Tiled, count: usize, groups: &mut SmallVec<[usize; 5]>) -> (&'static str, Vec<(&'static str, String)>) {
    let padding = |with_nan: bool| Vec::from_iter(with_nan.then(|| ("padding", integer(2))));
    let checks = |checked: u32| vec![("boundaryCheck", array((0..32).filter(|axis| checked >> axis & 1 == 1)))];
    match kind {
        Tiled::MakeBlockPointer { order } => {
            *groups = smallvec![1, count / 3, count / 3, count / 3];
            ("tt.make_tensor_ptr", vec![("order", array(order.iter().copied()))])
        }
        Tiled::Advance => ("tt.advance", vec![]),
        Tiled::BlockLoad {
            checked,
            pad_with_nan,
            hints,
        } => (
            "tt.load",
            [checks(*checked), padding(*pad_with_nan), memory(*hints)].concat(),
        ),
        Tiled::BlockStore { checked, hints } => ("tt.store", [checks(*checked), memory(*hints)].concat()),
        Tiled::MakeDescriptor { pad_with_nan } => {
            *groups = smallvec![1, count / 2, count / 2];
            ("tt.make_tensor_descriptor", padding(*pad_with_nan))
        }
        Tiled::DescriptorLoad(hints) => ("tt.descriptor_load", memory(*hints)),
        Tiled::DescriptorStore => ("tt.descriptor_store", vec![]),
        Tiled::DescriptorReduce(op) => ("tt.descriptor_reduce", vec![reduction(*op)]),
        Tiled::DescriptorGather => ("tt.descriptor_gather", vec![]),
        Tiled::DescriptorScatter => ("tt.descriptor_scatter", vec![]),
    }
}

fn elementwise(function: &Function, op: &Op, kind: Elementwise) -> (&'static str, Vec<(&'static str, String)>) {
    let elem = |values: &[Value]| {
        values
            .first()
            .map_or(Scalar::F32.into(), |&value| function.ty(value).elem)
    };
    let from = elem(&op.operands);
    let to = elem(&op.results);
    let [from_bits, to_bits] = [from, to].map(|elem| elem.storage().bits());
    match kind {
        Elementwise::CmpInt(predicate) => ("arith.cmpi", vec![("predicate", word(INT_PREDICATE, predicate))]),
        Elementwise::CmpFloat(predicate) => ("arith.cmpf", vec![("predicate", word(FLOAT_PREDICATE, predicate))]),
        Elementwise::Float(FloatOp::Clamp { propagate_nan }) => {
            ("tt.clampf", vec![("propagateNan", word(PROPAGATE_NAN, propagate_nan))])
        }
        Elementwise::Cast(Cast::Float(_)) if from_bits > 8 && to_bits > from_bits => ("arith.extf", vec![]),
        Elementwise::Cast(Cast::Float(Rounding::NearestEven)) if to_bits > 8 && to_bits < from_bits => {
            ("arith.truncf", vec![])
        }
        Elementwise::Cast(Cast::Float(rounding)) => (
            "tt.fp_to_fp",
            Vec::from_iter((to_bits <= from_bits).then(|| ("rounding", word(ROUNDING, rounding)))),
        ),
        Elementwise::Cast(Cast::Bits) => match (from, to) {
            (Elem::Scalar(_), Elem::Pointer(_)) => ("tt.int_to_ptr", vec![]),
            (Elem::Pointer(_), Elem::Scalar(_)) => ("tt.ptr_to_int", vec![]),
            _ => ("tt.bitcast", vec![]),
        },
        Elementwise::Math(math) => {
            let as_op = math
                .op_name()
                .filter(|_| to == if math.is_predicate() { Scalar::I1.into() } else { from });
            match (as_op, external_symbol(math, from.scalar(), to.scalar())) {
                // Triton lowers few of the math dialect's ops, and every libdevice function.
                (Some(name), None) => (name, vec![]),
                (Some(name), _) if TRITON_MATH.contains(&name) => (name, vec![]),
                (_, symbol) => {
                    let symbol = ("symbol", quoted(&symbol.unwrap_or_else(|| math.name().into())));
                    (
                        "tt.extern_elementwise",
                        vec![
                            ("libname", quoted("")),
                            ("libpath", quoted("")),
                            ("pure", "true".into()),
                            symbol,
                        ],
                    )
                }
            }
        }
        _ => (
            ops::all()
                .find(|row| matches!(row.meaning, Meaning::Elementwise(listed) if listed == kind))
                .map_or("", |row| row.name),
            vec![],
        ),
    }
}

fn external_symbol(function: MathFn, from: Scalar, to: Scalar) -> Option<String> {
    let source = if from == Scalar::F64 { "double" } else { "float" };
    let target = if to == Scalar::I64 { "ll" } else { "int" };
    let rounding = ["rn", "rd", "ru"].map(|mode| format!("__nv_{source}2{target}_{mode}"));
    let means_it = |symbol: &String| {
        MathFn::from_symbol(symbol, from)
            .is_some_and(|found| (found.op, found.operands[0], found.result) == (Elementwise::Math(function), from, to))
    };
    function.symbol(from, to).or_else(|| {
        rounding
            .into_iter()
            .chain([format!("__ocml_{}_f16", function.name())])
            .find(means_it)
    })
}

const TRITON_MATH: [&str; 12] = [
    "math.exp",
    "math.exp2",
    "math.log",
    "math.log2",
    "math.sin",
    "math.cos",
    "math.sqrt",
    "math.rsqrt",
    "math.erf",
    "math.floor",
    "math.ceil",
    "tt.precise_sqrt",
];

/// A type's encoding, as an attribute.
pub(super) fn encoding(ty: &Type) -> Option<String> {
    Some(match ty.encoding.as_deref()? {
        Encoding::Registers(layout) => layouts::spell(layout, &ty.shape),
        Encoding::Shared(layout) => memory_layouts::spell_shared(layout, &ty.shape, ty.elem.scalar()),
        Encoding::Named(layout) => super::named_layouts::spell(layout),
        Encoding::TensorMemory(layout) => memory_layouts::spell_tensor_memory(layout),
    })
}

/// Writes `ty`, with `encoding` standing for its own.
pub(super) fn write_type(out: &mut impl Write, ty: &Type, encoding: Option<&str>) -> fmt::Result {
    let (open, close) = match ty.elem {
        Elem::BlockPointer(_) => ("!tt.ptr<tensor<", ">>"),
        Elem::Descriptor(_) => ("!tt.tensordesc<", ">"),
        Elem::Shared(_) | Elem::Slots(..) => ("!ttg.memdesc<", ">"),
        Elem::Token => return out.write_str("!ttg.async.token"),
        _ if ty.is_tensor() => ("tensor<", ">"),
        _ => ("", ""),
    };
    out.write_str(open)?;
    if let Elem::Slots(_, slots) = ty.elem {
        write!(out, "{slots}x")?;
    }
    ty.shape.iter().try_for_each(|size| write!(out, "{size}x"))?;
    match ty.elem {
        Elem::Pointer(scalar) => write!(out, "!tt.ptr<{scalar}>")?,
        elem => out.write_str(elem.scalar().name())?,
    }
    encoding
        .filter(|_| !open.is_empty())
        .iter()
        .try_for_each(|encoding| write!(out, ", {encoding}"))?;
    if ty.is_memdesc() {
        write_memory_space(out, ty)?;
    }
    out.write_str(close)
}

/// What follows a memdesc's layout. A slice ends with the shape that was allocated.
fn write_memory_space(out: &mut impl Write, ty: &Type) -> fmt::Result {
    let (space, whole) = match ty.tensor_memory_layout() {
        Some(layout) => ("#ttng.tensor_memory", Some(&layout.whole)),
        None => {
            let whole = ty.shared_layout().and_then(|layout| layout.whole.as_ref());
            ("#smem", whole.map(|whole| &whole.shape))
        }
    };
    write!(out, ", {space}, mutable")?;
    match whole.filter(|&whole| *whole != ty.shape) {
        Some(whole) => write!(out, ", {}", crate::prose::shape(whole)),
        None => Ok(()),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_type(f, self, encoding(self).as_deref())
    }
}
