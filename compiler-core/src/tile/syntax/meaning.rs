//! From an op's name and attributes to what it means.

use std::rc::Rc;

use super::{
    attribute::{Aliases, Attribute, Attributes},
    body::unknown_op,
    cursor::{Cursor, Parsed, fail},
    ops::{self, Keywords, Meaning, OpSyntax, keywords::*},
    statement::{Operand, Statement},
};
use crate::{Span, ir::*};

/// What the op `name` means, given the text of its attributes. `None` for one that does nothing here.
pub(crate) fn op_kind(
    name: &str,
    attributes: &str,
    operands: &[Type],
    results: &[Type],
    span: Span,
) -> Parsed<Option<OpKind>> {
    let typed = |ty: &Type| Operand {
        name: "",
        index: 0,
        span,
        group: 0,
        written_type: Some(ty.clone()),
    };
    let operands = operands.iter().map(typed).collect();
    let mut statement = Statement {
        name,
        span,
        operands,
        results: Some(results.into()),
        ..Statement::default()
    };
    Aliases::default().dictionary(&mut Cursor::new(attributes), &mut statement.attributes)?;
    statement.unsigned_descriptor = statement.attributes.flag("unsigned");
    let Some(syntax) = ops::find(name) else {
        return unknown_op(name, span);
    };
    statement.kind(syntax)
}

impl Statement<'_> {
    /// `None` for an op that does nothing here.
    pub(super) fn kind(&self, syntax: &OpSyntax) -> Parsed<Option<OpKind>> {
        let elementwise = OpKind::Elementwise;
        Ok(Some(match (&syntax.meaning, self.name) {
            (Meaning::Elementwise(op), _) => elementwise(*op),
            (Meaning::Plain(kind), _) => kind(),
            (Meaning::Hint, _) => OpKind::Hint(Hint {
                name: syntax.name,
                text: self.text("text").unwrap_or_default().into(),
            }),
            _ if !self.name.starts_with("tt.")
                && let Some(kind) = self.gpu_kind()? =>
            {
                kind
            }
            (_, "tt.grid_dependency_wait" | "tt.grid_dependency_launch_dependents") => return Ok(None),
            (_, "arith.constant") => self.constant()?.0,
            (_, "arith.cmpi") => elementwise(Elementwise::CmpInt(self.keyword("predicate", INT_PREDICATE)?)),
            (_, "arith.cmpf") => elementwise(Elementwise::CmpFloat(self.keyword("predicate", FLOAT_PREDICATE)?)),
            (_, "arith.truncf") => self.float_cast("roundingmode", ARITH_ROUNDING)?,
            (_, "tt.fp_to_fp") => self.float_cast("rounding", ROUNDING)?,
            (_, "tt.clampf") => elementwise(Elementwise::Float(FloatOp::Clamp {
                propagate_nan: self.keyword("propagateNan", PROPAGATE_NAN)?,
            })),
            (_, "tt.extern_elementwise") => elementwise(self.external()?),
            (_, "tt.elementwise_inline_asm") => OpKind::InlineAsm(Rc::new(InlineAsm {
                text: self.text("asm_string")?.into(),
                constraints: self.text("constraints")?.into(),
                pure: self.attributes.flag("pure"),
                pack: self.number("packed_element")?,
            })),
            (_, "tt.map_elementwise") => OpKind::MapElementwise {
                pack: self.number("pack")?,
            },
            (_, "tt.get_program_id") => OpKind::ProgramId(self.keyword("axis", AXIS)?),
            (_, "tt.get_num_programs") => OpKind::NumPrograms(self.keyword("axis", AXIS)?),
            (_, "tt.make_range") => self.range()?,
            (_, "tt.expand_dims") => OpKind::ExpandDims {
                axis: self.number("axis")?,
            },
            (_, "tt.reshape") => OpKind::Reshape {
                allow_reorder: self.attributes.flag("allow_reorder"),
            },
            (_, "tt.trans") => OpKind::Trans {
                order: self.numbers("order")?,
            },
            (_, "tt.reduce") => OpKind::Reduce {
                axis: self.number("axis")?,
            },
            (_, "tt.scan") => OpKind::Scan {
                axis: self.number("axis")?,
                reverse: self.attributes.flag("reverse"),
            },
            (_, "tt.gather") => OpKind::Gather {
                axis: self.number("axis")?,
            },
            (_, "tt.dot") => self.dot(DotForm::Plain)?,
            (_, "tt.dot_scaled") => self.scaled_dot()?,
            (_, "tt.assert") => OpKind::Assert(self.text("message")?.into()),
            (_, "tt.print") => {
                let signs = self
                    .attributes
                    .get("isSigned")
                    .and_then(Attribute::numbers)
                    .unwrap_or_default();
                let signed = (0..self.operands.len()).map(|at| signs.get(at) != Some(&0)).collect();
                OpKind::Print(Rc::new(Print {
                    prefix: self.text("prefix")?.into(),
                    hex: self.attributes.flag("hex"),
                    signed,
                }))
            }
            (_, "scf.for") => OpKind::For(For {
                num_stages: self.attributes.unsigned("tt.num_stages"),
                unsigned: self.attributes.flag("unsignedCmp"),
                warp_specialize: self.attributes.flag("tt.warp_specialize"),
                flatten: self.attributes.flag("tt.flatten"),
            }),
            (_, "tt.call") => OpKind::Call(self.text("callee")?.into()),
            (_, "cf.br" | "cf.cond_br") => match (self.name, &self.successors[..]) {
                ("cf.br", &[to]) => OpKind::Branch(to),
                ("cf.cond_br", &[first, second]) => OpKind::CondBranch(first, second),
                _ => {
                    return fail(
                        "syntax",
                        self.span,
                        format!("`{}` has the wrong number of successors", self.name),
                    );
                }
            },
            (_, name) => match MathFn::from_op(name) {
                Some(function) => elementwise(Elementwise::Math(function)),
                None => self.memory_kind()?,
            },
        }))
    }

    fn memory_kind(&self) -> Parsed<OpKind> {
        let pad_with_nan = self
            .optional_keyword(&self.attributes, "padding", PAD_WITH_NAN)?
            .unwrap_or(false);
        let hints = self.memory_hints()?;
        let by_block = self.operand_type(0).is_some_and(Type::is_tiled);
        Ok(match self.name {
            "tt.load" if by_block => OpKind::Tiled(Tiled::BlockLoad {
                checked: self.checked()?,
                pad_with_nan,
                hints,
            }),
            "tt.store" if by_block => OpKind::Tiled(Tiled::BlockStore {
                checked: self.checked()?,
                hints,
            }),
            "tt.load" => OpKind::Load(hints),
            "tt.store" => OpKind::Store(hints),
            "tt.atomic_rmw" => OpKind::AtomicRmw(self.keyword("atomic_rmw_op", ATOMIC)?, self.order()?),
            "tt.atomic_cas" => OpKind::AtomicCas(self.order()?),
            "tt.atomic_load" => OpKind::Ordered(Ordered::Load, self.order()?),
            "tt.atomic_store" => OpKind::Ordered(Ordered::Store, self.order()?),
            "tt.atomic_poll" => OpKind::Ordered(Ordered::Poll, self.order()?),
            "tt.make_tensor_ptr" => OpKind::Tiled(Tiled::MakeBlockPointer {
                order: self.numbers("order")?,
            }),
            "tt.advance" => OpKind::Tiled(Tiled::Advance),
            "tt.make_tensor_descriptor" => OpKind::Tiled(Tiled::MakeDescriptor { pad_with_nan }),
            _ if self
                .operand_type(0)
                .is_some_and(|ty| matches!(ty.elem, Elem::Pointer(_))) =>
            {
                let message = "a TMA descriptor that the host encoded cannot be read; use `tt.make_tensor_descriptor`";
                return fail("unsupported", self.span, message);
            }
            "tt.descriptor_load" => OpKind::Tiled(Tiled::DescriptorLoad(hints)),
            "tt.descriptor_store" => OpKind::Tiled(Tiled::DescriptorStore),
            "tt.descriptor_gather" => OpKind::Tiled(Tiled::DescriptorGather),
            "tt.descriptor_scatter" => OpKind::Tiled(Tiled::DescriptorScatter),
            _ => OpKind::Tiled(Tiled::DescriptorReduce(self.reduction()?)),
        })
    }

    /// How a store through the descriptor that is the first operand combines its elements with those in memory.
    pub(super) fn reduction(&self) -> Parsed<AtomicOp> {
        Ok(match self.keyword("kind", DESCRIPTOR_REDUCE)? {
            AtomicOp::Add if self.operand_type(0).is_some_and(|ty| ty.elem.scalar().is_float()) => AtomicOp::FAdd,
            AtomicOp::Max if self.unsigned_descriptor => AtomicOp::UMax,
            AtomicOp::Min if self.unsigned_descriptor => AtomicOp::UMin,
            op => op,
        })
    }

    /// The result types of a form that does not spell them.
    pub(super) fn implied_results(&self, kind: &OpKind) -> Parsed<Vec<Type>> {
        if let OpKind::Shared(SharedOp::DotWait { .. }) = kind {
            return Ok(self
                .operands
                .iter()
                .filter_map(|operand| operand.written_type.clone())
                .collect());
        }
        let written = self.operand_type(usize::from(*kind == OpKind::Elementwise(Elementwise::Select)));
        Ok(Vec::from_iter(match kind {
            OpKind::Constant(_) | OpKind::DenseConstant(_) => Some(self.constant()?.1),
            OpKind::Elementwise(Elementwise::CmpInt(_) | Elementwise::CmpFloat(_)) => {
                written.map(|ty| ty.with_elem(Scalar::I1))
            }
            OpKind::Elementwise(Elementwise::Math(function)) if function.is_predicate() => {
                written.map(|ty| ty.with_elem(Scalar::I1))
            }
            OpKind::Elementwise(_) | OpKind::AddPtr | OpKind::Tiled(Tiled::Advance) => written.cloned(),
            OpKind::Load(_) | OpKind::Tiled(Tiled::BlockLoad { .. }) => {
                written.map(|ty| ty.with_elem(ty.elem.scalar()))
            }
            OpKind::Shared(SharedOp::AsyncCopy { .. } | SharedOp::CommitGroup | SharedOp::AsyncWait { .. }) => {
                Some(Type::scalar(Elem::Token))
            }
            OpKind::WarpId => Some(Type::scalar(Scalar::I32)),
            OpKind::Compound(Compound::Buffer(BufferOp::LoadToShared(_)) | Compound::WaitForCopies) => {
                Some(Type::scalar(Elem::Token))
            }
            OpKind::Unsplat => written.map(|ty| Type::scalar(ty.elem)),
            _ => None,
        }))
    }

    fn operand_type(&self, at: usize) -> Option<&Type> {
        self.operands.get(at)?.written_type.as_ref()
    }

    pub(super) fn lacks<T>(&self, name: &str, what: &str) -> Parsed<T> {
        fail(
            "invalid-attribute",
            self.span,
            format!("`{}` needs `{name}` to be {what}", self.name),
        )
    }

    pub(super) fn number(&self, name: &str) -> Parsed<u32> {
        self.attributes
            .unsigned(name)
            .map_or_else(|| self.lacks(name, "an integer that is not negative"), Ok)
    }

    pub(super) fn numbers(&self, name: &str) -> Parsed<Shape> {
        self.attributes
            .get(name)
            .and_then(Attribute::numbers)
            .map_or_else(|| self.lacks(name, "a list of dimensions"), Ok)
    }

    fn text(&self, name: &str) -> Parsed<&str> {
        self.attributes
            .get(name)
            .and_then(Attribute::text)
            .map_or_else(|| self.lacks(name, "a string"), Ok)
    }

    pub(super) fn keyword<T: Copy>(&self, name: &str, table: Keywords<T>) -> Parsed<T> {
        self.optional_keyword(&self.attributes, name, table)?
            .map_or_else(|| self.lacks_keyword(name, table), Ok)
    }

    pub(super) fn optional_keyword<T: Copy>(
        &self,
        from: &Attributes,
        name: &str,
        table: Keywords<T>,
    ) -> Parsed<Option<T>> {
        let Some(value) = from.get(name) else { return Ok(None) };
        let row = table.iter().find(|(word, code, _)| {
            value
                .text()
                .map_or(value.integer() == Some(*code), |text| text == *word)
        });
        row.map_or_else(|| self.lacks_keyword(name, table), |row| Ok(Some(row.2)))
    }

    fn lacks_keyword<T, U>(&self, name: &str, table: Keywords<T>) -> Parsed<U> {
        self.lacks(
            name,
            &format!(
                "one of {}",
                table.iter().map(|row| row.0).collect::<Vec<_>>().join(", ")
            ),
        )
    }

    fn float_cast(&self, name: &str, table: Keywords<Rounding>) -> Parsed<OpKind> {
        let rounding = self
            .optional_keyword(&self.attributes, name, table)?
            .unwrap_or(Rounding::NearestEven);
        Ok(OpKind::Elementwise(Elementwise::Cast(Cast::Float(rounding))))
    }

    pub(super) fn order(&self) -> Parsed<AtomicOrder> {
        let (acquire, release) = self.keyword("sem", SEMANTICS)?;
        Ok(AtomicOrder {
            acquire,
            release,
            scope: self.keyword("scope", SCOPE)?,
            by_buffer: self.is_by_buffer(),
        })
    }

    fn is_by_buffer(&self) -> bool {
        self.name.starts_with("amdg.buffer_") || self.attributes.flag(ops::BY_BUFFER)
    }

    pub(super) fn memory_hints(&self) -> Parsed<MemoryHints> {
        let (from, [cache, eviction]) = match self.attributes.get("cachePolicy").and_then(Attribute::entries) {
            Some(policy) => (policy, ["cache_modifier", "eviction_policy"]),
            None => (&self.attributes, ["cache", "evict"]),
        };
        Ok(MemoryHints {
            cache: self.optional_keyword(from, cache, CACHE)?.flatten(),
            eviction: self.optional_keyword(from, eviction, EVICTION)?.flatten(),
            volatile: self.attributes.flag("isVolatile"),
            vector_bits: self
                .attributes
                .unsigned("contiguity")
                .map_or(0, |run| run.max(1).ilog2() as u8),
            by_buffer: self.is_by_buffer(),
            fill_is_unread: self.attributes.flag(ops::FILL_IS_UNREAD),
        })
    }

    fn checked(&self) -> Parsed<u32> {
        let axes = if self.attributes.get("boundaryCheck").is_some() {
            self.numbers("boundaryCheck")?
        } else {
            Shape::new()
        };
        Ok(axes.iter().fold(0, |mask, &axis| mask | 1 << axis.min(31)))
    }

    fn range(&self) -> Parsed<OpKind> {
        let bound = |name| {
            let value = self
                .attributes
                .get(name)
                .and_then(Attribute::integer)
                .and_then(|value| i32::try_from(value).ok());
            value.map_or_else(|| self.lacks(name, "an i32"), Ok)
        };
        let start = bound("start")?;
        let end = bound("end")?;
        let length = i64::from(end) - i64::from(start);
        match self.results.as_deref() {
            Some([ty]) if i64::from(ty.count()) != length => fail(
                "type-mismatch",
                self.span,
                format!(
                    "the range from {start} to {end} has {length} elements, but `{ty}` has {}",
                    ty.count()
                ),
            ),
            _ => Ok(OpKind::MakeRange { start }),
        }
    }

    pub(super) fn dot(&self, form: DotForm) -> Parsed<OpKind> {
        Ok(OpKind::Dot(Dot {
            precision: self
                .optional_keyword(&self.attributes, "inputPrecision", PRECISION)?
                .unwrap_or_default(),
            max_imprecise_acc: self.attributes.unsigned("maxNumImpreciseAcc").unwrap_or(0),
            form,
            mfma_depth: self.attributes.unsigned(ops::MFMA_DEPTH).unwrap_or(self.mfma_depth),
        }))
    }

    fn scaled_dot(&self) -> Parsed<OpKind> {
        let segments = self.attributes.get("operandSegmentSizes").and_then(Attribute::numbers);
        let present = |group: u8| match &segments {
            Some(sizes) => sizes.get(usize::from(group)) == Some(&1),
            None => self.operands.iter().any(|operand| operand.group == group),
        };
        let format = |name, old_name| {
            self.keyword(
                if self.attributes.get(old_name).is_some() {
                    old_name
                } else {
                    name
                },
                SCALED_FORMAT,
            )
        };
        Ok(OpKind::DotScaled(DotScaled {
            formats: [format("a_elem_type", "lhs_type")?, format("b_elem_type", "rhs_type")?],
            has_scale: [present(3), present(4)],
            k_packed: ["lhs_k_pack", "rhs_k_pack"].map(|name| self.attributes.unsigned(name) != Some(0)),
            fast_math: self.attributes.flag("fastMath"),
        }))
    }

    fn external(&self) -> Parsed<Elementwise> {
        let symbol = self.text("symbol")?;
        let given: Vec<Scalar> = (0..self.operands.len())
            .filter_map(|at| self.operand_type(at))
            .map(|ty| ty.elem.storage())
            .collect();
        let Some(found) = given.first().and_then(|&first| MathFn::from_symbol(symbol, first)) else {
            return fail(
                "unsupported",
                self.span,
                format!("the external function `{symbol}` is not supported"),
            );
        };
        let result = self.results.iter().flatten().next().map(|ty| ty.elem.storage());
        if found.operands[..] != given[..] || result != Some(found.result) {
            let takes: Vec<_> = found.operands.iter().map(|scalar| scalar.name()).collect();
            return fail(
                "type-mismatch",
                self.span,
                format!("`{symbol}` takes ({}) and gives {}", takes.join(", "), found.result),
            );
        }
        Ok(found.op)
    }

    fn constant(&self) -> Parsed<(OpKind, Type)> {
        let boolean = Type::scalar(Scalar::I1);
        let (value, ty) = match self.attributes.get("value") {
            Some(Attribute::Typed(value, ty)) => (&**value, ty),
            Some(value @ Attribute::Word("true" | "false")) => (value, &boolean),
            _ => {
                return self.lacks(
                    "value",
                    "a number with its type, such as `1.0 : f32` or `dense<0> : tensor<64xi32>`",
                );
            }
        };
        let Elem::Scalar(scalar) = ty.elem else {
            return self.lacks("value", "made of numbers");
        };
        let mut elements = Vec::new();
        let filled = match value {
            Attribute::Text(hex) => blob(hex, ty).map(|found| elements = found).is_some(),
            Attribute::List(_) => self.flatten(value, scalar, &ty.shape, &mut elements)?,
            _ => self.flatten(value, scalar, &[], &mut elements)?,
        };
        if !filled || self.results.as_ref().is_some_and(|results| results[..] != [ty.clone()]) {
            return fail(
                "type-mismatch",
                self.span,
                format!("the constant's elements do not make a `{ty}`"),
            );
        }
        let same = elements.iter().all(|&bits| bits == elements[0]);
        Ok((
            if same {
                OpKind::Constant(elements[0])
            } else {
                OpKind::DenseConstant(elements.into())
            },
            ty.clone(),
        ))
    }

    /// Whether `value` is nested as `shape` says.
    fn flatten(&self, value: &Attribute, scalar: Scalar, shape: &[u32], into: &mut Vec<u64>) -> Parsed<bool> {
        match (value.items(), shape) {
            (None, []) => into.push(self.element(value, scalar)?),
            (Some(items), [size, inner @ ..]) if items.len() == *size as usize => {
                for item in items {
                    if !self.flatten(item, scalar, inner, into)? {
                        return Ok(false);
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn element(&self, value: &Attribute, scalar: Scalar) -> Parsed<u64> {
        let mask = i128::from(scalar.mask());
        let bits = match value {
            Attribute::Number(text) if scalar.is_float() && !text.starts_with("0x") => {
                text.parse().ok().map(|number| scalar.encode(number))
            }
            _ => value
                .integer()
                .filter(|value| (-(mask + 1) / 2..=mask).contains(value))
                .map(|value| (value & mask) as u64),
        };
        let spelled = if let Attribute::Number(text) | Attribute::Word(text) = value {
            text
        } else {
            "this"
        };
        bits.map_or_else(
            || {
                fail(
                    "type-mismatch",
                    self.span,
                    format!("`{spelled}` is not a value of type {scalar}"),
                )
            },
            Ok,
        )
    }

    /// The `tt.divisibility` and like attributes, fitted to `ty`.
    pub(super) fn hints(attributes: &Attributes, ty: &Type, stated_at: Option<Span>) -> Option<Rc<Hints>> {
        let rank = ty.shape.len().max(1);
        let read = |name, within_shape: bool| -> Option<Shape> {
            let value = attributes.get(name)?;
            let numbers: Vec<i128> = match value.items() {
                Some(items) => items.iter().map(Attribute::integer).collect::<Option<_>>()?,
                None => vec![value.integer()?; rank],
            };
            let limit = |axis| {
                if within_shape {
                    ty.shape.get(axis).copied().unwrap_or(1)
                } else {
                    1 << 30
                }
            };
            // Only the powers of two in a hint are of use.
            let power = |(axis, &number): (usize, &i128)| {
                if number > 0 {
                    (1 << number.trailing_zeros().min(30)).min(limit(axis))
                } else {
                    1
                }
            };
            (numbers.len() == rank).then(|| numbers.iter().enumerate().map(power).collect())
        };
        let hints = Hints {
            divisibility: read("tt.divisibility", false).unwrap_or_default(),
            contiguity: read("tt.contiguity", true).unwrap_or_default(),
            constancy: read("tt.constancy", true).unwrap_or_default(),
            stated_at: None,
        };
        (hints != Hints::default()).then(|| Rc::new(Hints { stated_at, ..hints }))
    }
}

/// The elements of `dense<"0x..">`: little-endian bytes, with i1 packed eight to a byte.
fn blob(hex: &str, ty: &Type) -> Option<Vec<u64>> {
    let digits = hex.strip_prefix("0x")?;
    let scalar = ty.elem.scalar();
    let count = ty.count() as usize;
    let byte = |at: usize| u64::from_str_radix(digits.get(2 * at..2 * at + 2)?, 16).ok();
    let size = scalar.bytes() as usize;
    if scalar == Scalar::I1 && digits.len() == 2 * count.div_ceil(8) {
        return (0..count).map(|at| Some(byte(at / 8)? >> (at % 8) & 1)).collect();
    }
    let count = [count, 1].into_iter().find(|count| digits.len() == 2 * size * count)?;
    (0..count)
        .map(|at| {
            (0..size).try_fold(0, |bits, part| {
                Some((bits | byte(at * size + part)? << (8 * part)) & scalar.mask())
            })
        })
        .collect()
}
