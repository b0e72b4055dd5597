//! `jsonb` in Arrow arrays: a tag, then a length or a count where one is needed.

use super::{Jsonb, MAX_DEPTH};
use crate::codec::{Input, write_framed};
use crate::{Error, Numeric, Result, utf8};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const NUMBER: u8 = 3;
const STRING: u8 = 4;
const ARRAY: u8 = 5;
const OBJECT: u8 = 6;

fn store_text(text: &str, out: &mut Vec<u8>) {
    out.extend((text.len() as u32).to_be_bytes());
    out.extend_from_slice(text.as_bytes());
}

impl Jsonb {
    /// Functions can nest documents without parsing them, so the depth is checked here too.
    pub(crate) fn store(&self, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        match self {
            Jsonb::Null => out.push(NULL),
            Jsonb::Bool(value) => out.push(if *value { TRUE } else { FALSE }),
            Jsonb::Number(number) => {
                out.push(NUMBER);
                write_framed(out, |out| {
                    number.store(out);
                    Ok(())
                })?;
            }
            Jsonb::String(text) => {
                out.push(STRING);
                store_text(text, out);
            }
            Jsonb::Array(elements) => {
                out.push(ARRAY);
                out.extend((elements.len() as u32).to_be_bytes());
                for element in elements {
                    element.store(depth + 1, out)?;
                }
            }
            Jsonb::Object(members) => {
                out.push(OBJECT);
                out.extend((members.len() as u32).to_be_bytes());
                for (key, value) in members {
                    store_text(key, out);
                    value.store(depth + 1, out)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn load(input: &mut Input) -> Result<Jsonb> {
        let text = |input: &mut Input| utf8(input.framed()?.unwrap_or_default()).map(str::to_owned);
        Ok(match input.u8()? {
            NULL => Jsonb::Null,
            FALSE => Jsonb::Bool(false),
            TRUE => Jsonb::Bool(true),
            NUMBER => Jsonb::Number(Numeric::load(input.framed()?.unwrap_or_default())?),
            STRING => Jsonb::String(text(input)?),
            ARRAY => Jsonb::Array(input.counted(Jsonb::load)?),
            OBJECT => Jsonb::Object(input.counted(|input| Ok((text(input)?, Jsonb::load(input)?)))?),
            _ => return Err(Error::internal("corrupt jsonb value")),
        })
    }
}
