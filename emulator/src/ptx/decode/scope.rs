//! Declarations, and the names that they bring into scope.

use std::collections::HashMap;

use super::Decoder;
use crate::machine::{GlobalMemory, POISON};
use crate::ptx::kernel::{Initial, Register, RegisterInfo};
use crate::ptx::syntax::{Storage, Variable};
use crate::ptx::tensor_map::{self, MAP_ALIGN, MAP_BYTES};
use crate::ptx::types::Type;
use crate::ptx::{LANES, malformed, unsupported};
use crate::{Argument, Fault, FaultKind};

/// The hardware's limit on one thread's local memory. It serves for shared variables too.
const MAX_VARIABLE_BYTES: u64 = 512 * 1024;
/// For all of a module's `.global` variables together.
const MAX_GLOBAL_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Register(Register),
    /// A variable's address within its own space.
    Variable(Storage, u64),
    Label(usize),
    /// A list of labels, by its index in the decoder.
    BranchTargets(usize),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol>,
    /// `name<N>` declarations. Each of their registers gets a row only when it is first used.
    numbered: Vec<(&'a str, u64, Type)>,
}

fn size(variable: &Variable) -> Result<u64, Fault> {
    let length = variable.length.unwrap_or(variable.initial.len() as u64);
    let size = length.saturating_mul(variable.ty.bytes() as u64);
    let limit = if variable.storage == Storage::Global {
        MAX_GLOBAL_BYTES
    } else {
        MAX_VARIABLE_BYTES
    };
    if size.max(variable.align) > limit {
        return Err(unsupported(format_args!("variables over {limit} bytes")));
    }
    Ok(size)
}

impl<'a> Decoder<'_, 'a> {
    fn new_row(&mut self, mask: u64, initial: Initial) -> Register {
        self.kernel.registers.push(RegisterInfo { mask, initial });
        self.kernel.registers.len() - 1
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Register {
        self.new_row(ty.mask(), Initial::Poison)
    }

    fn fixed_row(&mut self, initial: Initial) -> Register {
        if let Some(&row) = self.fixed_rows.get(&initial) {
            return row;
        }
        let row = self.new_row(u64::MAX, initial);
        self.fixed_rows.insert(initial, row);
        row
    }

    pub(super) fn constant(&mut self, value: u64) -> Register {
        self.fixed_row(Initial::Constant(value))
    }

    pub(super) fn define(&mut self, name: &'a str, symbol: Symbol) -> Result<(), Fault> {
        match self
            .scopes
            .last_mut()
            .and_then(|scope| scope.symbols.insert(name, symbol))
        {
            Some(_) => Err(malformed(format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    pub(super) fn resolve(&mut self, name: &'a str) -> Result<Symbol, Fault> {
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Ok(symbol);
            }
            let number = |prefix| name.strip_prefix(prefix).and_then(|digits| digits.parse::<u64>().ok());
            let declared = scope
                .numbered
                .iter()
                .find(|(prefix, count, _)| number(*prefix).is_some_and(|n| n < *count));
            if let Some(&(.., ty)) = declared {
                let symbol = Symbol::Register(self.temporary(ty));
                self.scopes[depth].symbols.insert(name, symbol);
                return Ok(symbol);
            }
        }
        let special = self
            .special_register(name)
            .ok_or_else(|| malformed(format!("`{name}` is not declared")))?;
        Ok(Symbol::Register(self.fixed_row(special)))
    }

    fn special_register(&self, name: &str) -> Option<Initial> {
        let lanes = |below, at, above| Initial::LaneMask { below, at, above };
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        Some(match (name, ["x", "y", "z"].iter().position(|&known| known == axis)) {
            ("%tid", Some(0)) => Initial::Thread,
            ("%ntid", Some(0)) => Initial::Constant(self.launch.threads.into()),
            ("%ntid", Some(_)) => Initial::Constant(1),
            ("%ctaid" | "%clusterid", Some(axis)) => Initial::Program(axis),
            ("%nctaid" | "%nclusterid", Some(axis)) => Initial::Constant(self.launch.grid[axis].into()),
            ("%laneid", None) => Initial::Lane,
            ("%warpid", None) => Initial::Warp,
            ("%lanemask_lt", None) => lanes(true, false, false),
            ("%lanemask_le", None) => lanes(true, true, false),
            ("%lanemask_eq", None) => lanes(false, true, false),
            ("%lanemask_ge", None) => lanes(false, true, true),
            ("%lanemask_gt", None) => lanes(false, false, true),
            ("%dynamic_smem_size", None) => Initial::Constant(self.launch.shared_bytes.into()),
            ("WARP_SZ", None) => Initial::Constant(LANES as u64),
            // The emulator is one multiprocessor, on which no time passes.
            ("%nsmid" | "%cluster_nctarank", None) | ("%cluster_nctaid", Some(_)) => Initial::Constant(1),
            ("%tid" | "%cluster_ctaid", Some(_))
            | ("%smid" | "%cluster_ctarank" | "%clock" | "%clock64" | "%globaltimer", None) => Initial::Constant(0),
            _ => return None,
        })
    }

    /// Lays out static shared memory, and the dynamic shared memory after it.
    pub(super) fn declare_module_variables(&mut self) -> Result<(), Fault> {
        let is_dynamic = |variable: &&Variable| variable.storage == Storage::Shared && variable.length.is_none();
        let (dynamic, fixed): (Vec<_>, Vec<_>) = self.module.variables.iter().partition(is_dynamic);
        for variable in fixed.into_iter().chain(dynamic) {
            self.declare(variable)?;
        }
        self.kernel.shared_bytes += self.launch.shared_bytes;
        Ok(())
    }

    pub(super) fn declare_argument(&mut self, parameter: &Variable<'a>, argument: Argument) -> Result<(), Fault> {
        self.declare(parameter)?;
        let size = size(parameter)? as usize;
        let bits = GlobalMemory::argument_bits(argument);
        let is_tensor_map = size == MAP_BYTES && parameter.align >= MAP_ALIGN as u64;
        if parameter.storage != Storage::Parameter || size > 8 && !is_tensor_map {
            return Err(unsupported(
                "kernel parameters other than `.param` scalars and tensor maps",
            ));
        }
        let start = self.kernel.local_image.len() - size;
        let bytes = match (argument, is_tensor_map) {
            (Argument::TensorMap(map), true) => {
                self.kernel.tensor_map_parameters.push(start as u64);
                &tensor_map::encode(&map, bits)?[..]
            }
            (Argument::TensorMap(_), false) | (_, true) => {
                let message = format!("of `{}` and its argument, only one is a tensor map", parameter.name);
                return Err(Fault::new(FaultKind::Launch, message));
            }
            (_, false) => &bits.to_le_bytes()[..size],
        };
        self.kernel.local_image[start..].copy_from_slice(bytes);
        Ok(())
    }

    pub(super) fn declare(&mut self, variable: &Variable<'a>) -> Result<(), Fault> {
        self.line = variable.line;
        let size = size(variable)?;
        let extend = |used: u64| {
            let start = used.next_multiple_of(variable.align);
            let fits = start + size <= MAX_VARIABLE_BYTES;
            fits.then_some(start)
                .ok_or_else(|| unsupported(format_args!("over {MAX_VARIABLE_BYTES} bytes of variables")))
        };
        let address = match variable.storage {
            Storage::Register => return self.declare_register(variable),
            Storage::Parameter | Storage::Local => {
                let start = extend(self.kernel.local_image.len() as u64)?;
                self.kernel.local_image.resize((start + size) as usize, POISON);
                start
            }
            Storage::Shared => {
                let start = extend(self.kernel.shared_bytes.into())?;
                self.kernel.shared_bytes = (start + size) as u32;
                start + u64::from(self.kernel.shared_base)
            }
            Storage::Global => {
                self.global_bytes += size;
                if self.global_bytes > MAX_GLOBAL_BYTES {
                    return Err(unsupported(format_args!(
                        "over {MAX_GLOBAL_BYTES} bytes of global variables"
                    )));
                }
                let mut contents = Vec::new();
                for value in &variable.initial {
                    contents
                        .extend(&super::operands::literal(value, variable.ty)?.to_le_bytes()[..variable.ty.bytes()]);
                }
                contents.resize(size as usize, 0);
                self.global.allocate(contents)
            }
        };
        self.define(variable.name, Symbol::Variable(variable.storage, address))
    }

    fn declare_register(&mut self, variable: &Variable<'a>) -> Result<(), Fault> {
        if let (Some(count), Some(scope)) = (variable.numbered, self.scopes.last_mut()) {
            scope.numbered.push((variable.name, count, variable.ty));
            return Ok(());
        }
        let register = self.temporary(variable.ty);
        self.define(variable.name, Symbol::Register(register))
    }
}
