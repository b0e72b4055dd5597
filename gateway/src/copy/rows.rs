//! Writes rows as `COPY` does.

use scrim_sql::OutputColumn;

use super::{CopyFormat, CopyOptions};

/// The signature, no flags, and no extension.
pub const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const BINARY_TRAILER: &[u8] = b"\xff\xff";

impl CopyOptions {
    pub fn write_header(&self, columns: &[OutputColumn], out: &mut Vec<u8>) {
        let unforced = Self { force_quote: vec![false; columns.len()], ..self.clone() };
        unforced.write_row(columns.iter().map(|column| Some(column.name.as_bytes())), out);
    }

    /// The fields are in binary for the binary format, and otherwise text.
    pub fn write_row<'a>(&self, fields: impl Iterator<Item = Option<&'a [u8]>>, out: &mut Vec<u8>) {
        if self.format == CopyFormat::Binary {
            out.extend((self.force_quote.len() as u16).to_be_bytes());
            for field in fields {
                out.extend(field.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
                out.extend_from_slice(field.unwrap_or_default());
            }
            return;
        }
        for (index, (field, &forced)) in fields.zip(&self.force_quote).enumerate() {
            if index > 0 {
                out.push(self.delimiter);
            }
            match field {
                None => out.extend_from_slice(self.null.as_bytes()),
                Some(text) if self.format == CopyFormat::Text => self.write_escaped(text, out),
                Some(text) if forced || self.needs_quotes(text) => self.write_quoted(text, out),
                Some(text) => out.extend_from_slice(text),
            }
        }
        out.push(b'\n');
    }

    fn write_escaped(&self, mut text: &[u8], out: &mut Vec<u8>) {
        let is_special = |&byte: &u8| matches!(byte, 0x08..=0x0D) | (byte == b'\\') | (byte == self.delimiter);
        // Without an early exit, the test of a whole field is vectorised.
        let has_special = text.iter().fold(false, |found, byte| found | is_special(byte));
        while has_special && let Some(index) = text.iter().position(is_special) {
            out.extend_from_slice(&text[..index]);
            let letter = match text[index] {
                control @ 0x08..=0x0D => b"btnvfr"[usize::from(control - 0x08)],
                other => other,
            };
            out.extend([b'\\', letter]);
            text = &text[index + 1..];
        }
        out.extend_from_slice(text);
    }

    /// A line of `\.` alone would be read as the end of the data.
    fn needs_quotes(&self, text: &[u8]) -> bool {
        text == self.null.as_bytes()
            || (self.force_quote.len() == 1 && text == b"\\.")
            || text.iter().any(|&byte| matches!(byte, b'\n' | b'\r') || byte == self.delimiter || byte == self.quote)
    }

    fn write_quoted(&self, text: &[u8], out: &mut Vec<u8>) {
        out.push(self.quote);
        for &byte in text {
            if byte == self.quote || byte == self.escape {
                out.push(self.escape);
            }
            out.push(byte);
        }
        out.push(self.quote);
    }
}
