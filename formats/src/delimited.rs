//! Text files of delimited or fixed-width fields.
//!
//! Hop's separators and enclosures may be several characters long, and an enclosure that is not followed by a
//! separator is plain text, so no CSV library reads them.

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;

use scrim_types::{Result, bail};

use crate::text::{malformed, unreadable};

const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Delimited {
    pub separator: String,
    pub enclosure: String,
    pub escape: String,
    /// Whether an enclosed field may hold line ends.
    pub enclosure_breaks: bool,
    /// The characters of each field, if they are not separated.
    pub fixed: Option<Vec<Range<usize>>>,
    pub header_lines: u64,
    pub footer_lines: usize,
    pub keeps_empty_lines: bool,
}

#[derive(Debug, Default)]
pub struct Record {
    text: String,
    fields: Vec<Range<usize>>,
}

impl Record {
    pub fn get(&self, position: usize) -> Option<&str> {
        self.text.get(self.fields.get(position)?.clone())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.iter().map(|field| &self.text[field.clone()])
    }

    fn end_field(&mut self) {
        self.fields.push(self.fields.last().map_or(0, |field| field.end)..self.text.len());
    }
}

impl Delimited {
    /// Shows `header` the last line of the header, and gives `each` the records after it. `text` is UTF-8.
    pub fn read(
        &self,
        text: impl BufRead,
        header: impl FnOnce(&Record) -> Result<()>,
        mut each: impl FnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        let mut lines = Lines { text, number: 0, after_return: false };
        let (mut line, mut record, mut held) = (String::new(), Record::default(), VecDeque::new());
        while lines.number + 1 < self.header_lines && lines.next(&mut line)? {}
        if self.header_lines > 0 && lines.next(&mut line)? {
            self.split(&mut line, &mut lines, &mut record)?;
            header(&record)?;
        }
        while lines.next(&mut line)? {
            let is_kept = self.keeps_empty_lines || !line.is_empty();
            self.split(&mut line, &mut lines, &mut record)?;
            if self.footer_lines == 0 {
                is_kept.then(|| each(&record)).transpose()?;
                continue;
            }
            held.push_back(is_kept.then(|| std::mem::take(&mut record)));
            if held.len() > self.footer_lines {
                held.pop_front().flatten().map(|record| each(&record)).transpose()?;
            }
        }
        Ok(())
    }

    fn split(&self, line: &mut String, lines: &mut Lines<impl BufRead>, record: &mut Record) -> Result<()> {
        record.text.clear();
        record.fields.clear();
        if let Some(spans) = &self.fixed {
            for span in spans {
                record.text.extend(line.chars().skip(span.start).take(span.len()));
                record.end_field();
            }
            return Ok(());
        }
        let (first_line, mut at, mut is_enclosed) = (lines.number, 0, false);
        loop {
            if let Some(inside) = after(&line[at..], &self.enclosure).filter(|_| !is_enclosed) {
                (at, is_enclosed) = (line.len() - inside.len(), true);
            }
            match self.take_field(&line[at..], is_enclosed, lines.number > first_line, &mut record.text) {
                End::Separator(rest) => {
                    record.end_field();
                    (at, is_enclosed) = (line.len() - rest.len(), false);
                }
                End::Line => {
                    record.end_field();
                    return Ok(());
                }
                end => {
                    let goes_on = matches!(end, End::StillEnclosed)
                        && self.enclosure_breaks
                        && record.text.len() < MAX_RECORD_BYTES;
                    if !(goes_on && lines.next(line)?) {
                        return Err(malformed(format!("an enclosure on line {first_line} is not closed")));
                    }
                    record.text.push('\n');
                    at = 0;
                }
            }
        }
    }

    /// Appends the text up to the field's end to `field`.
    fn take_field<'a>(&self, mut rest: &'a str, is_enclosed: bool, spans_lines: bool, field: &mut String) -> End<'a> {
        let Self { separator, enclosure, escape, .. } = self;
        let closer = if is_enclosed { enclosure } else { separator };
        // The text holds no NUL, which so stands for a mark that is not set.
        let [closer_start, escape_start] = [closer, escape].map(|mark| mark.bytes().next().unwrap_or(0));
        while let Some(stop) = memchr::memchr2(closer_start, escape_start, rest.as_bytes()) {
            field.push_str(&rest[..stop]);
            rest = &rest[stop..];
            let escaped = after(rest, escape).filter(|_| escape != enclosure).and_then(|next| {
                [enclosure, separator, escape].into_iter().find_map(|mark| Some((mark, after(next, mark)?)))
            });
            if let Some((mark, next)) = escaped {
                field.push_str(mark);
                rest = next;
                continue;
            }
            match after(rest, closer) {
                Some(next) if !is_enclosed => return End::Separator(next),
                Some(next) => {
                    // Spaces may stand between the enclosure and the separator, unless they are the separator.
                    let trimmed = next.trim_start_matches(' ');
                    if let Some(next) = after(next, separator).or_else(|| after(trimmed, separator)) {
                        return End::Separator(next);
                    }
                    rest = match after(next, enclosure) {
                        None if trimmed.is_empty() => return End::Line,
                        // Taking it for text could merge rows without a sign.
                        None if spans_lines => return End::StrayEnclosure,
                        doubled => doubled.unwrap_or(next),
                    };
                    field.push_str(enclosure);
                }
                None => {
                    let mut characters = rest.chars();
                    field.extend(characters.next());
                    rest = characters.as_str();
                }
            }
        }
        field.push_str(rest);
        if is_enclosed { End::StillEnclosed } else { End::Line }
    }
}

enum End<'a> {
    /// With the rest of the line.
    Separator(&'a str),
    Line,
    StillEnclosed,
    StrayEnclosure,
}

fn after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    if mark.is_empty() { None } else { text.strip_prefix(mark) }
}

/// Lines that end as on Unix, on Windows or on the old Macintosh.
struct Lines<R> {
    text: R,
    number: u64,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self, line: &mut String) -> Result<bool> {
        let mut bytes = std::mem::take(line).into_bytes();
        bytes.clear();
        loop {
            let chunk = self.text.fill_buf().map_err(|error| unreadable(&error))?;
            if std::mem::take(&mut self.after_return) && chunk.first() == Some(&b'\n') {
                self.text.consume(1);
                continue;
            }
            if chunk.is_empty() && bytes.is_empty() {
                return Ok(false);
            }
            let (end, length) = (memchr::memchr2(b'\n', b'\r', chunk), chunk.len());
            bytes.extend_from_slice(&chunk[..end.unwrap_or(length)]);
            self.after_return = end.is_some_and(|end| chunk[end] == b'\r');
            self.text.consume(end.map_or(length, |end| end + 1));
            if bytes.len() > MAX_RECORD_BYTES {
                bail!(PROGRAM_LIMIT_EXCEEDED, "line {} is longer than {} MiB", self.number + 1, MAX_RECORD_BYTES >> 20);
            }
            if end.is_some() || length == 0 {
                self.number += 1;
                *line = String::from_utf8(bytes).map_err(|_| malformed("the file is not text"))?;
                return Ok(true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn csv() -> Delimited {
        Delimited { separator: ",".into(), enclosure: "\"".into(), enclosure_breaks: true, ..Delimited::default() }
    }

    fn read(format: &Delimited, text: &str) -> Result<String> {
        let mut records = Vec::new();
        let keep = |record: &Record| {
            records.push(record.iter().collect::<Vec<_>>().join("|"));
            Ok(())
        };
        format.read(text.as_bytes(), |_| Ok(()), keep)?;
        Ok(records.join(" / "))
    }

    #[test]
    fn fields_are_split_as_hop_splits_them() {
        let marks = Delimited { separator: "→→".into(), enclosure: "''".into(), escape: "\\".into(), ..csv() };
        let framed = Delimited { header_lines: 2, footer_lines: 1, keeps_empty_lines: true, ..csv() };
        let fixed = Delimited { fixed: Some(vec![0..2, 3..5, 9..12]), ..csv() };
        for (format, text, expected) in [
            (csv(), "a,\"b,\"\"c\"\"\",\r\n\r\n\"x\r\ny\",5\" nail\rz", "a|b,\"c\"| / x\ny|5\" nail / z"),
            (csv(), "\"a \"b\" c\" ,\"\"", "a \"b\" c|"),
            (marks, "a→b→→''c→→d''→→e\\→→f\\g", "a→b|c→→d|e→→f\\g"),
            (framed, "title\nh\n1\n\n2\ntotal\n", "1 /  / 2"),
            (fixed, "éa bcd", "éa|bc|"),
        ] {
            assert_eq!(read(&format, text).unwrap(), expected);
        }
    }

    #[test]
    fn an_open_enclosure_never_swallows_rows() {
        for text in ["1\n\"a\n2\n", "1\n\"a\n\"b\"\n"] {
            assert_eq!(read(&csv(), text).unwrap_err().message, "an enclosure on line 2 is not closed");
        }
    }
}
