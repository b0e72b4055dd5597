//! Tokens with the form of their value: a digit for a digit, a letter of the same case for a letter.
//!
//! It is a Feistel network over the digits and letters, so distinct ASCII values never share a token.

use siphasher::sip128::SipHasher24;

const ROUNDS: u8 = 10;

/// The first character of a class, and how many it has. All beyond ASCII may tell of the value, and become letters.
fn class(character: char) -> Option<(u8, u8)> {
    match character {
        '0'..='9' => Some((b'0', 10)),
        _ if character.is_uppercase() => Some((b'A', 26)),
        _ if character.is_ascii_lowercase() || !character.is_ascii() => Some((b'a', 26)),
        _ => None,
    }
}

pub fn token(hasher: &SipHasher24, text: &str) -> String {
    let shape: String = text.chars().map(|it| class(it).map_or(it, |(first, _)| first.into())).collect();
    let (sizes, mut symbols): (Vec<u8>, Vec<u8>) = text
        .chars()
        .filter_map(|it| {
            class(it).map(|(first, size)| (size, ((u32::from(it) - u32::from(first)) % u32::from(size)) as u8))
        })
        .unzip();
    let (shape_hash, middle) = (hasher.hash(shape.as_bytes()).as_bytes(), symbols.len() / 2);
    // The rounds alone would only rotate a lone symbol, so that one known value would give away all.
    if let ([symbol], &[size]) = (&mut symbols[..], &sizes[..]) {
        let rank = |symbol: u8| (hasher.hash(&[&shape_hash[..], &[ROUNDS, symbol]].concat()).as_u128(), symbol);
        *symbol = (0..size).filter(|&other| rank(other) < rank(*symbol)).count() as u8;
    }
    for round in 0..ROUNDS {
        let ((left, right), (left_sizes, right_sizes)) = (symbols.split_at_mut(middle), sizes.split_at(middle));
        let (kept, changed, sizes) =
            if round % 2 == 0 { (left, right, right_sizes) } else { (right, left, left_sizes) };
        let stream = SipHasher24::new_with_key(&hasher.hash(&[&shape_hash[..], &[round], kept].concat()).as_bytes());
        for ((symbol, &size), place) in changed.iter_mut().zip(sizes).zip(0_u64..) {
            *symbol = (*symbol + (stream.hash(&place.to_le_bytes()).h1 % u64::from(size)) as u8) % size;
        }
    }
    let mut symbols = symbols.into_iter();
    let written = |it: char| class(it).and_then(|(first, _)| Some(char::from(first + symbols.next()?))).unwrap_or(it);
    shape.chars().map(written).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn distinct_values_get_distinct_tokens_of_their_form() {
        let hasher = SipHasher24::new_with_key(&[7; 16]);
        let values = ('A'..='Z').flat_map(|letter| (0..100).map(move |number| format!("{letter}-{number:02}")));
        let values: HashSet<_> = values.chain((0..10).map(|digit| digit.to_string())).collect();
        assert_eq!(values.iter().map(|value| token(&hasher, value)).collect::<HashSet<_>>(), values);
    }
}
