//! The syntax of advanced regular expressions.

use scrim_types::{Collation, Error, Letters, Result, is_space};

use super::node::{Anchor, Kind, Node, Preference, UNBOUNDED};
use super::set::Set;
use super::{Options, invalid};

const MAX_DEPTH: usize = 100;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_BOUND: usize = 255;

/// The tree, and how many groups it has.
pub(super) fn parse(pattern: &str, options: Options, collation: &Collation) -> Result<(Node, usize)> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(invalid("regular expression is too complex"));
    }
    let mut parser = Parser {
        rest: pattern,
        options,
        // A plain pattern means the same under any collation, also under one that the gateway lacks.
        letters: if is_plain(pattern) && !options.ignore_case { Collation::c() } else { collation }.letters()?,
        closed: Vec::new(),
        in_other_branches: Vec::new(),
        depth: 0,
        in_lookaround: false,
    };
    parser.prefixes()?;
    if parser.options.literal {
        return Ok((Node::sequence(parser.rest.chars().map(|it| parser.literal(it.into())).collect()), 0));
    }
    let root = parser.choice()?;
    if parser.rest.is_empty() { Ok((root, parser.closed.len())) } else { Err(unbalanced("parentheses ()")) }
}

/// Whether it has no class, no option and no escape that is a letter.
fn is_plain(pattern: &str) -> bool {
    let has_letter_escape = pattern.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
    !(has_letter_escape || pattern.contains("[:") || pattern.contains("(?"))
}

fn unbalanced(what: &str) -> Error {
    invalid(&format!("{what} not balanced"))
}

fn bad_escape() -> Error {
    invalid("invalid escape \\ sequence")
}

fn bad_range() -> Error {
    invalid("invalid character range")
}

enum Escape {
    Character(u32),
    Class(Set),
    Anchor(Anchor),
    Backreference(usize),
}

struct Parser<'a> {
    rest: &'a str,
    options: Options,
    letters: &'a Letters,
    /// For each group so far, whether its parenthesis has closed.
    closed: Vec<bool>,
    /// The groups of the alternatives to the branch being read, at each level.
    in_other_branches: Vec<std::ops::Range<usize>>,
    depth: usize,
    in_lookaround: bool,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|character| self.rest = &self.rest[character.len_utf8()..])
    }

    fn prefixes(&mut self) -> Result<()> {
        self.options.literal = self.options.literal || self.eat("***=");
        if self.options.literal {
            return Ok(());
        }
        self.eat("***:");
        if self.rest.strip_prefix("(?").is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_alphabetic())) {
            self.eat("(?");
            while !self.eat(")") {
                if !self.next().map_or(Ok(false), |letter| self.options.set(letter))? {
                    return Err(invalid("invalid embedded option"));
                }
            }
        }
        Ok(())
    }

    fn skip_ignored(&mut self) {
        loop {
            let end = match self.rest.chars().next() {
                Some('(') if self.rest.starts_with("(?#") => ')',
                Some('#') if self.options.expanded => '\n',
                Some(space) if self.options.expanded && is_space(space) => space,
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn choice(&mut self) -> Result<Node> {
        let (first_group, enclosing) = (self.closed.len() + 1, self.in_other_branches.len());
        let mut branches = vec![self.branch()?];
        while self.eat("|") {
            self.in_other_branches.truncate(enclosing);
            self.in_other_branches.push(first_group..self.closed.len() + 1);
            branches.push(self.branch()?);
        }
        self.in_other_branches.truncate(enclosing);
        Ok(if branches.len() == 1 {
            branches.remove(0)
        } else {
            Node::new(Kind::Choice(branches), Some(Preference::Longest))
        })
    }

    fn branch(&mut self) -> Result<Node> {
        let mut atoms = Vec::new();
        loop {
            self.skip_ignored();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(Node::sequence(atoms));
            }
            if self.quantifier()?.is_some() {
                return Err(invalid("quantifier operand invalid"));
            }
            let is_group = self.rest.starts_with("(?:") || (self.rest.starts_with('(') && !self.rest.starts_with("(?"));
            let atom = self.atom()?;
            let is_constraint = !is_group && matches!(atom.kind, Kind::Anchor(_) | Kind::Lookaround { .. });
            atoms.push(match if is_constraint { None } else { self.quantifier()? } {
                Some((min, max, preference)) => {
                    Node::new(Kind::Repeat { body: Box::new(atom), min, max }, preference.filter(|_| max > 0))
                }
                None => atom,
            });
        }
    }

    /// A fixed count such as `{2}` states no preference.
    fn quantifier(&mut self) -> Result<Option<(usize, usize, Option<Preference>)>> {
        self.skip_ignored();
        let start = self.rest;
        let (min, max) = match self.next() {
            Some('*') => (0, Some(UNBOUNDED)),
            Some('+') => (1, Some(UNBOUNDED)),
            Some('?') => (0, Some(1)),
            Some('{') if let Some(min) = self.bound() => {
                let max = self.eat(",").then(|| self.bound().unwrap_or(UNBOUNDED));
                if self.rest.is_empty() {
                    return Err(unbalanced("braces {}"));
                }
                if !self.eat("}")
                    || min > MAX_BOUND
                    || max.is_some_and(|max| max != UNBOUNDED && !(min..=MAX_BOUND).contains(&max))
                {
                    return Err(invalid("invalid repetition count(s)"));
                }
                (min, max)
            }
            _ => {
                self.rest = start;
                return Ok(None);
            }
        };
        let preference = if self.eat("?") { Preference::Shortest } else { Preference::Longest };
        Ok(Some((min, max.unwrap_or(min), max.and(Some(preference)))))
    }

    fn bound(&mut self) -> Option<usize> {
        self.skip_ignored();
        let bound = self.digits(10, 1, usize::MAX).ok();
        self.skip_ignored();
        bound.map(|bound| bound as usize)
    }

    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Result<u32> {
        let count = self.rest.chars().take(most).take_while(|it| it.is_digit(radix)).count();
        if count < least {
            return Err(bad_escape());
        }
        let digits;
        (digits, self.rest) = self.rest.split_at(count);
        Ok(u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    fn set(&self, set: Set, negated: bool) -> Node {
        let set = if self.options.ignore_case { set.with_both_cases(self.letters) } else { set };
        let newline = if self.options.newline_stops { &[(10, 10)][..] } else { &[] };
        Node::new(
            Kind::Character(if negated { Set::new([set.ranges(), newline].concat()).complement() } else { set }),
            None,
        )
    }

    fn literal(&self, code: u32) -> Node {
        self.set(Set::new(vec![(code, code)]), false)
    }

    fn atom(&mut self) -> Result<Node> {
        let (anchor, by_line) = (|anchor| Node::new(Kind::Anchor(anchor), None), self.options.newline_anchors);
        Ok(match self.next().ok_or_else(bad_escape)? {
            '(' => self.parenthesized()?,
            '^' => anchor(if by_line { Anchor::LineStart } else { Anchor::TextStart }),
            '$' => anchor(if by_line { Anchor::LineEnd } else { Anchor::TextEnd }),
            '.' => self.set(Set::default(), true),
            '[' if self.eat("[:<:]]") => anchor(Anchor::WordStart),
            '[' if self.eat("[:>:]]") => anchor(Anchor::WordEnd),
            '[' => self.bracket()?,
            '\\' => match self.escape()? {
                Escape::Character(code) => self.literal(code),
                Escape::Class(set) => self.set(set, false),
                Escape::Anchor(it) => anchor(it),
                // It can never match, and PostgreSQL then misses some matches of the other branch too.
                Escape::Backreference(group) if self.in_other_branches.iter().any(|groups| groups.contains(&group)) => {
                    return Err(Error::unsupported("a back reference to a group in another alternative"));
                }
                Escape::Backreference(group) if !self.in_lookaround && self.closed.get(group - 1) == Some(&true) => {
                    Node::new(Kind::Backreference { group, ignore_case: self.options.ignore_case }, None)
                }
                Escape::Backreference(_) => return Err(invalid("invalid backreference number")),
            },
            other => self.literal(other.into()),
        })
    }

    fn parenthesized(&mut self) -> Result<Node> {
        if self.depth == MAX_DEPTH {
            return Err(Error::too_deep());
        }
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening));
        let number = (look.is_none() && !self.eat("?:") && !self.in_lookaround).then(|| {
            self.closed.push(false);
            self.closed.len()
        });
        let outer = self.in_lookaround;
        (self.depth, self.in_lookaround) = (self.depth + 1, outer || look.is_some());
        let body = Box::new(self.choice()?);
        (self.depth, self.in_lookaround) = (self.depth - 1, outer);
        if !self.eat(")") {
            return Err(unbalanced("parentheses ()"));
        }
        Ok(match (look, number) {
            (Some(look), _) => {
                Node::new(Kind::Lookaround { body, ahead: !look.contains('<'), negated: look.contains('!') }, None)
            }
            (_, Some(number)) => {
                self.closed[number - 1] = true;
                Node::new(Kind::Group(number, body), None)
            }
            _ => *body,
        })
    }

    fn escape(&mut self) -> Result<Escape> {
        let letters = self.letters;
        let class = |name| Set::named(name, letters).unwrap_or_default();
        let start = self.rest;
        let code = match self.next().ok_or_else(bad_escape)? {
            'd' => return Ok(Escape::Class(class("digit"))),
            's' => return Ok(Escape::Class(class("space"))),
            'w' => return Ok(Escape::Class(class("word"))),
            'D' => return Ok(Escape::Class(class("digit").complement())),
            'S' => return Ok(Escape::Class(class("space").complement())),
            'W' => return Ok(Escape::Class(class("word").complement())),
            'A' => return Ok(Escape::Anchor(Anchor::TextStart)),
            'Z' => return Ok(Escape::Anchor(Anchor::TextEnd)),
            'm' => return Ok(Escape::Anchor(Anchor::WordStart)),
            'M' => return Ok(Escape::Anchor(Anchor::WordEnd)),
            'y' => return Ok(Escape::Anchor(Anchor::WordEdge)),
            'Y' => return Ok(Escape::Anchor(Anchor::NotWordEdge)),
            'a' => 7,
            'b' => 8,
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            'e' => 27,
            'B' => '\\'.into(),
            'c' => u32::from(self.next().ok_or_else(bad_escape)?) & 0x1F,
            'u' => self.digits(16, 4, 4)?,
            'U' => self.digits(16, 8, 8)?,
            'x' => self.digits(16, 1, 255)?,
            first @ '0'..='9' => {
                // Several digits name a group if there is one, and are otherwise octal.
                self.rest = start;
                let number = self.digits(10, 1, 255)? as usize;
                if first != '0' && (number < 10 || number <= self.closed.len()) {
                    return Ok(Escape::Backreference(number));
                }
                self.rest = start;
                self.digits(8, 1, if first > '3' { 2 } else { 3 })?
            }
            other if other.is_ascii_alphabetic() => return Err(bad_escape()),
            other => other.into(),
        };
        if code < i32::MAX as u32 { Ok(Escape::Character(code)) } else { Err(bad_escape()) }
    }

    fn bracket(&mut self) -> Result<Node> {
        let (negated, mut ranges, mut first) = (self.eat("^"), Vec::new(), true);
        while first || !self.eat("]") {
            let is_range = |parser: &Self| parser.rest.starts_with('-') && !parser.rest.starts_with("-]");
            if !first && is_range(self) {
                return Err(bad_range());
            }
            match self.bracket_item()? {
                Escape::Character(low) if is_range(self) && self.eat("-") => match self.bracket_item()? {
                    Escape::Character(high) if low <= high => ranges.push((low, high)),
                    _ => return Err(bad_range()),
                },
                Escape::Character(code) => ranges.push((code, code)),
                Escape::Class(set) => ranges.extend_from_slice(set.ranges()),
                Escape::Anchor(_) | Escape::Backreference(_) => return Err(bad_escape()),
            }
            first = false;
        }
        Ok(self.set(Set::new(ranges), negated))
    }

    fn bracket_item(&mut self) -> Result<Escape> {
        let unclosed = || unbalanced("brackets []");
        let Some((_, closing)) =
            [("[:", ":]"), ("[.", ".]"), ("[=", "=]")].into_iter().find(|(opening, _)| self.eat(opening))
        else {
            return match self.next().ok_or_else(unclosed)? {
                '\\' => self.escape(),
                other => Ok(Escape::Character(other.into())),
            };
        };
        let name;
        (name, self.rest) = self.rest.split_once(closing).ok_or_else(unclosed)?;
        match name.parse::<char>() {
            _ if closing == ":]" => {
                let is_cased = self.options.ignore_case && matches!(name, "lower" | "upper");
                Set::named(if is_cased { "alpha" } else { name }, self.letters)
                    .map(Escape::Class)
                    .ok_or_else(|| invalid("invalid character class"))
            }
            Ok(only) => Ok(Escape::Character(only.into())),
            Err(_) if name.is_empty() => Err(invalid("invalid collating element")),
            Err(_) => Err(Error::unsupported("a named collating element in a regular expression")),
        }
    }
}
