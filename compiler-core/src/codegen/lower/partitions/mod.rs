//! Warp specialisation.
//!
//! The program's own warps run the function. The others are workers, which wait until they are told, through a word of
//! shared memory, which specialisation has been reached:
//!
//! ```text
//! own warps                              workers
//!                                        loop {
//! store its number, and captures
//! meet ---------------------------------   meet
//!                                          load them, or leave if the number is 0
//! meet ---------------------------------   meet
//! the default region                       the partitions
//! meet ---------------------------------   meet
//!                                        }
//! ```

mod crew;

use rustc_hash::FxHashMap;

pub(super) use crew::Crew;
use crew::{FEWEST_REGISTERS, Team};

use super::{InFlight, Lowerer, Tile, warps::Warps};
use crate::{
    Diagnostic, Scalar,
    ir::{BlockId, IntPredicate, Op, Value},
    target::Feature,
    thread::{Arm, Group, Int, Nvidia, Pure, Touch, Val, Width},
};

/// The room for each value that goes through shared memory.
const CAPTURE_BYTES: u32 = 8;
/// The number that tells the workers to end.
const DONE: u32 = 0;

pub(super) struct Specialised<'a> {
    crew: &'a Crew,
    /// The word that holds the number.
    order: Tile,
    reached: Vec<Specialisation<'a>>,
}

/// One whose default region has been lowered, and whose partitions have yet to be.
struct Specialisation<'a> {
    op: &'a Op,
    captures: Vec<Value>,
    /// The values that workers cannot compute for themselves, and where they find them.
    handed: Vec<Val>,
    mailbox: Option<Tile>,
    in_flight: InFlight,
}

fn scalar_of(width: Width) -> Scalar {
    match width {
        Width::Bool => Scalar::I1,
        Width::B32 => Scalar::I32,
        Width::B64 => Scalar::I64,
    }
}

impl<'a> Lowerer<'a> {
    /// Lowers the function's body, for the program's own warps and for any workers.
    pub(super) fn program(&mut self, crew: &'a Crew) -> Result<(), Diagnostic> {
        if crew.warps == crew.own_warps {
            return self.body();
        }
        let order = self.allocate("the word that starts the partitions".into(), 4, 1);
        self.specialised = Some(Specialised {
            crew,
            order,
            reached: Vec::new(),
        });
        let at_launch = crew.max_registers.unwrap_or(0);
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let is_own = self.b.cmp_to(IntPredicate::Ult, warp, crew.own_warps.into());
        self.touch(Touch::Release);

        self.b.begin_arm();
        self.touch(Touch::Keep(order.buffer));
        self.trade_registers(at_launch, crew.own_registers(&[]));
        self.body()?;
        self.give_order(order, DONE);
        let own = Arm {
            group: Some(Group {
                barrier: 0,
                warps: crew.own_warps,
                specialisation: None,
            }),
            ..self.b.end_arm(Vec::new())
        };

        self.b.begin_arm();
        self.trade_registers(at_launch, FEWEST_REGISTERS);
        self.take_orders()?;
        let workers = self.b.end_arm(Vec::new());
        self.b.span = self.function.span;
        self.b.branch(is_own, [own, workers]);
        Ok(())
    }

    fn body(&mut self) -> Result<(), Diagnostic> {
        self.block(self.function.entry())?;
        self.release_scratch();
        self.release_tensor_memory();
        Ok(())
    }

    fn trade_registers(&mut self, from: u32, to: u32) {
        if from != to
            && self
                .specialised
                .as_ref()
                .is_some_and(|state| state.crew.trades_registers)
        {
            let is_more = to > from;
            self.nvidia(Nvidia::SetRegisters { count: to, is_more }, &[]);
        }
    }

    fn meet(&mut self) {
        self.nvidia(Nvidia::ProgramBarrier, &[]);
    }

    /// The first thread stores `val` at byte `offset`.
    fn post(&mut self, tile: Tile, offset: u32, val: Val) {
        let scalar = scalar_of(self.b.width(val));
        let words = self.b.pack(&[val], scalar);
        let offset = self.b.word(offset);
        let (address, access) = self.shared_address(tile, offset, scalar.bytes());
        let is_first = self.thread_has(self.threads().count() - 1, 0);
        self.store_words(access, address, is_first, &words);
    }

    fn collect(&mut self, tile: Tile, offset: u32, width: Width) -> Val {
        let scalar = scalar_of(width);
        let offset = self.b.word(offset);
        let (address, access) = self.shared_address(tile, offset, scalar.bytes());
        let always = self.b.boolean(true);
        let zero = self.b.word(0);
        let args = [address, always, zero, zero];
        let words = self.load_words(access, &args[..2 + scalar.bytes().div_ceil(4) as usize]);
        let loaded = self.b.unpack(&words, scalar, 1)[0];
        // Through a shuffle, ptxas sees that it is the same in every lane.
        self.shuffle(&crate::thread::Op::Shuffle, loaded, &[zero])
    }

    fn give_order(&mut self, order: Tile, number: u32) {
        let number = self.b.word(number);
        self.touch(Touch::Write(order.buffer));
        self.post(order, 0, number);
        self.meet();
    }

    /// What a scalar, a tile or a descriptor has been lowered to.
    fn vals_of(&self, value: Value) -> Vec<Val> {
        let places = self.tiles[value].into_iter().flat_map(|tile| [tile.slot, tile.origin]);
        let registers = self.registers[value]
            .iter()
            .flat_map(|registers| registers.iter().copied());
        places.chain(registers).collect()
    }

    /// The part of a specialisation that the program's own warps run.
    pub(super) fn specialise(&mut self, op: &'a Op) -> Result<(), Diagnostic> {
        let Some(state) = self.specialised.as_ref().filter(|_| op.partitions().next().is_some()) else {
            return self.inline_region(op, op.regions[0]);
        };
        let (crew, order) = (state.crew, state.order);
        let number = state.reached.len() as u32;
        self.require(op, Feature::Mbarrier, "barriers for groups of warps")?;

        let mut captures = Vec::from_iter(
            op.partitions()
                .flat_map(|(_, region)| self.function.free_values(region)),
        );
        tiny_sort::stable::sort(&mut captures);
        captures.dedup();
        let vals = captures.iter().flat_map(|&value| self.vals_of(value));
        let handed: Vec<Val> = vals.filter(|&val| !self.b.can_repeat(val)).collect();
        let bytes = CAPTURE_BYTES * handed.len() as u32;
        let mailbox = (bytes > 0).then(|| self.allocate("the values that partitions capture".into(), bytes, 1));
        if let Some(mailbox) = mailbox {
            self.touch(Touch::Write(mailbox.buffer));
            for (at, &val) in (0..).zip(&handed) {
                self.post(mailbox, CAPTURE_BYTES * at, val);
            }
        }
        let specialisation = Specialisation {
            op,
            captures,
            handed,
            mailbox,
            in_flight: self.in_flight.clone(),
        };
        self.specialised
            .as_mut()
            .expect("there are workers")
            .reached
            .push(specialisation);

        let alone = crew.own_registers(&[]);
        let beside_teams = crew.own_registers(&crew.teams(op));
        self.fence_for_other_warps();
        self.trade_registers(alone, beside_teams);
        self.give_order(order, number + 1);
        self.meet();
        self.touch(Touch::Fork(number));
        self.inline_region(op, op.regions[0])?;
        self.b.span = op.span;
        self.touch(Touch::Join(number));
        self.meet();
        self.trade_registers(beside_teams, alone);
        Ok(())
    }

    /// Barriers are placed for one group of warps at a time, so none knows what another has left unfenced.
    fn fence_for_other_warps(&mut self) {
        if self.settings.target.has(Feature::Tma) {
            self.nvidia(Nvidia::ProxyFence, &[]);
        }
    }

    fn take_orders(&mut self) -> Result<(), Diagnostic> {
        let state = self.specialised.as_mut().expect("there are workers");
        let (crew, order) = (state.crew, state.order);
        let reached = std::mem::take(&mut state.reached);

        let mut waiting = self.b.begin_loop(Vec::new());
        self.meet();
        let given = self.collect(order, 0, Width::B32);
        let has_work = self.b.cmp_to(IntPredicate::Ne, given, DONE.into());
        self.b.proceed_if(&mut waiting, has_work);
        let is_only = reached.len() == 1;
        for (number, specialisation) in (0..).zip(reached) {
            self.b.span = specialisation.op.span;
            let is_this = self.b.cmp_to(IntPredicate::Eq, given, u64::from(number) + 1);
            let is_this = if is_only { self.b.boolean(true) } else { is_this };
            self.try_when(is_this, None, |lowerer| lowerer.work(crew, number, specialisation))?;
        }
        self.b.end_loop(waiting, Vec::new(), &[]);
        Ok(())
    }

    /// The part of a specialisation that the workers run.
    fn work(&mut self, crew: &Crew, number: u32, specialisation: Specialisation) -> Result<(), Diagnostic> {
        // Another specialisation may capture the same values, as the program's own warps have them.
        let outer = (self.registers.clone(), self.tiles.clone());
        self.receive(&specialisation);
        // Otherwise a producer's loop would fence, on every trip, what was stored before the workers parted.
        self.fence_for_other_warps();
        self.meet();
        let mut barriers = Group::PROGRAM_BARRIER + 1..;
        for Team {
            warps,
            registers,
            partitions,
        } in crew.teams(specialisation.op)
        {
            let is_in_team = self.is_among(warps);
            self.try_when(is_in_team, None, |lowerer| {
                lowerer.trade_registers(FEWEST_REGISTERS, registers);
                for ((warps, region), barrier) in partitions.into_iter().zip(&mut barriers) {
                    let group = Group {
                        barrier,
                        warps: warps.count,
                        specialisation: Some(number),
                    };
                    lowerer.in_flight = specialisation.in_flight.clone();
                    lowerer.partition(warps, group, region)?;
                }
                lowerer.b.span = specialisation.op.span;
                lowerer.trade_registers(registers, FEWEST_REGISTERS);
                Ok(())
            })?;
        }
        self.meet();
        (self.registers, self.tiles) = outer;
        Ok(())
    }

    fn partition(&mut self, warps: Warps, group: Group, region: BlockId) -> Result<(), Diagnostic> {
        let is_in_partition = self.is_among(warps);
        self.try_when(is_in_partition, Some(group), |lowerer| {
            lowerer.warps = warps;
            lowerer.block(region)?;
            lowerer.fence_for_other_warps();
            Ok(())
        })
    }

    fn is_among(&mut self, warps: Warps) -> Val {
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let past_first = self.b.int_by(Int::Sub, warp, warps.first.into());
        self.b.cmp_to(IntPredicate::Ult, past_first, warps.count.into())
    }

    /// Gives each captured value registers of the workers' own.
    fn receive(&mut self, specialisation: &Specialisation) {
        let mut own: FxHashMap<Val, Val> = FxHashMap::default();
        for (at, &val) in (0..).zip(&specialisation.handed) {
            let mailbox = specialisation.mailbox.expect("there is room for what is handed");
            let received = self.collect(mailbox, CAPTURE_BYTES * at, self.b.width(val));
            self.b.assume_bits(received, self.b.maybe_ones(val));
            own.insert(val, received);
        }
        let mut repeated = FxHashMap::default();
        for &value in &specialisation.captures {
            let vals = self.vals_of(value).into_iter();
            let vals: Vec<Val> = vals
                .map(|val| {
                    own.get(&val)
                        .copied()
                        .unwrap_or_else(|| self.b.repeat(val, &mut repeated))
                })
                .collect();
            match (self.tiles[value], &vals[..]) {
                (Some(tile), &[slot, origin]) => self.tiles[value] = Some(Tile { slot, origin, ..tile }),
                (_, []) => {}
                _ => self.set(value, vals),
            }
        }
    }
}
