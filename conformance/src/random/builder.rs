//! Writes a kernel's text and its launch side by side, and keeps the values that later steps may use.

use std::collections::BTreeMap;
use std::fmt;

use tilescope_core::Scalar::{self, *};
use tilescope_protocol::{Arg, BufferSpec, Bytes, DType, Init, Launch, Number};

use crate::case::DATA_FILE;
use crate::{Case, Tolerance};

/// The most elements in a tile, which keeps kernels quick to compile and within every target's shared memory.
pub(super) const MAX_ELEMENTS: u32 = 4096;

#[derive(Clone, PartialEq)]
pub(super) struct Type {
    /// Empty for a scalar.
    pub(super) shape: Vec<u32>,
    pub(super) scalar: Scalar,
    pub(super) pointer: bool,
}

impl Type {
    pub(super) fn new(shape: &[u32], scalar: Scalar) -> Self {
        Self {
            shape: shape.to_vec(),
            scalar,
            pointer: false,
        }
    }

    pub(super) fn of(&self, scalar: Scalar) -> Self {
        Self::new(&self.shape, scalar)
    }

    pub(super) fn shaped(&self, shape: &[u32]) -> Self {
        Self {
            shape: shape.to_vec(),
            ..*self
        }
    }

    pub(super) fn elements(&self) -> u32 {
        self.shape.iter().product()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = if self.pointer {
            format!("!tt.ptr<{}>", self.scalar.name())
        } else {
            self.scalar.name().to_owned()
        };
        let sizes: String = self.shape.iter().map(|size| format!("{size}x")).collect();
        if sizes.is_empty() {
            f.write_str(&element)
        } else {
            write!(f, "tensor<{sizes}{element}>")
        }
    }
}

#[derive(Clone)]
pub(super) struct Value {
    pub(super) name: String,
    pub(super) ty: Type,
    /// No element is larger than this in magnitude.
    pub(super) bound: f64,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// What a buffer holds before the launch.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    /// Random whole numbers up to this magnitude.
    Within(i64),
    /// One value that is not zero, so that a store which is missed or stray shows.
    Marker,
}

/// The type holds every whole number up to this magnitude.
pub(super) fn exact_limit(scalar: Scalar) -> f64 {
    match scalar {
        I1 => 1.0,
        F8E5M2 | F8E5M2Fnuz => 8.0,
        F8E4M3 | F8E4M3Fnuz => 16.0,
        BF16 => 256.0,
        F16 => 2048.0,
        // Sums on the way through a matrix unit may have fewer bits than their type.
        F32 => 2f64.powi(20),
        F64 => 2f64.powi(48),
        _ => 2f64.powi(scalar.bits() as i32 - 1),
    }
}

pub(super) fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) struct Builder {
    pub(super) random: fastrand::Rng,
    /// The values in scope that steps may pick, and whether one has.
    pub(super) pool: Vec<(Value, bool)>,
    /// Scalars that count the programs and the iterations of the loops round this point. None is negative.
    pub(super) counters: Vec<Value>,
    /// How many regions lie round this point.
    pub(super) depth: usize,
    /// About how many elements a new tile should have.
    pub(super) tile_elements: u32,
    parameters: Vec<String>,
    launch: Launch,
    data: BTreeMap<String, Bytes>,
    body: String,
    names: usize,
}

impl Builder {
    pub(super) fn new(seed: u64) -> Self {
        let mut builder = Self {
            random: fastrand::Rng::with_seed(seed),
            pool: Vec::new(),
            counters: Vec::new(),
            depth: 0,
            tile_elements: 0,
            parameters: Vec::new(),
            launch: Launch::new([1; 3], Vec::new(), BTreeMap::new()),
            data: BTreeMap::new(),
            body: String::new(),
            names: 0,
        };
        let warps = builder.weighted(&[(3, 1), (2, 2), (8, 4), (3, 8), (1, 16)]);
        builder.launch.num_warps = Some(warps);
        builder.launch.num_stages = Some(builder.random.u32(1..=4));
        builder.tile_elements = (warps * 512).min(MAX_ELEMENTS);
        if builder.chance(30) {
            let axis = builder.random.usize(..3);
            builder.launch.grid[axis] = 2;
            let program = builder.op(
                Type::new(&[], I32),
                1.0,
                format!("tt.get_program_id {} : i32", ["x", "y", "z"][axis]),
            );
            builder.counters.push(program);
        }
        builder
    }

    pub(super) fn finish(self, name: String) -> Case {
        let Self {
            parameters,
            body,
            launch,
            data,
            ..
        } = self;
        let source = format!(
            "module {{\n  tt.func public @kernel({}) {{\n{body}    tt.return\n  }}\n}}\n",
            list(parameters)
        );
        Case {
            data,
            ..Case::new(name, source, launch, Tolerance::Exact)
        }
    }

    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())].clone()
    }

    pub(super) fn index(&mut self, length: usize) -> usize {
        self.random.u32(..length as u32) as usize
    }

    pub(super) fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        let tickets: Vec<_> = choices
            .iter()
            .flat_map(|&(weight, choice)| vec![choice; weight as usize])
            .collect();
        self.pick(&tickets)
    }

    /// A type that has arithmetic.
    pub(super) fn any_scalar(&mut self) -> Scalar {
        self.weighted(&[
            (6, F32),
            (3, F16),
            (2, BF16),
            (1, F64),
            (5, I32),
            (2, I8),
            (1, I16),
            (2, I64),
        ])
    }

    /// A type to keep in memory.
    pub(super) fn any_storage(&mut self) -> Scalar {
        if self.chance(6) {
            self.pick(&[F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz])
        } else {
            self.any_scalar()
        }
    }

    pub(super) fn any_shape(&mut self) -> Vec<u32> {
        let most = self.tile_elements.ilog2();
        let bits = self.random.u32(..=most).max(self.random.u32(..=most));
        self.shape_of(1 << bits)
    }

    /// A shape with this many elements.
    pub(super) fn shape_of(&mut self, elements: u32) -> Vec<u32> {
        let rank = self.weighted(&[(5, 1), (12, 2), (4, 3), (1, 4)]);
        let mut cuts: Vec<_> = (1..rank).map(|_| self.random.u32(..=elements.ilog2())).collect();
        cuts.extend([0, elements.ilog2()]);
        cuts.sort_unstable();
        cuts.windows(2).map(|pair| 1 << (pair[1] - pair[0])).collect()
    }

    pub(super) fn line(&mut self, text: impl fmt::Display) {
        self.body += &format!("{}{text}\n", "  ".repeat(self.depth + 2));
    }

    /// A name for a value that the caller defines.
    pub(super) fn fresh(&mut self, ty: Type, bound: f64) -> Value {
        self.names += 1;
        // Integers wrap.
        let bound = if ty.scalar.is_float() {
            bound
        } else {
            bound.min(exact_limit(ty.scalar))
        };
        Value {
            name: format!("%v{}", self.names),
            ty,
            bound,
        }
    }

    pub(super) fn op(&mut self, ty: Type, bound: f64, text: impl fmt::Display) -> Value {
        let value = self.fresh(ty, bound);
        self.line(format_args!("{value} = {text}"));
        value
    }

    pub(super) fn constant(&mut self, ty: &Type, value: i64) -> Value {
        let literal = match ty.scalar {
            I1 => (value != 0).to_string(),
            scalar if scalar.is_float() => format!("{value}.0"),
            _ => value.to_string(),
        };
        let text = match (ty.shape.is_empty(), ty.scalar) {
            (true, I1) => literal,
            (true, _) => format!("{literal} : {ty}"),
            (false, _) => format!("dense<{literal}> : {ty}"),
        };
        self.op(ty.clone(), value.abs() as f64, format!("arith.constant {text}"))
    }

    fn parameter(&mut self, ty: Type, bound: f64, divisible: bool, argument: Arg) -> Value {
        let name = format!("%arg{}", self.parameters.len());
        self.parameters.push(format!(
            "{name}: {ty}{}",
            if divisible { " {tt.divisibility = 16 : i32}" } else { "" }
        ));
        self.launch.args.push(argument);
        Value { name, ty, bound }
    }

    /// A scalar of known value, which the compiler may or may not get to see.
    pub(super) fn number(&mut self, scalar: Scalar, value: i64) -> Value {
        let ty = Type::new(&[], scalar);
        if self.chance(50) {
            return self.constant(&ty, value);
        }
        let divisible = !scalar.is_float() && value % 16 == 0 && self.chance(85);
        self.parameter(
            ty,
            value.abs() as f64,
            divisible,
            Arg::Number(Number::Int(value.into())),
        )
    }

    /// A pointer to `length` elements of a new buffer, which may be poorly aligned.
    pub(super) fn buffer(&mut self, scalar: Scalar, length: u64, contents: Contents) -> Value {
        let offset = if self.chance(12) { self.random.u64(..4) } else { 0 };
        self.buffer_from(offset, scalar, length, contents)
    }

    pub(super) fn aligned_buffer(&mut self, scalar: Scalar, length: u64, contents: Contents) -> Value {
        self.buffer_from(0, scalar, length, contents)
    }

    /// A pointer to the `length` elements that follow the first `offset` of a new buffer.
    fn buffer_from(&mut self, offset: u64, scalar: Scalar, length: u64, contents: Contents) -> Value {
        let buffer = format!("arg{}", self.parameters.len());
        let dtype = DType::from_name(scalar.name()).expect("only types that have a name in a launch are stored");
        let init = match contents {
            Contents::Marker => Init::Fill(Number::Int(-96)),
            Contents::Within(bound) => {
                let mut random = self.random.fork();
                let elements = (0..length + offset).map(|_| scalar.encode(random.i64(-bound..=bound) as f64));
                let bytes = elements.flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()));
                self.data.insert(buffer.clone(), Bytes(bytes.collect()));
                Init::File(DATA_FILE.to_owned())
            }
        };
        self.launch.buffers.insert(
            buffer.clone(),
            BufferSpec {
                dtype,
                len: length + offset,
                init,
            },
        );
        let ty = Type {
            shape: Vec::new(),
            scalar,
            pointer: true,
        };
        let divisible = offset == 0 && self.chance(95);
        self.parameter(ty, 0.0, divisible, Arg::Buffer { buffer, offset })
    }

    /// Another parameter that is given the same address as `pointer`. The compiler may know less of its alignment.
    pub(super) fn alias(&mut self, pointer: &Value) -> Value {
        let position = self
            .parameters
            .iter()
            .position(|parameter| parameter.starts_with(&format!("{pointer}:")));
        let argument = self.launch.args[position.expect("the pointer is a parameter")].clone();
        let divisible = matches!(argument, Arg::Buffer { offset: 0, .. }) && self.chance(50);
        self.parameter(pointer.ty.clone(), 0.0, divisible, argument)
    }

    pub(super) fn offer(&mut self, value: Value) {
        self.pool.push((value, false));
    }

    /// Picks a value that `suits`, most likely a recent one.
    pub(super) fn take(&mut self, suits: impl Fn(&Type) -> bool) -> Option<Value> {
        let suited: Vec<_> = (0..self.pool.len())
            .filter(|&index| suits(&self.pool[index].0.ty))
            .collect();
        let index = if self.chance(60) || suited.is_empty() {
            *suited.last()?
        } else {
            self.pick(&suited)
        };
        self.pool[index].1 = true;
        Some(self.pool[index].0.clone())
    }

    /// Any tensor.
    pub(super) fn tensor(&mut self) -> Value {
        self.take(|ty| !ty.shape.is_empty()).unwrap_or_else(|| {
            let ty = Type::new(&self.any_shape(), self.any_storage());
            self.load(&ty)
        })
    }

    /// A value of type `ty`, made from one in the pool if any is near enough.
    pub(super) fn operand(&mut self, ty: &Type) -> Value {
        let stretches = |from: &Type| {
            from.shape.len() == ty.shape.len() && from.shape.iter().zip(&ty.shape).all(|(&a, &b)| a == 1 || a == b)
        };
        let related = |from: &Type| {
            from.shape.is_empty() || !ty.shape.is_empty() && (stretches(from) || from.elements() == ty.elements())
        };
        let value = match if self.chance(65) { self.take(related) } else { None } {
            Some(value) => value,
            None => {
                let scalar = if ty.scalar == I1 || self.chance(20) {
                    self.any_storage()
                } else {
                    ty.scalar
                };
                self.load(&ty.of(scalar))
            }
        };
        let value = self.cast(&value, ty.scalar);
        if value.ty.elements() == ty.elements() && !value.ty.shape.is_empty() {
            self.reshape(&value, &ty.shape)
        } else {
            self.broadcast(&value, &ty.shape)
        }
    }
}
