//! Hop's conversions between its types. What Hop would take from its Java process is US English and UTC here.

mod date_mask;
mod date_reader;
mod number_mask;

use date_mask::DateMask;
use encoding_rs::{Encoding, UTF_8};
use number_mask::NumberMask;
use scrim_catalog::{Conversion, HopType, Trim};
use scrim_types::datetime::UNIX_EPOCH_MICROS;
use scrim_types::{Numeric, Rounding, Type, Value};

/// The type of a column of which only the Hop type is known.
pub fn sql_type(hop_type: HopType) -> Type {
    match hop_type {
        HopType::Integer => Type::Int8,
        HopType::Number => Type::Float8,
        HopType::BigNumber => Type::Numeric,
        HopType::Boolean => Type::Bool,
        HopType::Date | HopType::Timestamp => Type::Timestamp,
        HopType::Binary => Type::Bytea,
        HopType::None
        | HopType::String
        | HopType::Serializable
        | HopType::InternetAddress
        | HopType::Json
        | HopType::Uuid => Type::Text,
    }
}

/// As in Java, the characters up to the space count as blank.
pub fn trim(text: &str, sides: Trim) -> &str {
    let is_blank = |character| character <= ' ';
    match sides {
        Trim::None => text,
        Trim::Left => text.trim_start_matches(is_blank),
        Trim::Right => text.trim_end_matches(is_blank),
        Trim::Both => text.trim_matches(is_blank),
    }
}

/// How a field is written as text.
#[derive(Clone, Debug, Default)]
pub struct Format {
    pub conversion: Conversion,
    pub length: Option<u32>,
    pub precision: Option<u32>,
    /// A number without a mask is padded to its length, as after a step that cleared the default mask.
    pub pads_numbers: bool,
}

/// Takes and gives values of the [`sql_type`] of its two Hop types.
#[derive(Debug)]
pub struct Converter {
    to: HopType,
    method: Method,
}

#[derive(Debug)]
enum Method {
    Direct,
    Number(NumberMask),
    Date(DateMask),
    Bytes(&'static Encoding),
    /// The words for false and true.
    Boolean([&'static str; 2]),
}

impl Converter {
    /// The error says why no value could be converted.
    pub fn new(from: HopType, to: HopType, format: &Format) -> Result<Self, String> {
        let (source, target) = (sql_type(from), sql_type(to));
        let other = if source == Type::Text { to } else { from };
        let method = match (&source, &target) {
            _ if source == target => Method::Direct,
            (Type::Text, _) | (_, Type::Text) => match other {
                HopType::Date | HopType::Timestamp => {
                    Method::Date(DateMask::new(&format.conversion, other == HopType::Timestamp)?)
                }
                HopType::Boolean => {
                    Method::Boolean(if format.length >= Some(3) { ["false", "true"] } else { ["N", "Y"] })
                }
                HopType::Binary => {
                    let label = format.conversion.encoding.as_deref();
                    let encoding = label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes()));
                    Method::Bytes(
                        encoding.ok_or_else(|| format!("encoding {:?} is not known", label.unwrap_or_default()))?,
                    )
                }
                _ => Method::Number(NumberMask::new(format, other, target == Type::Text)?),
            },
            (Type::Bytea, _) | (_, Type::Bytea) | (Type::Bool, Type::Timestamp) | (Type::Timestamp, Type::Bool) => {
                return Err(format!("{from} cannot be converted to {to}"));
            }
            _ => Method::Direct,
        };
        Ok(Self { to, method })
    }

    /// `None` if the value cannot be converted.
    pub fn convert(&self, value: Value) -> Option<Value> {
        match (&self.method, value) {
            (_, Value::Null) => Some(Value::Null),
            (Method::Direct, value) => self.direct(value),
            (_, Value::Text(text)) => self.read(&text),
            (Method::Boolean(words), Value::Bool(value)) => Some(words[usize::from(value)].into()),
            (Method::Date(mask), Value::Timestamp(micros)) => mask.write(micros).map(Value::Text),
            (Method::Bytes(encoding), Value::Bytes(bytes)) => encoding
                .decode_without_bom_handling_and_without_replacement(&bytes)
                .filter(|text| !text.contains('\0'))
                .map(|text| Value::Text(text.into())),
            (Method::Number(mask), value) => mask.write(&value).map(Value::Text),
            _ => None,
        }
    }

    /// The same, for a converter from text.
    pub fn read(&self, text: &str) -> Option<Value> {
        match &self.method {
            Method::Direct => Some(text.into()),
            _ if text.is_empty() => Some(Value::Null),
            Method::Boolean(_) => {
                Some(Value::Bool(["y", "yes", "true", "1"].iter().any(|word| text.eq_ignore_ascii_case(word))))
            }
            Method::Date(mask) => mask.read(text).map(Value::Timestamp),
            Method::Bytes(encoding) => {
                Some(encoding.encode(text)).filter(|(.., lossy)| !lossy).map(|(bytes, ..)| Value::Bytes(bytes.into()))
            }
            Method::Number(mask) if let Some(number) = mask.read_plain_integer(text) => self.direct(Value::Int(number)),
            Method::Number(mask) => self.direct(Value::Numeric(
                mask.read(text).or_else(|| plain_decimal(text).filter(|_| self.to == HopType::BigNumber))?,
            )),
        }
    }

    /// For a number that a document holds as a number, to which no mask applies.
    pub fn read_number(&self, text: &str) -> Option<Value> {
        match self.method {
            Method::Number(_) if let Ok(number) = text.parse() => self.direct(Value::Int(number)),
            Method::Number(_) => self.direct(Value::Numeric(plain_decimal(text)?)),
            _ => self.read(text),
        }
    }

    fn direct(&self, value: Value) -> Option<Value> {
        const MICROS_PER_MILLI: i64 = 1000;
        let number = match (value, self.to) {
            (Value::Timestamp(micros), HopType::Date) if micros.unsigned_abs() < i64::MAX as u64 => {
                return Some(Value::Timestamp(micros - micros.rem_euclid(MICROS_PER_MILLI)));
            }
            (value @ Value::Timestamp(_), HopType::Date | HopType::Timestamp)
            | (value @ Value::Int(_), HopType::Integer)
            | (value @ (Value::Text(_) | Value::Bytes(_)), _) => return Some(value),
            (Value::Timestamp(micros), _) => micros.checked_sub(UNIX_EPOCH_MICROS)?.div_euclid(MICROS_PER_MILLI).into(),
            (Value::Bool(value), _) => i64::from(value).into(),
            (Value::Int(number), _) => number.into(),
            (Value::Float(number), HopType::Integer) => Numeric::from_f64((number + 0.5).floor()),
            (Value::Float(number), HopType::Boolean) => Numeric::from_f64(number.trunc()),
            (Value::Float(number), _) => Numeric::from_f64(number),
            (Value::Numeric(number), _) => number,
            _ => return None,
        };
        let whole = || number.round_with(0, Rounding::TowardZero).to_i64();
        let since_1970 = |micros: i64| {
            scrim_types::datetime::check_timestamp(i128::from(micros) + i128::from(UNIX_EPOCH_MICROS)).ok()
        };
        Some(match self.to {
            HopType::Integer => Value::Int(whole()?),
            HopType::Number => {
                Value::Float(Some(number.to_f64()).filter(|float| float.is_finite() == number.is_finite())?)
            }
            HopType::Boolean => Value::Bool(!number.is_zero()),
            HopType::Date => Value::Timestamp(since_1970(whole()?.checked_mul(MICROS_PER_MILLI)?)?),
            // Hop counts a Timestamp in nanoseconds.
            HopType::Timestamp => Value::Timestamp(since_1970(whole()?.div_euclid(1000))?),
            _ => Value::Numeric(number),
        })
    }
}

fn plain_decimal(text: &str) -> Option<Numeric> {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)).then(|| text.parse().ok())?
}

/// Splits a Java mask into its characters, each with whether it stands in quotes.
fn unquote(mask: &str) -> Result<Vec<(char, bool)>, String> {
    let (mut characters, mut quoted, mut found) = (mask.chars().peekable(), false, Vec::new());
    while let Some(character) = characters.next() {
        match character {
            '\'' if characters.next_if_eq(&'\'').is_some() => found.push(('\'', true)),
            '\'' => quoted = !quoted,
            other => found.push((other, quoted)),
        }
    }
    if quoted { Err(format!("mask {mask:?} has a quote that is not closed")) } else { Ok(found) }
}

#[cfg(test)]
mod tests;
