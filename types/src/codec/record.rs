//! Record literals, such as `(1,,"b c")`.

use super::array::{needs_quotes, quote};
use super::is_space;
use crate::{Context, Error, Field, Result, Value, check_size};

pub(super) fn anonymous() -> Error {
    error!(FEATURE_NOT_SUPPORTED, "input of anonymous composite types is not implemented")
}

pub(super) fn parse(text: &str, fields: &[Field], context: &Context) -> Result<Vec<Value>> {
    if fields.is_empty() {
        return Err(anonymous());
    }
    let malformed = || error!(INVALID_TEXT_REPRESENTATION, "malformed record literal: \"{text}\"");
    let mut rest = text.trim_start_matches(is_space).strip_prefix('(').ok_or_else(malformed)?.chars().peekable();
    let mut values = Vec::with_capacity(fields.len());
    for field in fields {
        let (mut item, mut quoted) = (None::<String>, false);
        let terminator = loop {
            match rest.next().ok_or_else(malformed)? {
                end @ (',' | ')') if !quoted => break end,
                '\\' => item.get_or_insert_default().push(rest.next().ok_or_else(malformed)?),
                '"' if quoted && rest.next_if_eq(&'"').is_some() => item.get_or_insert_default().push('"'),
                '"' => {
                    item.get_or_insert_default();
                    quoted = !quoted;
                }
                other => item.get_or_insert_default().push(other),
            }
        };
        values.push(item.map_or(Ok(Value::Null), |item| field.ty.parse(&item, -1, context))?);
        if (terminator == ')') != (values.len() == fields.len()) {
            return Err(malformed());
        }
    }
    if rest.all(is_space) { Ok(values) } else { Err(malformed()) }
}

pub(super) fn print(values: &[Value], fields: &[Field], context: &Context, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.push(b'(');
    for (index, (value, field)) in values.iter().zip(fields).enumerate() {
        out.extend((index > 0).then_some(b','));
        let item = out.len();
        field.ty.print(value, context, out)?;
        if !value.is_null() && needs_quotes(&out[item..], b"()") {
            quote(item, |byte| byte, out);
        }
        // Each level of nesting doubles the quotes beneath it.
        check_size(out.len() - start)?;
    }
    out.push(b')');
    Ok(())
}
