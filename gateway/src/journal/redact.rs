//! A statement's text without its values. What is kept is listed, so a kind of token that is unknown here is left out.

use scrim_sql::ast::{KeywordKind, ScanToken, Token};

use super::Statement;

pub const MAX_TEXT_BYTES: usize = 4096;

#[derive(Debug, Default, PartialEq)]
pub struct Redacted {
    /// The first keyword, in capitals.
    pub command: Option<String>,
    pub text: Option<String>,
}

impl Statement {
    pub(super) fn redacted(&self) -> Redacted {
        redact(&self.text, self.is_bound)
    }
}

fn redact(text: &str, is_bound: bool) -> Redacted {
    let (tokens, is_whole) = leading_tokens(text);
    let word = |token: &ScanToken| text.get(token.start as usize..token.end as usize).unwrap_or_default();
    let mut tokens = tokens.iter().filter(|token| !matches!(token.token(), Token::CComment | Token::SqlComment));
    let first = tokens.clone().find(|token| token.token() != Token::Ascii40);
    let command = first.filter(|token| is_keyword(token)).map(|token| word(token).to_ascii_uppercase());
    let (mut shown, mut end) = (String::new(), 0);
    for token in tokens.by_ref().take_while(|_| is_bound) {
        if std::mem::replace(&mut end, token.end) < token.start && !shown.is_empty() {
            shown.push(' ');
        }
        shown += if is_harmless(token, word(token)) { word(token) } else { "?" };
    }
    if !is_whole {
        shown += " ...";
    }
    Redacted { command, text: is_bound.then_some(shown) }
}

/// A text that was cut inside a quotation or a comment cannot be scanned, so it is cut again before that.
fn leading_tokens(text: &str) -> (Vec<ScanToken>, bool) {
    const OPENERS: [char; 4] = ['\'', '"', '$', '/'];
    let ends = [Some(text.len()), text.rfind(OPENERS), text.find(OPENERS)].into_iter().flatten();
    let mut attempts = ends.map(|end| (scrim_sql::tokens(&text[..end]), end == text.len() && !may_be_cut(text)));
    attempts.find(|(tokens, _)| !tokens.is_empty()).unwrap_or_default()
}

fn may_be_cut(text: &str) -> bool {
    text.len() + char::MAX.len_utf8() > MAX_TEXT_BYTES
}

fn is_keyword(token: &ScanToken) -> bool {
    token.keyword_kind() != KeywordKind::NoKeyword
}

fn is_harmless(token: &ScanToken, word: &str) -> bool {
    match token.token() {
        Token::TrueP | Token::FalseP => false,
        Token::Ident | Token::Uident | Token::Param => true,
        _ => is_keyword(token) || word.bytes().all(|byte| byte.is_ascii_punctuation() && !b"'\"$".contains(&byte)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_literal_and_comment_goes() {
        let text = "/* a */ (select 'b', E'c\\'', U&'d', $x$e$x$, $$-$$, '-', b'1', x'f', 1.5e3, -7, true, $1 -- g\n\
                    FROM \"T\" WHERE d>=date '2020-01-01' AND s = 'h'\n'i')";
        let shown = "(select ?, ?, ?, ?, ?, ?, ?, ?, ?, -?, ?, $1 FROM \"T\" WHERE d>=date ? AND s = ?)";
        assert_eq!(redact(text, true), Redacted { command: Some("SELECT".into()), text: Some(shown.into()) });
    }

    #[test]
    fn no_cut_lets_a_literal_out() {
        let text = "SELECT a, 'secret/''secret', $q$secret'$ secret$q$, E'\\'secret' /* secret' */, 'secret'";
        for end in 6..=text.len() {
            let shown = redact(&text[..end], true).text.unwrap();
            assert!(shown.starts_with("SELECT") && !shown.contains("se"), "{shown}");
        }
    }

    #[test]
    fn a_statement_that_was_not_bound_shows_its_first_keyword_alone() {
        assert_eq!(
            redact("delete from t where name = ana", false),
            Redacted { command: Some("DELETE".into()), text: None }
        );
        assert_eq!(redact("hunter2", false), Redacted::default());
    }
}
