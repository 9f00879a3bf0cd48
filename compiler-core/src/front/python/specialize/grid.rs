//! The grid on which a kernel is launched, for given constants and arguments.

use std::collections::BTreeMap;

use ruff_python_ast::{Expr, Stmt};

use super::survey::Survey;
use crate::Options;
use crate::python::{
    Evaluated, Evaluator, Frame, Specialization,
    evaluate::object::{Definition, Object},
    sources::{File, Sources},
    span_of,
};

/// The grid that `formula` gives or, with none, the one that the file's first launch of the kernel computes.
///
/// A formula is a Python expression of the kernel's parameters, such as `cdiv(m, BLOCK_M), cdiv(n, BLOCK_N)`.
/// `arguments` has the values of the integers that are not constants. The error says why there is no answer.
pub fn python_grid(
    source: &str,
    options: &Options,
    formula: Option<&str>,
    arguments: &BTreeMap<String, i128>,
) -> Result<[u32; 3], String> {
    let formula = formula.map(|text| File::new("", text.trim()));
    let sources = Sources::new(source, &options.python).map_err(|errors| errors[0].message.clone())?;
    let mut evaluator = Evaluator::with_revised_guesses(&sources, options);
    evaluator
        .grid(&options.python.specialization, formula.as_ref(), arguments)
        .map_err(|error| error.message)
}

impl<'a> Evaluator<'a> {
    fn grid(
        &mut self,
        given: &Specialization,
        formula: Option<&'a File<'a>>,
        arguments: &BTreeMap<String, i128>,
    ) -> Evaluated<[u32; 3]> {
        let survey = Survey::new(self);
        let kernel = self.chosen_kernel(&survey, given)?;
        let evidence = self.evidence(&survey, kernel, given.config);
        let constants = self.form(&evidence, given).specialization.constants;
        let mut values = Vec::new();
        for name in kernel
            .syntax
            .parameters
            .iter_non_variadic_params()
            .map(|parameter| parameter.name().as_str())
        {
            let constant = constants.get(name).and_then(|value| self.constant_object(value).ok());
            values.extend(
                constant
                    .or(arguments.get(name).copied().map(Object::Int))
                    .map(|value| (name, value)),
            );
        }
        let sizes = match formula.map(File::parsed) {
            None => self.following_host(&survey, |this| this.launched_grid(&survey, kernel, &values))?,
            Some(Ok([Stmt::Expr(formula)])) => {
                let mut frame = Frame::new(kernel.place.clone(), true);
                frame.locals.extend(
                    self.library_member("cdiv")?
                        .map(|cdiv| ("cdiv", cdiv))
                        .into_iter()
                        .chain(values),
                );
                self.in_frame(frame, |this| this.expression(&formula.value))?
            }
            Some(_) => return self.fail("syntax", "it is not a Python expression"),
        };
        let mut grid = [1; 3];
        let listed = sizes.sequence().unwrap_or(std::slice::from_ref(&sizes));
        let counts: Option<Vec<u32>> = listed.iter().map(|size| size.integer()?.try_into().ok()).collect();
        match counts.filter(|counts| (1..=3).contains(&counts.len())) {
            Some(counts) => grid[..counts.len()].copy_from_slice(&counts),
            None => return self.site().mismatch("one to three numbers of programs", &sizes),
        }
        Ok(grid)
    }

    /// An expression that the launch passes to the kernel has that argument's value, whatever the host would make of it.
    fn launched_grid(
        &mut self,
        survey: &Survey<'a>,
        kernel: &Definition<'a>,
        values: &[(&'a str, Object<'a>)],
    ) -> Evaluated<Object<'a>> {
        let Some(launch) = survey.launches_of(kernel).find(|launch| launch.is_own) else {
            return self.fail(
                "invalid-call",
                format!("the file does not launch `{}`", kernel.syntax.name),
            );
        };
        for (name, value) in values {
            let passed = launch.argument(kernel, name).filter(|node| !node.is_literal_expr());
            self.passed
                .extend(passed.map(|node| (self.text_of(node), value.clone())));
        }
        let grid = self.host_expression(&launch.place, launch.grid)?;
        if !matches!(grid, Object::Lambda(_) | Object::Function(_)) {
            return Ok(grid);
        }
        let meta = self.record(
            "dict",
            values
                .iter()
                .map(|(name, value)| ((*name).into(), value.clone()))
                .collect(),
        )?;
        self.call(&grid, vec![meta].into())
    }

    fn text_of(&self, node: &Expr) -> &'a str {
        let span = span_of(node);
        self.sources
            .main
            .text
            .get(span.start as usize..span.end as usize)
            .unwrap_or_default()
    }

    /// While a launch's grid is computed: the value of an expression that is also one of its arguments.
    pub(crate) fn as_passed(&self, node: &Expr) -> Option<Object<'a>> {
        let text = (!self.passed.is_empty() && self.in_main_file()).then(|| self.text_of(node))?;
        self.passed
            .get(text)
            .filter(|_| !self.frame.locals.contains_key(text))
            .cloned()
    }
}
