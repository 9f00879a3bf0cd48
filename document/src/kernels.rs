//! What the user has set for each of a file's kernels. Whatever is not here follows the text.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tilescope_core::{PythonKernel, Specialization};

use crate::Entry;
use crate::names::ByName;

/// The key of settings that name no kernel: those of IR, and those of a link until its text has been read.
const UNNAMED: &str = "";

/// The kernels of a Python text, as the compiler found them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// In the text's order.
    kernels: Vec<Signature>,
    /// The one that is compiled until the user chooses.
    likeliest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Signature {
    name: String,
    parameters: Vec<String>,
}

impl Outline {
    /// `found` has the likeliest kernel first.
    pub(crate) fn new(found: &[PythonKernel]) -> Option<Self> {
        let likeliest = found.first()?.name.clone();
        let mut in_order: Vec<_> = found.iter().collect();
        tiny_sort::stable::sort_by_key(&mut in_order, |kernel| kernel.span);
        let signature = |kernel: &PythonKernel| Signature {
            name: kernel.name.clone(),
            parameters: kernel
                .parameters
                .iter()
                .map(|parameter| parameter.name.clone())
                .collect(),
        };
        Some(Self {
            kernels: in_order.into_iter().map(signature).collect(),
            likeliest,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| kernel.name.as_str())
    }

    /// Two kernels share a name while one is being renamed, or has just been copied.
    pub(crate) fn repeats_a_name(&self) -> bool {
        self.names().collect::<BTreeSet<_>>().len() < self.kernels.len()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kernels {
    chosen: Option<String>,
    settings: ByName<Settings>,
}

/// What the user has set for one kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub(crate) arguments: ByName<Argument>,
    /// A `source.json` lists all that is divisible, so it also says that the rest is not. This holds that until the
    /// parameters are known.
    rest_not_divisible: bool,
    /// The launch file as it was typed, which need not be valid. Absent where the proposed launch is used.
    pub launch: Option<String>,
    sweep: BTreeMap<SweepField, String>,
}

/// What the user has set for one parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Argument {
    pub entry: Option<Entry>,
    pub divisible: Option<bool>,
    /// The values to sweep, as they were typed.
    pub swept: String,
}

/// A field under *Values to sweep* that is not a constant's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepField {
    Warps,
    Stages,
    MfmaSizes,
    Grid,
}

impl Kernels {
    /// The settings of a link that knows of one kernel, or of IR.
    pub(crate) fn single(specialization: &Specialization, launch: Option<String>) -> Self {
        let mut kernels = Self {
            chosen: specialization.kernel.clone(),
            ..Self::default()
        };
        let settings = Settings {
            launch,
            ..Settings::from_specialization(specialization)
        };
        if settings != Settings::default() {
            kernels
                .settings
                .values
                .insert(kernels.chosen.clone().unwrap_or_default(), settings);
        }
        kernels
    }

    /// Brings the names up to date with the text.
    pub(crate) fn follow(&mut self, outline: &Outline) {
        if self.chosen.is_none() && self.settings.values.is_empty() {
            return;
        }
        for rename in self.settings.follow(outline.names().map(str::to_owned).collect()) {
            if self.chosen.as_ref() == Some(&rename.old) {
                self.chosen = Some(rename.new);
            }
        }
        let shown = self.shown(Some(outline)).to_owned();
        let all = &mut self.settings.values;
        if !all.contains_key(&shown)
            && let Some(unnamed) = all.remove(UNNAMED)
        {
            all.insert(shown.clone(), unnamed);
            self.chosen = Some(shown);
        }
        for kernel in &outline.kernels {
            if let Some(settings) = all.get_mut(&kernel.name) {
                settings.follow(&kernel.parameters);
            }
        }
    }

    pub(crate) fn has_followed(&self) -> bool {
        self.settings.has_followed()
    }

    /// The name of the kernel that is compiled.
    pub(crate) fn shown<'a>(&'a self, outline: Option<&'a Outline>) -> &'a str {
        let chosen = self.chosen.as_deref();
        match outline {
            Some(outline) => outline
                .names()
                .find(|&name| Some(name) == chosen)
                .unwrap_or(&outline.likeliest),
            None => chosen.unwrap_or(UNNAMED),
        }
    }

    pub(crate) fn chosen(&self) -> Option<&str> {
        self.chosen.as_deref()
    }

    pub(crate) fn choose(&mut self, name: String) {
        self.chosen = Some(name);
    }

    pub(crate) fn shown_settings(&self, outline: Option<&Outline>) -> Settings {
        self.settings
            .values
            .get(self.shown(outline))
            .cloned()
            .unwrap_or_default()
    }

    /// Changes the settings of the kernel that is compiled. That chooses it, so that it stays when others are added.
    pub(crate) fn change(&mut self, outline: Option<&Outline>, change: impl FnOnce(&mut Settings)) {
        let name = self.shown(outline).to_owned();
        let settings = self.settings.values.entry(name.clone()).or_default();
        change(settings);
        settings
            .arguments
            .values
            .retain(|_, argument| *argument != Argument::default());
        if name != UNNAMED {
            self.choose(name);
        }
    }

    /// Only what bears on compiling, so that typing a launch compiles nothing.
    pub(crate) fn for_compiler(&self) -> Self {
        let mut kernels = self.clone();
        for settings in kernels.settings.values.values_mut() {
            settings.launch = None;
            settings.forget_sweep();
        }
        kernels
    }
}

impl Settings {
    fn from_specialization(given: &Specialization) -> Self {
        let mut settings = Self {
            rest_not_divisible: given.divisible_by_16.is_some(),
            ..Self::default()
        };
        // Triton's own signatures give each constant the type `constexpr`, which says nothing.
        let typed = given
            .signature
            .iter()
            .filter(|(_, ty)| *ty != "constexpr")
            .map(|(name, _)| name);
        for name in typed.chain(given.constants.keys()) {
            settings.argument(name).entry = Entry::of(name, given);
        }
        for name in given.divisible_by_16.iter().flatten() {
            settings.argument(name).divisible = Some(true);
        }
        settings
    }

    fn follow(&mut self, parameters: &[String]) {
        self.arguments.follow(parameters.to_vec());
        if std::mem::take(&mut self.rest_not_divisible) {
            for name in parameters {
                self.argument(name).divisible.get_or_insert(false);
            }
        }
    }

    pub(crate) fn argument(&mut self, name: &str) -> &mut Argument {
        self.arguments.values.entry(name.to_owned()).or_default()
    }

    /// Lets the arguments that `wanted` names follow the file again.
    pub(crate) fn reset(&mut self, wanted: impl Fn(&str) -> bool) {
        for (_, argument) in self.arguments.values.iter_mut().filter(|(name, _)| wanted(name)) {
            argument.entry = None;
            argument.divisible = None;
        }
    }

    /// What stands in a field of the sweep.
    pub fn sweep_field(&self, field: SweepField) -> &str {
        let usual = match field {
            SweepField::Warps => "2, 4, 8",
            SweepField::Stages => "1, 2, 3, 4",
            SweepField::MfmaSizes => "16, 32",
            SweepField::Grid => "",
        };
        self.sweep.get(&field).map_or(usual, String::as_str)
    }

    pub(crate) fn set_sweep_field(&mut self, field: SweepField, text: String) {
        self.sweep.insert(field, text);
    }

    /// The values of a constant to sweep, as they were typed.
    pub fn swept_values(&self, constant: &str) -> &str {
        self.arguments
            .values
            .get(constant)
            .map_or("", |argument| &argument.swept)
    }

    pub(crate) fn forget_sweep(&mut self) {
        self.sweep.clear();
        self.arguments.values.retain(|_, argument| {
            argument.swept.clear();
            *argument != Argument::default()
        });
    }
}
