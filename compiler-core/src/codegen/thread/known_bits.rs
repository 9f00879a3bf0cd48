//! Which bits of a result are certainly zero, or copies of its sign.

use super::{Builder, Int, Pure, Val, Width};

/// Ones from bit `lowest` up to the highest bit of `largest`.
fn band(lowest: u32, largest: u128) -> u64 {
    let top = if largest == 0 {
        0
    } else {
        (u128::MAX >> largest.leading_zeros()) as u64
    };
    top & u64::MAX.checked_shl(lowest).unwrap_or(0)
}

fn sum(a: u64, b: u64) -> u64 {
    // A carry can only start at a bit that both may have.
    a | b | band((a & b).trailing_zeros(), u128::from(a) + u128::from(b))
}

fn product(a: u64, b: u64) -> u64 {
    if b.is_power_of_two() {
        return a << b.ilog2();
    }
    band(a.trailing_zeros() + b.trailing_zeros(), u128::from(a) * u128::from(b))
}

impl Builder {
    /// The bits that the result may have set.
    pub(super) fn known_bits(&self, op: Pure, args: &[Val], width: Width) -> u64 {
        let of = |index: usize| self.maybe_ones(args[index]);
        match op {
            Pure::ThreadId => u64::from(self.threads.next_power_of_two()) - 1,
            Pure::WarpId => u64::from(self.threads.next_power_of_two() / self.target.warp_size()) - 1,
            Pure::ProgramId(0) | Pure::NumPrograms(0) => i32::MAX as u64,
            Pure::Int(op) => self.known_int_bits(op, args[0], args[1], width),
            Pure::MadWide { signed } => {
                let extended = |ones: u64| if signed { ones as i32 as u64 } else { ones };
                sum(product(extended(of(0)), extended(of(1))), of(2))
            }
            Pure::LeadingZeros | Pure::CountOnes => 63,
            Pure::Select => of(1) | of(2),
            Pure::Extract {
                offset,
                bits,
                signed: false,
            } => of(0) >> offset & ((1 << bits) - 1),
            Pure::Permute(selector) => {
                let bytes = (of(0) | of(1) << 32).to_le_bytes();
                u32::from_le_bytes(selector.map(|byte| bytes[byte as usize])).into()
            }
            Pure::Join => of(0) | of(1) << 32,
            Pure::Low => of(0),
            Pure::High => of(0) >> 32,
            _ => u64::MAX,
        }
    }

    /// How many of the highest bits of `val` are known to equal its sign, which is one of them.
    pub(crate) fn sign_bits(&self, val: Val) -> u32 {
        match self.definition(val) {
            Some((Pure::Int(Int::ShrS), [_, amount, _])) if let Some(amount) = self.as_constant(amount) => {
                amount as u32 % self.width(val).bits() + 1
            }
            _ => 1,
        }
    }

    fn known_int_bits(&self, op: Int, a: Val, b: Val, width: Width) -> u64 {
        let amount = self.as_constant(b).filter(|&amount| amount < width.bits().into());
        let a = self.maybe_ones(a);
        let divisor = self.as_constant(b).filter(|&b| b != 0);
        let b = self.maybe_ones(b);
        let non_negative = |ones: u64| ones <= width.mask() >> 1;
        match (op, amount) {
            (Int::Add, _) => sum(a, b),
            (Int::Sub, _) => band((a | b).trailing_zeros(), u128::MAX),
            (Int::Mul, _) => product(a, b),
            (Int::And, _) => a & b,
            (Int::Or | Int::Xor | Int::MinS | Int::MinU | Int::MaxS | Int::MaxU, _) => a | b,
            (Int::Shl, Some(amount)) => a << amount,
            (Int::ShrU, Some(amount)) => a >> amount,
            (Int::MulHiU, _) => band(0, (u128::from(a) * u128::from(b)) >> 32),
            (Int::DivU, _) if divisor.is_some() => band(0, a.into()),
            (Int::RemU, _) if divisor.is_some() => band(0, b.into()),
            (Int::DivS | Int::RemS, _) if non_negative(a) && divisor.is_some_and(non_negative) => band(0, a.into()),
            _ => u64::MAX,
        }
    }
}
