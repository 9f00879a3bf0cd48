//! The Assembly pane: the kernel's PTX or AMDGCN, alone or against a pinned one.

use std::collections::BTreeMap;
use std::sync::Arc;

use leptos::prelude::*;
use tilescope_core::{Kernel, Vendor};
use tilescope_views::renumber::renumbered;

use crate::compiler::Compiled;
use crate::editor::Shown;
use crate::widgets::Toggle;
use crate::{App, browser, format, glossary};

#[derive(Clone, Copy)]
pub(super) struct Assembly {
    app: App,
    pinned: RwSignal<Option<Arc<Compiled>>>,
    against_pinned: RwSignal<bool>,
    renumber: RwSignal<bool>,
}

/// The assembly's language and its files' extension.
fn language(kernel: &Kernel) -> &'static str {
    match kernel.target.vendor() {
        Vendor::Nvidia => "ptx",
        Vendor::Amd => "amdgcn",
    }
}

impl Assembly {
    pub(super) fn new(app: App) -> Self {
        Self {
            app,
            pinned: RwSignal::new(None),
            against_pinned: RwSignal::new(true),
            renumber: RwSignal::new(true),
        }
    }

    pub(super) fn shown(self) -> Option<Shown> {
        let compiled = self.app.compiler.good.get()?;
        let kernel = compiled.kernel()?;
        Some(Shown::new(
            &compiled,
            &kernel.asm,
            language(kernel),
            self.baseline(kernel),
        ))
    }

    fn baseline(self, kernel: &Kernel) -> Option<String> {
        let pinned = self.pinned.get().filter(|_| self.against_pinned.get())?;
        let pinned = pinned.kernel()?;
        let renumber = self.renumber.get() && language(pinned) == language(kernel);
        Some(if renumber {
            renumbered(&pinned.asm.text, &kernel.asm.text)
        } else {
            pinned.asm.text.clone()
        })
    }

    fn pin_controls(self) -> Option<AnyView> {
        let pinned = self.pinned.get()?;
        let kernel = pinned.kernel()?;
        let warps = format::counted(kernel.num_warps as usize, "warp");
        let controls = view! {
            <span class="badge">{format!("Pinned: {}, {}, {warps}", kernel.entry, kernel.target)}</span>
            <Toggle label="Diff" on=self.against_pinned />
            <span title="Give the pinned code's registers and labels the numbers that they have now. A ′ marks a value that is gone.">
                <Toggle label="Renumber" on=self.renumber />
            </span>
            <button class="quiet" on:click=move |_| self.pinned.set(None)>"Unpin"</button>
        };
        Some(controls.into_any())
    }

    pub(super) fn bar(self) -> AnyView {
        let good = self.app.compiler.good;
        let download = move |_| {
            if let Some(kernel) = good.read().as_ref().and_then(|good| good.kernel()) {
                let name = format!("{}.{}.{}", kernel.entry, kernel.target, language(kernel));
                browser::download(&name, &kernel.asm.text);
            }
        };
        let nothing = move || good.read().is_none();
        view! {
            <div class="bar">
                {move || good.read().as_ref().and_then(|good| good.kernel()).map(instruction_mix)}
                <div class="row push">
                    {move || self.pin_controls()}
                    <button
                        class="quiet"
                        title="Keep this result, and compare it with the next edit or another target"
                        disabled=nothing
                        on:click=move |_| self.pinned.set(good.get())
                    >
                        "Pin"
                    </button>
                    <button class="quiet" disabled=nothing on:click=download>"Download"</button>
                </div>
            </div>
        }
        .into_any()
    }
}

fn instruction_mix(kernel: &Kernel) -> AnyView {
    let mut mnemonics = BTreeMap::<_, usize>::new();
    let code = kernel
        .asm
        .text
        .lines()
        .take_while(|line| !line.contains(".amdgpu_metadata"));
    code.flat_map(glossary::mnemonics)
        .for_each(|mnemonic| *mnemonics.entry(mnemonic).or_default() += 1);
    let mut kinds = BTreeMap::<_, (usize, String)>::new();
    for (mnemonic, count) in mnemonics {
        let (total, details) = kinds.entry(glossary::kind(mnemonic)).or_default();
        *total += count;
        *details += &format!("{count} {mnemonic}\n");
    }
    let item = |(kind, (total, details)): (glossary::Kind, _)| {
        view! { <li title=details><b>{total}</b>" "{kind.label()}</li> }
    };
    view! { <ul class="mix" aria-label="Instruction mix">{kinds.into_iter().map(item).collect_view()}</ul> }.into_any()
}
