//! Which of a program's warps run each partition, and how many registers each has.

use std::cmp::Reverse;

use crate::{
    Diagnostic,
    ir::{BlockId, Function, Op},
    lower::warps::Warps,
    passes::Settings,
    target::Feature,
};

/// Registers are traded by warpgroups of so many warps.
const WARPGROUP: u32 = 4;
const MOST_WARPS: u32 = 32;
/// The hardware has 16 barriers, of which the program's own warps use one and all the warps another.
const MOST_PARTITIONS: usize = 14;
/// `setmaxnreg` takes multiples of 8 in this range.
pub(super) const FEWEST_REGISTERS: u32 = 24;
const MOST_REGISTERS: u32 = 256;
const REGISTER_STEP: u32 = 8;

/// All of a program's warps: its own, and then the workers that run partitions.
pub(in crate::codegen::lower) struct Crew {
    pub warps: u32,
    pub own_warps: u32,
    /// What each thread starts with.
    pub max_registers: Option<u32>,
    /// Whether the warpgroups trade registers.
    pub trades_registers: bool,
}

/// Whole warpgroups of workers, with the partitions that they run in one specialisation.
pub(super) struct Team {
    pub warps: Warps,
    pub registers: u32,
    pub partitions: Vec<(Warps, BlockId)>,
}

impl Crew {
    pub(in crate::codegen::lower) fn of(function: &Function, settings: &Settings) -> Result<Self, Diagnostic> {
        let target = settings.target;
        let ops = function.walk(function.entry()).into_iter().map(|op| &function[op]);
        let specialisations: Vec<&Op> = ops.filter(|op| op.partitions().next().is_some()).collect();
        let mut crew = Self {
            warps: settings.num_warps,
            own_warps: settings.num_warps,
            max_registers: settings.max_registers,
            trades_registers: false,
        };
        let all_ask = specialisations
            .iter()
            .flat_map(|op| op.partitions())
            .all(|(asked, _)| asked.registers.is_some());
        let can_trade = target.has(Feature::RegisterReallocation) && crew.own_warps.is_multiple_of(WARPGROUP);
        // Only whole warpgroups can trade registers.
        let step = if all_ask && can_trade { WARPGROUP } else { 1 };
        for op in &specialisations {
            let workers: u32 = op.partitions().map(|(partition, _)| partition.warps).sum();
            crew.warps = crew.warps.max(crew.own_warps + workers.next_multiple_of(step));
            if crew.warps > MOST_WARPS || op.partitions().count() > MOST_PARTITIONS {
                let message = format!("a program may have at most {MOST_WARPS} warps, in {MOST_PARTITIONS} partitions");
                return Err(Diagnostic::error("limit-exceeded", op.span, message));
            }
        }

        let share = target.register_limit(crew.warps);
        crew.max_registers = crew.max_registers.map(|most| most.clamp(FEWEST_REGISTERS, share));
        if !specialisations.is_empty() && all_ask && can_trade {
            let traded = Self {
                max_registers: Some(crew.max_registers.unwrap_or(share) / REGISTER_STEP * REGISTER_STEP),
                trades_registers: true,
                ..crew
            };
            if specialisations
                .iter()
                .all(|op| traded.own_registers(&traded.teams(op)) >= FEWEST_REGISTERS)
            {
                return Ok(traded);
            }
        }
        Ok(crew)
    }

    /// The largest partitions come first, so that those of whole warpgroups start at one.
    pub(super) fn teams(&self, op: &Op) -> Vec<Team> {
        let mut partitions: Vec<_> = op.partitions().collect();
        tiny_sort::stable::sort_by_key(&mut partitions, |(partition, _)| Reverse(partition.warps));
        let mut teams: Vec<Team> = Vec::new();
        let mut first = self.own_warps;
        for (partition, region) in partitions {
            if (first - self.own_warps).is_multiple_of(WARPGROUP) {
                teams.push(Team {
                    warps: Warps {
                        first,
                        count: partition.warps.max(WARPGROUP),
                    },
                    registers: FEWEST_REGISTERS,
                    partitions: Vec::new(),
                });
            }
            let team = teams.last_mut().expect("the first partition starts a team");
            let asked = partition.registers.unwrap_or(0).min(MOST_REGISTERS);
            team.registers = team.registers.max(asked.next_multiple_of(REGISTER_STEP));
            let count = partition.warps;
            team.partitions.push((Warps { first, count }, region));
            first += count;
        }
        teams
    }

    /// What is left for each of the program's own threads while `teams` work and any other workers idle.
    pub(super) fn own_registers(&self, teams: &[Team]) -> u32 {
        let all = self.max_registers.unwrap_or(0) * self.warps;
        let idle = FEWEST_REGISTERS * (self.warps - self.own_warps);
        let busy: u32 = teams
            .iter()
            .map(|team| (team.registers - FEWEST_REGISTERS) * team.warps.count)
            .sum();
        let each = all.saturating_sub(idle + busy) / self.own_warps;
        (each / REGISTER_STEP * REGISTER_STEP).min(MOST_REGISTERS)
    }
}
