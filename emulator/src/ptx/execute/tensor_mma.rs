//! `tcgen05.mma`.
//!
//! Each quarter of tensor memory's lanes takes a quarter of the rows: all 32 of its lanes if M is 128, and 16 of them if
//! M is 64. So row 20 of 64 is in lane 32 + 4, or in lane 32 + 16 + 4 if the address has lane 16.

use super::Warp;
use super::matrix::{encode_sum, multiply_add, scale_blocks};
use super::tensor_memory::QUARTER;
use crate::Fault;
use crate::machine::{Machine, Queue};
use crate::ptx::fragment::{Descriptor, Shape};
use crate::ptx::illegal;
use crate::ptx::kernel::{Address, Register, TensorA, TensorMma};
use crate::ptx::resources::TensorAddress;
use crate::ptx::tensor_core::{InstructionDescriptor, MmaOperand};
use crate::ptx::types::Type;

/// One instruction reads 32 bytes of each row of A, which are this many columns.
const A_COLUMNS: usize = 8;

/// One quarter's part in a product that one thread has started.
struct Part<'p> {
    mma: &'p TensorMma,
    descriptor: &'p InstructionDescriptor,
    /// The thread's lane in its warp.
    lane: usize,
    quarter: usize,
    shape: Shape,
}

impl Warp<'_> {
    pub(super) fn tensor_mma(&self, machine: &mut Machine, mma: &TensorMma, lane: usize) -> Result<(), Fault> {
        let bits = self.rows[mma.instruction][lane] as u32;
        let descriptor = &InstructionDescriptor::decode(bits, mma.kind, mma.scales.is_some())?;
        let Shape { m, n, k } = descriptor.shape;
        let shape = Shape { m: m / 4, n, k };
        let part = |quarter| Part {
            mma,
            descriptor,
            lane,
            quarter,
            shape,
        };
        let b = self.shared_operand(machine, &part(0), mma.b, descriptor.b, 0..n)?;
        (0..4).try_for_each(|quarter| self.multiply_quarter(machine, &part(quarter), b.clone()))
    }

    fn multiply_quarter(&self, machine: &mut Machine, part: &Part, mut b: Vec<f64>) -> Result<(), Fault> {
        let Part {
            mma,
            descriptor,
            quarter,
            shape,
            ..
        } = *part;
        let rows = quarter * shape.m..(quarter + 1) * shape.m;
        let mut a = match mma.a {
            TensorA::Shared { descriptor: matrix } => {
                self.shared_operand(machine, part, matrix, descriptor.a, rows.clone())?
            }
            TensorA::Tensor(address) => self.tensor_operand(machine, part, address)?,
        };
        if descriptor.a.negated != descriptor.b.negated {
            a.iter_mut().for_each(|element| *element = -*element);
        }
        if let Some(scales) = mma.scales {
            let a_factors = self.scale_factors(machine, part, scales.a, descriptor.a, scales.per_row, rows)?;
            let b_factors = self.scale_factors(machine, part, scales.b, descriptor.b, scales.per_row, 0..shape.n)?;
            scale_blocks(&mut a, &a_factors, scales.per_row);
            scale_blocks(&mut b, &b_factors, scales.per_row);
        }
        self.accumulate(machine, part, &a, &b)
    }

    /// Where the quarter's rows of the matrix at `address` start.
    fn quarter_start(&self, part: &Part, address: Address) -> Result<TensorAddress, Fault> {
        let start = self.tensor_address(address, part.lane);
        if start.lane + part.shape.m > QUARTER {
            let rows = part.descriptor.shape.m;
            return Err(illegal(format!(
                "a matrix of {rows} rows cannot start at lane {}",
                start.lane
            )));
        }
        Ok(start.moved(part.quarter * QUARTER, 0))
    }

    fn shared_operand(
        &self,
        machine: &mut Machine,
        part: &Part,
        matrix: Register,
        operand: MmaOperand,
        rows: std::ops::Range<usize>,
    ) -> Result<Vec<f64>, Fault> {
        let matrix = Descriptor::for_tcgen05(self.rows[matrix][part.lane])?;
        let read_chunk = |address| self.read_for_tensor_core(machine, part.lane, address);
        matrix.read_matrix(operand.packing, operand.transposed, rows, part.shape.k, read_chunk)
    }

    /// The quarter's rows of A, a column at a time. Elements fill each cell from its low bits.
    fn tensor_operand(&self, machine: &Machine, part: &Part, address: Address) -> Result<Vec<f64>, Fault> {
        let start = self.quarter_start(part, address)?;
        if part.descriptor.a.transposed {
            return Err(illegal("an operand in tensor memory cannot be transposed"));
        }
        if start.lane != self.quarter_start(part, part.mma.d)?.lane {
            return Err(illegal(
                "A and the accumulator must be in the same lanes of tensor memory",
            ));
        }
        let Shape { m, k, .. } = part.shape;
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        let who = self.accessor(part.lane as u8);
        memory.read(
            &start.region(m, A_COLUMNS),
            who,
            Queue::TensorCore,
            &machine.shared.order,
        )?;
        let per_cell = k / A_COLUMNS;
        let bits = 32 / per_cell;
        let ty = Type {
            bits: bits as u32,
            ..part.descriptor.a.packing.ty
        };
        let element = |row: usize, column: usize| {
            let cell = memory.get(start.moved(row, column / per_cell));
            ty.number((cell >> (column % per_cell * bits)).into())
        };
        Ok((0..m * k).map(|index| element(index % m, index / m)).collect())
    }

    /// The `per_row` factors of each of `rows`. Those of row 70 are in lane 70 % 32 and column 70 / 32, and each quarter
    /// reads a copy of its own.
    fn scale_factors(
        &self,
        machine: &Machine,
        part: &Part,
        address: Address,
        operand: MmaOperand,
        per_row: usize,
        rows: std::ops::Range<usize>,
    ) -> Result<Vec<f64>, Fault> {
        if !operand.scale_byte.is_multiple_of(per_row) {
            let byte = operand.scale_byte;
            return Err(illegal(format!(
                "{per_row} scale factors cannot start at byte {byte} of a cell"
            )));
        }
        let start = self.quarter_start(part, address)?;
        let region = start
            .moved(0, rows.start / QUARTER)
            .region(QUARTER, rows.len().div_ceil(QUARTER));
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        memory.read(
            &region,
            self.accessor(part.lane as u8),
            Queue::TensorCore,
            &machine.shared.order,
        )?;
        let bytes = rows.flat_map(|row| {
            let cell = memory.get(start.moved(row % QUARTER, row / QUARTER));
            cell.to_le_bytes().into_iter().skip(operand.scale_byte).take(per_row)
        });
        Ok(bytes.map(|byte| part.descriptor.scale_format.number(byte)).collect())
    }

    /// Adds `a * b` to the quarter's rows of D. An element has a cell to itself, even if it has only 16 bits.
    fn accumulate(&self, machine: &Machine, part: &Part, a: &[f64], b: &[f64]) -> Result<(), Fault> {
        let Part {
            mma,
            descriptor,
            lane,
            shape,
            ..
        } = *part;
        let start = self.quarter_start(part, mma.d)?;
        let memory = &mut self.resources.borrow_mut().tensor_memory;
        let region = start.region(shape.m, shape.n);
        memory.write(
            &region,
            self.accessor(lane as u8),
            Queue::TensorCore,
            &machine.shared.order,
        )?;

        let mut sums = vec![0.0; shape.m * shape.n];
        if self.rows[mma.accumulate][lane] != 0 {
            for (column, sums) in sums.chunks_mut(shape.m).enumerate() {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = descriptor.d.number(memory.get(start.moved(row, column)).into()) * mma.d_factor;
                }
            }
        }
        multiply_add(shape, a, b, &mut sums, false);
        let disabled = mma
            .disabled_lanes
            .get(part.quarter)
            .map_or(0, |&mask| self.rows[mask][lane]);
        for (column, sums) in sums.chunks(shape.m).enumerate() {
            for (row, &sum) in sums.iter().enumerate() {
                let cell = start.moved(row, column);
                if disabled >> (cell.lane % QUARTER) & 1 == 0 {
                    memory.set(cell, encode_sum(descriptor.d, sum, descriptor.saturate) as u32);
                }
            }
        }
        Ok(())
    }
}
