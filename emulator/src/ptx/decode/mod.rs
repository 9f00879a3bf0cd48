//! Turns statements into a [`Kernel`]: resolves names, lays out variables, inlines calls and picks each
//! instruction's lane function, so that execution does none of that.

mod bulk;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod operands;
mod scope;
mod tcgen05;
mod warp;

use std::collections::HashMap;

use super::kernel::{Initial, Instruction, Kernel, Operation, Register, Row};
use super::syntax::{self, Function, Module, Operand, Statement};
use super::types::Type;
use super::{LANES, malformed, no_clusters, unsupported};
use crate::machine::GlobalMemory;
use crate::{Fault, FaultKind, Launch};
use operands::Parts;
use scope::{Scope, Symbol};

/// These bound the memory that a text can make the emulator take.
const MAX_INSTRUCTIONS: usize = 1 << 21;
const MAX_REGISTER_FILE_BYTES: usize = 1 << 30;

/// What the hardware has for one thread, and for one program.
const MAX_THREAD_REGISTERS: u64 = 256;
const PROGRAM_REGISTERS: u32 = 65536;

struct Decoder<'m, 'a> {
    module: &'m Module<'a>,
    launch: &'m Launch,
    global: &'m mut GlobalMemory,
    kernel: Kernel,
    scopes: Vec<Scope<'a>>,
    /// The rows of constants and special registers.
    fixed_rows: HashMap<Initial, Register>,
    carry: Register,
    /// Where `ret` goes in each call that is being inlined.
    returns: Vec<usize>,
    /// The labels of each `.branchtargets` list.
    branch_targets: Vec<Vec<usize>>,
    /// The bytes of the module's `.global` variables so far.
    global_bytes: u64,
    /// What the instructions emitted for the current statement have in common.
    line: u32,
    guard: Option<(Register, bool)>,
    renames: bool,
    reads: Vec<Register>,
    writes: Vec<Register>,
}

pub(super) fn decode(module: &Module, launch: &Launch, global: &mut GlobalMemory) -> Result<Kernel, Fault> {
    let mut entries = module.functions.iter().filter(|function| function.is_entry);
    let entry = entries
        .next()
        .ok_or_else(|| malformed("the module has no `.entry`").at_line(1))?;
    if let Some(second) = entries.next() {
        return Err(unsupported("more than one `.entry`").at_line(second.line));
    }
    if module.capability == 0 {
        return Err(malformed("the module has no `.target`").at_line(1));
    }
    // From sm_80 the driver keeps the first KiB, so code that takes its array to be at zero goes wrong.
    let shared_base = if module.capability >= 80 { 1024 } else { 0 };
    let has_wgmma = module.functions.iter().any(|function| has_wgmma(&function.body));
    let mut decoder = Decoder {
        module,
        launch,
        global,
        kernel: Kernel {
            shared_base,
            has_wgmma,
            warps: launch.threads.div_ceil(LANES as u32),
            max_registers: entry.max_registers.map(|count| count.min(MAX_THREAD_REGISTERS) as u32),
            ..Kernel::default()
        },
        scopes: vec![Scope::default()],
        fixed_rows: HashMap::new(),
        carry: 0,
        returns: Vec::new(),
        branch_targets: Vec::new(),
        global_bytes: 0,
        line: entry.line,
        guard: None,
        renames: false,
        reads: Vec::new(),
        writes: Vec::new(),
    };
    decoder.carry = decoder.temporary(Type::PREDICATE);
    decoder.entry(entry).map_err(|fault| fault.at_line(decoder.line))?;
    Ok(decoder.kernel)
}

fn has_wgmma(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Block(statements) => has_wgmma(statements),
        Statement::Instruction(instruction) => instruction.opcode.starts_with("wgmma"),
        Statement::Label(_) | Statement::BranchTargets(..) | Statement::Variable(_) => false,
    })
}

fn is_for_clusters(opcode: &str) -> bool {
    let is_named = |name: &str| opcode.starts_with(name);
    let has = |modifier: &str| opcode.contains(modifier);
    [
        "barrier.cluster",
        "mapa",
        "getctarank",
        "clusterlaunchcontrol",
        "st.async",
        "red.async",
    ]
    .into_iter()
    .any(is_named)
        || [".cta_group::2", ".multicast::cluster"].into_iter().any(has)
}

/// The most shared memory that one program can have.
fn shared_limit(capability: u32) -> u32 {
    let kibibytes = match capability {
        ..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    };
    kibibytes * 1024
}

impl<'m, 'a> Decoder<'m, 'a> {
    fn entry(&mut self, entry: &'m Function<'a>) -> Result<(), Fault> {
        self.declare_module_variables()?;
        self.line = entry.line;
        self.check_launch(entry)?;
        self.scopes.push(Scope::default());
        for (parameter, &argument) in entry.parameters.iter().zip(&self.launch.arguments) {
            self.declare_argument(parameter, argument)?;
        }
        self.block(&entry.body)?;
        self.emit(Operation::Exit);
        Ok(())
    }

    fn check_launch(&self, entry: &Function) -> Result<(), Fault> {
        let threads = u64::from(self.launch.threads);
        let arguments = self.launch.arguments.len();
        let capability = self.module.capability;
        let shared = self.kernel.shared_bytes;
        let problem = if arguments != entry.parameters.len() {
            format!(
                "the kernel takes {} arguments, and the launch gives {arguments}",
                entry.parameters.len()
            )
        } else if let Some(required) = entry.required_threads.filter(|&required| required != threads) {
            format!("the kernel needs {required} threads, and the launch gives {threads}")
        } else if let Some(most) = entry.max_threads.filter(|&most| most < threads) {
            format!("the kernel takes at most {most} threads, and the launch gives {threads}")
        } else if self.kernel.has_wgmma && threads < 128 {
            format!("wgmma needs a whole warpgroup of 128 threads, and the launch gives {threads}")
        } else if shared > shared_limit(capability) {
            format!(
                "sm_{capability} has {} bytes of shared memory, not {shared}",
                shared_limit(capability)
            )
        } else {
            return Ok(());
        };
        Err(Fault::new(FaultKind::Launch, problem))
    }

    fn block(&mut self, statements: &'m [Statement<'a>]) -> Result<(), Fault> {
        self.scopes.push(Scope::default());
        for statement in statements {
            if let Statement::Label(name) = statement {
                let label = self.new_label();
                self.define(name, Symbol::Label(label))?;
            }
        }
        for statement in statements {
            if let Statement::BranchTargets(name, targets) = statement {
                let labels = targets
                    .iter()
                    .map(|target| self.label(target))
                    .collect::<Result<_, _>>()?;
                self.define(name, Symbol::BranchTargets(self.branch_targets.len()))?;
                self.branch_targets.push(labels);
            }
        }
        for statement in statements {
            match statement {
                Statement::BranchTargets(..) => {}
                Statement::Label(name) => {
                    let label = self.label(&Operand::Name(name))?;
                    self.place(label);
                }
                Statement::Variable(variable) => self.declare(variable)?,
                Statement::Block(statements) => self.block(statements)?,
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn new_label(&mut self) -> usize {
        self.kernel.labels.push(0);
        self.kernel.labels.len() - 1
    }

    fn place(&mut self, label: usize) {
        self.kernel.labels[label] = self.kernel.instructions.len();
    }

    fn instruction(&mut self, instruction: &'m syntax::Instruction<'a>) -> Result<(), Fault> {
        self.line = instruction.line;
        let register_file = self.kernel.registers.len() * size_of::<Row>();
        let warps = self.kernel.warps as usize;
        if self.kernel.instructions.len() > MAX_INSTRUCTIONS || register_file > MAX_REGISTER_FILE_BYTES / warps {
            return Err(unsupported("a kernel this large"));
        }
        self.guard = match &instruction.guard {
            Some(Operand::Not(name)) => Some((self.source(&Operand::Name(name), Type::PREDICATE)?, false)),
            Some(guard) => Some((self.source(guard, Type::PREDICATE)?, true)),
            None => None,
        };
        let mut parts = Parts::new(instruction);
        self.renames = parts.name == "mov";
        self.dispatch(&mut parts)?;
        self.guard = None;
        parts.finish()
    }

    fn dispatch(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if is_for_clusters(parts.opcode) {
            return Err(no_clusters(parts.opcode));
        }
        let name = parts.name;
        match name {
            "mov" => self.mov(parts),
            "cvt" => self.convert(parts),
            "cvta" => self.convert_address(parts),
            "setp" | "set" => self.compare(parts),
            "selp" | "slct" => self.select(parts),
            "testp" => self.classify(parts),
            "ld" | "ldu" | "st" => self.load_or_store(parts),
            "atom" | "red" => self.atomic(parts),
            "cp" if parts.flag("bulk") => self.bulk(parts),
            "cp" if parts.flag("mbarrier") => self.arrive_after_copies(parts),
            "cp" => self.copy(parts),
            "mbarrier" => self.mbarrier(parts),
            "tensormap" => self.tensor_map(parts),
            "tcgen05" => self.tcgen05(parts),
            "setmaxnreg" => self.set_registers(parts),
            "brx" => self.indexed_branch(parts),
            "ldmatrix" | "stmatrix" => self.move_matrices(parts),
            "movmatrix" => self.transpose_matrix(parts),
            "mma" => self.mma(parts),
            "wgmma" => self.wgmma(parts),
            "shfl" => self.shuffle(parts),
            "vote" => self.vote(parts),
            "redux" | "match" | "elect" | "activemask" => self.across_lanes(parts),
            "bar" | "barrier" => self.barrier(parts),
            "fence" | "membar" => self.fence(parts),
            "nanosleep" | "prefetch" | "createpolicy" | "griddepcontrol" => self.hint(parts),
            "bra" | "ret" | "exit" | "trap" => self.jump(parts),
            "call" => self.call(parts),
            _ if parts.last_type().is_some_and(Type::is_float) => self.float(parts),
            _ => self.integer(parts),
        }
    }

    fn require(&self, capability: u32, parts: &Parts) -> Result<(), Fault> {
        if self.module.capability >= capability {
            return Ok(());
        }
        Err(malformed(format!("`{}` needs sm_{capability} or later", parts.opcode)))
    }

    fn emit(&mut self, operation: Operation) {
        let reads = std::mem::take(&mut self.reads);
        let writes = std::mem::take(&mut self.writes);
        self.kernel.instructions.push(Instruction {
            line: self.line,
            guard: self.guard,
            operation,
            reads,
            writes,
            renames: self.renames,
        });
    }

    /// Emits `to = function(from)` for each lane. The result is cut to the width of `to`.
    fn compute<const N: usize>(
        &mut self,
        to: Register,
        from: [Register; N],
        function: impl Fn([u64; N]) -> u64 + 'static,
    ) {
        let mask = self.kernel.registers[to].mask;
        let function = Box::new(move |rows: [&Row; 4], result: &mut Row| {
            for (lane, value) in result.iter_mut().enumerate() {
                *value = function(std::array::from_fn(|operand| rows[operand][lane])) & mask;
            }
        });
        let from = std::array::from_fn(|operand| from[operand.min(N - 1)]);
        self.emit(Operation::Compute { to, from, function });
    }

    /// Decodes the operands `d, a, b, ...` and emits `d = function([a, b, ...])`.
    fn lanewise<const N: usize>(
        &mut self,
        parts: &mut Parts<'m, 'a>,
        result: Type,
        sources: [Type; N],
        function: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Result<(), Fault> {
        let to = self.destination(parts.operand()?, result)?;
        let from = self.sources(parts, sources)?;
        self.compute(to, from, function);
        Ok(())
    }
}
