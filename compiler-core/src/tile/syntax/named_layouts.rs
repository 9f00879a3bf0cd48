//! Gluon's layouts and types, which mean what their spellings in the IR mean.

use super::{
    attribute::Aliases,
    cursor::{Cursor, Parsed},
    layouts::{self, Resolved, spell_bases},
};
use crate::{
    ir::Type,
    layout::{Layout, NamedLayout},
};

pub(super) fn spell(named: &NamedLayout) -> String {
    match named {
        NamedLayout::Coalesced => "#gluon.coalesced_encoding".into(),
        NamedLayout::Blocked(blocked) => format!(
            "#ttg.blocked<{{sizePerThread = {:?}, threadsPerWarp = {:?}, warpsPerCTA = {:?}, order = {:?}}}>",
            blocked.per_thread, blocked.lanes, blocked.warps, blocked.order
        ),
        NamedLayout::Slice { dim, parent } => format!("#ttg.slice<{{dim = {dim}, parent = {}}}>", spell(parent)),
        NamedLayout::DotOperand { index, parent, k_width } => {
            format!(
                "#ttg.dot_op<{{opIdx = {index}, parent = {}, kWidth = {k_width}}}>",
                spell(parent)
            )
        }
        NamedLayout::Matrix { attribute, .. } => attribute.to_string(),
        NamedLayout::Linear { layout, shape } => {
            let [registers, lanes, warps] =
                [&layout.registers, &layout.lanes, &layout.warps].map(|bases| spell_bases(bases, shape));
            format!("#ttg.linear<{{register = {registers}, lane = {lanes}, warp = {warps}, block = []}}>")
        }
    }
}

/// The layout that `named` gives a tensor of this shape, or why it gives none.
pub(crate) fn layout_for(named: &NamedLayout, shape: &[u32]) -> Resolved<Layout> {
    read_layout(&spell(named), shape)
}

/// The same for the text of an attribute.
pub(crate) fn read_layout(text: &str, shape: &[u32]) -> Resolved<Layout> {
    let attribute = Aliases::default().attribute(&mut Cursor::new(text));
    layouts::resolve(&attribute.map_err(|error| error.message)?, shape)
}

/// An error's span is within `text`.
pub(crate) fn read_type(text: &str) -> Parsed<Type> {
    Aliases::default().ty(&mut Cursor::new(text))
}
