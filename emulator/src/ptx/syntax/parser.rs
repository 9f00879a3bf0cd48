//! A recursive-descent parser that stops at the first error.

use super::lexer::{Token, is_word_byte, tokens};
use super::{Function, Instruction, Module, Operand, Statement, Storage, Variable};
use crate::Fault;
use crate::ptx::types::Type;
use crate::ptx::{malformed, no_clusters, unsupported};

const MAX_NESTING: u32 = 32;

pub(in crate::ptx) fn parse(text: &str) -> Result<Module<'_>, Fault> {
    let mut parser = Parser {
        tokens: tokens(text)?,
        position: 0,
        depth: 0,
    };
    parser.module().map_err(|fault| fault.at_line(parser.line()))
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: u32,
}

fn storage(directive: &str) -> Option<Storage> {
    Some(match directive {
        ".reg" => Storage::Register,
        ".param" => Storage::Parameter,
        ".local" => Storage::Local,
        ".shared" => Storage::Shared,
        ".global" | ".const" => Storage::Global,
        _ => return None,
    })
}

/// The first part of a directive that may be run together with the next, as in `.reg.b32`.
fn first_directive(word: &str) -> &str {
    word.match_indices('.').nth(1).map_or(word, |(end, _)| &word[..end])
}

fn number(text: &str) -> Option<Operand<'static>> {
    let integer = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    Some(match text.split_at_checked(2) {
        Some(("0f" | "0F", digits)) => Operand::Single(u32::from_str_radix(digits, 16).ok()?),
        Some(("0d" | "0D", digits)) => Operand::Double(f64::from_bits(integer(digits, 16)?)),
        Some(("0x" | "0X", digits)) => Operand::Integer(integer(digits, 16)?),
        Some(("0b" | "0B", digits)) => Operand::Integer(integer(digits, 2)?),
        _ if text.contains(['.', 'e', 'E']) => Operand::Double(text.parse().ok()?),
        _ => Operand::Integer(integer(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens[self.position].text
    }

    fn line(&self) -> u32 {
        self.tokens[self.position].line
    }

    fn next(&mut self) -> &'a str {
        let text = self.peek();
        self.position += usize::from(!text.is_empty());
        text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Fault {
        match self.peek() {
            "" => malformed(format!("expected {what}, but the text ends")),
            found => malformed(format!("expected {what}, found `{found}`")),
        }
    }

    fn expect(&mut self, text: &str) -> Result<(), Fault> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    fn name(&mut self) -> Result<&'a str, Fault> {
        match self.peek().bytes().next() {
            Some(byte) if is_word_byte(byte) && byte != b'.' && !byte.is_ascii_digit() => Ok(self.next()),
            _ => Err(self.expected("a name")),
        }
    }

    fn integer(&mut self) -> Result<u64, Fault> {
        let negative = self.eat("-");
        let Some(Operand::Integer(value)) = number(self.peek()) else {
            return Err(self.expected("an integer"));
        };
        self.next();
        Ok(if negative { value.wrapping_neg() } else { value })
    }

    fn skip_line(&mut self) {
        let line = self.line();
        while self.line() == line && !self.next().is_empty() {}
    }

    fn skip_past(&mut self, end: &str) -> Result<(), Fault> {
        while !self.peek().is_empty() && self.peek() != end {
            self.next();
        }
        self.expect(end)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == MAX_NESTING {
            return Err(unsupported(format_args!("nesting more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items with commas between them, and then `close`.
    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn module(&mut self) -> Result<Module<'a>, Fault> {
        let mut module = Module::default();
        loop {
            match first_directive(self.peek()) {
                "" => return Ok(module),
                ".version" | ".file" => self.skip_line(),
                ".address_size" => {
                    self.next();
                    self.expect("64")?;
                }
                ".target" => {
                    self.next();
                    let digits = self
                        .peek()
                        .strip_prefix("sm_")
                        .map(|name| name.trim_end_matches(['a', 'f']));
                    module.capability = digits
                        .and_then(|digits| digits.parse().ok())
                        .ok_or_else(|| self.expected("`sm_` and a number"))?;
                    module.specific = self.next().ends_with('a');
                    while self.eat(",") {
                        self.name()?;
                    }
                }
                ".section" => self.skip_past("}")?,
                ".pragma" => self.skip_past(";")?,
                ".visible" | ".extern" | ".weak" | ".common" => self.position += 1,
                ".entry" | ".func" => module.functions.extend(self.function()?),
                _ => module.variables.extend(self.declaration()?),
            }
        }
    }

    /// A function with its body, or nothing if it is only declared.
    fn function(&mut self) -> Result<Option<Function<'a>>, Fault> {
        let line = self.line();
        let is_entry = self.next() == ".entry";
        let results = self.parameters()?;
        let name = self.name()?;
        let parameters = self.parameters()?;
        let mut required_threads = None;
        let mut max_threads = None;
        let mut max_registers = None;
        while self.peek().starts_with('.') {
            let directive = self.next();
            let mut product = 1u64;
            while self.peek().starts_with(|c: char| c.is_ascii_digit()) {
                product = product.saturating_mul(self.integer()?);
                self.eat(",");
            }
            match directive {
                ".reqntid" => required_threads = Some(product),
                ".maxntid" => max_threads = Some(product),
                ".pragma" => self.skip_past(";")?,
                ".maxnreg" => max_registers = Some(product),
                ".reqnctapercluster" if product > 1 => return Err(no_clusters(directive).at_line(line)),
                ".minnctapersm" | ".noreturn" | ".explicitcluster" | ".reqnctapercluster" | ".maxclusterrank" => {}
                _ => return Err(unsupported(format_args!("`{directive}`"))),
            }
        }
        if self.eat(";") {
            return Ok(None);
        }
        let body = self.block()?;
        Ok(Some(Function {
            name,
            line,
            is_entry,
            results,
            parameters,
            required_threads,
            max_threads,
            max_registers,
            body,
        }))
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>, Fault> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        self.list(")", |parser| {
            let attributes = parser.attributes()?;
            parser.declarator(attributes)
        })
    }

    fn declaration(&mut self) -> Result<Vec<Variable<'a>>, Fault> {
        let attributes = self.attributes()?;
        self.list(";", |parser| parser.declarator(attributes.clone()))
    }

    /// The part of a declaration before its names, as a variable that has no name yet.
    fn attributes(&mut self) -> Result<Variable<'a>, Fault> {
        let line = self.line();
        let storage = storage(first_directive(self.peek())).ok_or_else(|| self.expected("a declaration"))?;
        let mut ty = None;
        let mut align = 1;
        while self.peek().starts_with('.') {
            for attribute in self.next().split('.').skip(1) {
                match attribute {
                    // After the type, it speaks of what a pointer points to.
                    "align" if ty.is_some() => drop(self.integer()?),
                    "align" => align = self.integer()?,
                    "reg" | "param" | "local" | "shared" | "global" | "const" | "ptr" => {}
                    _ => ty = Some(Type::parse(attribute).ok_or_else(|| unsupported(format_args!("`.{attribute}`")))?),
                }
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        if !align.is_power_of_two() {
            return Err(malformed(format!("the alignment {align} is not a power of two")));
        }
        let align = align.max(ty.bytes() as u64);
        Ok(Variable {
            name: "",
            line,
            storage,
            ty,
            align,
            length: Some(1),
            numbered: None,
            initial: Vec::new(),
        })
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>, Fault> {
        variable.name = self.name()?;
        if self.eat("<") {
            variable.numbered = Some(self.integer()?);
            self.expect(">")?;
        } else if self.eat("[") {
            variable.length = if self.peek() == "]" {
                None
            } else {
                Some(self.integer()?)
            };
            self.expect("]")?;
        }
        if self.eat("=") {
            variable.initial = match self.operand()? {
                Operand::List(values) => values,
                value => vec![value],
            };
        }
        Ok(variable)
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>, Fault> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            match self.peek() {
                "" => return Err(self.expected("`}`")),
                "{" => statements.push(Statement::Block(self.nested(Self::block)?)),
                ";" => self.position += 1,
                ".loc" => self.skip_line(),
                ".pragma" => self.skip_past(";")?,
                word if word.starts_with('.') => {
                    statements.extend(self.declaration()?.into_iter().map(Statement::Variable))
                }
                _ if self.tokens[self.position + 1].text == ":" => {
                    let name = self.name()?;
                    self.next();
                    statements.push(if self.eat(".branchtargets") {
                        Statement::BranchTargets(name, self.list(";", Self::operand)?)
                    } else {
                        Statement::Label(name)
                    });
                }
                _ => {
                    let line = self.line();
                    let guard = if self.eat("@") { Some(self.operand()?) } else { None };
                    let opcode = self.name()?;
                    let operands = self.list(";", Self::operand)?;
                    statements.push(Statement::Instruction(Instruction {
                        line,
                        guard,
                        opcode,
                        operands,
                    }));
                }
            }
        }
        Ok(statements)
    }

    fn operand(&mut self) -> Result<Operand<'a>, Fault> {
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        if self.eat("{") {
            self.nested(|parser| parser.list("}", Self::operand)).map(Operand::List)
        } else if self.eat("(") {
            self.nested(|parser| parser.list(")", Self::operand)).map(Operand::List)
        } else if self.eat("[") {
            let mut address = if starts_with_digit(self.peek()) {
                Operand::Address(None, self.integer()?)
            } else {
                Operand::Address(Some(self.name()?), self.offset()?)
            };
            if self.eat(",") {
                self.expect("{")?;
                let coordinates = self.nested(|parser| parser.list("}", Self::operand))?;
                address = Operand::Coordinates(Box::new(address), coordinates);
            }
            self.expect("]").map(|()| address)
        } else if self.eat("!") {
            self.name().map(Operand::Not)
        } else if self.peek() == "-" || starts_with_digit(self.peek()) {
            let negative = self.eat("-");
            let value = number(self.peek()).ok_or_else(|| self.expected("a number"))?;
            self.next();
            Ok(match value {
                Operand::Integer(value) if negative => Operand::Integer(value.wrapping_neg()),
                Operand::Single(bits) if negative => Operand::Single(bits ^ 1 << 31),
                Operand::Double(value) if negative => Operand::Double(-value),
                value => value,
            })
        } else {
            let name = self.name()?;
            Ok(match self.peek() {
                "+" => Operand::Address(Some(name), self.offset()?),
                _ if self.eat("|") => Operand::Pair(name, self.name()?),
                _ => Operand::Name(name),
            })
        }
    }

    fn offset(&mut self) -> Result<u64, Fault> {
        let mut offset = 0u64;
        while self.eat("+") || self.peek() == "-" {
            offset = offset.wrapping_add(self.integer()?);
        }
        Ok(offset)
    }
}
