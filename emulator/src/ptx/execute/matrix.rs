//! Matrix loads, stores and products.
//!
//! A product is summed in double precision and rounded once. The hardware keeps fewer bits, by rules that it does
//! not promise, so results agree with it closely and not exactly.

use std::array::from_fn;

use super::Warp;
use super::memory::from_bytes;
use crate::float::Rounding;
use crate::machine::{Accessor, Machine};
use crate::ptx::fragment::{CHUNK, Descriptor, Shape};
use crate::ptx::kernel::{Address, Fragment, Mma, Register, Row, SharedMatrix, Wgmma, WgmmaA};
use crate::ptx::types::{Kind, Type};
use crate::{Fault, FaultKind};

/// Transposes an 8 by 8 matrix of 16-bit elements, of which each lane holds two.
pub(super) fn transposed(matrix: &Row) -> Row {
    let element = |row: usize, column: usize| matrix[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff;
    from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

/// Adds `a * b` to `c`. All three are stored a column at a time, and `b` is N by K.
fn multiply_add(Shape { m, n, .. }: Shape, a: &[f64], b: &[f64], c: &mut [f64], fused: bool) {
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
        transpose: bool,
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
        for (&register, matrix) in to.iter().zip(&matrices) {
            self.rows[register] = if transpose { transposed(matrix) } else { *matrix };
        }
        Ok(())
    }

    pub(super) fn store_matrices(
        &mut self,
        machine: &mut Machine,
        from: &[Register],
        address: Address,
        transpose: bool,
    ) -> Result<(), Fault> {
        for (index, &register) in from.iter().enumerate() {
            let matrix = if transpose {
                transposed(&self.rows[register])
            } else {
                self.rows[register]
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
        let encode = |value: f64| match ty.kind {
            _ if ty == Type::F32 => (value as f32).to_bits().into(),
            Kind::Float(format) => format.encode(value, Rounding::NearestEven).into(),
            Kind::Double => value.to_bits(),
            _ if saturate => u64::from(value as i32 as u32),
            _ => u64::from(value as i64 as u32),
        };
        for (index, &register) in registers.iter().enumerate() {
            self.rows[register].fill(0);
            for part in 0..layout.per_register {
                let position = layout.position(index * layout.per_register + part);
                for (lane, bits) in self.rows[register].iter_mut().enumerate() {
                    let (row, column) = position(lane);
                    *bits |= encode(matrix[column * layout.rows + row]) << (part as u32 * ty.bits);
                }
            }
        }
    }

    pub(super) fn mma(&mut self, mma: &Mma) {
        let mut sum = self.gather(&mma.c);
        multiply_add(
            mma.shape,
            &self.gather(&mma.a),
            &self.gather(&mma.b),
            &mut sum,
            mma.d.ty == Type::F64,
        );
        self.scatter(&mma.d, &sum, mma.saturate);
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
        let mut sum = if self.uniform(wgmma.accumulate)? == 0 {
            vec![0.0; m * n]
        } else {
            self.gather(&wgmma.d)
        };
        multiply_add(wgmma.shape, &a, &b, &mut sum, false);
        self.scatter(&wgmma.d, &sum, wgmma.saturate);
        Ok(())
    }

    fn uniform(&self, register: Register) -> Result<u64, Fault> {
        let [first, ref others @ ..] = self.rows[register];
        if others.iter().all(|&other| other == first) {
            return Ok(first);
        }
        Err(Fault::new(
            FaultKind::Barrier,
            "the lanes of a warp give this wgmma different descriptors or predicates",
        ))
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
        let descriptor = Descriptor::new(self.uniform(matrix.descriptor)?);
        let ty = matrix.ty;
        let per_chunk = CHUNK / ty.bytes();
        let who = self.accessor(Accessor::MANY_LANES);
        let mut elements = vec![0.0; rows * k];
        let (row_step, column_step, stride) = if matrix.transposed {
            (per_chunk, 1, 1)
        } else {
            (1, per_chunk, rows)
        };
        for column in (0..k).step_by(column_step) {
            for row in (0..rows).step_by(row_step) {
                let address = match matrix.transposed {
                    true => descriptor.mn_major(column, (first_row + row) / per_chunk),
                    false => descriptor.k_major(first_row + row, column / per_chunk),
                };
                let chunk = self.wgmmas.read(
                    &mut machine.shared,
                    who,
                    (address as u32).wrapping_sub(self.kernel.shared_base),
                )?;
                for (index, bytes) in chunk.chunks(ty.bytes()).enumerate() {
                    elements[column * rows + row + index * stride] = ty.number(from_bytes(bytes));
                }
            }
        }
        Ok(elements)
    }
}
