//! `launch.json`: the grid, the arguments and the buffers of one run.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::number::NumberVisitor;
use crate::{DType, Descriptor, JsonError, Number, parse_json};

/// The newest format that this release reads, and the one meant by a file with no `version`.
const VERSION: u32 = 1;

/// How to launch a kernel. Unknown fields are errors, so that a misspelt one is not silently ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    deny_unknown_fields,
    expecting = r#"a launch: an object with "grid", "args" and "buffers""#
)]
#[non_exhaustive]
pub struct Launch {
    #[serde(default, deserialize_with = "version", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1))]
    version: Option<u32>,
    /// Programs along x, y and z. Sizes left off the end are 1.
    #[serde(deserialize_with = "grid")]
    #[cfg_attr(feature = "openapi", schema(min_items = 1, max_items = 3))]
    pub grid: [u32; 3],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub num_warps: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub num_stages: Option<u32>,
    /// On AMD, the warps that each SIMD should have room for, which limits a thread's registers. 0 sets no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waves_per_eu: Option<u32>,
    /// On AMD, how many MFMAs' operands a lane reads from shared memory at once: 1 or 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kpack: Option<u32>,
    /// One for each of the function's arguments: a number, `{"buffer": NAME, "offset": ELEMENTS}`, or
    /// `{"descriptor": {"buffer": NAME, "offset": ELEMENTS, "shape": [..], "strides": [..], "padding": "zero"}}`, which
    /// stands for a descriptor parameter together with the sizes and strides that follow it.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<serde_json::Value>))]
    pub args: Vec<Arg>,
    #[serde(default, deserialize_with = "buffers")]
    pub buffers: BTreeMap<String, BufferSpec>,
}

/// The value of one of the function's arguments.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Arg {
    /// A pointer `offset` elements into a buffer.
    Buffer {
        buffer: String,
        #[serde(skip_serializing_if = "is_zero")]
        offset: u64,
    },
    Number(Number),
    Descriptor {
        descriptor: Descriptor,
    },
}

/// A buffer's type, its length in elements, and what it holds before the launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    deny_unknown_fields,
    expecting = r#"a buffer: an object with "dtype", "len" and "init""#
)]
pub struct BufferSpec {
    pub dtype: DType,
    pub len: u64,
    /// `"zeros"`, `"normal"`, `{"fill": V}`, `{"range": [LO, HI]}`, `{"ramp": [FIRST, STEP]}` or `{"file": PATH}`.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = serde_json::Value))]
    pub init: Init,
}

/// What a buffer holds before the launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    #[default]
    Zeros,
    /// Standard normal, seeded by the buffer's name.
    Normal,
    Fill(Number),
    /// Uniform, with the upper end excluded.
    Range([Number; 2]),
    /// The first element, and the step from each to the next.
    Ramp([Number; 2]),
    /// The tensor of the buffer's name in a safetensors file. Only the command line follows the path.
    File(String),
}

impl Launch {
    pub fn new(grid: [u32; 3], args: Vec<Arg>, buffers: BTreeMap<String, BufferSpec>) -> Self {
        Self {
            version: None,
            grid,
            num_warps: None,
            num_stages: None,
            waves_per_eu: None,
            kpack: None,
            args,
            buffers,
        }
    }

    /// Reads the text of a launch file.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        parse_json(text)
    }

    /// The text of a launch file, laid out for editing: each buffer on a line of its own.
    pub fn to_json(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("a launch's map keys are strings")
        }
        let [x, y, z] = self.grid;
        let mut fields = vec![
            format!(r#""version": {VERSION}"#),
            format!(r#""grid": [{x}, {y}, {z}]"#),
        ];
        fields.extend(self.num_warps.map(|warps| format!(r#""num_warps": {warps}"#)));
        fields.extend(self.num_stages.map(|stages| format!(r#""num_stages": {stages}"#)));
        fields.extend(self.waves_per_eu.map(|waves| format!(r#""waves_per_eu": {waves}"#)));
        fields.extend(self.kpack.map(|kpack| format!(r#""kpack": {kpack}"#)));
        fields.push(format!(
            r#""args": [{}]"#,
            self.args.iter().map(json).collect::<Vec<_>>().join(", ")
        ));
        let buffers = self
            .buffers
            .iter()
            .map(|(name, spec)| format!("\n    {}: {}", json(name), json(spec)));
        fields.push(format!(
            "\"buffers\": {{{}\n  }}",
            buffers.collect::<Vec<_>>().join(",")
        ));
        format!("{{\n  {}\n}}\n", fields.join(",\n  "))
    }

    /// How many programs the grid has, or `u64::MAX` if more than that.
    pub fn programs(&self) -> u64 {
        self.grid
            .iter()
            .fold(1, |count, &size| count.saturating_mul(size.into()))
    }

    /// The size of all the buffers together, or `u64::MAX` if more than that.
    pub fn bytes(&self) -> u64 {
        self.buffers
            .values()
            .fold(0, |total, spec| total.saturating_add(spec.bytes()))
    }
}

impl BufferSpec {
    /// The buffer's size, or `u64::MAX` if more than that.
    pub fn bytes(&self) -> u64 {
        self.len.saturating_mul(self.dtype.size() as u64)
    }
}

fn is_zero(offset: &u64) -> bool {
    *offset == 0
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match Option::<u32>::deserialize(deserializer)? {
        None | Some(VERSION) => Ok(None),
        Some(other) => Err(de::Error::custom(format!(
            "this launch is of version {other}, and this release of Tilescope reads version {VERSION}"
        ))),
    }
}

fn grid<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[u32; 3], D::Error> {
    match *Vec::<u32>::deserialize(deserializer)? {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        ref sizes => Err(de::Error::invalid_length(sizes.len(), &"a grid of one to three sizes")),
    }
}

/// Reads the buffers, refusing a repeated name, of which a plain map would silently keep the last.
fn buffers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, BufferSpec>, D::Error> {
    struct Buffers;

    impl<'de> Visitor<'de> for Buffers {
        type Value = BTreeMap<String, BufferSpec>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object that gives each buffer under its name")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut buffers = BTreeMap::new();
            while let Some(name) = map.next_key::<String>()? {
                if buffers.contains_key(&name) {
                    return Err(de::Error::custom(format!("two buffers are named `{name}`")));
                }
                buffers.insert(name, map.next_value()?);
            }
            Ok(buffers)
        }
    }

    deserializer.deserialize_map(Buffers)
}

// Written out because an untagged derive would answer every mistake with "did not match any variant".
impl<'de> Deserialize<'de> for Arg {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ArgVisitor)
    }
}

struct ArgVisitor;

impl<'de> Visitor<'de> for ArgVisitor {
    type Value = Arg;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an argument: a number, {"buffer": NAME} or {"descriptor": ..}"#)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Arg, E> {
        NumberVisitor.visit_bool(value).map(Arg::Number)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Arg, E> {
        NumberVisitor.visit_i64(value).map(Arg::Number)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Arg, E> {
        NumberVisitor.visit_u64(value).map(Arg::Number)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Arg, E> {
        NumberVisitor.visit_f64(value).map(Arg::Number)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Arg, E> {
        NumberVisitor
            .visit_str(text)
            .map(Arg::Number)
            .map_err(|_: E| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Arg, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Fields {
            buffer: Option<String>,
            offset: Option<u64>,
            descriptor: Option<Descriptor>,
        }

        let fields = Fields::deserialize(MapAccessDeserializer::new(map))?;
        match (fields.buffer, fields.descriptor) {
            (Some(buffer), None) => Ok(Arg::Buffer {
                buffer,
                offset: fields.offset.unwrap_or(0),
            }),
            (None, Some(descriptor)) if fields.offset.is_none() => Ok(Arg::Descriptor { descriptor }),
            (None, None) => Err(de::Error::missing_field("buffer")),
            (_, Some(_)) => Err(de::Error::custom(
                r#"a descriptor's "buffer" and "offset" go inside it"#,
            )),
        }
    }
}

// Written out so that every mistake is answered with the forms that there are.
impl<'de> Deserialize<'de> for Init {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(InitVisitor)
    }
}

struct InitVisitor;

impl<'de> Visitor<'de> for InitVisitor {
    type Value = Init;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            r#""zeros", "normal", {"fill": VALUE}, {"range": [LOW, HIGH]}, {"ramp": [FIRST, STEP]} or {"file": PATH}"#,
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Init, E> {
        match text {
            "zeros" => Ok(Init::Zeros),
            "normal" => Ok(Init::Normal),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Init, A::Error> {
        let refuse = |found: &str| de::Error::invalid_value(Unexpected::Other(found), &Self);
        let pair = |numbers: Vec<Number>, key: &str| {
            numbers
                .try_into()
                .map_err(|_| de::Error::custom(format!(r#""{key}" takes a list of two numbers"#)))
        };
        let init = match map.next_key::<String>()?.as_deref() {
            Some("zeros") => map.next_value().map(|()| Init::Zeros)?,
            Some("normal") => map.next_value().map(|()| Init::Normal)?,
            Some("fill") => Init::Fill(map.next_value()?),
            Some("range") => Init::Range(pair(map.next_value()?, "range")?),
            Some("ramp") => Init::Ramp(pair(map.next_value()?, "ramp")?),
            Some("file") => Init::File(map.next_value()?),
            Some(other) => return Err(refuse(&format!("the key {other:?}"))),
            None => return Err(refuse("an empty object")),
        };
        match map.next_key::<de::IgnoredAny>()? {
            Some(_) => Err(refuse("two of them at once")),
            None => Ok(init),
        }
    }
}
