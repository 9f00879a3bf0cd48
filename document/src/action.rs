//! Every way in which the user changes a document.

use std::collections::BTreeMap;

use serde::Deserialize;
use tilescope_core::{Change, Constant, Edit, strip_locations};
use tilescope_protocol::link::{Language, Options};
use tilescope_protocol::{Configuration, Launch};

use crate::{Document, Entry, Form, Outline, Settings, SweepField};

/// A change to the open document. Those that concern a kernel concern the one that is compiled.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The whole text, after the user has typed in it.
    Type(String),
    /// A fix's replacements in the present text, which do not overlap.
    Fix(Vec<Edit>),
    StripLocations,
    SetLanguage(Language),
    /// The user's own choice of a target.
    PickTarget(String),
    /// The user's own choice of a numeric option. `None` leaves it to the compiler.
    Pick(Setting, Option<u32>),
    /// A numeric option that a fix asks for.
    Tune(Setting, Option<u32>),
    ChooseKernel(String),
    /// `None` lets the argument follow the file again.
    SetArgument {
        name: String,
        entry: Option<Entry>,
    },
    SetDivisible {
        names: Vec<String>,
        divisible: bool,
    },
    ResetArgument(String),
    ResetArguments,
    /// The whole launch file, after the user has typed in it.
    TypeLaunch(String),
    /// Goes back to the proposed launch.
    ProposeLaunch,
    TypeSweepField(SweepField, String),
    TypeSweptValues {
        constant: String,
        text: String,
    },
    /// Takes the options and constants of a sweep's row. `grid` goes into the user's launch, whose rest stays as it is.
    Adopt {
        row: Configuration,
        grid: Option<[u32; 3]>,
    },
}

/// One of the compiler's numeric options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Warps,
    Stages,
    MfmaSize,
}

impl Setting {
    pub fn of(self, options: &Options) -> Option<u32> {
        match self {
            Self::Warps => options.num_warps,
            Self::Stages => options.num_stages,
            Self::MfmaSize => options.matrix_instr_size,
        }
    }

    fn set(self, options: &mut Options, value: Option<u32>) {
        match self {
            Self::Warps => options.num_warps = value,
            Self::Stages => options.num_stages = value,
            // The compiler spells "choose for me" as 0.
            Self::MfmaSize => options.matrix_instr_size = value.filter(|&size| size != 0),
        }
    }
}

impl Action {
    /// What one of the compiler's fixes comes to. `form` is that of the compilation that offered it.
    pub fn for_fix(change: &Change, form: Option<&Form>) -> Option<Self> {
        Some(match change {
            Change::Edits(edits) => Self::Fix(edits.clone()),
            Change::NumWarps(warps) => Self::Tune(Setting::Warps, Some(*warps)),
            Change::NumStages(stages) => Self::Tune(Setting::Stages, Some(*stages)),
            Change::MatrixInstrSize(size) => Self::Tune(Setting::MfmaSize, Some(*size)),
            // The fix lists all that is to be divisible, and only what it adds is the user's doing.
            Change::DivisibleBy16(names) => {
                let added = form?.fields.iter().filter(|field| field.divisible == Some(false));
                let added = added
                    .map(|field| field.name.clone())
                    .filter(|name| names.contains(name));
                Self::SetDivisible {
                    names: added.collect(),
                    divisible: true,
                }
            }
            _ => return None,
        })
    }

    pub(crate) fn changes_text(&self) -> bool {
        matches!(
            self,
            Self::Type(_) | Self::Fix(_) | Self::StripLocations | Self::SetLanguage(_)
        )
    }

    /// Trying options on an example or a link is not yet work to keep as a draft.
    pub(crate) fn changes_only_options(&self) -> bool {
        matches!(self, Self::PickTarget(_) | Self::Pick(..) | Self::Tune(..))
    }

    pub(crate) fn apply(self, document: &mut Document, outline: Option<&Outline>) {
        match self {
            Self::Type(text) => document.set_text(&text),
            Self::Fix(edits) => document.set_text(&edited(&document.text, edits)),
            Self::StripLocations => document.set_text(&strip_locations(&document.text)),
            Self::SetLanguage(language) => document.language = language,
            Self::PickTarget(name) => {
                document.options.target = Some(name.clone());
                document.picked.target = Some(name);
            }
            Self::Pick(setting, value) => {
                setting.set(&mut document.options, value);
                setting.set(&mut document.picked, value);
            }
            Self::Tune(setting, value) => setting.set(&mut document.options, value),
            Self::ChooseKernel(name) => document.kernels.choose(name),
            Self::SetArgument { name, entry } => {
                document
                    .kernels
                    .change(outline, |settings| settings.argument(&name).entry = entry);
            }
            Self::SetDivisible { names, divisible } => document.kernels.change(outline, |settings| {
                names
                    .iter()
                    .for_each(|name| settings.argument(name).divisible = Some(divisible));
            }),
            Self::ResetArgument(name) => {
                document
                    .kernels
                    .change(outline, |settings| settings.reset(|other| other == name));
            }
            Self::ResetArguments => document.kernels.change(outline, |settings| settings.reset(|_| true)),
            Self::TypeLaunch(text) => document
                .kernels
                .change(outline, |settings| settings.launch = Some(text)),
            Self::ProposeLaunch => document.kernels.change(outline, |settings| settings.launch = None),
            Self::TypeSweepField(field, text) => {
                document
                    .kernels
                    .change(outline, |settings| settings.set_sweep_field(field, text));
            }
            Self::TypeSweptValues { constant, text } => {
                document
                    .kernels
                    .change(outline, |settings| settings.argument(&constant).swept = text);
            }
            Self::Adopt { row, grid } => {
                Setting::Warps.set(&mut document.options, row.options.num_warps);
                Setting::Stages.set(&mut document.options, row.options.num_stages);
                Setting::MfmaSize.set(&mut document.options, row.options.matrix_instr_size);
                if !row.constants.is_empty() {
                    document
                        .kernels
                        .change(outline, |settings| adopt(settings, row.constants, grid));
                }
            }
        }
    }
}

fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    let mut text = text.to_owned();
    tiny_sort::stable::sort_by_key(&mut edits, |edit| edit.span);
    for edit in edits.iter().rev() {
        text.replace_range(edit.span.start as usize..edit.span.end as usize, &edit.text);
    }
    text
}

fn adopt(settings: &mut Settings, constants: BTreeMap<String, serde_json::Value>, grid: Option<[u32; 3]>) {
    for (name, value) in constants {
        settings.argument(&name).entry = Constant::deserialize(value).ok().map(Entry::Constant);
    }
    if let Some(grid) = grid
        && let Some(Ok(mut launch)) = settings.launch.as_deref().map(Launch::parse)
        && launch.grid != grid
    {
        launch.grid = grid;
        settings.launch = Some(launch.to_json());
    }
}
