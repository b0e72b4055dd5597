//! XPath 1.0 expressions, and their parser.

use super::functions::Function;

const MAX_NESTING: usize = 50;
/// A chain of operators nests to the left, so this bounds the depth of the tree.
const MAX_BYTES: usize = 4096;

#[derive(Debug)]
pub enum Expr {
    Path(Start, Vec<Step>),
    Text(String),
    Number(f64),
    Call(Function, Vec<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
}

#[derive(Debug)]
pub enum Start {
    Root,
    Context,
    /// The nodes of an expression in brackets, and predicates over all of them.
    Nodes(Box<Expr>, Vec<Expr>),
}

#[derive(Debug)]
pub struct Step {
    pub axis: Axis,
    pub test: Test,
    pub predicates: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Axis {
    Child,
    Attribute,
    Parent,
    Itself,
    Descendant,
    DescendantOrSelf,
    Ancestor,
    AncestorOrSelf,
    FollowingSibling,
    PrecedingSibling,
}

const AXES: [(&str, Axis); 10] = [
    ("child", Axis::Child),
    ("attribute", Axis::Attribute),
    ("parent", Axis::Parent),
    ("self", Axis::Itself),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("following-sibling", Axis::FollowingSibling),
    ("preceding-sibling", Axis::PrecedingSibling),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// With its prefix, as the document writes it.
    Name(String),
    /// `*`, or `prefix:*`.
    Prefixed(String),
    Text,
    Comment,
    Node,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Union,
}

/// From the loosest to the tightest.
const LEVELS: [&[(&str, Operator)]; 7] = {
    use Operator::*;
    [
        &[("or", Or)],
        &[("and", And)],
        &[("=", Equal), ("!=", NotEqual)],
        &[("<=", LessOrEqual), ("<", Less), (">=", GreaterOrEqual), (">", Greater)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("div", Divide), ("mod", Modulo)],
        &[("|", Union)],
    ]
};

/// The error says what is wrong.
pub fn parse(text: &str) -> Result<Expr, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is longer than {MAX_BYTES} bytes"));
    }
    let mut parser = Parser { rest: text, nesting: 0 };
    let expr = parser.expr()?;
    if parser.rest.trim().is_empty() { Ok(expr) } else { Err(parser.unexpected()) }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> String {
        format!("it is malformed at {:?}", self.rest)
    }

    /// The name without a colon that comes next, which may be empty, and what follows it.
    fn peek_name(&self) -> (&'a str, &'a str) {
        let rest = self.rest.trim_start();
        let is_start = |character: char| character.is_alphabetic() || character == '_';
        let is_part =
            |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character) || !character.is_ascii();
        rest.split_at(if rest.starts_with(is_start) {
            rest.find(|next| !is_part(next)).unwrap_or(rest.len())
        } else {
            0
        })
    }

    fn expr(&mut self) -> Result<Expr, String> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        let expr = self.level(0);
        self.nesting -= 1;
        expr
    }

    fn level(&mut self, level: usize) -> Result<Expr, String> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.level(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            left = Expr::Binary(*operator, Box::new([left, self.level(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr, String> {
        if self.eat("-") {
            return Ok(Expr::Binary(Operator::Subtract, Box::new([Expr::Number(0.0), self.operand()?])));
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            let text;
            (text, self.rest) = self.rest.split_once(quote).ok_or("a quote is not closed")?;
            return Ok(Expr::Text(text.to_owned()));
        }
        let digits = self.rest.find(|next: char| !next.is_ascii_digit() && next != '.').unwrap_or(self.rest.len());
        if let Ok(number) = self.rest[..digits].parse() {
            self.rest = &self.rest[digits..];
            return Ok(Expr::Number(number));
        }
        let (name, after) = self.peek_name();
        match after.trim_start().strip_prefix('(').filter(|_| !["text", "node", "comment"].contains(&name)) {
            Some(inside) if name.is_empty() => {
                self.rest = inside;
                let inner = self.expr()?;
                self.expect(")")?;
                let (predicates, steps) = (self.predicates()?, self.further_steps(Vec::new())?);
                let is_plain = predicates.is_empty() && steps.is_empty();
                Ok(if is_plain { inner } else { Expr::Path(Start::Nodes(Box::new(inner), predicates), steps) })
            }
            Some(inside) => {
                self.rest = inside;
                self.call(name)
            }
            None if self.rest.trim() == "/" => self.expect("/").map(|()| Expr::Path(Start::Root, Vec::new())),
            None if self.rest.starts_with('/') => Ok(Expr::Path(Start::Root, self.further_steps(Vec::new())?)),
            None => {
                let first = self.step()?;
                Ok(Expr::Path(Start::Context, self.further_steps(vec![first])?))
            }
        }
    }

    fn call(&mut self, name: &str) -> Result<Expr, String> {
        let mut args = Vec::new();
        while !self.eat(")") {
            if !args.is_empty() {
                self.expect(",")?;
            }
            args.push(self.expr()?);
        }
        let function = Function::named(name, args.len())?;
        if args.is_empty() && function.defaults_to_context() {
            args.push(Expr::Path(Start::Context, Vec::new()));
        }
        Ok(Expr::Call(function, args))
    }

    fn further_steps(&mut self, mut steps: Vec<Step>) -> Result<Vec<Step>, String> {
        loop {
            if self.eat("//") {
                steps.push(Step::any(Axis::DescendantOrSelf));
            } else if !self.eat("/") {
                return Ok(steps);
            }
            steps.push(self.step()?);
        }
    }

    fn step(&mut self) -> Result<Step, String> {
        if let Some((_, axis)) =
            [("..", Axis::Parent), (".", Axis::Itself)].into_iter().find(|(token, _)| self.eat(token))
        {
            return Ok(Step::any(axis));
        }
        let (name, after) = self.peek_name();
        let axis = match after.strip_prefix("::") {
            Some(rest) => {
                self.rest = rest;
                AXES.iter().find(|(own, _)| *own == name).ok_or_else(|| format!("axis {name} is not supported"))?.1
            }
            None if self.eat("@") => Axis::Attribute,
            None => Axis::Child,
        };
        Ok(Step { axis, test: self.test()?, predicates: self.predicates()? })
    }

    fn test(&mut self) -> Result<Test, String> {
        let mut prefix = String::new();
        if let (name, after) = self.peek_name()
            && let Some(rest) = after.strip_prefix(':').filter(|_| !name.is_empty())
        {
            (prefix, self.rest) = (format!("{name}:"), rest);
        }
        if self.eat("*") {
            return Ok(Test::Prefixed(prefix));
        }
        let name;
        (name, self.rest) = self.peek_name();
        let kinds = [("text", Test::Text), ("comment", Test::Comment), ("node", Test::Node)];
        match kinds.into_iter().find(|(own, _)| *own == name && self.eat("(")) {
            Some((_, test)) => self.expect(")").map(|()| test),
            None if name.is_empty() => Err(self.unexpected()),
            None => Ok(Test::Name(prefix + name)),
        }
    }

    fn predicates(&mut self) -> Result<Vec<Expr>, String> {
        let mut predicates = Vec::new();
        while self.eat("[") {
            predicates.push(self.expr()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }
}

impl Step {
    fn any(axis: Axis) -> Self {
        Self { axis, test: Test::Node, predicates: Vec::new() }
    }
}
