//! What the attributes of an `nvvm.mma.sync` mean.

use super::{Mma, Part, Placed, forms::Element};
use crate::{
    Span,
    syntax::{Attribute, Parsed, fail},
};

pub(super) struct MmaAttributes<'a> {
    pub entries: Vec<(&'a str, Placed<Attribute<'a>>)>,
    pub op: Span,
}

#[rustfmt::skip]
const KEYS: [&str; 8] = [
    "shape", "layoutA", "layoutB", "multiplicandAPtxType", "multiplicandBPtxType", "intOverflowBehavior", "b1Op",
    "operandSegmentSizes",
];

impl<'a> MmaAttributes<'a> {
    fn get(&self, key: &str) -> Option<&Placed<Attribute<'a>>> {
        self.entries
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    pub(super) fn required(&self, key: &str) -> Parsed<&Placed<Attribute<'a>>> {
        self.get(key).map_or_else(
            || fail("invalid-attribute", self.op, format!("nvvm.mma.sync needs `{key}`")),
            Ok,
        )
    }

    /// The meaning of an attribute such as `#nvvm.mma_layout<row>`. `choices` is for the error.
    fn keyword<T>(&self, key: &str, choices: &str, read: impl Fn(&str) -> Option<T>) -> Parsed<Option<Placed<T>>> {
        let Some((value, span)) = self.get(key) else {
            return Ok(None);
        };
        match value.entries().map(|entries| &entries.0[..]) {
            Some([(word, Attribute::Unit)]) if let Some(meaning) = read(word) => Ok(Some((meaning, *span))),
            _ => fail("invalid-attribute", *span, format!("`{key}` must be {choices}")),
        }
    }

    fn layout(&self, key: &str) -> Parsed<Placed<bool>> {
        self.required(key)?;
        let read = |word: &str| matches!(word, "row" | "col").then(|| word == "col");
        Ok(self
            .keyword(key, "#nvvm.mma_layout<row> or <col>", read)?
            .expect("it is there"))
    }

    pub(super) fn describe(&self, operands: [Vec<Part>; 3], results: Vec<Part>) -> Parsed<Mma> {
        // A misspelt attribute would otherwise change the instruction silently. Other dialects' have a prefix.
        for (key, (_, span)) in self.entries.iter().filter(|(key, _)| !key.contains('.')) {
            if !KEYS.contains(key) {
                return fail(
                    "invalid-attribute",
                    *span,
                    format!("nvvm.mma.sync has no attribute `{key}`"),
                );
            }
            if self.get(key).is_some_and(|(_, first)| first != span) {
                return fail("invalid-attribute", *span, format!("`{key}` is given twice"));
            }
        }
        let (shape, place) = self.required("shape")?;
        let [Some(m), Some(n), Some(k)] = ["m", "n", "k"].map(|side| shape.entries()?.unsigned(side)) else {
            return fail(
                "invalid-attribute",
                *place,
                "`shape` must be like #nvvm.shape<m = 16, n = 8, k = 16>",
            );
        };
        let element = |key| self.keyword(key, "an element type, such as #nvvm.mma_type<s8>", Element::from_name);
        let overflow = self.keyword(
            "intOverflowBehavior",
            "#nvvm.mma_int_overflow<wrapped> or <satfinite>",
            |word| matches!(word, "wrapped" | "satfinite").then(|| word == "satfinite"),
        )?;
        let bit_op = self.keyword(
            "b1Op",
            "#nvvm.mma_b1op<xor_popc>, <and_popc> or <none>",
            |word| match word {
                "xor_popc" => Some(Some("xor")),
                "and_popc" => Some(Some("and")),
                _ => (word == "none").then_some(None),
            },
        )?;
        Ok(Mma {
            span: self.op,
            shape: ([m, n, k], *place),
            layouts: [self.layout("layoutA")?, self.layout("layoutB")?],
            multiplicands: [element("multiplicandAPtxType")?, element("multiplicandBPtxType")?],
            saturates: overflow.and_then(|(saturates, span)| saturates.then_some(span)),
            bit_op: bit_op.and_then(|(op, span)| Some((op?, span))),
            operands,
            results,
        })
    }
}
