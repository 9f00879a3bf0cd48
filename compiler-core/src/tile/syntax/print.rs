//! Printing a function as Triton IR, one op to a line.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    ops,
    spelling::{self, Spelling, spell},
    statement::BARRIERS_GROUP,
};
use crate::{Listing, Span, Target, Vendor, ir::*};

/// What a module of TritonGPU IR says of itself.
#[derive(Clone, Copy)]
pub(crate) struct ModuleAttributes {
    pub target: Target,
    pub num_warps: u32,
    pub max_registers: Option<u32>,
    pub as_written: bool,
}

impl ModuleAttributes {
    fn entries(self) -> Vec<(&'static str, String)> {
        let target = match self.target.vendor() {
            Vendor::Nvidia => self.target.name().replace("sm_", "cuda:"),
            Vendor::Amd => format!("hip:{}", self.target),
        };
        let mut entries = spelling::flags([(ops::OWN_STAGE, !self.as_written)]);
        entries.extend(self.max_registers.map(|most| ("ttg.maxnreg", spelling::integer(most))));
        entries.extend([
            ("\"ttg.num-ctas\"", spelling::integer(1)),
            ("\"ttg.num-warps\"", spelling::integer(self.num_warps)),
            ("ttg.target", spelling::quoted(&target)),
            ("\"ttg.threads-per-warp\"", spelling::integer(self.target.warp_size())),
        ]);
        entries
    }
}

pub(crate) fn print(function: &Function, attributes: Option<ModuleAttributes>) -> Listing {
    let (lines, aliases, types) = Default::default();
    let mut printer = Printer {
        function,
        names: name_values(function),
        lines,
        aliases,
        types,
        depth: 1,
    };
    printer.function();
    let mut listing = Listing::default();
    for (alias, attribute) in &printer.aliases {
        listing.push(None, format_args!("{alias} = {attribute}"));
    }
    if printer.types.keys().any(|ty| ty.is_memdesc()) {
        listing.push(None, format_args!("#smem = #ttg.shared_memory"));
    }
    let attributes = attributes.map_or(String::new(), |given| {
        format!("attributes{} ", dictionary(&given.entries()))
    });
    listing.push(None, format_args!("module {attributes}{{"));
    for (depth, span, line) in &printer.lines {
        listing.push(Some(*span), format_args!("{:1$}{line}", "", 2 * depth));
    }
    listing.push(None, format_args!("}}"));
    listing
}

/// Each value keeps its name from the source where it can, so that the stages of a compilation can be compared.
fn name_values(function: &Function) -> SecondaryMap<Value, String> {
    let mut values = Vec::new();
    for &block in &function.body {
        values.extend(&function[block].args);
        for op in function.walk(block) {
            values.extend(
                function[op]
                    .results
                    .iter()
                    .chain(function[op].regions.iter().flat_map(|&region| &function[region].args)),
            );
        }
    }
    tiny_sort::stable::sort_by_key(&mut values, |&value: &Value| function.values[value].name.is_none());
    let (mut names, mut taken, mut next) = (
        SecondaryMap::<Value, String>::new(),
        FxHashSet::default(),
        FxHashMap::default(),
    );
    for value in values {
        let given = function.values[value].name.as_ref().map_or("", |(name, _)| name);
        let mut stem: String = given
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let mut name = stem.clone();
        // A name that starts with a digit may have nothing but digits.
        if stem.starts_with(|c: char| c.is_ascii_digit()) {
            stem.insert(0, 'v');
            if name.parse::<u32>().is_err() {
                name.clone_from(&stem);
            }
        }
        while name.is_empty() || !taken.insert(name.clone()) {
            let number: &mut u32 = next.entry(stem.clone()).or_default();
            name = if stem.is_empty() {
                number.to_string()
            } else {
                format!("{stem}_{number}")
            };
            *number += 1;
        }
        names[value] = format!("%{name}");
    }
    names
}

struct Printer<'f> {
    function: &'f Function,
    names: SecondaryMap<Value, String>,
    lines: Vec<(usize, Span, String)>,
    aliases: Vec<(String, String)>,
    types: FxHashMap<&'f Type, String>,
    depth: usize,
}

impl<'f> Printer<'f> {
    fn line(&mut self, span: Span, text: String) {
        self.lines.push((self.depth, span, text));
    }

    fn ty(&mut self, ty: &'f Type) -> String {
        if let Some(text) = self.types.get(ty) {
            return text.clone();
        }
        let alias = spelling::encoding(ty).map(|attribute| self.alias(attribute));
        let mut text = String::new();
        spelling::write_type(&mut text, ty, alias.as_deref()).expect("a string takes any text");
        self.types.insert(ty, text.clone());
        text
    }

    fn alias(&mut self, attribute: String) -> String {
        if let Some((alias, _)) = self.aliases.iter().find(|(_, known)| *known == attribute) {
            return alias.clone();
        }
        // `#ttg.blocked<..>` is `#blocked`, and `#ttg.shared_linear<..>` is `#shared`.
        let name = attribute.split(['.', '<']).nth(1).unwrap_or_default();
        let stem = match name {
            _ if name.contains("shared") => "#shared".to_owned(),
            _ if name.contains("tensor_memory") => "#tmem".to_owned(),
            _ => format!("#{name}"),
        };
        let earlier = self
            .aliases
            .iter()
            .filter(|(alias, _)| alias.starts_with(&stem))
            .count();
        let alias = if earlier == 0 { stem } else { format!("{stem}{earlier}") };
        self.aliases.push((alias.clone(), attribute));
        alias
    }

    fn each(&mut self, values: &[Value], show: impl Fn(&mut Self, Value) -> String) -> String {
        values
            .iter()
            .map(|&value| show(self, value))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn values(&mut self, values: &[Value]) -> String {
        self.each(values, |printer, value| printer.names[value].clone())
    }

    fn types(&mut self, values: &[Value]) -> String {
        self.each(values, |printer, value| printer.ty(printer.function.ty(value)))
    }

    fn arguments(&mut self, values: &[Value]) -> String {
        self.each(values, |printer, value| {
            format!("{}: {}", printer.values(&[value]), printer.types(&[value]))
        })
    }

    fn signature(&mut self, op: &Op) -> String {
        let inputs = self.types(&op.operands);
        let results = self.types(&op.results);
        if op.results.len() == 1 {
            format!("({inputs}) -> {results}")
        } else {
            format!("({inputs}) -> ({results})")
        }
    }

    fn hints(&self, value: Value) -> Vec<(&'static str, String)> {
        let Some(hints) = &self.function.values[value].hints else {
            return Vec::new();
        };
        let spell = |numbers: &Shape| match (self.function.values[value].def, &numbers[..]) {
            (Def::Argument(..), [number]) => format!("{number} : i32"),
            (_, [number]) => format!("dense<{number}> : tensor<1xi32>"),
            _ => format!("dense<{numbers:?}> : tensor<{}xi32>", numbers.len()),
        };
        let all = [
            ("tt.constancy", &hints.constancy),
            ("tt.contiguity", &hints.contiguity),
            ("tt.divisibility", &hints.divisibility),
        ];
        all.into_iter()
            .filter(|(_, numbers)| !numbers.is_empty())
            .map(|(name, numbers)| (name, spell(numbers)))
            .collect()
    }

    fn function(&mut self) {
        let function = self.function;
        let arguments = self.each(&function[function.entry()].args, |printer, value| {
            format!("{}{}", printer.arguments(&[value]), dictionary(&printer.hints(value)))
        });
        let results: Vec<_> = function.result_types.iter().map(|ty| self.ty(ty)).collect();
        let results = if results.is_empty() {
            String::new()
        } else {
            format!(" -> ({})", results.join(", "))
        };
        let visibility = if function.public { "public" } else { "private" };
        self.line(
            function.span,
            format!(
                "tt.func {visibility} {}({arguments}){results} {{",
                spelling::symbol(&function.name)
            ),
        );
        for (at, &block) in function.body.iter().enumerate() {
            self.block(block, at > 0, "scf.yield", function.span);
        }
        self.line(function.span, "}".into());
    }

    fn block(&mut self, block: BlockId, labelled: bool, yield_name: &'static str, span: Span) {
        let function = self.function;
        if labelled {
            let arguments = self.arguments(&function[block].args);
            self.line(
                span,
                if arguments.is_empty() {
                    format!("{block}:")
                } else {
                    format!("{block}({arguments}):")
                },
            );
        }
        self.depth += 1;
        for &op in &function[block].ops {
            self.op(&function[op], yield_name);
        }
        self.depth -= 1;
    }

    fn op(&mut self, op: &'f Op, yield_name: &'static str) {
        let mut spelling = spell(self.function, op);
        if let [result] = op.results[..] {
            spelling.attributes.extend(self.hints(result));
        }
        let results = if op.results.is_empty() {
            String::new()
        } else {
            format!("{} = ", self.values(&op.results))
        };
        let text = match &op.kind {
            _ if !op.regions.is_empty() => return self.with_regions(op, &results, &spelling),
            OpKind::Yield if op.operands.is_empty() && yield_name == "scf.yield" => return,
            OpKind::Yield => self.custom(
                op,
                Spelling {
                    name: yield_name,
                    ..spelling
                },
            ),
            OpKind::Constant(bits) => self.constant(op, &[*bits], &spelling),
            OpKind::DenseConstant(elements) => self.constant(op, elements, &spelling),
            OpKind::Branch(_) | OpKind::CondBranch(..) => self.branch(op, spelling.name),
            _ => self.custom(op, spelling),
        };
        self.line(op.span, results + &text);
    }

    fn constant(&mut self, op: &Op, elements: &[u64], spelling: &Spelling) -> String {
        let ty = self.function.ty(op.results[0]);
        let mut items: Vec<String> = elements
            .iter()
            .map(|&bits| spelling::element(ty.elem.storage(), bits))
            .collect();
        for &size in ty.shape.iter().rev().filter(|_| elements.len() > 1) {
            items = items
                .chunks(size as usize)
                .map(|row| format!("[{}]", row.join(", ")))
                .collect();
        }
        let head = format!("arith.constant{}", dictionary(&spelling.attributes));
        match (ty.is_tensor(), ty.elem) {
            (true, _) => format!("{head} dense<{}> : {}", items[0], self.ty(ty)),
            (false, Elem::Scalar(Scalar::I1)) => format!("{head} {}", items[0]),
            (false, _) => format!("{head} {} : {}", items[0], self.ty(ty)),
        }
    }

    fn branch(&mut self, op: &Op, name: &str) -> String {
        let mut parts =
            Vec::from_iter(matches!(op.kind, OpKind::CondBranch(..)).then(|| self.values(&op.operands[..1])));
        for (to, passed) in edges(self.function, op) {
            parts.push(if passed.is_empty() {
                to.to_string()
            } else {
                format!("{to}({} : {})", self.values(passed), self.types(passed))
            });
        }
        format!("{name} {}", parts.join(", "))
    }

    /// Follows the op's form in the table.
    fn custom(
        &mut self,
        op: &Op,
        Spelling {
            name,
            mut attributes,
            groups,
        }: Spelling,
    ) -> String {
        let forms = ops::find(name).map_or("*0 {} : fn", |syntax| syntax.form);
        let scalar_select = name == "arith.select" && !self.function.ty(op.operands[0]).is_tensor();
        let form = forms.split('|').nth(scalar_select.into()).unwrap_or(forms);
        let group = |digit: u8| -> &[Value] {
            let index = usize::from(digit - b'0');
            let start = if groups.is_empty() {
                index
            } else {
                groups[..index].iter().sum()
            };
            let is_list = form.as_bytes().windows(2).any(|item| item == [b'*', digit]);
            let end = if is_list && groups.is_empty() {
                usize::MAX
            } else {
                start + groups.get(index).unwrap_or(&1)
            };
            &op.operands[start.min(op.operands.len())..end.min(op.operands.len())]
        };
        let places =
            |item: &str, key: &str| item.strip_prefix(['$', '!', '#']) == Some(key) || (item, key) == ("line", "text");
        let placed = |key: &str| form.split(' ').any(|item| places(item, key));
        let placed: Vec<_> = attributes.extract_if(.., |(key, _)| placed(key)).collect();
        let value = |item: &str| {
            placed
                .iter()
                .find(|(key, _)| places(item, key))
                .map(|(_, value)| value.clone())
        };
        let is_data = |result: &Value| self.function.ty(*result).elem != Elem::Token;
        let data: Vec<Value> = op.results.iter().copied().filter(is_data).collect();
        let mut text = name.to_string();
        let mut items = form.split_ascii_whitespace();
        while let Some(item) = items.next() {
            let piece = match item.as_bytes() {
                b"?(" => {
                    let present = |item: &str| match item.as_bytes() {
                        &[b'%' | b'*' | b't', digit @ b'0'..=b'9'] => !group(digit).is_empty(),
                        [b'$', ..] => value(item).is_some(),
                        _ => false,
                    };
                    if !items.clone().take_while(|&item| item != ")?").any(present) {
                        items.find(|&item| item == ")?");
                    }
                    continue;
                }
                b")?" => continue,
                b"{}" => dictionary(&attributes).trim_start().into(),
                &[b'%' | b'*', digit] => self.values(group(digit)),
                &[b't', digit @ b'0'..=b'9'] => self.types(group(digit)),
                &[b'm', digit @ b'0'..=b'9'] => self.types(group(digit)).replacen("!ttg.memdesc", "", 1),
                b"r" | b"rd" => self.types(&op.results[..op.results.len().min(1)]),
                b"r*" => self.types(&data),
                b"dep" if data.len() < op.results.len() => "[]".into(),
                b"dep" => continue,
                b"barriers" => {
                    let [barriers, predicates] = [0, 1].map(|next| group(b'0' + BARRIERS_GROUP + next));
                    let pair = |(&barrier, &predicate)| format!(", {}[{}]", self.names[barrier], self.names[predicate]);
                    barriers.iter().zip(predicates).map(pair).collect()
                }
                b"fn" => self.signature(op),
                b"addressSpaces" => "all".into(),
                [b'$' | b'#', ..] | b"line" => value(item).unwrap_or_default(),
                [b'!', ..] => value(item).map_or("", |_| &item[1..]).into(),
                _ => item.into(),
            };
            let attached = matches!(item, "," | ")" | "]" | "(" | "dep" | "barriers" | "$offsets")
                || (item == "[" && !text.ends_with(','))
                || text.ends_with(['(', '[']);
            if !attached && !piece.is_empty() {
                text.push(' ');
            }
            text.push_str(&piece);
        }
        text
    }

    /// Each partition takes every value that any of them uses from outside, under a name of its own.
    fn specialisation(&mut self, op: &'f Op, results: &str, attributes: &str) {
        let mut captures = op.operands.to_vec();
        for value in op
            .partitions()
            .flat_map(|(_, region)| self.function.free_values(region))
        {
            if !captures.contains(&value) {
                captures.push(value);
            }
        }
        let keyword = if attributes.is_empty() { "" } else { " attributes" };
        let operands = self.values(&captures);
        self.line(
            op.span,
            format!("{results}ttg.warp_specialize({operands}){keyword}{attributes}"),
        );
        self.line(op.span, "default {".into());
        self.block(op.regions[0], false, "ttg.warp_yield", op.span);

        let outer_names = self.names.clone();
        for &value in &captures {
            // No other name has a point in it.
            self.names[value] = outer_names[value].replacen('%', "%in.", 1);
        }
        for (number, (partition, region)) in op.partitions().enumerate() {
            let arguments = self.arguments(&captures);
            self.line(op.span, "}".into());
            self.line(
                op.span,
                format!("partition{number}({arguments}) num_warps({}) {{", partition.warps),
            );
            self.block(region, false, "ttg.warp_return", op.span);
        }
        self.names = outer_names;
        let inputs = self.types(&captures);
        let outputs = self.types(&op.results);
        self.line(op.span, format!("}} : ({inputs}) -> ({outputs})"));
    }

    fn with_regions(&mut self, op: &'f Op, results: &str, spelling: &Spelling) {
        let span = op.span;
        let attributes = dictionary(&spelling.attributes);
        let arguments = &self.function[op.regions[0]].args;
        let bind = |printer: &Self, arguments: &[Value], initial: &[Value]| {
            let pairs = arguments
                .iter()
                .zip(initial)
                .map(|(&argument, &value)| format!("{} = {}", printer.names[argument], printer.names[value]));
            pairs.collect::<Vec<_>>().join(", ")
        };
        let gives = if op.results.is_empty() {
            String::new()
        } else {
            format!(" -> ({})", self.types(&op.results))
        };
        match &op.kind {
            OpKind::For(options) => {
                let [lower, upper, step] = [0, 1, 2].map(|at| self.values(&op.operands[at..=at]));
                let carried = if gives.is_empty() {
                    gives
                } else {
                    format!(" iter_args({}){gives}", bind(self, &arguments[1..], &op.operands[3..]))
                };
                let sign = if options.unsigned { "unsigned " } else { "" };
                let ty = self.types(&arguments[..1]);
                self.line(
                    span,
                    format!(
                        "{results}scf.for {sign}{} = {lower} to {upper} step {step}{carried} : {ty} {{",
                        self.names[arguments[0]]
                    ),
                );
                self.block(op.regions[0], false, "scf.yield", span);
                self.line(span, format!("}}{attributes}"));
            }
            OpKind::If => {
                self.line(
                    span,
                    format!("{results}scf.if {}{gives} {{", self.names[op.operands[0]]),
                );
                self.block(op.regions[0], false, "scf.yield", span);
                if !op.results.is_empty() || self.function[op.regions[1]].ops.len() > 1 {
                    self.line(span, "} else {".into());
                    self.block(op.regions[1], false, "scf.yield", span);
                }
                self.line(span, format!("}}{attributes}"));
            }
            OpKind::While => {
                let signature = self.signature(op);
                self.line(
                    span,
                    format!(
                        "{results}scf.while ({}) : {signature} {{",
                        bind(self, arguments, &op.operands)
                    ),
                );
                self.block(op.regions[0], false, "scf.yield", span);
                self.line(span, "} do {".into());
                self.block(op.regions[1], !op.results.is_empty(), "scf.yield", span);
                // Unlike the other regions' yields, this one is never implied.
                if op.operands.is_empty() {
                    self.line(span, "  scf.yield".into());
                }
                self.line(
                    span,
                    if attributes.is_empty() {
                        "}".into()
                    } else {
                        format!("}} attributes{attributes}")
                    },
                );
            }
            OpKind::WarpSpecialize(_) => self.specialisation(op, results, &attributes),
            kind => {
                let yield_name = match kind {
                    OpKind::Reduce { .. } => "tt.reduce.return",
                    OpKind::Scan { .. } => "tt.scan.return",
                    _ => "tt.map_elementwise.return",
                };
                let (hints, own): (Vec<_>, Vec<_>) = spelling
                    .attributes
                    .iter()
                    .cloned()
                    .partition(|(key, _)| key.starts_with("tt."));
                let operands = self.values(&op.operands);
                self.line(
                    span,
                    format!(
                        "{results}\"{}\"({operands}) <{}> ({{",
                        spelling.name,
                        dictionary(&own).trim_start()
                    ),
                );
                op.regions
                    .iter()
                    .for_each(|&block| self.block(block, true, yield_name, span));
                let signature = self.signature(op);
                self.line(span, format!("}}){} : {signature}", dictionary(&hints)));
            }
        }
    }
}

/// With a space before it, unless it is empty.
fn dictionary(attributes: &[(&str, String)]) -> String {
    let entry = |(key, value): &(&str, String)| {
        if value.is_empty() {
            key.to_string()
        } else {
            format!("{key} = {value}")
        }
    };
    if attributes.is_empty() {
        String::new()
    } else {
        format!(" {{{}}}", attributes.iter().map(entry).collect::<Vec<_>>().join(", "))
    }
}
