//! Jayway's JsonPath, without its functions.

use scrim_types::json::Kind;

use super::document::Node;
use super::filter::Filter;

const MAX_LENGTH: usize = 1000;

#[derive(Debug)]
pub struct JsonPath {
    /// It starts at the element that a filter tests, and not at the document.
    relative: bool,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Keys(Vec<String>),
    Indexes(Vec<isize>),
    Slice(Option<isize>, Option<isize>),
    Wildcard,
    /// The value itself and all within it.
    Descendants,
    Filter(Filter),
}

/// The rest of a path's text.
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    pub fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(|character| !belongs(character)).unwrap_or(self.0.len()));
        taken
    }

    pub fn string(&mut self) -> Option<String> {
        let quote = ['\'', '"'].into_iter().find(|quote| self.eat(&quote.to_string()))?;
        let (mut characters, mut text) = (self.0.chars(), String::new());
        loop {
            match characters.next()? {
                '\\' => text.push(characters.next()?),
                character if character == quote => break,
                character => text.push(character),
            }
        }
        self.0 = characters.as_str();
        Some(text)
    }

    fn integer(&mut self) -> Option<isize> {
        self.eat("");
        self.take_while(|character| character == '-' || character.is_ascii_digit()).parse().ok()
    }

    /// Items with commas between them.
    pub fn list<T>(&mut self, first: T, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![first];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Some(items)
    }
}

impl JsonPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let rooted = if text.starts_with('$') { text.to_owned() } else { format!("$.{text}") };
        let mut cursor = Cursor(&rooted);
        let path = (text.len() <= MAX_LENGTH)
            .then(|| Self::read(&mut cursor, false))
            .flatten()
            .filter(|_| cursor.0.is_empty());
        path.ok_or_else(|| format!("path {text:.200?} is malformed, or uses a function"))
    }

    /// In a filter, a key ends at an operator too.
    pub(super) fn read(cursor: &mut Cursor, in_filter: bool) -> Option<Self> {
        let (relative, mut steps) = (cursor.eat("@"), Vec::new());
        if !relative && !cursor.eat("$") {
            return None;
        }
        while cursor.0.starts_with(['.', '[']) {
            if cursor.eat("..") {
                steps.push(Step::Descendants);
            }
            cursor.eat(".");
            steps.push(match () {
                () if cursor.eat("*") => Step::Wildcard,
                () if cursor.eat("[") => bracket(cursor).filter(|_| cursor.eat("]"))?,
                () => {
                    let key = cursor.take_while(|character| {
                        !(".[(".contains(character) || in_filter && " )=!<>&|".contains(character))
                    });
                    Step::Keys(vec![Some(key).filter(|key| !key.is_empty())?.to_owned()])
                }
            });
        }
        Some(Self { relative, steps })
    }

    /// Whether it has at most one match.
    pub fn is_definite(&self) -> bool {
        self.steps.iter().all(|step| {
            matches!(step, Step::Keys(keys) if keys.len() == 1)
                || matches!(step, Step::Indexes(indexes) if indexes.len() == 1)
        })
    }

    /// Its keys, if it has nothing else.
    pub fn keys(&self) -> Option<Vec<&str>> {
        let keys = self.steps.iter().map(|step| match step {
            Step::Keys(keys) if keys.len() == 1 => Some(keys[0].as_str()),
            _ => None,
        });
        keys.collect()
    }

    /// With `leaf_to_null`, a missing last key is a `None`.
    pub(super) fn find<'n, 'a>(
        &self,
        root: &'n Node<'a>,
        current: &'n Node<'a>,
        leaf_to_null: bool,
    ) -> Vec<Option<&'n Node<'a>>> {
        let mut start = if self.relative { current } else { root };
        // Most paths are a run of keys that are all there.
        let mut followed = 0;
        while let Some(Step::Keys(keys)) = self.steps.get(followed)
            && let [key] = &keys[..]
            && let Some(member) = start.member(key)
        {
            (start, followed) = (member, followed + 1);
        }
        let searches = self.steps.iter().any(|step| matches!(step, Step::Descendants));
        let mut nodes = vec![Some(start)];
        for (position, step) in self.steps.iter().enumerate().skip(followed) {
            let keeps_missing = leaf_to_null && !searches && position + 1 == self.steps.len();
            for node in std::mem::take(&mut nodes).into_iter().flatten() {
                step.follow(root, node, keeps_missing, &mut nodes);
            }
        }
        nodes
    }
}

fn bracket(cursor: &mut Cursor) -> Option<Step> {
    if cursor.eat("*") {
        return Some(Step::Wildcard);
    }
    if cursor.eat("?") {
        return Filter::read(cursor).map(Step::Filter);
    }
    if let Some(key) = cursor.string() {
        return cursor.list(key, Cursor::string).map(Step::Keys);
    }
    let first = cursor.integer();
    if cursor.eat(":") {
        Some(Step::Slice(first, cursor.integer()))
    } else {
        cursor.list(first?, Cursor::integer).map(Step::Indexes)
    }
}

impl Step {
    fn follow<'n, 'a>(
        &self,
        root: &'n Node<'a>,
        node: &'n Node<'a>,
        keeps_missing: bool,
        found: &mut Vec<Option<&'n Node<'a>>>,
    ) {
        let place = |index: isize| {
            if index < 0 { node.children().len().checked_add_signed(index) } else { Some(index.unsigned_abs()) }
        };
        match (self, node.kind()) {
            (Self::Keys(keys), Kind::Object) => {
                found.extend(keys.iter().map(|key| node.member(key)).filter(|member| member.is_some() || keeps_missing))
            }
            (Self::Indexes(indexes), Kind::Array) => {
                found.extend(indexes.iter().filter_map(|&index| node.children().nth(place(index)?)).map(Some))
            }
            (Self::Slice(start, end), Kind::Array) => {
                let bound = |index: Option<isize>, omitted| index.map_or(omitted, |index| place(index).unwrap_or(0));
                found.extend(node.children().take(bound(*end, usize::MAX)).skip(bound(*start, 0)).map(Some));
            }
            (Self::Wildcard, _) => found.extend(node.children().map(Some)),
            (Self::Descendants, _) => {
                found.push(Some(node));
                node.children().for_each(|child| self.follow(root, child, false, found));
            }
            (Self::Filter(filter), Kind::Array) => {
                found.extend(node.children().filter(|child| filter.holds(root, child)).map(Some))
            }
            (Self::Filter(filter), Kind::Object) if filter.holds(root, node) => found.push(Some(node)),
            _ => {}
        }
    }
}
