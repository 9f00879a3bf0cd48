//! Each exactly specified elementwise op, on every pair of awkward values, in the code for every target.
//!
//! The generated kernels have only small whole numbers, and the corpus has few zeros, subnormals, infinities and NaNs.

use serde_json::json;
use tilescope_conformance::{Assemblers, Case, Check, Tolerance};
use tilescope_core::Scalar::{self, *};
use tilescope_core::Target;
use tilescope_protocol::{Bytes, Launch};

const VALUES: usize = 32;
const PAIRS: usize = VALUES * VALUES;
const FLOATS: [Scalar; 4] = [F16, BF16, F32, F64];
const FP8: [Scalar; 4] = [F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz];
const INTEGERS: [Scalar; 4] = [I8, I16, I32, I64];

/// The bits of the values at which a type's arithmetic and conversions change their behaviour.
fn awkward(scalar: Scalar) -> Vec<u64> {
    let sign = 1u64 << (scalar.bits() - 1);
    if !scalar.is_float() {
        let magnitudes = [
            0,
            1,
            2,
            3,
            7,
            100,
            255,
            256,
            65_519,
            (1 << 24) + 1,
            1 << 31,
            1 << 32,
            (1 << 53) + 1,
        ];
        let magnitudes = magnitudes.into_iter().chain([sign / 2 + 1, sign - 1, sign]);
        return magnitudes.flat_map(|bits| [bits, bits.wrapping_neg()]).collect();
    }
    let infinity = scalar.encode(f64::INFINITY);
    let numbers = [
        0.0,
        1e-40,
        1e-5,
        0.1,
        0.5,
        1.0,
        1.5,
        2.5,
        129.0,
        464.0,
        65_520.0,
        3e9,
        f64::NAN,
    ];
    let magnitudes = numbers
        .into_iter()
        .map(|number| scalar.encode(number))
        .chain([1, infinity - 1, infinity]);
    magnitudes.flat_map(|bits| [bits, bits ^ sign]).collect()
}

fn tile(element: impl std::fmt::Display) -> String {
    format!("tensor<{PAIRS}x{element}>")
}

/// A kernel in which `%a` and `%b` hold the pairs, and whose results each go to a buffer that is named for its op.
struct Edges {
    scalar: Scalar,
    body: String,
    outputs: Vec<(String, Scalar)>,
}

impl Edges {
    fn new(scalar: Scalar) -> Self {
        let body = format!(
            "%index = tt.make_range {{start = 0 : i32, end = {PAIRS} : i32}} : {}\n",
            tile(I32)
        );
        let mut kernel = Self {
            scalar,
            body,
            outputs: Vec::new(),
        };
        for name in ["a", "b"] {
            let pointers = kernel.pointers(name, scalar);
            kernel.define(name, &format!("tt.load {pointers}"));
        }
        kernel
    }

    fn define(&mut self, name: &str, op: &str) {
        self.body += &format!("%{name} = {}\n", op.replace("TILE", &tile(self.scalar)));
    }

    /// Defines the pointers to the buffer `name`. Returns their name and type, as an access writes them.
    fn pointers(&mut self, name: &str, scalar: Scalar) -> String {
        let pointer = format!("!tt.ptr<{scalar}>");
        let offsets = tile(I32);
        let pointers = tile(&pointer);
        self.define(
            &format!("{name}_base"),
            &format!("tt.splat %{name}_buffer : {pointer} -> {pointers}"),
        );
        self.define(
            &format!("{name}_at"),
            &format!("tt.addptr %{name}_base, %index : {pointers}, {offsets}"),
        );
        format!("%{name}_at : {pointers}")
    }

    fn output(&mut self, op: &str, result: Scalar) {
        let words = op
            .split(|next: char| !next.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let name = format!(
            "{}_{}_{result}",
            words.take(3).collect::<Vec<_>>().join("_"),
            self.outputs.len()
        );
        self.define(&name, op);
        let pointers = self.pointers(&name, result);
        self.body += &format!("tt.store {}\n", pointers.replacen(" :", &format!(", %{name} :"), 1));
        self.outputs.push((name, result));
    }

    /// Outputs each of the ops in `names`, on `operands`.
    fn each(&mut self, names: &str, operands: &str, result: Scalar) {
        names
            .split_whitespace()
            .for_each(|name| self.output(&format!("{name} {operands} : TILE"), result));
    }

    fn compare(&mut self, op: &str, predicates: &str) {
        predicates
            .split(' ')
            .for_each(|predicate| self.each(op, &format!("{predicate}, %a, %b"), I1));
    }

    fn convert(&mut self, op: &str, value: &str, to: Scalar) {
        self.output(&format!("{op} {value} : TILE to {}", tile(to)), to);
    }

    fn convert_floats(&mut self) {
        let from = self.scalar;
        for to in FLOATS
            .into_iter()
            .chain(FP8)
            .filter(|&to| to != from && to.bits().max(from.bits()) > 8)
        {
            for rounding in ["rtne", "rtz"] {
                self.output(
                    &format!("tt.fp_to_fp %a, rounding = {rounding} : TILE -> {}", tile(to)),
                    to,
                );
            }
        }
    }

    fn case(self) -> Case {
        let inputs = ["a", "b"].map(|name| (name.to_owned(), self.scalar));
        let all = || inputs.iter().chain(&self.outputs);
        let parameter =
            |(name, ty): &(String, Scalar)| format!("%{name}_buffer: !tt.ptr<{ty}> {{tt.divisibility = 16}}");
        let parameters = all().map(parameter).collect::<Vec<_>>().join(", ");
        let source = format!("tt.func public @edges({parameters}) {{\n{}tt.return\n}}", self.body);

        let args: Vec<_> = all().map(|(name, _)| json!({"buffer": name})).collect();
        let buffers: serde_json::Map<_, _> = all()
            .map(|(name, ty)| (name.clone(), json!({"dtype": ty.name(), "len": PAIRS})))
            .collect();
        let launch = Launch::parse(&json!({"grid": [1], "args": args, "buffers": buffers}).to_string()).unwrap();
        let mut case = Case::new(format!("edges-{}", self.scalar), source, launch, Tolerance::Exact);
        let values = awkward(self.scalar);
        let size = self.scalar.bytes() as usize;
        for (name, stride) in [("a", 1), ("b", VALUES)] {
            let element = |at: usize| values[at / stride % VALUES].to_le_bytes().into_iter().take(size);
            case.data
                .insert(name.into(), Bytes((0..PAIRS).flat_map(element).collect()));
        }
        case
    }
}

fn float_ops(scalar: Scalar) -> Case {
    let mut kernel = Edges::new(scalar);
    kernel.each(
        "arith.negf math.absf math.floor math.ceil math.trunc math.round math.roundeven",
        "%a",
        scalar,
    );
    kernel.each(
        "arith.addf arith.subf arith.mulf arith.remf math.copysign",
        "%a, %b",
        scalar,
    );
    kernel.each(
        "arith.minnumf arith.maxnumf arith.minimumf arith.maximumf",
        "%a, %b",
        scalar,
    );
    kernel.each("math.isnan math.isinf math.isfinite", "%a", I1);
    kernel.compare("arith.cmpf", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno");
    kernel.define("one", "arith.constant dense<1.0> : TILE");
    kernel.each("math.fma", "%a, %b, %one", scalar);
    for nan in ["none", "all"] {
        kernel.each("tt.clampf", &format!("%a, %b, %one, propagateNan = {nan}"), scalar);
    }
    if scalar.bits() >= 32 {
        kernel.each("tt.precise_divf", "%a, %b", scalar);
        kernel.each("tt.precise_sqrt", "%a", scalar);
    }
    kernel.convert_floats();
    // The integer that NaN becomes is unspecified.
    kernel.define("is_number", "arith.cmpf ord, %a, %a : TILE");
    kernel.define(
        "number",
        &format!("arith.select %is_number, %a, %one : {}, TILE", tile(I1)),
    );
    for to in INTEGERS {
        kernel.convert("arith.fptosi", "%number", to);
        kernel.convert("arith.fptoui", "%number", to);
    }
    kernel.case()
}

fn fp8_conversions(scalar: Scalar) -> Case {
    let mut kernel = Edges::new(scalar);
    kernel.convert_floats();
    kernel.case()
}

fn integer_ops(scalar: Scalar) -> Case {
    let mut kernel = Edges::new(scalar);
    kernel.each("math.absi math.ctlz math.cttz math.ctpop", "%a", scalar);
    kernel.each(
        "arith.addi arith.subi arith.muli arith.andi arith.ori arith.xori tt.mulhiui",
        "%a, %b",
        scalar,
    );
    kernel.each("arith.minsi arith.minui arith.maxsi arith.maxui", "%a, %b", scalar);
    kernel.compare("arith.cmpi", "eq ne slt sle sgt sge ult ule ugt uge");
    // A shift by the width or more is unspecified, and so is a division by zero or one that overflows.
    kernel.define("most", &format!("arith.constant dense<{}> : TILE", scalar.bits() - 1));
    kernel.define("amount", "arith.andi %b, %most : TILE");
    kernel.each("arith.shli arith.shrsi arith.shrui", "%a, %amount", scalar);
    kernel.define("one", "arith.constant dense<1> : TILE");
    kernel.define("next", "arith.addi %b, %one : TILE");
    kernel.define("is_safe", "arith.cmpi ugt, %next, %one : TILE");
    kernel.define(
        "divisor",
        &format!("arith.select %is_safe, %b, %most : {}, TILE", tile(I1)),
    );
    kernel.define("negative", "arith.constant dense<-6> : TILE");
    for divisor in ["%divisor", "%most", "%negative"] {
        let ops = "arith.divsi arith.divui arith.remsi arith.remui arith.floordivsi arith.ceildivsi arith.ceildivui";
        kernel.each(ops, &format!("%a, {divisor}"), scalar);
    }
    for to in FLOATS {
        kernel.convert("arith.sitofp", "%a", to);
        kernel.convert("arith.uitofp", "%a", to);
    }
    for to in INTEGERS.into_iter().filter(|&to| to != scalar) {
        let ops = if to.bits() < scalar.bits() {
            &["arith.trunci"][..]
        } else {
            &["arith.extsi", "arith.extui"]
        };
        ops.iter().for_each(|op| kernel.convert(op, "%a", to));
    }
    kernel.case()
}

#[test]
fn exact_ops_match_the_interpreter_on_awkward_values() {
    let none = Assemblers::default();
    let checks: Vec<_> = Target::all().map(|target| Check::Compiler(target, &none)).collect();
    let cases = [
        FLOATS.map(float_ops),
        FP8.map(fp8_conversions),
        INTEGERS.map(integer_ops),
    ]
    .into_iter()
    .flatten();
    crate::run(cases.map(|case| (case, checks.clone()))).assert_clean();
}
