//! XPath 1.0's functions, but for `id`, `lang` and `namespace-uri`.

use super::evaluate::{Focus, Item};
use super::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Position,
    Last,
    Count,
    Name,
    LocalName,
    String,
    Concat,
    StartsWith,
    EndsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

/// With the fewest and the most arguments.
const NAMES: [(&str, Function, usize, usize); 25] = [
    ("position", Function::Position, 0, 0),
    ("last", Function::Last, 0, 0),
    ("count", Function::Count, 1, 1),
    ("name", Function::Name, 0, 1),
    ("local-name", Function::LocalName, 0, 1),
    ("string", Function::String, 0, 1),
    ("concat", Function::Concat, 2, usize::MAX),
    ("starts-with", Function::StartsWith, 2, 2),
    ("ends-with", Function::EndsWith, 2, 2),
    ("contains", Function::Contains, 2, 2),
    ("substring-before", Function::SubstringBefore, 2, 2),
    ("substring-after", Function::SubstringAfter, 2, 2),
    ("substring", Function::Substring, 2, 3),
    ("string-length", Function::StringLength, 0, 1),
    ("normalize-space", Function::NormalizeSpace, 0, 1),
    ("translate", Function::Translate, 3, 3),
    ("boolean", Function::Boolean, 1, 1),
    ("not", Function::Not, 1, 1),
    ("true", Function::True, 0, 0),
    ("false", Function::False, 0, 0),
    ("number", Function::Number, 0, 1),
    ("sum", Function::Sum, 1, 1),
    ("floor", Function::Floor, 1, 1),
    ("ceiling", Function::Ceiling, 1, 1),
    ("round", Function::Round, 1, 1),
];

impl Function {
    pub fn named(name: &str, args: usize) -> Result<Self, String> {
        match NAMES.iter().find(|(own, ..)| *own == name) {
            Some(&(_, function, fewest, most)) if (fewest..=most).contains(&args) => Ok(function),
            Some(_) => Err(format!("function {name} does not take {args} arguments")),
            None => Err(format!("function {name} is not supported")),
        }
    }

    pub fn defaults_to_context(self) -> bool {
        NAMES.iter().any(|&(_, function, fewest, most)| function == self && (fewest, most) == (0, 1))
    }

    /// Whether it looks at what the nodes of its arguments hold.
    pub fn reads_content(self) -> bool {
        !matches!(self, Self::Count | Self::Name | Self::LocalName | Self::Boolean | Self::Not)
    }

    pub fn gives_number(self) -> bool {
        use Function::*;
        matches!(self, Position | Last | Count | StringLength | Number | Sum | Floor | Ceiling | Round)
    }

    pub fn apply(self, args: &[Item], tree: &Tree, focus: Focus) -> Item {
        let (text, number) = (|at: usize| args[at].text(tree), |at: usize| args[at].number(tree));
        let name = || args[0].nodes().first().map_or("", |&node| tree.name(node));
        let round = |number: f64| (number + 0.5).floor();
        match self {
            Self::Position => Item::Number(focus.position as f64),
            Self::Last => Item::Number(focus.size as f64),
            Self::Count => Item::Number(args[0].nodes().len() as f64),
            Self::Name => Item::Text(name().into()),
            Self::LocalName => Item::Text(name().rsplit(':').next().unwrap_or_default().into()),
            Self::String => Item::Text(text(0)),
            Self::Concat => Item::Text((0..args.len()).map(text).collect()),
            Self::StartsWith => Item::Bool(text(0).starts_with(&text(1))),
            Self::EndsWith => Item::Bool(text(0).ends_with(&text(1))),
            Self::Contains => Item::Bool(text(0).contains(&text(1))),
            Self::SubstringBefore => Item::Text(text(0).split_once(&text(1)).unwrap_or_default().0.into()),
            Self::SubstringAfter => Item::Text(text(0).split_once(&text(1)).unwrap_or_default().1.into()),
            Self::Substring => {
                let start = round(number(1));
                let kept = start..if args.len() == 3 { start + round(number(2)) } else { f64::INFINITY };
                let is_kept = |(place, _): &(u32, char)| kept.contains(&f64::from(*place));
                Item::Text((1..).zip(text(0).chars()).filter(is_kept).map(|(_, character)| character).collect())
            }
            Self::StringLength => Item::Number(text(0).chars().count() as f64),
            Self::NormalizeSpace => Item::Text(text(0).split_ascii_whitespace().collect::<Vec<_>>().join(" ")),
            Self::Translate => {
                let (from, to) = (text(1), text(2));
                let replace = |old| from.chars().position(|own| own == old).map_or(Some(old), |at| to.chars().nth(at));
                Item::Text(text(0).chars().filter_map(replace).collect())
            }
            Self::Boolean => Item::Bool(args[0].is_true()),
            Self::Not => Item::Bool(!args[0].is_true()),
            Self::True | Self::False => Item::Bool(self == Self::True),
            Self::Number => Item::Number(number(0)),
            Self::Sum => {
                Item::Number(args[0].nodes().iter().map(|&node| Item::Text(tree.text(node)).number(tree)).sum())
            }
            Self::Floor => Item::Number(number(0).floor()),
            Self::Ceiling => Item::Number(number(0).ceil()),
            Self::Round => Item::Number(round(number(0))),
        }
    }
}
