//! Which statement binds each name, and in which function.

use tilescope_core::Span;

use super::tokens::{self, Statement, Token};
use crate::source::Word;

const MODULE: usize = 0;

/// What an import statement binds a name to.
#[derive(Clone)]
pub(crate) struct Import<'a> {
    /// As it is written, with any leading dots.
    pub module: String,
    /// For `from module import member`.
    pub member: Option<&'a str>,
}

pub(crate) struct Binding<'a> {
    /// `*` for an import of all of a module's names.
    pub name: Word<'a>,
    pub import: Option<Import<'a>>,
    /// For `name = other`, the other name.
    pub alias_of: Option<Word<'a>>,
    /// For a parameter, its function's name.
    pub parameter_of: Option<&'a str>,
    /// The end of its statement. A use before this means an earlier binding.
    holds_from: u32,
    scope: usize,
}

struct Scope {
    span: Span,
    indent: usize,
    parent: usize,
    is_class: bool,
}

pub(crate) struct Scopes<'a> {
    /// The module, and then each function and class in the text's order.
    scopes: Vec<Scope>,
    bindings: Vec<Binding<'a>>,
}

impl<'a> Scopes<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let module = Scope {
            span: Span {
                start: 0,
                end: u32::MAX,
            },
            indent: 0,
            parent: MODULE,
            is_class: false,
        };
        let mut this = Self {
            scopes: vec![module],
            bindings: Vec::new(),
        };
        let mut scope = MODULE;
        for statement in tokens::statements(text) {
            while scope != MODULE && statement.indent <= this.scopes[scope].indent {
                this.scopes[scope].span.end = statement.tokens[0].word.span.start;
                scope = this.scopes[scope].parent;
            }
            scope = this.add(&statement, scope);
        }
        this
    }

    /// Takes note of what `statement` binds, and gives the scope that follows it.
    fn add(&mut self, statement: &Statement<'a>, scope: usize) -> usize {
        let tokens = &statement.tokens[usize::from(statement.tokens[0].is("async"))..];
        let end = tokens.last().map_or(0, |last| last.word.span.end);
        let binding = |name: &Token<'a>| Binding {
            name: name.word,
            import: None,
            alias_of: None,
            parameter_of: None,
            holds_from: end,
            scope,
        };
        match tokens {
            [keyword, name, rest @ ..] if keyword.is("def") || keyword.is("class") => {
                let inner = self.scopes.len();
                self.scopes.push(Scope {
                    span: Span {
                        start: name.word.span.end,
                        end: u32::MAX,
                    },
                    indent: statement.indent,
                    parent: scope,
                    is_class: keyword.is("class"),
                });
                self.bindings.push(binding(name));
                let parameters = parameters(rest).filter(|_| keyword.is("def"));
                self.bindings.extend(parameters.map(|parameter| Binding {
                    parameter_of: Some(name.word.text),
                    scope: inner,
                    ..binding(parameter)
                }));
                return inner;
            }
            [keyword, ..] if keyword.is("import") || keyword.is("from") => {
                self.bindings
                    .extend(imports(tokens).into_iter().map(|(name, import)| Binding {
                        import: Some(import),
                        ..binding(name)
                    }));
            }
            [name, equals, other] if name.is_name() && equals.is("=") && other.is_name() => {
                self.bindings.push(Binding {
                    alias_of: Some(other.word),
                    ..binding(name)
                });
            }
            _ => self.bindings.extend(assigned(tokens).map(binding)),
        }
        scope
    }

    /// The bindings that `word` may mean, the likeliest first: those above it from the nearest, then those below.
    pub(crate) fn bindings_of(&self, word: Word) -> Vec<&Binding<'a>> {
        let at = word.span.start;
        if let Some(itself) = self.bindings.iter().find(|binding| binding.name.span == word.span) {
            return vec![itself];
        }
        let holds_it = |scope: &Scope| scope.span.start <= at && at < scope.span.end;
        let innermost = self.scopes.iter().rposition(holds_it).unwrap_or(MODULE);
        let mut scope = innermost;
        loop {
            let mut found = Vec::from_iter(self.bound_in(scope, word.text));
            // A method does not see its class's names.
            let is_visible = scope == innermost || !self.scopes[scope].is_class;
            if scope == MODULE || (is_visible && !found.is_empty()) {
                // By the time that a function runs, the scopes around it have run to their ends.
                let at = if scope == innermost { at } else { u32::MAX };
                tiny_sort::stable::sort_by_key(&mut found, |binding| {
                    (binding.holds_from > at, binding.holds_from.abs_diff(at))
                });
                return found;
            }
            scope = self.scopes[scope].parent;
        }
    }

    /// What binds `name` at module level, in the text's order.
    pub(crate) fn at_module_level(&self, name: &str) -> impl DoubleEndedIterator<Item = &Binding<'a>> {
        self.bound_in(MODULE, name)
    }

    fn bound_in(&self, scope: usize, name: &str) -> impl DoubleEndedIterator<Item = &Binding<'a>> {
        let bindings = self.bindings.iter();
        bindings.filter(move |binding| binding.scope == scope && binding.name.text == name)
    }
}

/// From what follows a function's name.
fn parameters<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t Token<'a>> {
    let list = tokens.windows(2).take_while(|pair| pair[1].depth > 0);
    let starts_parameter = |before: &Token| before.is("(") || before.is(",") || before.is("*");
    list.filter(move |pair| starts_parameter(&pair[0]) && pair[1].depth == 1 && pair[1].is_name())
        .map(|pair| &pair[1])
}

fn imports<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<(&'t Token<'a>, Import<'a>)> {
    let joined = |tokens: &[Token]| String::from_iter(tokens.iter().map(|token| token.word.text));
    let Some(keyword) = tokens.iter().position(|token| token.is("import")) else {
        return Vec::new();
    };
    let from = (keyword > 0).then(|| joined(&tokens[1..keyword]));
    let items = tokens[keyword + 1..].split(|token| token.is(",") || token.is("(") || token.is(")"));
    let import = |item: &'t [Token<'a>]| {
        let (name, imported) = match item {
            [imported @ .., keyword, name] if keyword.is("as") => (name, imported),
            // `import a.b` binds `a`.
            _ => (item.first()?, &item[..1]),
        };
        let import = Import {
            module: from.clone().unwrap_or_else(|| joined(imported)),
            member: from.as_ref().and(imported.first()).map(|member| member.word.text),
        };
        Some((name, import))
    };
    items.filter_map(import).collect()
}

/// The names that an assignment, a `for`, a `with` or an `except` binds.
fn assigned<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t Token<'a>> {
    let outermost = |text| move |token: &Token| token.depth == 0 && token.is(text);
    let targets = match tokens {
        [keyword, rest @ ..] if keyword.is("for") => rest.split(outermost("in")).next().unwrap_or_default(),
        [name, colon, ..] if colon.is(":") && !["else", "try", "finally"].contains(&name.word.text) => &tokens[..1],
        _ => {
            let targets = &tokens[..tokens.iter().rposition(outermost("=")).unwrap_or(0)];
            // As in `if done: x = 1`.
            targets.rsplit(outermost(":")).next().unwrap_or_default()
        }
    };
    // In `a.b`, `a[b]` and `a(b)`, neither name is bound.
    let is_part = |token: &Token| token.is(".") || token.is("[");
    let is_call = |target: &[Token]| target.windows(2).any(|pair| pair[0].is_name() && pair[1].is("("));
    let plain = targets
        .split(|token| token.depth == 0 && (token.is(",") || token.is("=")))
        .filter(move |target| !target.iter().any(is_part) && !is_call(target));
    let after_as = tokens.windows(2).filter(|pair| pair[0].is("as")).map(|pair| &pair[1]);
    plain.flatten().chain(after_as).filter(|token| token.is_name())
}
