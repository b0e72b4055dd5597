//! The conditions inside `[?(...)]`.

use std::cmp::Ordering;

use regex::{Regex, RegexBuilder};
use scrim_types::json::Kind;
use scrim_types::{Numeric, Value};

use super::document::Node;
use super::path::{Cursor, JsonPath};

/// Each with the orders that it accepts. The longer ones come first, to be tried first.
const COMPARISONS: [(&str, &[Ordering]); 5] = [
    ("==", &[Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

#[derive(Debug)]
pub enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(JsonPath),
    /// With any of the operands on the right.
    Compare(Operand, &'static [Ordering], Vec<Operand>),
    Matches(Operand, Regex),
}

#[derive(Debug)]
pub enum Operand {
    Path(JsonPath),
    Constant(Value),
}

impl Filter {
    /// Its depth is bounded by the length of a path.
    pub fn read(cursor: &mut Cursor) -> Option<Self> {
        let mut alternatives = vec![vec![Self::term(cursor)?]];
        loop {
            if cursor.eat("||") {
                alternatives.push(Vec::new());
            } else if !cursor.eat("&&") {
                return Some(Self::Any(alternatives.into_iter().map(Self::All).collect()));
            }
            let term = Self::term(cursor)?;
            alternatives.last_mut()?.push(term);
        }
    }

    fn term(cursor: &mut Cursor) -> Option<Self> {
        if cursor.eat("!") {
            return Some(Self::Not(Box::new(Self::term(cursor)?)));
        }
        if cursor.eat("(") {
            return Self::read(cursor).filter(|_| cursor.eat(")"));
        }
        let (left, equal) = (Operand::read(cursor)?, COMPARISONS[0].1);
        let listed = |cursor: &mut Cursor| {
            let first = cursor.eat("[").then(|| Operand::read(cursor))??;
            cursor.list(first, Operand::read).filter(|_| cursor.eat("]"))
        };
        Some(match COMPARISONS.iter().find(|(symbol, _)| cursor.eat(symbol)) {
            Some((_, orders)) => Self::Compare(left, orders, vec![Operand::read(cursor)?]),
            None if cursor.eat("!=") => Self::Not(Box::new(Self::Compare(left, equal, vec![Operand::read(cursor)?]))),
            None if cursor.eat("in") => Self::Compare(left, equal, listed(cursor)?),
            None if cursor.eat("nin") => Self::Not(Box::new(Self::Compare(left, equal, listed(cursor)?))),
            None if cursor.eat("=~") && cursor.eat("/") => {
                let pattern = format!("^(?:{})$", cursor.take_while(|character| character != '/'));
                let any_case = cursor.eat("/").then(|| cursor.eat("i"))?;
                Self::Matches(left, RegexBuilder::new(&pattern).case_insensitive(any_case).build().ok()?)
            }
            None => match left {
                Operand::Path(path) => Self::Exists(path),
                Operand::Constant(_) => return None,
            },
        })
    }

    pub fn holds<'a>(&self, root: &Node<'a>, node: &Node<'a>) -> bool {
        match self {
            Self::Any(terms) => terms.iter().any(|term| term.holds(root, node)),
            Self::All(terms) => terms.iter().all(|term| term.holds(root, node)),
            Self::Not(term) => !term.holds(root, node),
            Self::Exists(path) => !path.find(root, node, false).is_empty(),
            Self::Matches(text, pattern) => {
                matches!(text.value(root, node), Some(Value::Text(text)) if pattern.is_match(&text))
            }
            Self::Compare(left, orders, others) => {
                let left = left.value(root, node);
                others
                    .iter()
                    .filter_map(|other| order(left.as_ref()?, &other.value(root, node)?))
                    .any(|order| orders.contains(&order))
            }
        }
    }
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Numeric(left), Value::Numeric(right)) => Some(left.compare(right)),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => (left == right).then_some(Ordering::Equal),
    }
}

fn scalar(word: &str) -> Option<Value> {
    match word {
        "null" => Some(Value::Null),
        "true" | "false" => Some(Value::Bool(word == "true")),
        _ => word.parse::<Numeric>().ok().map(Value::Numeric),
    }
}

impl Operand {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        cursor.eat("");
        if cursor.0.starts_with(['@', '$']) {
            return JsonPath::read(cursor, true).map(Self::Path);
        }
        let text = cursor.string().map(Value::Text);
        text.or_else(|| scalar(cursor.take_while(|character| character.is_alphanumeric() || "+-.".contains(character))))
            .map(Self::Constant)
    }

    /// `None` for what is missing or is no single value.
    fn value<'a>(&self, root: &Node<'a>, node: &Node<'a>) -> Option<Value> {
        let raw = match self {
            Self::Constant(value) => return Some(value.clone()),
            Self::Path(path) => path.find(root, node, false).into_iter().flatten().next()?.raw(),
        };
        if raw.kind() == Kind::String { raw.to_text().ok()?.map(Value::Text) } else { scalar(raw.as_str()) }
    }
}
