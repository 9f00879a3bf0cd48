//! The two calls that a kernel can make into the driver: `vprintf` and `__assertfail`.

use super::Warp;
use super::memory::{Place, from_bytes};
use crate::machine::Machine;
use crate::ptx::kernel::Space;
use crate::ptx::types::{Kind, Type};
use crate::{Fault, FaultKind};

/// The longest padding or precision that a format may ask for.
const MAX_WIDTH: usize = 512;

/// One `%` conversion of a C format string.
struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    long: bool,
    letter: char,
}

impl<'a> Conversion<'a> {
    /// Takes a conversion from the text after a `%`.
    fn take(text: &mut &'a str) -> Option<Self> {
        let mut span = |wanted: &str| {
            let (taken, rest) = text.split_at(text.find(|c| !wanted.contains(c)).unwrap_or(text.len()));
            *text = rest;
            taken
        };
        let count = |digits: &str| digits.parse().unwrap_or(0).min(MAX_WIDTH);
        let flags = span("-+ #0");
        let width = count(span("0123456789"));
        let precision = span(".0123456789").strip_prefix('.').map(count);
        let long = span("hlzjt").contains(['l', 'z', 'j', 't']);
        let letter = text.chars().next()?;
        *text = &text[letter.len_utf8()..];
        Some(Self {
            flags,
            width,
            precision,
            long,
            letter,
        })
    }

    fn argument_bytes(&self) -> usize {
        if self.long || !"diuoxXc".contains(self.letter) {
            8
        } else {
            4
        }
    }

    fn number(&self, bits: u64) -> String {
        let digits = self.precision.unwrap_or(1);
        let alternate = if self.flags.contains('#') && bits != 0 {
            "0x"
        } else {
            ""
        };
        let text = match self.letter.to_ascii_lowercase() {
            'd' | 'i' => {
                let value = Type::scalar(Kind::Signed, 8 * self.argument_bytes() as u32).integer(bits);
                format!("{}{:0digits$}", self.sign(value < 0), value.abs())
            }
            'u' => format!("{bits:0digits$}"),
            'o' => format!("{bits:0digits$o}"),
            'x' => format!("{alternate}{bits:0digits$x}"),
            'p' => format!("{bits:#x}"),
            'c' => char::from(bits as u8).to_string(),
            _ => format!(
                "{}{}",
                self.sign(bits >> 63 == 1),
                self.float(f64::from_bits(bits).abs())
            ),
        };
        if self.letter.is_ascii_uppercase() {
            text.to_uppercase()
        } else {
            text
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "]
                .into_iter()
                .find(|flag| self.flags.contains(flag))
                .unwrap_or("")
        }
    }

    fn float(&self, value: f64) -> String {
        if !value.is_finite() {
            return value.to_string().to_lowercase();
        }
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trimmed = |text: String| {
            if text.contains('.') {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                text
            }
        };
        let precision = self.precision.unwrap_or(6);
        match self.letter.to_ascii_lowercase() {
            'f' => format!("{value:.precision$}"),
            'g' => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    trimmed(format!("{value:.*}", (precision.max(1) as i32 - 1 - exponent) as usize))
                }
                (digits, exponent) => format!("{}e{exponent:+03}", trimmed(digits)),
            },
            _ => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
        }
    }

    fn pad(&self, text: &str) -> String {
        let width = self.width;
        if self.flags.contains('-') {
            format!("{text:<width$}")
        } else if self.flags.contains('0') {
            let prefix = if text.starts_with("0x") {
                2
            } else {
                usize::from(text.starts_with(['-', '+', ' ']))
            };
            format!(
                "{}{:0>2$}",
                &text[..prefix],
                &text[prefix..],
                width.saturating_sub(prefix)
            )
        } else {
            format!("{text:>width$}")
        }
    }
}

impl Warp<'_> {
    fn scalar(&mut self, machine: &mut Machine, lane: usize, place: Place, size: usize) -> Result<u64, Fault> {
        let mut bytes = [0; 8];
        self.read(machine, lane, place, &mut bytes[..size])?;
        Ok(from_bytes(&bytes))
    }

    fn string(&mut self, machine: &mut Machine, lane: usize, address: u64) -> Result<String, Fault> {
        let mut bytes = Vec::new();
        loop {
            let place = self.place(Space::Generic, address.wrapping_add(bytes.len() as u64));
            match self.scalar(machine, lane, place, 1)? {
                0 => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
                byte => bytes.push(byte as u8),
            }
        }
    }

    fn string_argument(&mut self, machine: &mut Machine, lane: usize, parameter: u64) -> Result<String, Fault> {
        let address = self.scalar(machine, lane, Place::Local(parameter), 8)?;
        self.string(machine, lane, address)
    }

    pub(super) fn print(&mut self, machine: &mut Machine, lane: usize, format: u64, values: u64) -> Result<(), Fault> {
        let format = self.string_argument(machine, lane, format)?;
        let values = self.scalar(machine, lane, Place::Local(values), 8)?;
        let mut rest = format.as_str();
        let mut offset = 0u64;
        while let Some((literal, after)) = rest.split_once('%') {
            machine.print(literal);
            rest = after;
            let Some(conversion) = Conversion::take(&mut rest).filter(|conversion| conversion.letter != '%') else {
                machine.print("%");
                continue;
            };
            let size = conversion.argument_bytes();
            offset = offset.next_multiple_of(size as u64);
            let bits = self.scalar(
                machine,
                lane,
                self.place(Space::Generic, values.wrapping_add(offset)),
                size,
            )?;
            offset += size as u64;
            let text = if conversion.letter == 's' {
                self.string(machine, lane, bits)?
            } else {
                conversion.number(bits)
            };
            machine.print(&conversion.pad(&text));
        }
        machine.print(rest);
        Ok(())
    }

    pub(super) fn failed_assertion(&mut self, machine: &mut Machine, lane: usize, message: u64) -> Fault {
        match self.string_argument(machine, lane, message) {
            Ok(message) => Fault::new(FaultKind::Trap, format!("assertion failed: {message}")),
            Err(fault) => fault,
        }
    }
}
