//! Sets of characters.

use scrim_types::{CharacterClass, Letters};

const LAST: u32 = char::MAX as u32;

/// Inclusive ranges of code points, in order and apart.
#[derive(Clone, Default)]
pub(super) struct Set(Vec<(u32, u32)>);

impl Set {
    pub fn new(mut ranges: Vec<(u32, u32)>) -> Set {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        Set(ranges)
    }

    /// `None` if there is no such class.
    pub fn named(name: &str, letters: &Letters) -> Option<Set> {
        let class = |class| letters.ranges(class).to_vec();
        Some(Set::new(match name {
            "alnum" => class(CharacterClass::Alnum),
            "alpha" => class(CharacterClass::Alpha),
            "ascii" => vec![(0, 0x7F)],
            "blank" => vec![(0x09, 0x09), (0x20, 0x20)],
            "cntrl" => vec![(0, 0x1F), (0x7F, 0x9F)],
            "digit" => class(CharacterClass::Digit),
            "graph" => class(CharacterClass::Graph),
            "lower" => class(CharacterClass::Lower),
            "print" => class(CharacterClass::Print),
            "punct" => class(CharacterClass::Punct),
            "space" => class(CharacterClass::Space),
            "upper" => class(CharacterClass::Upper),
            "word" => [class(CharacterClass::Alnum), vec![(0x5F, 0x5F)]].concat(),
            "xdigit" => vec![(0x30, 0x39), (0x41, 0x46), (0x61, 0x66)],
            _ => return None,
        }))
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        let code = u32::from(character);
        self.0.get(self.0.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
    }

    pub fn with_both_cases(self, letters: &Letters) -> Set {
        let cased = match self.0[..] {
            [(only, last)] if only == last => Vec::from_iter(char::from_u32(only)),
            _ => letters.cased().iter().copied().filter(|&letter| self.contains(letter)).collect(),
        };
        let others = cased.into_iter().flat_map(|letter| [letters.lower_one(letter), letters.upper_one(letter)]);
        Set::new(others.map(|other| (other.into(), other.into())).chain(self.0).collect())
    }

    pub fn complement(&self) -> Set {
        let starts = [0].into_iter().chain(self.0.iter().map(|range| range.1 + 1));
        let ends = self.0.iter().map(|range| range.0).chain([LAST + 1]);
        Set(starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (start, end - 1)).collect())
    }
}
