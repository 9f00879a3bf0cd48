//! The arguments that a Python kernel is compiled with: what the user set, completed by the compiler.

use serde::{Deserialize, Serialize};
use tilescope_core::{ArgumentOrigin, Options, PythonKernel, PythonParameter, Specialization};

use crate::Entry;
use crate::kernels::{Argument, Outline, Settings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Form {
    pub outline: Outline,
    /// The name of the kernel that is compiled.
    pub kernel: String,
    /// One for each parameter.
    pub fields: Vec<Field>,
    pub unused: Vec<Unused>,
    /// What the compiler is told. It leaves out all that follows the file.
    pub given: Specialization,
    /// The same, with an entry for every parameter.
    pub complete: Specialization,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub entry: Entry,
    pub origin: ArgumentOrigin,
    pub declared_constexpr: bool,
    /// Absent where the entry is not one that 16 could divide.
    pub divisible: Option<bool>,
    /// Whether the user has set anything that a reset would take back.
    pub is_set: bool,
}

/// An entry that the user set, and that the text leaves no use for. It is kept, as the text may change back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unused {
    pub name: String,
    pub entry: Entry,
    pub reason: String,
}

impl Form {
    /// `unset` is the kernel as the compiler fills it in with no help from the user.
    pub(crate) fn new(
        text: &str,
        options: &Options,
        outline: Outline,
        unset: &PythonKernel,
        settings: &Settings,
    ) -> Option<Self> {
        let arguments = &settings.arguments.values;
        // So far it says only where the text stands among its imports.
        let mut given = options.python.specialization.clone();
        given.kernel = Some(unset.name.clone());
        for PythonParameter {
            name,
            declared_constexpr,
            ..
        } in &unset.parameters
        {
            match arguments.get(name).and_then(|argument| argument.entry.as_ref()) {
                Some(Entry::Type(_)) if *declared_constexpr => {}
                Some(entry) => entry.add_to(name, &mut given),
                None => {}
            }
        }
        // One entry can change others, through a heuristic or a descriptor's shape.
        let mut options = options.clone();
        options.python.specialization = given.clone();
        let filled = if arguments.is_empty() {
            unset.clone()
        } else {
            options.python_kernel(text)?
        };

        let field = |parameter: &PythonParameter| Field::new(parameter, arguments.get(&parameter.name), unset, &filled);
        let fields: Vec<Field> = filled.parameters.iter().map(field).collect::<Option<_>>()?;
        let divisible = fields
            .iter()
            .filter(|field| field.divisible == Some(true))
            .map(|field| field.name.clone());
        let mut complete = filled.specialization.clone();
        complete.divisible_by_16 = Some(divisible.collect());
        if complete.divisible_by_16 != filled.specialization.divisible_by_16 {
            given.divisible_by_16.clone_from(&complete.divisible_by_16);
        }
        let unused = arguments
            .iter()
            .filter_map(|(name, argument)| Unused::find(name, argument, &fields))
            .collect();
        Some(Self {
            outline,
            kernel: filled.name,
            fields,
            unused,
            given,
            complete,
        })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The field that a parameter of the compiled kernel comes from: `n` for `n`, and `sizes` for the item `sizes_0`.
    pub fn field_behind(&self, parameter: &str) -> Option<&Field> {
        self.field(parameter).or_else(|| {
            let (tuple, _) = parameter
                .rsplit_once('_')
                .filter(|(_, index)| index.parse::<usize>().is_ok())?;
            self.field_behind(tuple)
        })
    }
}

impl Field {
    /// One for each parameter of `kernel`, where there is no user to have set any.
    pub fn all_of(kernel: &PythonKernel) -> Vec<Self> {
        let field = |parameter| Self::new(parameter, None, kernel, kernel);
        kernel.parameters.iter().filter_map(field).collect()
    }

    fn new(
        parameter: &PythonParameter,
        set: Option<&Argument>,
        unset: &PythonKernel,
        filled: &PythonKernel,
    ) -> Option<Self> {
        let name = &parameter.name;
        let entry = Entry::of(name, &filled.specialization)?;
        // A guessed integer is taken to be divisible, and its box should not clear when the user names its type.
        let is_listed = |kernel: &PythonKernel| {
            kernel
                .specialization
                .divisible_by_16
                .iter()
                .flatten()
                .any(|n| n == name)
        };
        let ticked = set.and_then(|set| set.divisible).filter(|_| entry.may_be_divisible());
        Some(Self {
            name: name.clone(),
            origin: parameter.origin,
            declared_constexpr: parameter.declared_constexpr,
            divisible: entry
                .may_be_divisible()
                .then(|| ticked.unwrap_or(is_listed(filled) || is_listed(unset))),
            is_set: ticked.is_some() || set.is_some_and(|set| set.entry.is_some()),
            entry,
        })
    }
}

impl Unused {
    fn find(name: &str, set: &Argument, fields: &[Field]) -> Option<Self> {
        let entry = set.entry.clone()?;
        let reason = match fields.iter().find(|field| field.name == name) {
            None => "the kernel has no such parameter",
            Some(field) if field.entry == entry => return None,
            Some(field) if field.declared_constexpr => "a `tl.constexpr` takes a value",
            Some(_) => "its annotation holds, as it does in Triton",
        };
        Some(Self {
            name: name.to_owned(),
            entry,
            reason: reason.to_owned(),
        })
    }
}
