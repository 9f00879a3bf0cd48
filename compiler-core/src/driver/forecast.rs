//! The time of Triton's build, predicted.

use super::{settings, triton};
use crate::{
    Card, Diagnostic, Forecast, Options, Span, Workload, legalize,
    performance::{self, Kernel},
    program,
};

/// Models Triton's build of `source` for `card`, whatever target `options` name, and predicts a launch's time.
///
/// It generates no code and runs nothing. Past the model's limits, the error is `limit-exceeded`.
pub fn forecast(source: &str, options: &Options, card: Card, workload: &Workload) -> Result<Forecast, Vec<Diagnostic>> {
    let kernel = tritons_kernel(source, options, card)?;
    if workload.grid.contains(&0) {
        let message = format!("the grid is {:?}, which has no programs", workload.grid);
        return Err(vec![Diagnostic::error("launch-mismatch", Span::default(), message)]);
    }
    Ok(Forecast {
        prediction: kernel.launches().then(|| performance::predict(&kernel, card, workload)),
        triton: kernel.build,
    })
}

pub(crate) fn tritons_kernel(source: &str, options: &Options, card: Card) -> Result<Kernel, Vec<Diagnostic>> {
    let mut options = options.clone();
    options.target = Some(card.target());
    let (module, _) = program::read(source, &options)?;
    let name = module.functions[0].span;
    let refuse = |code, message: String| vec![Diagnostic::error(code, name, message)];
    if let Some(own) = module.target.filter(|&own| module.as_written && own != card.target()) {
        return Err(refuse(
            "invalid-option",
            format!("this IR is for {own}, and the {} is {}", card.title(), card.target()),
        ));
    }
    let settings = settings::settle(source, &options, &module).map_err(|error| vec![error])?;
    let mut function = legalize::inline(module).map_err(|error| vec![error])?;

    let kernel = if settings.as_written {
        let build = triton::build(&mut function, &options, &settings);
        build.map(|build| Kernel::as_written(function, build, settings.target, settings.num_warps))
    } else if settings.is_staged {
        return Err(refuse(
            "unsupported",
            "this IR is one of Tilescope's own stages, which Triton does not build".into(),
        ));
    } else {
        let skeleton = crate::triton::skeleton(&function, &triton::config(&settings));
        skeleton.map(|mut skeleton| {
            triton::prefer_record(&mut skeleton.build, &options, &settings);
            Kernel::modelled(skeleton, settings.num_warps)
        })
    };
    let too_large = || {
        refuse(
            "limit-exceeded",
            "the kernel is too large for the model of Triton's build".into(),
        )
    };
    let mut kernel = kernel.ok_or_else(too_large)?;
    kernel.max_registers = settings.max_registers;
    Ok(kernel)
}
