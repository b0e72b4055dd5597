//! Sets of characters. Under collation `C`, named classes hold only ASCII.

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

    pub fn named(name: &str) -> Option<Set> {
        let test: fn(&u8) -> bool = match name {
            "alnum" => u8::is_ascii_alphanumeric,
            "alpha" => u8::is_ascii_alphabetic,
            "ascii" => u8::is_ascii,
            "blank" => |byte| matches!(byte, b' ' | b'\t'),
            "cntrl" => return Some(Set(vec![(0, 0x1F), (0x7F, 0x9F)])),
            "digit" => u8::is_ascii_digit,
            "graph" => u8::is_ascii_graphic,
            "lower" => u8::is_ascii_lowercase,
            "print" => |byte| matches!(byte, b' '..=b'~'),
            "punct" => u8::is_ascii_punctuation,
            "space" => |byte| matches!(byte, b' ' | b'\t'..=b'\r'),
            "upper" => u8::is_ascii_uppercase,
            "word" => is_word,
            "xdigit" => u8::is_ascii_hexdigit,
            _ => return None,
        };
        Some(Set::new((0..128).filter(test).map(|byte| (byte.into(), byte.into())).collect()))
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        let code = u32::from(character);
        self.0.get(self.0.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
    }

    pub fn with_both_cases(self) -> Set {
        let letters = ('a'..='z').chain('A'..='Z').filter(|&letter| self.contains(letter));
        let others = letters.map(|letter| u32::from(letter) ^ 0x20).map(|other| (other, other));
        Set::new(others.chain(self.0.iter().copied()).collect())
    }

    pub fn complement(&self) -> Set {
        let starts = [0].into_iter().chain(self.0.iter().map(|range| range.1 + 1));
        let ends = self.0.iter().map(|range| range.0).chain([LAST + 1]);
        Set(starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (start, end - 1)).collect())
    }
}

pub(super) fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}
