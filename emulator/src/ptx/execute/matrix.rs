//! Matrix loads, stores and products.
//!
//! A product is summed in double precision and rounded once. The hardware keeps fewer bits, by rules that it does
//! not promise, so results agree with it closely and not exactly.

use std::array::from_fn;

use super::Warp;
use super::memory::{chunk_from_bytes, from_bytes};
use crate::Fault;
use crate::float::{Format, Rounding};
use crate::machine::{Accessor, Machine};
use crate::ptx::fragment::{CHUNK, Descriptor, Packing, Shape};
use crate::ptx::illegal;
use crate::ptx::kernel::{
    Address, Fragment, MatrixForm, Mma, MmaScales, Register, Row, ScaleSelector, SharedMatrix, Wgmma, WgmmaA,
};
use crate::ptx::types::{Kind, Type};

/// Transposes an 8 by 8 matrix of 16-bit elements, of which each lane holds two.
pub(super) fn transposed(matrix: &Row) -> Row {
    let element = |row: usize, column: usize| matrix[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff;
    from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

/// Adds `a * b` to `c`. All three are stored a column at a time, and `b` is N by K.
pub(super) fn multiply_add(Shape { m, n, .. }: Shape, a: &[f64], b: &[f64], c: &mut [f64], fused: bool) {
    for (a_column, b_column) in a.chunks_exact(m).zip(b.chunks_exact(n)) {
        for (c_column, &b) in c.chunks_exact_mut(m).zip(b_column) {
            let pairs = c_column.iter_mut().zip(a_column);
            if fused {
                pairs.for_each(|(c, a)| *c = a.mul_add(b, *c));
            } else {
                pairs.for_each(|(c, a)| *c += a * b);
            }
        }
    }
}

/// Multiplies each row of `matrix`, which is stored a column at a time, by its `per_row` factors: one for each block of K.
pub(super) fn scale_blocks(matrix: &mut [f64], factors: &[f64], per_row: usize) {
    let rows = factors.len() / per_row;
    let block_size = matrix.len() / per_row;
    for (block, elements) in matrix.chunks_mut(block_size).enumerate() {
        for (index, element) in elements.iter_mut().enumerate() {
            *element *= factors[index % rows * per_row + block];
        }
    }
}

/// The bits of a finished sum, in an accumulator of type `ty`.
#[inline]
pub(super) fn encode_sum(ty: Type, sum: f64, saturate: bool) -> u64 {
    match ty.kind {
        Kind::Float(Format::F32) => (sum as f32).to_bits().into(),
        Kind::Float(format) => format.encode(sum, Rounding::NearestEven).into(),
        Kind::Double => sum.to_bits(),
        _ if saturate => u64::from(sum as i32 as u32),
        _ => u64::from(sum as i64 as u32),
    }
}

/// Transposes a 16 by 16 matrix of bytes. Each half of it is eight rows, each of which is spread over four lanes.
fn transposed_bytes(halves: &[Row]) -> [Row; 2] {
    let byte = |row: usize, column: usize| halves[row / 8][row % 8 * 4 + column / 4] >> (column % 4 * 8) & 0xff;
    from_fn(|half| {
        from_fn(|lane| {
            let bytes = (0..4).map(|index| byte(lane % 4 * 4 + index, half * 8 + lane / 4) << (8 * index));
            bytes.sum()
        })
    })
}

/// Transposes a 16 by 8 matrix of bytes, of which each lane holds two from each of two rows, as in an accumulator.
fn transposed_accumulator_bytes(matrix: &Row) -> Row {
    let byte = |row: usize, column: usize| matrix[row % 8 * 4 + column / 2] >> (row / 8 * 16 + column % 2 * 8) & 0xff;
    from_fn(|lane| {
        (0..4)
            .map(|index| byte(lane % 4 * 4 + index, lane / 4) << (8 * index))
            .sum()
    })
}

impl Warp<'_> {
    /// The addresses of the rows of the `index`th matrix, which eight consecutive lanes supply.
    fn matrix_rows(&self, machine: &mut Machine, address: Address, index: usize) -> Result<[u32; 8], Fault> {
        self.count(machine, address, 0xff << (8 * index), CHUNK);
        let mut rows = [0; 8];
        for (row, start) in rows.iter_mut().enumerate() {
            *start = self.shared_address(address, 8 * index + row)?;
        }
        Ok(rows)
    }

    pub(super) fn load_matrices(
        &mut self,
        machine: &mut Machine,
        to: &[Register],
        address: Address,
        form: MatrixForm,
    ) -> Result<(), Fault> {
        // A destination may be the address register, so none is written until all are read.
        let mut matrices: [Row; 4] = Default::default();
        for (index, matrix) in matrices[..to.len()].iter_mut().enumerate() {
            for (start, lanes) in self
                .matrix_rows(machine, address, index)?
                .into_iter()
                .zip(matrix.chunks_mut(4))
            {
                let bytes = machine
                    .shared
                    .read(self.accessor(Accessor::MANY_LANES), start, CHUNK, CHUNK)?;
                lanes
                    .iter_mut()
                    .zip(bytes.chunks(4))
                    .for_each(|(lane, pair)| *lane = from_bytes(pair));
            }
        }
        for (index, &register) in to.iter().enumerate() {
            self.rows[register] = match form {
                MatrixForm::Plain => matrices[index],
                MatrixForm::Transposed => transposed(&matrices[index]),
                MatrixForm::TransposedBytes => transposed_bytes(&matrices[index / 2 * 2..])[index % 2],
            };
        }
        Ok(())
    }

    pub(super) fn store_matrices(
        &mut self,
        machine: &mut Machine,
        from: &[Register],
        address: Address,
        form: MatrixForm,
    ) -> Result<(), Fault> {
        for (index, &register) in from.iter().enumerate() {
            let matrix = match form {
                MatrixForm::Plain => self.rows[register],
                MatrixForm::Transposed => transposed(&self.rows[register]),
                MatrixForm::TransposedBytes => transposed_accumulator_bytes(&self.rows[register]),
            };
            for (row, start) in self.matrix_rows(machine, address, index)?.into_iter().enumerate() {
                let bytes: [u8; CHUNK] = from_fn(|byte| (matrix[4 * row + byte / 4] >> (byte % 4 * 8)) as u8);
                match machine
                    .shared
                    .write(self.accessor(Accessor::MANY_LANES), start, &bytes, CHUNK)
                {
                    Err(fault) if self.lost_store(&fault, address, u32::MAX, 8 * index + row) => {}
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    /// The matrix that `fragment` holds, a column at a time.
    fn gather(
        &self,
        &Fragment {
            ty,
            layout,
            ref registers,
        }: &Fragment,
    ) -> Vec<f64> {
        let mut matrix = vec![0.0; layout.rows * layout.columns];
        for (index, &register) in registers.iter().enumerate() {
            for part in 0..layout.per_register {
                let position = layout.position(index * layout.per_register + part);
                for (lane, bits) in self.rows[register].iter().enumerate() {
                    let (row, column) = position(lane);
                    matrix[column * layout.rows + row] = ty.number(bits >> (part as u32 * ty.bits));
                }
            }
        }
        matrix
    }

    fn scatter(
        &mut self,
        &Fragment {
            ty,
            layout,
            ref registers,
        }: &Fragment,
        matrix: &[f64],
        saturate: bool,
    ) {
        for (index, &register) in registers.iter().enumerate() {
            self.rows[register].fill(0);
            for part in 0..layout.per_register {
                let position = layout.position(index * layout.per_register + part);
                for (lane, bits) in self.rows[register].iter_mut().enumerate() {
                    let (row, column) = position(lane);
                    *bits |= encode_sum(ty, matrix[column * layout.rows + row], saturate) << (part as u32 * ty.bits);
                }
            }
        }
    }

    pub(super) fn mma(&mut self, mma: &Mma) -> Result<(), Fault> {
        let mut a = self.gather(&mma.a);
        let mut b = self.gather(&mma.b);
        if let Some(scales) = &mma.scales {
            scale_blocks(
                &mut a,
                &self.mma_factors(scales, &scales.a, mma.shape.m)?,
                scales.per_row,
            );
            scale_blocks(
                &mut b,
                &self.mma_factors(scales, &scales.b, mma.shape.n)?,
                scales.per_row,
            );
        }
        let mut sum = self.gather(&mma.c);
        multiply_add(mma.shape, &a, &b, &mut sum, mma.d.ty == Type::F64);
        self.scatter(&mma.d, &sum, mma.saturate);
        Ok(())
    }

    /// The factors of each of `rows` rows. The four lanes that hold a row, and the row eight below it, hold their factors
    /// too. With a thread selector of 1, lanes 2 and 3 have those of rows 0 and 8 of A, and lane 1 those of column 0 of B.
    fn mma_factors(&self, scales: &MmaScales, selector: &ScaleSelector, rows: usize) -> Result<Vec<f64>, Fault> {
        let first_byte = self.uniform(selector.byte, u32::MAX, "selectors")? as usize;
        let first_lane = self.uniform(selector.thread, u32::MAX, "selectors")? as usize * (rows / 8);
        if first_byte >= 4 || !first_byte.is_multiple_of(scales.per_row) || first_lane >= 4 {
            return Err(illegal("a selector of scale factors is out of range"));
        }
        let bytes = (0..rows).flat_map(|row| {
            let bits = self.rows[selector.data][row % 8 * 4 + first_lane + row / 8];
            bits.to_le_bytes().into_iter().skip(first_byte).take(scales.per_row)
        });
        Ok(bytes.map(|byte| scales.format.number(byte)).collect())
    }

    pub(super) fn wgmma(&mut self, machine: &mut Machine, wgmma: &Wgmma) -> Result<(), Fault> {
        let Shape { m, n, k } = wgmma.shape;
        self.wgmmas.start(wgmma, self.line)?;
        let mut a = match &wgmma.a {
            WgmmaA::Registers(fragment) => self.gather(fragment),
            WgmmaA::Shared(matrix) => self.read_shared_matrix(machine, matrix, self.index as usize % 4 * m, m, k)?,
        };
        if wgmma.negate {
            a.iter_mut().for_each(|element| *element = -*element);
        }
        let b = self.read_shared_matrix(machine, &wgmma.b, 0, n, k)?;
        let mut sum = if self.uniform(wgmma.accumulate, u32::MAX, "predicates")? == 0 {
            vec![0.0; m * n]
        } else {
            self.gather(&wgmma.d)
        };
        multiply_add(wgmma.shape, &a, &b, &mut sum, false);
        self.scatter(&wgmma.d, &sum, wgmma.saturate);
        Ok(())
    }

    /// Starts to read `rows` rows from `first_row` on, and returns them a column at a time.
    fn read_shared_matrix(
        &mut self,
        machine: &mut Machine,
        matrix: &SharedMatrix,
        first_row: usize,
        rows: usize,
        k: usize,
    ) -> Result<Vec<f64>, Fault> {
        let descriptor = Descriptor::new(self.uniform(matrix.descriptor, u32::MAX, "descriptors")?);
        let who = self.accessor(Accessor::MANY_LANES);
        let read_chunk = |address: u32| {
            let address = address.wrapping_sub(self.kernel.shared_base);
            self.wgmmas
                .read(&mut machine.shared, who, address)
                .map(chunk_from_bytes)
        };
        let rows = first_row..first_row + rows;
        descriptor.read_matrix(Packing::dense(matrix.ty), matrix.transposed, rows, k, read_chunk)
    }
}
