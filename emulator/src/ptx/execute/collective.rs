//! Instructions that the lanes of a warp execute together.

use std::array::from_fn;

use super::{Warp, lanes, needs_all_lanes};
use crate::Fault;
use crate::machine::{Machine, POISON, Queue};
use crate::ptx::LANES;
use crate::ptx::kernel::{Collective, Register, Row, Shuffle};

/// The lane that `lane` reads in a shuffle, if it is in range.
fn shuffle_source(mode: Shuffle, lane: usize, operand: u64, control: u64) -> Option<usize> {
    let lane = lane as i32;
    let operand = operand as i32 & 31;
    let clamp = control as i32 & 31;
    let segment = (control >> 8) as i32 & 31;
    let first = lane & segment;
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return (lane - operand >= bound).then_some((lane - operand) as usize),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | operand & !segment,
    };
    (source <= bound).then_some(source as usize)
}

impl Warp<'_> {
    pub(super) fn collective(
        &mut self,
        machine: &mut Machine,
        operation: &Collective,
        members: Register,
        active: u32,
    ) -> Result<(), Fault> {
        // Parts of a warp may each pass their own mask.
        let masks: Row = self.rows[members];
        let team = |lane: usize| masks[lane] as u32 & active;
        match *operation {
            Collective::WarpBarrier => machine.shared.order.drain(self.index as u8, Queue::Warp),
            Collective::Shuffle {
                mode,
                to,
                in_range,
                from,
                lane: operand,
                clamp,
            } => {
                let sources: [_; LANES] =
                    from_fn(|lane| shuffle_source(mode, lane, self.rows[operand][lane], self.rows[clamp][lane]));
                let values = from_fn(|lane| match sources[lane].unwrap_or(lane) {
                    source if team(lane) >> source & 1 == 1 => self.rows[from][source],
                    _ => u32::from_le_bytes([POISON; 4]).into(),
                });
                self.set(to, active, &values);
                if let Some(in_range) = in_range {
                    self.set(in_range, active, &sources.map(|source| source.is_some().into()));
                }
            }
            Collective::Reduce { to, from, ref combine } => {
                let values = self.rows[from];
                for lane in lanes(active) {
                    let total = lanes(team(lane)).map(|member| values[member]).reduce(combine);
                    self.set_lane(to, lane, total.unwrap_or_default());
                }
            }
            Collective::Vote { to, from, from_ballot } => {
                let ballot = self.ballot(from);
                self.set(
                    to,
                    active,
                    &from_fn(|lane| from_ballot((ballot & team(lane)).into(), team(lane).into())),
                );
            }
            Collective::MatchAny { to, from } => {
                let values = self.rows[from];
                let matching = |lane| {
                    lanes(team(lane))
                        .filter(|&other| values[other] == values[lane])
                        .map(|other| 1 << other)
                        .sum()
                };
                self.set(to, active, &from_fn(matching));
            }
            Collective::Elect { lane: leader, elected } => {
                self.set(leader, active, &from_fn(|lane| team(lane).trailing_zeros().into()));
                self.set(
                    elected,
                    active,
                    &from_fn(|lane| (team(lane).trailing_zeros() == lane as u32).into()),
                );
            }
            _ if active != u32::MAX => return Err(needs_all_lanes()),
            Collective::LoadMatrices { ref to, address, form } => self.load_matrices(machine, to, address, form)?,
            Collective::StoreMatrices {
                ref from,
                address,
                form,
            } => self.store_matrices(machine, from, address, form)?,
            Collective::TransposeMatrix { to, from } => self.rows[to] = super::matrix::transposed(&self.rows[from]),
            Collective::Mma(ref mma) => self.mma(mma)?,
            Collective::Wgmma(ref wgmma) => self.wgmma(machine, wgmma)?,
            Collective::WgmmaFence => self.wgmmas.fence(),
            Collective::WgmmaCommit => self.wgmmas.commit(),
            Collective::WgmmaWait { groups_left } => self.wgmmas.wait(&mut machine.shared, groups_left)?,
        }
        Ok(())
    }
}
