//! From source text to a verified module.

use crate::{
    Diagnostic, Language, Options, RemarkKind, Span,
    ir::{Function, MAX_SOURCE_BYTES, Module, OpId, OpKind},
    legalize, python,
    syntax::{self, Locations, MAX_ERRORS},
    verify,
};

/// Parses and verifies `source`. With the module, whose first function is the kernel, come any warnings.
pub(crate) fn read(source: &str, options: &Options) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    read_with_locations(source, options, &mut Locations::default())
}

/// As [`read`], and leaves in `locations` those that IR has, even if it has errors too.
pub(crate) fn read_with_locations<'a>(
    source: &'a str,
    options: &Options,
    locations: &mut Locations<'a>,
) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!(
            "the source has {} bytes, and the limit is {MAX_SOURCE_BYTES}",
            source.len()
        );
        return Err(vec![Diagnostic::error("limit-exceeded", Span::default(), message)]);
    }
    if options.language == Language::Python {
        return python::read(source, options);
    }
    let mut reading = syntax::parse(source);
    *locations = std::mem::take(&mut reading.locations);
    let mut module = verified(source, reading)?;
    let mut warnings = Vec::from_iter(pick_kernel(&mut module).map_err(|error| vec![*error])?);
    warnings.extend(fit_layouts(&mut module, options).map_err(|error| vec![*error])?);
    module.as_written &= !module.functions.iter().any(lacks_layouts);
    module.functions.iter_mut().for_each(legalize::expand_compound);
    Ok((module, warnings))
}

fn lacks_layouts(function: &Function) -> bool {
    let mut types = function.values.values().map(|value| &value.ty);
    types.any(|ty| ty.is_tensor() && ty.layout().is_none())
}

fn verified(source: &str, reading: syntax::Reading) -> Result<Module, Vec<Diagnostic>> {
    let syntax::Reading {
        module,
        mut errors,
        mut unreliable,
        incomplete,
        ..
    } = reading;
    if let Some(error) = (!errors.is_empty())
        .then(|| syntax::foreign_text(source, Language::Ir))
        .flatten()
    {
        return Err(vec![error]);
    }
    if let Some(error) = errors.iter().find(|error| syntax::ends_reading(error)) {
        return Err(vec![error.clone()]);
    }
    tiny_sort::stable::sort(&mut unreliable);
    let follows_from_parsing = |error: &Diagnostic| {
        let next = unreliable.get(unreliable.partition_point(|span| span.start < error.span.start));
        next.is_some_and(|span| span.end <= error.span.end) || (incomplete && error.code == verify::STRUCTURE)
    };
    errors.extend(
        verify::module(&module)
            .into_iter()
            .filter(|error| !follows_from_parsing(error)),
    );
    tiny_sort::stable::sort_by_key(&mut errors, |error| error.span);
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(module) } else { Err(errors) }
}

/// Moves the kernel to the front: the first public function that no other calls.
fn pick_kernel(module: &mut Module) -> Result<Option<Diagnostic>, Box<Diagnostic>> {
    let ops = module.functions.iter().flat_map(|function| function.ops.values());
    let called: rustc_hash::FxHashSet<&str> = ops
        .filter_map(|op| {
            if let OpKind::Call(name) = &op.kind {
                Some(&**name)
            } else {
                None
            }
        })
        .collect();
    let rank = |function: &Function| (!function.public, called.contains(function.name.as_str()));
    let Some((at, kernel)) = module
        .functions
        .iter()
        .enumerate()
        .min_by_key(|(_, function)| rank(function))
    else {
        return Err(Box::new(Diagnostic::error(
            "no-kernel",
            Span::default(),
            "there is no kernel here: expected a `tt.func`",
        )));
    };
    let other = module.functions[at + 1..]
        .iter()
        .find(|function| rank(function) == (false, false));
    let warning = other.map(|other| {
        let message = format!("only the first kernel, `@{}`, is compiled", kernel.name);
        Diagnostic::warning("kernel-ignored", RemarkKind::Analysis, other.span, message)
            .note("to see this one, move it first or give it a file of its own")
    });
    module.functions[..=at].rotate_right(1);
    Ok(warning)
}

/// Layouts in the source fix the numbers of lanes and warps. They are dropped if the options ask for others.
fn fit_layouts(module: &mut Module, options: &Options) -> Result<Option<Diagnostic>, Box<Diagnostic>> {
    // A partition has its own number of warps, which the verifier has checked, and so may any function that it calls.
    let kernel = &module.functions[0];
    let ops: Vec<OpId> = kernel.body.iter().flat_map(|&block| kernel.walk_group(block)).collect();
    let is_specialised = ops.iter().any(|&op| kernel[op].partitions().next().is_some());
    let asks = |&op: &OpId| matches!(kernel[op].kind, OpKind::For(settings) if settings.warp_specialize);
    let asks_to_specialise = ops.iter().any(asks);
    let results = ops.iter().flat_map(|&op| &kernel[op].results);
    let own = kernel[kernel.entry()]
        .args
        .iter()
        .chain(results)
        .map(|&value| (kernel, &kernel.values[value]));
    let callees = module.functions[1..].iter().filter(|_| !is_specialised);
    let values = own.chain(callees.flat_map(|function| function.values.values().map(move |value| (function, value))));
    let mut sizes = values.filter_map(|(function, value)| {
        let span = value.name.as_ref().map_or(function.span, |(_, span)| *span);
        value
            .ty
            .layout()
            .map(|layout| (1u32 << layout.lanes.len(), 1u32 << layout.warps.len(), span))
    });
    let Some((lanes, warps, span)) = sizes.clone().next() else {
        return Ok(None);
    };
    let stated = (
        module.target.map_or(lanes, |target| target.warp_size()),
        module.num_warps.unwrap_or(warps),
    );
    if let Some((lanes, warps, span)) = sizes.find(|&(lanes, warps, _)| (lanes, warps) != stated) {
        let message = format!(
            "this value's layout is for {warps} warps of {lanes} threads, but the module has {} of {}",
            stated.1, stated.0
        );
        return Err(Box::new(Diagnostic::error("invalid-layout", span, message)));
    }
    module.num_warps = Some(warps);
    // A loop that asks to be specialised may have been given two warpgroups for the one that was launched.
    let is_doubled = asks_to_specialise && options.num_warps.is_some_and(|launched| warps == 2 * launched);
    module.fixes_warps = is_specialised || (is_doubled && module.functions.iter().any(Function::is_staged));
    module.target = module.target.or((lanes == 64).then_some(crate::Target::Gfx942));
    let asked = (
        options.target.map_or(lanes, |target| target.warp_size()),
        options.num_warps.unwrap_or(warps),
    );
    // A specialised kernel's own warps need not be as many as its launch asked for.
    if asked == (lanes, warps) || (module.fixes_warps && asked.0 == lanes) {
        return Ok(None);
    }
    if module.functions.iter().any(Function::is_staged) {
        let message = format!(
            "this IR is staged through shared memory for {warps} warps of {lanes} threads, and not for {} of {}",
            asked.1, asked.0
        );
        return Err(Box::new(
            Diagnostic::error("invalid-layout", span, message).note("start from an earlier stage"),
        ));
    }
    // A tensor map's layout is one of shared memory, which TMA's ops need whatever the warps.
    let mut ops = module.functions.iter().flat_map(|function| function.ops.values());
    let uses_tma = ops.any(|op| matches!(op.kind, OpKind::Tma(_)));
    for function in &mut module.functions {
        function
            .values
            .values_mut()
            .map(|value| &mut value.ty)
            .chain(&mut function.result_types)
            .filter(|ty| !(uses_tma && ty.is_tensor_map()))
            .for_each(|ty| ty.encoding = None);
    }
    let message = format!(
        "the layouts here are for {warps} warps of {lanes} threads, so for {} of {} they are chosen afresh",
        asked.1, asked.0
    );
    Ok(Some(Diagnostic::warning(
        "layouts-ignored",
        RemarkKind::Analysis,
        span,
        message,
    )))
}
