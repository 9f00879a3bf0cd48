//! An `nvvm.mma.sync` is accepted exactly when ptxas accepts its PTX.

mod tools;

use std::{collections::BTreeSet, fmt::Write, fs, path::Path};

use tilescope_core::{Options, Target, Vendor, compile};
use tools::{run, scratch, try_run, variable};

#[derive(Clone, Copy, Debug)]
struct Form {
    shape: [u32; 3],
    /// Of A, B, C and the result.
    types: [&'static str; 4],
    layouts: [&'static str; 2],
    /// `satfinite`, `xor`, `and` or nothing.
    modifier: &'static str,
    /// The operand that is given twice the registers that its shape calls for.
    doubled: Option<usize>,
}

impl Form {
    /// The number of registers of each operand.
    fn counts(self) -> [usize; 4] {
        let [m, n, k] = self.shape;
        let lanes = if self.shape == [8, 8, 4] && self.types[0] == "f16" {
            8
        } else {
            32
        };
        std::array::from_fn(|operand| {
            let bits = match self.types[operand] {
                "e4m3" | "e5m2" => 8,
                name => name
                    .trim_start_matches(char::is_alphabetic)
                    .parse::<u32>()
                    .unwrap()
                    .min(32),
            };
            let count = ([m * k, k * n, m * n, m * n][operand] * bits / 32 / lanes).clamp(1, 32);
            count as usize * if self.doubled == Some(operand) { 2 } else { 1 }
        })
    }

    fn mnemonic(self) -> String {
        let (
            Self {
                shape: [m, n, k],
                types: [a, b, c, d],
                layouts: [left, right],
                ..
            },
            modifier,
        ) = (self, self.modifier);
        let (before, after) = match modifier {
            "" => Default::default(),
            "satfinite" => (".satfinite", String::new()),
            _ => ("", format!(".{modifier}.popc")),
        };
        format!("mma.sync.aligned.m{m}n{n}k{k}.{left}.{right}{before}.{d}.{a}.{b}.{c}{after}")
    }

    fn ptx(self) -> String {
        let list = |operand: usize| {
            let name = if self.types[operand] == "f64" { "%rd" } else { "%r" };
            (0..self.counts()[operand])
                .map(|index| format!("{name}{index}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        format!("{} {{{}}};", self.mnemonic(), [3, 0, 1, 2].map(list).join("}, {"))
    }

    fn mlir(self, name: usize) -> String {
        let types = self.types.map(|element| match element {
            "f16" => "vector<2xf16>",
            "f32" | "f64" => element,
            _ => "i32",
        });
        let repeat = |text: &str, operand: usize| vec![text; self.counts()[operand]].join(", ");
        let a = repeat("%a", 0);
        let b = repeat("%b", 1);
        let c = repeat("%c", 2);
        let result = repeat(types[3], 3);
        let modifier = match self.modifier {
            "" => String::new(),
            "satfinite" => ", intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>".into(),
            op => format!(", b1Op = #nvvm.mma_b1op<{op}_popc>"),
        };
        let (
            Self {
                shape: [m, n, k],
                types: [ea, eb, ..],
                layouts: [left, right],
                ..
            },
            [ta, tb, tc, _],
        ) = (self, types);
        format!(
            "llvm.func @f{name}(%a: {ta}, %b: {tb}, %c: {tc}) -> !llvm.struct<({result})> {{
               %d = nvvm.mma.sync A[{a}] B[{b}] C[{c}] {{shape = #nvvm.shape<m = {m}, n = {n}, k = {k}>,
                 layoutA = #nvvm.mma_layout<{left}>, layoutB = #nvvm.mma_layout<{right}>,
                 multiplicandAPtxType = #nvvm.mma_type<{ea}>, multiplicandBPtxType = #nvvm.mma_type<{eb}>{modifier}}}
                 : ({ta}, {tb}, {tc}) -> !llvm.struct<({result})>
               llvm.return %d : !llvm.struct<({result})>
             }}\n"
        )
    }
}

/// Every shape with every pair of types; and round each form that `is_valid`, every other change.
fn sweep(is_valid: impl Fn(Form) -> bool) -> Vec<Form> {
    const SAME: [&str; 11] = [
        "f16", "bf16", "tf32", "f64", "e4m3", "e5m2", "s8", "u8", "s4", "u4", "b1",
    ];
    const MIXED: [[&str; 2]; 7] = [
        ["e4m3", "e5m2"],
        ["u8", "s8"],
        ["s4", "u4"],
        ["f16", "bf16"],
        ["s8", "s4"],
        ["e4m3", "s8"],
        ["f32", "f32"],
    ];
    const ACCUMULATORS: [[&str; 2]; 6] = [
        ["f16", "f16"],
        ["f32", "f32"],
        ["f16", "f32"],
        ["f32", "f16"],
        ["f64", "f64"],
        ["s32", "s32"],
    ];
    let shapes = [8, 16]
        .into_iter()
        .flat_map(|m| (2..=8).map(move |log| [m, 8, 1 << log]))
        .chain([[16, 16, 16], [32, 8, 16]]);
    let mut forms = Vec::new();
    for shape in shapes {
        for ([a, b], [c, d]) in SAME
            .map(|a| [a, a])
            .into_iter()
            .chain(MIXED)
            .flat_map(|ab| ACCUMULATORS.map(|cd| (ab, cd)))
        {
            let modifier = if a == "b1" { "xor" } else { "" };
            let form = Form {
                shape,
                types: [a, b, c, d],
                layouts: ["row", "col"],
                modifier,
                doubled: None,
            };
            forms.push(form);
            if is_valid(form) {
                forms.extend([["row", "row"], ["col", "col"], ["col", "row"]].map(|layouts| Form { layouts, ..form }));
                let others = ["", "satfinite", "xor", "and"]
                    .into_iter()
                    .filter(|&other| other != modifier);
                forms.extend(others.map(|modifier| Form { modifier, ..form }));
                forms.extend((0..4).map(|operand| Form {
                    doubled: Some(operand),
                    ..form
                }));
            }
        }
    }
    forms
}

fn options(target: Target) -> Options {
    let mut options = Options::default();
    options.target = Some(target);
    options
}

/// The indices of the forms that ptxas accepts. Those that it complains of are taken out until it has no complaint.
fn accepted_by_ptxas(ptxas: &Path, target: Target, forms: &[Form]) -> BTreeSet<usize> {
    const HEADER_LINES: usize = 6;
    let folder = scratch("nvvm");
    let mut left = (0..forms.len()).collect::<BTreeSet<_>>();
    loop {
        let mut text = format!(
            ".version 8.7\n.target {target}\n.address_size 64\n.entry sweep() {{\n.reg .b32 %r<64>;\n.reg .b64 %rd<64>;\n"
        );
        for (index, form) in forms.iter().enumerate() {
            writeln!(
                text,
                "{}",
                if left.contains(&index) {
                    form.ptx()
                } else {
                    String::new()
                }
            )
            .unwrap();
        }
        fs::write(folder.join("sweep.ptx"), text + "ret;\n}\n").unwrap();
        let Err(complaints) = try_run(&folder, ptxas, &format!("-arch={target} sweep.ptx -o sweep.cubin")) else {
            return left;
        };
        let errors = complaints.lines().filter(|line| !line.contains("warning"));
        let lines = errors.filter_map(|line| line.split_once(", line ")?.1.split_once(';')?.0.parse::<usize>().ok());
        assert!(
            lines.filter(|line| left.remove(&(line - HEADER_LINES - 1))).count() > 0,
            "{complaints}"
        );
    }
}

#[test]
fn we_accept_what_ptxas_accepts() {
    let Some(ptxas) = variable("TILESCOPE_PTXAS") else {
        return;
    };
    let forms = sweep(|form| !compile(&form.mlir(0), &options(Target::Sm90)).has_errors());
    let mut differences = String::new();
    for target in Target::all().filter(|target| target.vendor() == Vendor::Nvidia) {
        let theirs = accepted_by_ptxas(&ptxas, target, &forms);
        let mut valid = String::new();
        for (index, form) in forms.iter().enumerate() {
            let compilation = compile(&form.mlir(index), &options(target));
            match compilation.kernel {
                Some(kernel) if theirs.contains(&index) => {
                    assert!(
                        kernel.asm.text.contains(&format!("{} {{", form.mnemonic())),
                        "{}",
                        kernel.asm.text
                    );
                    valid += &form.mlir(index);
                }
                Some(_) => writeln!(differences, "{target}: only we accept {}", form.ptx()).unwrap(),
                None if theirs.contains(&index) => {
                    writeln!(
                        differences,
                        "{target}: {}: {}",
                        form.ptx(),
                        compilation.diagnostics[0].message
                    )
                    .unwrap();
                }
                None => assert!(
                    compilation.diagnostics[0].code.starts_with("mma-"),
                    "{:?}",
                    compilation.diagnostics
                ),
            }
        }
        println!("{target}: ptxas accepts {} of {}", theirs.len(), forms.len());
        let folder = scratch("nvvm");
        fs::write(
            folder.join("ours.ptx"),
            compile(&valid, &options(target)).kernel.unwrap().asm.text,
        )
        .unwrap();
        run(&folder, &ptxas, &format!("-arch={target} -O0 ours.ptx -o ours.cubin"));
    }
    assert!(differences.is_empty(), "{differences}");
}
