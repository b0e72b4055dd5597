//! Reads the rows of a `COPY FROM`, which arrive cut into messages anywhere.

use scrim_sql::OutputColumn;
use scrim_types::{Context, Error, MAX_VALUE_BYTES, Result, Value, bail, error};

use super::{BINARY_HEADER, CopyFormat, CopyOptions};
use crate::wire::{Body, Encoding};

/// The signature, without the flags and the length of the extension.
const SIGNATURE_BYTES: usize = 11;

type Fields = Vec<Option<Vec<u8>>>;

pub struct RowReader {
    options: CopyOptions,
    columns: Vec<OutputColumn>,
    encoding: &'static Encoding,
    context: Context,
    unread: Vec<u8>,
    /// A row that was found unfinished is not tried again before there are this many bytes.
    awaited_bytes: usize,
    is_at_header: bool,
    has_ended: bool,
}

impl RowReader {
    pub fn new(
        options: CopyOptions,
        columns: Vec<OutputColumn>,
        encoding: &'static Encoding,
        context: Context,
    ) -> Self {
        let (is_at_header, encoding) =
            (options.header || options.format == CopyFormat::Binary, options.encoding.unwrap_or(encoding));
        Self {
            options,
            columns,
            encoding,
            context,
            unread: Vec::new(),
            awaited_bytes: 0,
            is_at_header,
            has_ended: false,
        }
    }

    /// Takes more data, or `None` at its end. Gives the values of each column in the rows now whole, and their number.
    pub fn read(&mut self, data: Option<&[u8]>) -> Result<(Vec<Vec<Value>>, usize)> {
        let (mut values, mut count) = (vec![Vec::new(); self.columns.len()], 0);
        match data {
            _ if self.has_ended => return Ok((values, 0)),
            Some(data) => self.unread.extend_from_slice(data),
            None if self.options.format != CopyFormat::Binary
                && self.unread.last().is_some_and(|&last| last != b'\n') =>
            {
                self.unread.push(b'\n')
            }
            None => {}
        }
        if self.unread.len() > MAX_VALUE_BYTES {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row of COPY data is too long");
        } else if data.is_some() && self.unread.len() < self.awaited_bytes {
            return Ok((values, 0));
        }
        let unread = std::mem::take(&mut self.unread);
        let mut rest = &unread[..];
        while !self.has_ended
            && let Some(fields) = self.next_row(&mut rest)?
        {
            if std::mem::take(&mut self.is_at_header) || self.has_ended {
                continue;
            } else if fields.len() > self.columns.len() {
                bail!(BAD_COPY_FILE_FORMAT, "extra data after last expected column");
            } else if let Some(column) = self.columns.get(fields.len()) {
                bail!(BAD_COPY_FILE_FORMAT, "missing data for column \"{}\"", column.name);
            }
            for ((field, column), values) in fields.iter().zip(&self.columns).zip(&mut values) {
                values.push(self.value(field.as_deref(), column)?);
            }
            count += 1;
        }
        if data.is_none() && !self.has_ended && !rest.is_empty() {
            bail!(BAD_COPY_FILE_FORMAT, "unexpected end of COPY data");
        }
        (self.awaited_bytes, self.unread) = (rest.len() * 2, rest.to_vec());
        Ok((values, count))
    }

    fn value(&self, field: Option<&[u8]>, column: &OutputColumn) -> Result<Value> {
        let format = if self.options.format == CopyFormat::Binary {
            scrim_planner::Format::Binary
        } else {
            scrim_planner::Format::Text
        };
        self.encoding.read_value(field, &column.ty, format, &self.context)
    }

    /// `None`, with nothing taken from `rest`, if the row is not whole yet.
    fn next_row(&mut self, rest: &mut &[u8]) -> Result<Option<Fields>> {
        let found = match self.options.format {
            CopyFormat::Binary => self.binary_row(rest)?,
            _ if rest.starts_with(b"\\.\n") || rest.starts_with(b"\\.\r\n") => {
                self.has_ended = true;
                None
            }
            CopyFormat::Text => self.text_row(rest),
            CopyFormat::Csv => self.csv_row(rest),
        };
        Ok(found.map(|(fields, length)| {
            *rest = &rest[length..];
            fields
        }))
    }

    /// Each of these gives the fields, and the bytes that they took.
    fn binary_row(&mut self, data: &[u8]) -> Result<Option<(Fields, usize)>> {
        let (mut body, mut fields) = (Body(data), Vec::new());
        if self.is_at_header {
            let Ok(start) = body.take(BINARY_HEADER.len() - 4) else { return Ok(None) };
            if start[..SIGNATURE_BYTES] != BINARY_HEADER[..SIGNATURE_BYTES] {
                return Err(unrecognized());
            }
            return Ok(body.value().ok().map(|_| (fields, data.len() - body.0.len())));
        }
        let Ok(count) = body.u16() else { return Ok(None) };
        self.has_ended = count == u16::MAX;
        for _ in (0..count).filter(|_| count != u16::MAX) {
            let Ok(field) = body.value() else { return Ok(None) };
            fields.push(field.map(<[u8]>::to_vec));
        }
        Ok(Some((fields, data.len() - body.0.len())))
    }

    fn text_row(&self, data: &[u8]) -> Option<(Fields, usize)> {
        let (mut fields, mut field, mut start, mut at) = (Vec::new(), Vec::new(), 0, 0);
        loop {
            let (byte, ending) = (*data.get(at)?, line_ending(&data[at..]));
            if byte == b'\\' {
                let (escaped, length) = unescape(&data[at + 1..])?;
                field.push(escaped);
                at += length;
            } else if byte == self.options.delimiter || ending > 0 {
                fields.push(
                    Some(std::mem::take(&mut field)).filter(|_| data[start..at] != *self.options.null.as_bytes()),
                );
                start = at + 1;
            } else {
                field.push(byte);
            }
            if ending > 0 {
                return Some((fields, at + ending));
            }
            at += 1;
        }
    }

    fn csv_row(&self, data: &[u8]) -> Option<(Fields, usize)> {
        let CopyOptions { delimiter, quote, escape, .. } = self.options;
        let (mut fields, mut field, mut was_quoted, mut in_quotes, mut at) = (Vec::new(), Vec::new(), false, false, 0);
        loop {
            let (byte, ending) = (*data.get(at)?, if in_quotes { 0 } else { line_ending(&data[at..]) });
            if in_quotes && byte == escape && [quote, escape].contains(data.get(at + 1)?) {
                at += 1;
                field.push(data[at]);
            } else if byte == quote {
                (in_quotes, was_quoted) = (!in_quotes, true);
            } else if !in_quotes && byte == delimiter || ending > 0 {
                let is_null = !std::mem::take(&mut was_quoted) && field == self.options.null.as_bytes();
                fields.push(Some(std::mem::take(&mut field)).filter(|_| !is_null));
            } else {
                field.push(byte);
            }
            if ending > 0 {
                return Some((fields, at + ending));
            }
            at += 1;
        }
    }
}

fn unrecognized() -> Error {
    error!(BAD_COPY_FILE_FORMAT, "COPY file signature not recognized")
}

/// The length of the one at the start of `data`, or 0.
fn line_ending(data: &[u8]) -> usize {
    match data {
        [b'\n', ..] => 1,
        [b'\r', b'\n', ..] => 2,
        _ => 0,
    }
}

/// The byte that the text after a backslash stands for, and the length of that text.
fn unescape(after: &[u8]) -> Option<(u8, usize)> {
    let number = |digits: &[u8], radix, most| {
        let digits = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
    };
    Some(match *after.first()? {
        b'0'..=b'7' => {
            let (value, count) = number(after, 8, 3);
            (value as u8, count)
        }
        b'x' if let (value, count @ 1..) = number(&after[1..], 16, 2) => (value as u8, count + 1),
        letter => (b"btnvfr".iter().position(|&known| known == letter).map_or(letter, |place| 8 + place as u8), 1),
    })
}
