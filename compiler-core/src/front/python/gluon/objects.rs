//! Between the library's instances of layouts and the compiler's names for them.

use std::rc::Rc;

use super::links::named;
use crate::{
    ir::{Shape, Type},
    layout::{Blocked, NamedLayout, coordinates_of},
    python::{
        Evaluated, Evaluator,
        evaluate::object::{Object, Record},
        library::gluon::LANGUAGE,
    },
    syntax,
};

/// The classes that only others inherit from, besides the private ones.
const ABSTRACT: [&str; 2] = ["DistributedLayout", "SharedLayout"];

/// If `object` is a layout, its fields and the name of the kind that it is of: `SwizzledSharedLayout` for an mbarrier's.
fn as_layout<'o, 'a>(object: &'o Object<'a>) -> Option<(&'a str, &'o Record<'a>)> {
    let Object::Record(record) = object else { return None };
    let class = record.class.as_ref().filter(|class| class.is_library_kind("_Layout"))?;
    let names = class.lineage().map(|class| class.name());
    let kind = names
        .filter(|name| !name.starts_with('_') && !ABSTRACT.contains(name))
        .last()?;
    Some((kind, record))
}

/// A layout as Triton prints it: a call of its class. With `qualified`, it can be evaluated wherever `gl` is Gluon.
pub(crate) fn layout_text(object: &Object, qualified: bool) -> Option<String> {
    let (kind, record) = as_layout(object)?;
    let module = match kind {
        _ if !qualified => "",
        _ if kind.starts_with("AMD") => "gl.amd.",
        _ if kind.starts_with("TensorMemory") => "gl.nvidia.blackwell.",
        _ => "gl.",
    };
    let field = |(name, value): (&Rc<str>, &Object)| {
        let text = layout_text(value, qualified).unwrap_or_else(|| value.to_string());
        format!("{name}={text}")
    };
    let fields: Vec<String> = record.names.iter().zip(record.values.iter()).map(field).collect();
    Some(format!("{module}{kind}({})", fields.join(", ")))
}

/// A list of bases, each a list of coordinates.
pub(super) fn bases_object<'a>(bases: &[u32], shape: &[u32]) -> Object<'a> {
    let coordinates = coordinates_of(bases, shape);
    Object::Tuple(coordinates.iter().map(|basis| Object::of_shape(basis)).collect())
}

impl<'a> Evaluator<'a> {
    /// The layout in registers that `object` is. `None` for `AutoLayout`.
    pub(super) fn named_layout(&mut self, object: &Object<'a>) -> Evaluated<Option<NamedLayout>> {
        let is_distributed = object
            .class()
            .is_some_and(|class| class.is_library_kind("DistributedLayout"));
        let Some((kind, _)) = as_layout(object).filter(|_| is_distributed) else {
            return self
                .site()
                .mismatch("a layout in registers, such as `gl.BlockedLayout(..)`", object);
        };
        Ok(Some(match kind {
            "AutoLayout" => return Ok(None),
            "CoalescedLayout" => NamedLayout::Coalesced,
            "BlockedLayout" => NamedLayout::Blocked(Blocked {
                per_thread: self.numbers_in(object, "size_per_thread")?,
                lanes: self.numbers_in(object, "threads_per_warp")?,
                warps: self.numbers_in(object, "warps_per_cta")?,
                order: self.numbers_in(object, "order")?,
            }),
            "SliceLayout" | "DotOperandLayout" => {
                let parent = self.attribute(object, "parent")?;
                let parent = match self.named_layout(&parent)? {
                    inferred @ (None | Some(NamedLayout::Coalesced)) => return Ok(inferred),
                    Some(parent) => Rc::new(parent),
                };
                if kind == "SliceLayout" {
                    let dim = self.number_in(object, "dim")?;
                    return Ok(Some(NamedLayout::Slice { dim, parent }));
                }
                NamedLayout::DotOperand {
                    index: self.number_in(object, "operand_index")?,
                    parent,
                    k_width: self.number_in(object, "k_width")?,
                }
            }
            "DistributedLinearLayout" => self.linear_layout(object)?,
            _ => self.matrix_layout(object)?,
        }))
    }

    pub(super) fn small_number(&self, object: &Object) -> Evaluated<u32> {
        u32::try_from(self.site().constant_int(object)?).or_else(|_| self.site().mismatch("a count", object))
    }

    fn number_in(&mut self, object: &Object<'a>, field: &str) -> Evaluated<u32> {
        let number = self.attribute(object, field)?;
        self.small_number(&number)
    }

    fn numbers_in(&mut self, object: &Object<'a>, field: &str) -> Evaluated<Shape> {
        let list = self.attribute(object, field)?;
        self.items(&list)?.iter().map(|item| self.small_number(item)).collect()
    }

    fn linear_layout(&mut self, object: &Object<'a>) -> Evaluated<NamedLayout> {
        let shape = self.attribute(object, "shape").and_then(|shape| self.shape(&shape))?;
        let registers = self.attribute(object, "reg_bases")?;
        let lanes = self.attribute(object, "lane_bases")?;
        let warps = self.attribute(object, "warp_bases")?;
        let attribute = format!("#ttg.linear<{{register = {registers}, lane = {lanes}, warp = {warps}}}>");
        match syntax::read_layout(&attribute, &shape) {
            Ok(layout) => Ok(NamedLayout::Linear { layout, shape }),
            Err(why) => self.fail("invalid-layout", why),
        }
    }

    fn matrix_layout(&mut self, object: &Object<'a>) -> Evaluated<NamedLayout> {
        let attribute: Rc<str> = self.attribute(object, "_attribute")?.to_string().into();
        let python: Rc<str> = object.to_string().into();
        if let Some(gluon) = &mut self.gluon {
            gluon.matrix_layouts.insert(python.clone(), object.clone());
        }
        Ok(NamedLayout::Matrix {
            attribute,
            python,
            rank: self.number_in(object, "rank")? as usize,
        })
    }

    /// `x.type.layout`
    pub(crate) fn layout_of_type(&mut self, ty: &Type) -> Evaluated<Object<'a>> {
        match named(ty) {
            Some(layout) => self.layout_object(layout),
            None => self.call_gluon(LANGUAGE, "AutoLayout", Vec::new()),
        }
    }

    pub(super) fn layout_object(&mut self, layout: &NamedLayout) -> Evaluated<Object<'a>> {
        let number = |number: &u32| Object::Int((*number).into());
        let (class, arguments) = match layout {
            NamedLayout::Coalesced => ("CoalescedLayout", Vec::new()),
            NamedLayout::Blocked(blocked) => {
                let lists = [&blocked.per_thread, &blocked.lanes, &blocked.warps, &blocked.order];
                ("BlockedLayout", lists.map(|list| Object::of_shape(list)).into())
            }
            NamedLayout::Slice { dim, parent } => ("SliceLayout", vec![number(dim), self.layout_object(parent)?]),
            NamedLayout::DotOperand { index, parent, k_width } => (
                "DotOperandLayout",
                vec![number(index), self.layout_object(parent)?, number(k_width)],
            ),
            NamedLayout::Linear { layout, shape } => {
                let inputs = [&layout.registers[..], &layout.lanes, &layout.warps, &[]];
                let mut arguments = Vec::from(inputs.map(|bases| bases_object(bases, shape)));
                arguments.push(Object::of_shape(shape));
                ("DistributedLinearLayout", arguments)
            }
            NamedLayout::Matrix { python, .. } => {
                let known = self.gluon.as_ref().and_then(|gluon| gluon.matrix_layouts.get(python));
                return Ok(known.expect("a tensor was given this layout").clone());
            }
        };
        self.call_gluon(LANGUAGE, class, arguments)
    }
}
