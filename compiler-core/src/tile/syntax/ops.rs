//! The table of ops: each one's name, meaning and custom form. The parser and the printer both follow it.
//!
//! A form is a list of these, with ` | ` between alternative spellings, of which the printer uses the first:
//!
//! | item | stands for |
//! |---|---|
//! | `%N`, `*N` | one operand, or any number. `N` is the group's place in the generic form |
//! | `tN` | the types of group `N` |
//! | `mN` | the same for a memdesc, which is written without the type's name |
//! | `r`, `r*`, `rd` | the type of every result; one for each; a descriptor's |
//! | `fn` | `(operand types) -> result types` |
//! | `$name`, `!name`, `{}` | an attribute's value; a keyword that sets one; the other attributes |
//! | `?( .. )?` | an optional part |
//! | `#name`, `line` | an attribute that is a bare number; the rest of the line, as the attribute `text` |
//! | `_`, `flags`, `addressSpaces` | an operand, and lists of keywords, that are read and ignored |
//! | `dep` | `[]` or `[%token]`, if the op gives a token |
//! | `barriers` | any number of `, %barrier[%predicate]`, which are groups 7 and 8 |
//! | anything else | itself |

use super::gpu_ops::GPU_OPS;
use crate::ir::{Cast, Elementwise, FloatOp, IntOp, MathFn, OpKind, Rounding};

pub(super) struct OpSyntax {
    pub name: &'static str,
    pub meaning: Meaning,
    pub form: &'static str,
    pub summary: &'static str,
}

pub(super) enum Meaning {
    Elementwise(Elementwise),
    Plain(fn() -> OpKind),
    /// It depends on the op's attributes.
    Attributed,
    Hint,
}

// The attributes that TritonGPU lacks.
/// `SharedOp::AsyncCopy` says what this promises.
pub(super) const SLOT_IS_FREE: &str = "tilescope.slot_is_free";
/// Marks an access that was written as one of AMD's buffer ops.
pub(super) const BY_BUFFER: &str = "tilescope.by_buffer";
pub(super) const FILL_IS_UNREAD: &str = "tilescope.fill_is_unread";
/// On a dot: the depth that an `amd_mfma` layout named, which the printed layout no longer does.
pub(super) const MFMA_DEPTH: &str = "tilescope.mfma_depth";
/// Marks a module whose layouts are Tilescope's own, so that its later passes still run on it.
pub(super) const OWN_STAGE: &str = "tilescope.stage";

const UNARY: &str = "%0 ?( fastmath < flags > )? {} : t0";
const BINARY: &str = "%0 , %1 ?( overflow < flags > )? !exact ?( fastmath < flags > )? {} : t0";
const TERNARY: &str = "%0 , %1 , %2 ?( fastmath < flags > )? {} : t0";
const COMPARE: &str = "$predicate , %0 , %1 ?( fastmath < flags > )? {} : t0";
const ARITH_CAST: &str = "%0 ?( overflow < flags > )? !nneg ?( fastmath < flags > )? {} : t0 to r";
pub(super) const CONVERT: &str = "%0 {} : t0 -> r";
const PAIR: &str = "%0 , %1 {} : t0 -> r";
pub(super) const YIELD: &str = "{} ?( *0 : t0 )?";
const RETURN: &str = "?( *0 )? {} ?( : t0 )?";
/// Ops with regions or successors have forms of their own, or only the generic one.
pub(super) const SPECIAL: &str = "";

const fn op(name: &'static str, meaning: Meaning, form: &'static str, summary: &'static str) -> OpSyntax {
    OpSyntax {
        name,
        meaning,
        form,
        summary,
    }
}

const fn int(name: &'static str, kind: IntOp, summary: &'static str) -> OpSyntax {
    op(
        name,
        Meaning::Elementwise(Elementwise::Int(kind)),
        if matches!(kind, IntOp::Abs) { UNARY } else { BINARY },
        summary,
    )
}

const fn float(name: &'static str, kind: FloatOp, form: &'static str, summary: &'static str) -> OpSyntax {
    op(name, Meaning::Elementwise(Elementwise::Float(kind)), form, summary)
}

const fn cast(name: &'static str, kind: Cast, form: &'static str, summary: &'static str) -> OpSyntax {
    op(name, Meaning::Elementwise(Elementwise::Cast(kind)), form, summary)
}

pub(super) const fn plain(
    name: &'static str,
    kind: fn() -> OpKind,
    form: &'static str,
    summary: &'static str,
) -> OpSyntax {
    op(name, Meaning::Plain(kind), form, summary)
}

pub(super) const fn attributed(name: &'static str, form: &'static str, summary: &'static str) -> OpSyntax {
    op(name, Meaning::Attributed, form, summary)
}

#[rustfmt::skip]
static OPS: &[OpSyntax] = &[
    attributed("arith.constant", "{} $value", "A constant scalar or tensor."),
    plain("tt.splat", || OpKind::Splat, CONVERT, "A tensor with one scalar in every element."),
    plain("tt.addptr", || OpKind::AddPtr, "%0 , %1 {} : t0 , t1", "Moves pointers by signed counts of elements."),
    plain("tt.broadcast", || OpKind::Broadcast, CONVERT, "Repeats a tensor along its dimensions of size 1."),
    attributed("tt.expand_dims", CONVERT, "Inserts a dimension of size 1."),
    int("arith.addi", IntOp::Add, "Adds integers, wrapping on overflow."),
    int("arith.subi", IntOp::Sub, "Subtracts integers, wrapping on overflow."),
    int("arith.muli", IntOp::Mul, "Multiplies integers, wrapping on overflow."),
    int("tt.mulhiui", IntOp::MulHiU, "The high half of an unsigned product."),
    int("arith.divsi", IntOp::DivS, "Signed division, rounded toward zero."),
    int("arith.divui", IntOp::DivU, "Unsigned division."),
    int("arith.remsi", IntOp::RemS, "Signed remainder, with the dividend's sign."),
    int("arith.remui", IntOp::RemU, "Unsigned remainder."),
    int("arith.ceildivsi", IntOp::CeilDivS, "Signed division, rounded up."),
    int("arith.ceildivui", IntOp::CeilDivU, "Unsigned division, rounded up."),
    int("arith.floordivsi", IntOp::FloorDivS, "Signed division, rounded down."),
    int("arith.andi", IntOp::And, "Bitwise and."),
    int("arith.ori", IntOp::Or, "Bitwise or."),
    int("arith.xori", IntOp::Xor, "Bitwise exclusive or."),
    int("arith.shli", IntOp::Shl, "Shifts left."),
    int("arith.shrsi", IntOp::ShrS, "Shifts right, copying the sign."),
    int("arith.shrui", IntOp::ShrU, "Shifts right, filling with zeros."),
    int("arith.minsi", IntOp::MinS, "The lesser of two signed integers."),
    int("arith.minui", IntOp::MinU, "The lesser of two unsigned integers."),
    int("arith.maxsi", IntOp::MaxS, "The greater of two signed integers."),
    int("arith.maxui", IntOp::MaxU, "The greater of two unsigned integers."),
    int("math.absi", IntOp::Abs, "An integer's absolute value."),
    float("arith.addf", FloatOp::Add, BINARY, "Adds floats."),
    float("arith.subf", FloatOp::Sub, BINARY, "Subtracts floats."),
    float("arith.mulf", FloatOp::Mul, BINARY, "Multiplies floats."),
    float("arith.divf", FloatOp::Div, BINARY, "Divides floats; in f32, to within two units in the last place."),
    float("tt.approx_divf", FloatOp::Div, BINARY, "Divides floats approximately. Compiled as arith.divf."),
    float("tt.precise_divf", FloatOp::PreciseDiv, BINARY, "Divides floats, correctly rounded."),
    float("arith.remf", FloatOp::Rem, BINARY, "Float remainder, with the dividend's sign."),
    float("arith.negf", FloatOp::Neg, UNARY, "Flips a float's sign."),
    float("math.absf", FloatOp::Abs, UNARY, "Clears a float's sign."),
    float("math.fma", FloatOp::Fma, TERNARY, "a * b + c, rounded once."),
    float("arith.minnumf", FloatOp::MinNum, BINARY, "The lesser float, ignoring a NaN."),
    float("arith.maxnumf", FloatOp::MaxNum, BINARY, "The greater float, ignoring a NaN."),
    float("arith.minimumf", FloatOp::Minimum, BINARY, "The lesser float, or NaN if either is."),
    float("arith.maximumf", FloatOp::Maximum, BINARY, "The greater float, or NaN if either is."),
    attributed("tt.clampf", "%0 , %1 , %2 , propagateNan = $propagateNan {} : t0", "Limits floats to a range."),
    attributed("arith.cmpi", COMPARE, "Compares integers."),
    attributed("arith.cmpf", COMPARE, "Compares floats. With a NaN, `o` predicates are false and `u` ones true."),
    op("arith.select", Meaning::Elementwise(Elementwise::Select), "%0 , %1 , %2 {} : t0 , t1 | %0 , %1 , %2 {} : t1", "Picks one of two values by a condition."),
    cast("arith.extsi", Cast::ExtS, ARITH_CAST, "Widens a signed integer."),
    cast("arith.extui", Cast::ExtU, ARITH_CAST, "Widens an unsigned integer."),
    cast("arith.trunci", Cast::Trunc, ARITH_CAST, "Keeps an integer's low bits."),
    cast("arith.extf", Cast::Float(Rounding::NearestEven), ARITH_CAST, "Widens a float."),
    attributed("arith.truncf", "%0 ?( fastmath < flags > )? {} : t0 to r | %0 $roundingmode {} : t0 to r", "Narrows a float, to nearest even."),
    attributed("tt.fp_to_fp", "%0 {} ?( , rounding = $rounding )? : t0 -> r", "Converts between float formats, fp8 included."),
    cast("arith.sitofp", Cast::SignedToFloat, ARITH_CAST, "Converts a signed integer to a float."),
    cast("arith.uitofp", Cast::UnsignedToFloat, ARITH_CAST, "Converts an unsigned integer to a float."),
    cast("arith.fptosi", Cast::FloatToSigned, ARITH_CAST, "Converts a float to a signed integer, toward zero."),
    cast("arith.fptoui", Cast::FloatToUnsigned, ARITH_CAST, "Converts a float to an unsigned integer, toward zero."),
    cast("tt.bitcast", Cast::Bits, CONVERT, "Reads the same bits, or the same address, as another type."),
    cast("arith.bitcast", Cast::Bits, ARITH_CAST, "Reads the same bits as another type."),
    cast("tt.int_to_ptr", Cast::Bits, CONVERT, "Makes a pointer of an i64."),
    cast("tt.ptr_to_int", Cast::Bits, CONVERT, "A pointer's address."),
    attributed("tt.extern_elementwise", "*0 {} : fn", "Calls a libdevice or OCML function on each element."),
    attributed("tt.elementwise_inline_asm", "$asm_string {} ?( *0 : t0 )? -> r*", "Runs inline PTX on each group of elements."),
    attributed("tt.map_elementwise", SPECIAL, "Runs its region on each group of elements."),

    plain("ub.poison", || OpKind::Poison, "{} : r", "A value that must not matter. Tilescope uses zero."),
    attributed("tt.get_program_id", "$axis {} : r", "This program's place in the grid."),
    attributed("tt.get_num_programs", "$axis {} : r", "The grid's size."),
    attributed("tt.make_range", "{} : r", "The integers from `start` up to `end`."),
    plain("tt.unsplat", || OpKind::Unsplat, "%0 {} : t0", "The one element of a tensor."),
    attributed("tt.reshape", "%0 !allow_reorder !efficient_layout {} : t0 -> r", "The same elements in another shape."),
    attributed("tt.trans", CONVERT, "Permutes a tensor's dimensions."),
    plain("tt.join", || OpKind::Join, PAIR, "Pairs two tensors along a new last dimension."),
    plain("tt.split", || OpKind::Split, CONVERT, "Takes apart a last dimension of size 2."),
    plain("tt.cat", || OpKind::Cat, PAIR, "The elements of two tensors, in one."),
    plain("ttg.convert_layout", || OpKind::ConvertLayout, CONVERT, "Moves elements between threads."),
    attributed("tt.reduce", SPECIAL, "Combines the elements along an axis."),
    attributed("tt.scan", SPECIAL, "Running combinations along an axis."),
    attributed("tt.gather", "%0 [ %1 ] {} : fn", "Picks elements along an axis by index."),
    plain("tt.histogram", || OpKind::Histogram, "%0 ?( , %1 )? {} : t0 -> r", "Counts how often each integer occurs."),
    attributed("tt.dot", "%0 , %1 , %2 ?( , inputPrecision = $inputPrecision )? {} : t0 * t1 -> r", "Matrix product plus accumulator."),
    attributed("tt.dot_scaled", "%0 ?( scale %3 )? , %1 ?( scale %4 )? , %2 lhs = $a_elem_type rhs = $b_elem_type {} : t0 ?( , t3 )? * t1 ?( , t4 )? -> r \
        | %0 , %3 , %1 , : ?( , %4 , )? %2 lhs = $a_elem_type rhs = $b_elem_type {} : t0 , t3 * t1 ?( , t4 )? -> r", "Matrix product of block-scaled operands."),

    attributed("tt.load", "%0 ?( , %1 )? ?( , %2 )? ?( cacheModifier = $cache )? ?( evictionPolicy = $evict )? ?( cacheModifier = $cache )? {} : t0", "Loads from global memory; where the mask is false, gives `other`."),
    attributed("tt.store", "%0 , %1 ?( , %2 )? ?( cacheModifier = $cache )? ?( evictionPolicy = $evict )? ?( cacheModifier = $cache )? {} : t0", "Stores to global memory where the mask is true."),
    attributed("tt.atomic_rmw", "$atomic_rmw_op , $sem , $scope , %0 , %1 ?( , %2 )? {} : fn", "Updates memory atomically, and gives the old value."),
    attributed("tt.atomic_cas", "$sem , $scope , %0 , %1 , %2 {} : fn", "Stores if memory holds the expected value, and gives the old one."),
    attributed("tt.atomic_load", "$sem , $scope , %0 ?( , %1 )? {} : fn", "Loads atomically."),
    attributed("tt.atomic_store", "$sem , $scope , %0 , %1 ?( , %2 )? {} : t0", "Stores atomically."),
    attributed("tt.atomic_poll", "$sem , $scope , %0 , %1 ?( timeout %2 )? {} : t0 , t1 -> r", "Waits until memory holds a value."),
    attributed("tt.make_tensor_ptr", "%0 , [ *1 ] , [ *2 ] , [ *3 ] {} : r", "A pointer to a block of a strided tensor."),
    attributed("tt.advance", "%0 , [ *1 ] {} : t0", "Moves a block pointer."),
    attributed("tt.make_tensor_descriptor", "%0 , [ *1 ] , [ *2 ] {} : t0 , rd", "Describes a strided tensor, to be accessed by blocks."),
    attributed("tt.descriptor_load", "%0 [ *1 ] ?( cacheModifier = $cache )? ?( evictionPolicy = $evict )? {} : t0 -> r", "Loads a block, padded outside the tensor."),
    attributed("tt.descriptor_store", "%0 [ *2 ] , %1 {} : t0 , t1", "Stores a block, clipped to the tensor."),
    attributed("tt.descriptor_reduce", "$kind , %0 [ *2 ] , %1 {} : t0 , t1", "Combines a block into memory atomically."),
    attributed("tt.descriptor_gather", "%0 [ %1 , %2 ] {} : fn", "Loads rows by index."),
    attributed("tt.descriptor_scatter", "%0 [ %1 , %2 ] , %3 {} : t0 , t1 , t2 , t3", "Stores rows by index."),

    plain("ttg.barrier", || OpKind::Barrier, "addressSpaces {}", "Waits for every thread of the program."),
    plain("gpu.barrier", || OpKind::Barrier, "{}", "Waits for every thread of the program."),
    attributed("tt.grid_dependency_wait", "{}", "Waits for the kernel before. Launches do not overlap here, so it does nothing."),
    attributed("tt.grid_dependency_launch_dependents", "{}", "Lets the next kernel start. Here it does nothing."),
    attributed("tt.assert", "%0 , $message {} : t0 | %0 , $message , $file , $func , $line {} : t0", "Stops the kernel if any element is false."),
    plain("llvm.intr.assume", || OpKind::Assume, "%0 {} : t0", "A fact that the compiler may rely on."),
    attributed("tt.print", "$prefix {} ?( : *0 : t0 )?", "Prints each element from the device."),

    attributed("scf.for", SPECIAL, "A counted loop, with carried values."),
    plain("scf.if", || OpKind::If, SPECIAL, "Runs one of two regions."),
    plain("scf.while", || OpKind::While, SPECIAL, "A loop with a condition."),
    plain("scf.condition", || OpKind::Condition, "( %0 ) {} ?( *1 : t1 )?", "Continues or ends an scf.while."),
    plain("scf.yield", || OpKind::Yield, YIELD, "Ends a region, handing on values."),
    plain("tt.reduce.return", || OpKind::Yield, RETURN, "Ends a reduction's region."),
    plain("tt.scan.return", || OpKind::Yield, RETURN, "Ends a scan's region."),
    plain("tt.map_elementwise.return", || OpKind::Yield, YIELD, "Ends a map's region."),
    plain("tt.return", || OpKind::Return, YIELD, "Ends a function."),
    attributed("tt.call", "$callee ( *0 ) {} : fn", "Calls a function. Tilescope inlines every call."),
    attributed("cf.br", SPECIAL, "Jumps to a block."),
    attributed("cf.cond_br", SPECIAL, "Jumps to one of two blocks."),
];

static MATH: [OpSyntax; 3] = [
    attributed("", UNARY, ""),
    attributed("", BINARY, ""),
    attributed("", TERNARY, ""),
];

/// Other releases' names for ops in the table.
pub(super) fn modern_name(name: &str) -> &str {
    match name {
        "triton_gpu.convert_layout" => "ttg.convert_layout",
        "ttg.local_barrier" => "gpu.barrier",
        "func.return" | "return" => "tt.return",
        "func.call" => "tt.call",
        "tt.experimental_descriptor_load" => "tt.descriptor_load",
        "tt.experimental_descriptor_store" => "tt.descriptor_store",
        "tt.experimental_descriptor_gather" => "tt.descriptor_gather",
        "tt.experimental_descriptor_scatter" => "tt.descriptor_scatter",
        // AMD's dialect was renamed in 3.6.
        _ if let Some(short) = name.strip_prefix("amdgpu.") => {
            let renamed = GPU_OPS.iter().find(|op| op.name.strip_prefix("amdg.") == Some(short));
            renamed.map_or(name, |op| op.name)
        }
        _ => name,
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static OpSyntax> {
    OPS.iter().chain(GPU_OPS)
}

pub(super) fn find(name: &str) -> Option<&'static OpSyntax> {
    all()
        .find(|op| op.name == name)
        .or_else(|| MATH.get(MathFn::from_op(name)?.arity() - 1))
}

/// The spellings of an attribute's values: the keyword, the number in the generic form, and the meaning.
pub(super) type Keywords<T> = &'static [(&'static str, i128, T)];

#[rustfmt::skip]
pub(super) mod keywords {
    use super::Keywords;
    use crate::ir::{AtomicOp as A, CacheModifier as C, Eviction, FloatPredicate as F, IntPredicate as I, Precision as P};
    use crate::ir::{Rounding, Scalar, Scope};

    pub(crate) const AXIS: Keywords<u8> = &[("x", 0, 0), ("y", 1, 1), ("z", 2, 2)];
    pub(crate) const INT_PREDICATE: Keywords<I> = &[
        ("eq", 0, I::Eq), ("ne", 1, I::Ne), ("slt", 2, I::Slt), ("sle", 3, I::Sle), ("sgt", 4, I::Sgt),
        ("sge", 5, I::Sge), ("ult", 6, I::Ult), ("ule", 7, I::Ule), ("ugt", 8, I::Ugt), ("uge", 9, I::Uge),
    ];
    pub(crate) const FLOAT_PREDICATE: Keywords<F> = &[
        ("false", 0, F::False), ("oeq", 1, F::Oeq), ("ogt", 2, F::Ogt), ("oge", 3, F::Oge), ("olt", 4, F::Olt),
        ("ole", 5, F::Ole), ("one", 6, F::One), ("ord", 7, F::Ord), ("ueq", 8, F::Ueq), ("ugt", 9, F::Ugt),
        ("uge", 10, F::Uge), ("ult", 11, F::Ult), ("ule", 12, F::Ule), ("une", 13, F::Une), ("uno", 14, F::Uno),
        ("true", 15, F::True),
    ];
    pub(crate) const PROPAGATE_NAN: Keywords<bool> = &[("none", 0, false), ("all", 0xFFFF, true)];
    pub(crate) const ROUNDING: Keywords<Rounding> = &[("rtz", 0, Rounding::TowardZero), ("rtne", 1, Rounding::NearestEven)];
    pub(crate) const ARITH_ROUNDING: Keywords<Rounding> = &[("to_nearest_even", 0, Rounding::NearestEven), ("toward_zero", 3, Rounding::TowardZero)];
    pub(crate) const PRECISION: Keywords<P> = &[
        ("tf32", 0, P::Tf32), ("tf32x3", 1, P::Tf32x3), ("ieee", 2, P::Ieee), ("bf16x3", 3, P::Bf16x3), ("bf16x6", 4, P::Bf16x6),
    ];
    pub(crate) const SCALED_FORMAT: Keywords<Scalar> = &[
        ("e4m3", 0, Scalar::F8E4M3), ("e5m2", 1, Scalar::F8E5M2), ("e2m1", 4, Scalar::F4E2M1), ("bf16", 5, Scalar::BF16), ("fp16", 6, Scalar::F16),
    ];
    pub(crate) const CACHE: Keywords<Option<C>> = &[
        ("none", 1, None), ("ca", 2, Some(C::Ca)), ("cg", 3, Some(C::Cg)), ("wb", 4, Some(C::Wb)),
        ("cs", 5, Some(C::Cs)), ("wt", 6, Some(C::Wt)), ("cv", 7, Some(C::Cv)),
    ];
    pub(crate) const EVICTION: Keywords<Option<Eviction>> = &[
        ("evict_normal", 1, None), ("evict_first", 2, Some(Eviction::First)), ("evict_last", 3, Some(Eviction::Last)),
    ];
    pub(crate) const PAD_WITH_NAN: Keywords<bool> = &[("zero", 1, false), ("nan", 2, true)];
    /// Whether it acquires, and whether it releases.
    pub(crate) const SEMANTICS: Keywords<(bool, bool)> = &[
        ("relaxed", 1, (false, false)), ("acquire", 2, (true, false)), ("release", 3, (false, true)), ("acq_rel", 4, (true, true)),
    ];
    pub(crate) const SCOPE: Keywords<Scope> = &[("gpu", 1, Scope::Gpu), ("cta", 2, Scope::Cta), ("sys", 3, Scope::System)];
    pub(crate) const ATOMIC: Keywords<A> = &[
        ("and", 1, A::And), ("or", 2, A::Or), ("xor", 3, A::Xor), ("add", 4, A::Add), ("fadd", 5, A::FAdd), ("max", 6, A::Max),
        ("min", 7, A::Min), ("umax", 8, A::UMax), ("umin", 9, A::UMin), ("exch", 10, A::Exchange),
    ];
    pub(crate) const DESCRIPTOR_REDUCE: Keywords<A> = &[
        ("add", 1, A::Add), ("min", 2, A::Min), ("max", 3, A::Max), ("and", 6, A::And), ("or", 7, A::Or), ("xor", 8, A::Xor),
    ];
}
