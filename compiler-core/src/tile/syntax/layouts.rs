//! TritonGPU's attributes for layouts in registers, to and from linear layouts.

use super::attribute::{Attribute, Attributes};
use crate::{
    Target,
    ir::{MAX_RANK, Scalar, Shape},
    layout::{Bases, Layout, axis_mask, bits_of, coordinates_of, stride, union},
    target::{Bit, Fragment, Unit},
};

pub(super) type Resolved<T> = Result<T, String>;

/// The layout that `attribute` gives a tensor of this shape.
pub(super) fn resolve(attribute: &Attribute, shape: &[u32]) -> Resolved<Layout> {
    let (name, fields) = named(attribute)?;
    let layout = match name {
        "blocked" => blocked(fields, shape, None)?,
        "linear" => linear(fields, shape)?,
        "slice" => {
            let dim = fields
                .unsigned("dim")
                .filter(|&dim| dim as usize <= shape.len() && shape.len() < MAX_RANK);
            let mut wider = Shape::from(shape);
            wider.insert(
                dim.ok_or("a slice needs a `dim` within its parent's dimensions")? as usize,
                1,
            );
            resolve(parent(fields)?, &wider)?
        }
        "dot_op" => {
            let side = fields
                .unsigned("opIdx")
                .filter(|&side| side < 2)
                .ok_or("`opIdx` must be 0 or 1")? as usize;
            let k_axis = shape
                .len()
                .checked_sub(2)
                .ok_or("a dot's operand has two or three dimensions")?
                + 1
                - side;
            match named(parent(fields)?)? {
                ("blocked", parent) => blocked(parent, shape, Some(k_axis))?,
                (name, parent) => Matrix::new(name, parent, shape)?.operand(side, fields.unsigned("kWidth"))?,
            }
        }
        _ => Matrix::new(name, fields, shape)?.accumulator(),
    };
    if !matches!(layout.lanes.len(), 5 | 6) || layout.warps.len() > 5 {
        return Err("a layout must have 32 or 64 threads a warp, and at most 32 warps".into());
    }
    Ok(layout)
}

/// The K of the instruction, if `attribute` is an `amd_mfma` layout that gives it.
pub(super) fn mfma_depth(attribute: &Attribute) -> Option<u32> {
    let (_, fields) = named(attribute).ok().filter(|&(name, _)| name == "amd_mfma")?;
    fields.get("instrShape")?.numbers()?.get(2).copied()
}

/// Nothing if `attribute` is not the layout of a dot's operand.
pub(super) fn is_operand_of_blocked(attribute: &Attribute) -> Option<bool> {
    let (_, fields) = named(attribute).ok().filter(|&(name, _)| name == "dot_op")?;
    Some(matches!(parent(fields).and_then(named), Ok(("blocked", _))))
}

/// Whether `attribute` is, or derives from, the layout of an MFMA of several 4x4 blocks. Those are valid, but not built.
pub(super) fn is_of_small_blocks(attribute: &Attribute) -> bool {
    match named(attribute) {
        Ok(("amd_mfma", fields)) => {
            let shape = fields.get("instrShape").and_then(Attribute::numbers);
            matches!(shape.as_deref(), Some([4, 4 | 64, ..] | [64, 4, ..]))
        }
        Ok((_, fields)) => parent(fields).is_ok_and(is_of_small_blocks),
        Err(_) => false,
    }
}

pub(super) fn named<'r, 'a>(attribute: &'r Attribute<'a>) -> Resolved<(&'a str, &'r Attributes<'a>)> {
    let Attribute::Dialect(name, fields) = attribute else {
        return Err("expected a layout, such as `#ttg.blocked<..>`".into());
    };
    let split = fields
        .get("CTAsPerCGA")
        .and_then(Attribute::numbers)
        .is_some_and(|sizes| sizes.iter().any(|&size| size != 1));
    if split
        || ["block", "CGALayout"].iter().any(|key| {
            fields
                .get(key)
                .and_then(Attribute::items)
                .is_some_and(|bases| !bases.is_empty())
        })
    {
        return Err(super::NO_CLUSTERS.into());
    }
    Ok((
        name.strip_prefix("ttg.")
            .or(name.strip_prefix("triton_gpu."))
            .unwrap_or(name),
        fields,
    ))
}

fn parent<'r, 'a>(fields: &'r Attributes<'a>) -> Resolved<&'r Attribute<'a>> {
    fields
        .get("parent")
        .ok_or_else(|| "this layout needs a `parent`".into())
}

fn sizes(fields: &Attributes, key: &str, rank: usize) -> Resolved<Shape> {
    let sizes = fields.get(key).and_then(Attribute::numbers);
    let fits = |sizes: &Shape| sizes.len() == rank && sizes.iter().all(|size| size.is_power_of_two());
    sizes
        .filter(fits)
        .ok_or_else(|| format!("`{key}` must list a power of two for each of {rank} dimensions"))
}

pub(super) fn order(fields: &Attributes, rank: usize) -> Resolved<Shape> {
    let permutes = |order: &Shape| order.len() == rank && (0..rank as u32).all(|axis| order.contains(&axis));
    let order = fields.get("order").and_then(Attribute::numbers).filter(permutes);
    order.ok_or_else(|| format!("`order` must list each of {rank} dimensions once"))
}

/// A dot's operand holds all of its K axis, `whole`, in each thread.
fn blocked(fields: &Attributes, shape: &[u32], whole: Option<usize>) -> Resolved<Layout> {
    let rank = shape.len();
    let mut per_thread = sizes(fields, "sizePerThread", rank)?;
    if let Some(axis) = whole {
        per_thread[axis] = shape[axis];
    }
    let order = order(fields, rank)?;
    Ok(Layout::blocked(
        shape,
        &per_thread,
        &sizes(fields, "threadsPerWarp", rank)?,
        &sizes(fields, "warpsPerCTA", rank)?,
        &order,
    ))
}

pub(super) fn coordinates(fields: &Attributes, key: &str, rank: usize) -> Resolved<Vec<Shape>> {
    let one = |basis: &Attribute| basis.numbers().filter(|basis| basis.len() == rank);
    let bases = fields
        .get(key)
        .map_or(Some(Vec::new()), |bases| bases.items()?.iter().map(one).collect());
    bases.ok_or_else(|| format!("`{key}` must list bases of {rank} coordinates each"))
}

fn linear(fields: &Attributes, shape: &[u32]) -> Resolved<Layout> {
    let index = |basis: &Shape| {
        (0..shape.len())
            .map(|axis| basis[axis] % shape[axis] * stride(shape, axis))
            .sum()
    };
    let bases = |key| Ok::<Bases, String>(coordinates(fields, key, shape.len())?.iter().map(index).collect());
    let layout = Layout {
        registers: bases("register")?,
        lanes: bases("lane")?,
        warps: bases("warp")?,
    };
    let used: Bases = layout
        .registers
        .iter()
        .chain(&layout.lanes)
        .chain(&layout.warps)
        .copied()
        .filter(|&basis| basis != 0)
        .collect();
    if used.iter().any(|basis| !basis.is_power_of_two()) || union(&used).count_ones() as usize != used.len() {
        return Err("each basis must be zero, or select one bit of one coordinate that no other basis selects".into());
    }
    Ok(completed(layout, shape, 0..0))
}

/// Gives the index bits that no input selects to more registers: those of the `first` axes, then the rest.
fn completed(mut layout: Layout, shape: &[u32], first: impl Iterator<Item = usize>) -> Layout {
    layout.registers.retain(|basis| *basis != 0);
    for axis in first.chain((0..shape.len()).rev()) {
        let held = layout.register_mask() | union(&layout.thread_bases());
        layout.registers.extend(bits_of(axis_mask(shape, axis) & !held));
    }
    layout
}

/// The layout of a matrix instruction, tiled over a tensor.
struct Matrix<'s> {
    shape: &'s [u32],
    fragments: [Fragment; 3],
    /// How many bits of M and of N one warp covers before the next warp begins.
    tile_bits: [u32; 2],
    /// For each bit of a warp's number: the dimension, and the bit of the count of tiles along it.
    warps: Vec<Option<(usize, u32)>>,
    transposed: bool,
}

impl<'s> Matrix<'s> {
    fn new(name: &str, fields: &Attributes, shape: &'s [u32]) -> Resolved<Self> {
        let rank = shape.len();
        let version = fields.unsigned("version").or(fields.unsigned("versionMajor"));
        let instruction = fields
            .get("instrShape")
            .and_then(Attribute::numbers)
            .unwrap_or_default();
        let (target, unit, tile) = match (name, version, &instruction[..]) {
            ("nvidia_mma", Some(2), &[.., m, n]) => (Target::Sm80, Unit::MmaSync, [m, n]),
            ("nvidia_mma", Some(3), &[16, n, _]) if n.is_power_of_two() && n >= 8 => {
                (Target::Sm90, Unit::Wgmma, [16, n])
            }
            ("amd_mfma", _, &[m, n, ..]) => (Target::Gfx942, Unit::Mfma, [m, n]),
            ("amd_wmma", Some(1), _) => (Target::Gfx1100, Unit::Wmma, [16, 16]),
            ("amd_wmma", Some(2), _) => (Target::Gfx1201, Unit::Wmma, [16, 16]),
            ("nvidia_mma" | "amd_mfma" | "amd_wmma", ..) => {
                return Err(format!("this version or `instrShape` of `{name}` is not supported"));
            }
            _ => {
                let known = "blocked, slice, dot_op, nvidia_mma, amd_mfma, amd_wmma and linear";
                return Err(format!("the layout `{name}` is not supported; those that are: {known}"));
            }
        };
        if !matches!(rank, 2 | 3) {
            return Err(format!("`{name}` lays out two or three dimensions, and not {rank}"));
        }
        let wide = fields.unsigned("elementBitWidth") == Some(64)
            || fields.get("elementType").and_then(Attribute::text) == Some("f64");
        let row = target.matrix_instructions().find(|row| {
            let width_fits = unit != Unit::Mfma || wide == (row.accumulator == Scalar::F64);
            row.unit == unit && width_fits && (unit == Unit::Wgmma || row.shape[..2] == tile)
        });
        let row = row.ok_or_else(|| format!("no supported instruction has a {}x{} tile", tile[0], tile[1]))?;
        let repeats = if fields.get("tilesPerWarp").is_some() {
            sizes(fields, "tilesPerWarp", rank)?
        } else {
            Shape::from_elem(1, rank)
        };
        let tile_bits = [0, 1].map(|side| tile[side].ilog2() + repeats[rank - 2 + side].ilog2());
        let transposed = fields.flag("isTransposed") || fields.flag("isTranspose");
        Ok(Self {
            shape,
            fragments: row.fragments,
            tile_bits,
            warps: Self::warps(fields, rank, unit)?,
            transposed,
        })
    }

    fn warps(fields: &Attributes, rank: usize, unit: Unit) -> Resolved<Vec<Option<(usize, u32)>>> {
        if let Some(tiles) = fields.get("ctaLayout").and_then(Attribute::entries) {
            let bases = coordinates(tiles, "warp", rank)?;
            let bit = |basis: &Shape| {
                basis
                    .iter()
                    .position(|&step| step != 0)
                    .map(|axis| (axis, basis[axis].ilog2()))
            };
            let bits: Vec<_> = bases.iter().map(bit).take(6).collect();
            let repeated = bits
                .iter()
                .enumerate()
                .any(|(at, bit)| bit.is_some() && bits[..at].contains(bit));
            return if repeated {
                Err("two warp bases select the same tile".into())
            } else {
                Ok(bits)
            };
        }
        let counts = sizes(fields, "warpsPerCTA", rank)?;
        let mut axes: Vec<usize> = (0..rank).rev().collect();
        if unit == Unit::Wgmma {
            // The four warps of a group lie along M.
            axes.swap(0, 1);
        }
        Ok(axes
            .into_iter()
            .flat_map(|axis| (0..counts[axis].ilog2()).map(move |bit| Some((axis, bit))))
            .collect())
    }

    /// The index bit for a bit of one coordinate, or zero past the tensor's edge.
    fn bit(&self, axis: usize, bit: u32) -> u32 {
        if bit < self.shape[axis].ilog2() {
            stride(self.shape, axis) << bit
        } else {
            0
        }
    }

    /// Warps that differ only along `shared` hold copies.
    fn warp_bases(&self, shared: Option<usize>) -> Bases {
        let rows = self.shape.len() - 2;
        let basis = |(axis, bit): (usize, u32)| {
            self.bit(
                axis,
                bit + axis.checked_sub(rows).map_or(0, |side| self.tile_bits[side]),
            )
        };
        self.warps
            .iter()
            .map(|warp| warp.filter(|&(axis, _)| Some(axis) != shared).map_or(0, basis))
            .collect()
    }

    fn accumulator(&self) -> Layout {
        let rows = self.shape.len() - 2;
        let basis = |bit: &Bit| match *bit {
            Bit::M(bit) => self.bit(rows + usize::from(self.transposed), bit),
            Bit::N(bit) => self.bit(rows + usize::from(!self.transposed), bit),
            Bit::K(_) | Bit::Same => 0,
        };
        let Fragment { elements, lanes } = self.fragments[2];
        let registers = elements.iter().map(basis).collect();
        let lanes = lanes.iter().map(basis).collect();
        completed(
            Layout {
                registers,
                lanes,
                warps: self.warp_bases(None),
            },
            self.shape,
            0..0,
        )
    }

    /// The instruction's own fragment, but with `k_width` neighbours along K in each lane.
    fn operand(&self, side: usize, k_width: Option<u32>) -> Resolved<Layout> {
        let k_width = k_width
            .filter(|width| width.is_power_of_two())
            .ok_or("`kWidth` must be a power of two")?;
        let outer_axis = self.shape.len() - 2 + side;
        let k_axis = self.shape.len() - 1 - side;
        let mut next_k = (0..).map(|bit| self.bit(k_axis, bit));
        let mut registers: Bases = next_k.by_ref().take(k_width.ilog2() as usize).collect();
        let outer = |bit: &Bit| {
            if let Bit::M(bit) | Bit::N(bit) = *bit {
                self.bit(outer_axis, bit)
            } else {
                0
            }
        };
        let Fragment { elements, lanes } = self.fragments[side];
        let lanes = lanes
            .iter()
            .map(|bit| {
                if let Bit::K(_) = bit {
                    next_k.next().unwrap_or(0)
                } else {
                    outer(bit)
                }
            })
            .collect();
        registers.extend(elements.iter().map(outer));
        Ok(completed(
            Layout {
                registers,
                lanes,
                warps: self.warp_bases(Some(k_axis)),
            },
            self.shape,
            k_axis..k_axis + 1,
        ))
    }
}

/// The attribute for a layout: `blocked` if one is the same map, or else `linear`.
pub(super) fn spell(layout: &Layout, shape: &[u32]) -> String {
    as_blocked(layout, shape).unwrap_or_else(|| {
        let [registers, lanes, warps] =
            [&layout.registers, &layout.lanes, &layout.warps].map(|bases| spell_bases(bases, shape));
        format!("#ttg.linear<{{register = {registers}, lane = {lanes}, warp = {warps}, block = []}}>")
    })
}

pub(super) fn spell_bases(bases: &[u32], shape: &[u32]) -> String {
    format!("{:?}", coordinates_of(bases, shape))
}

fn as_blocked(layout: &Layout, shape: &[u32]) -> Option<String> {
    let rank = shape.len();
    let threads = union(&layout.thread_bases());
    let axis_of = |basis: u32| (0..rank).find(|&axis| axis_mask(shape, axis) & basis != 0);
    // The registers below an axis's first thread bit are that axis's size per thread.
    let below_threads = |axis| {
        bits_of(axis_mask(shape, axis))
            .take_while(|bit| threads & bit == 0)
            .count()
    };
    let per_thread: Shape = (0..rank).map(|axis| 1 << below_threads(axis)).collect();
    // Threads that hold copies may belong to any dimension; try each.
    let orders = [(0..rank as u32).rev().collect::<Shape>(), (0..rank as u32).collect()];
    orders.iter().flat_map(|order| (0..rank).map(move |spare| (order, spare))).find_map(|(order, spare)| {
        let counts = |bases: &Bases| -> Shape {
            (0..rank).map(|axis| 1 << bases.iter().filter(|&&basis| axis_of(basis).unwrap_or(spare) == axis).count()).collect()
        };
        let lanes = counts(&layout.lanes);
        let warps = counts(&layout.warps);
        (Layout::blocked(shape, &per_thread, &lanes, &warps, order) == *layout).then(|| {
            format!("#ttg.blocked<{{sizePerThread = {per_thread:?}, threadsPerWarp = {lanes:?}, warpsPerCTA = {warps:?}, order = {order:?}}}>")
        })
    })
}
