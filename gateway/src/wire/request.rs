//! The messages of a logged-in client. Their strings are still in its encoding.

use scrim_types::{Error, Result, bail, error};

pub enum Request<'a> {
    Query(&'a [u8]),
    Parse { name: &'a [u8], text: &'a [u8], types: Vec<u32> },
    Bind(Bind<'a>),
    Describe(Target<'a>),
    Execute { portal: &'a [u8], max_rows: i32 },
    Close(Target<'a>),
    Flush,
    Sync,
    FunctionCall,
    CopyData(&'a [u8]),
    CopyDone,
    CopyFail,
    Terminate,
}

pub struct Bind<'a> {
    pub portal: &'a [u8],
    pub statement: &'a [u8],
    pub argument_formats: Vec<u16>,
    pub arguments: Vec<Option<&'a [u8]>>,
    pub result_formats: Vec<u16>,
}

pub enum Target<'a> {
    Statement(&'a [u8]),
    Portal(&'a [u8]),
}

impl<'a> Request<'a> {
    pub fn decode(kind: u8, bytes: &'a [u8]) -> Result<Self> {
        let mut body = Body(bytes);
        let request = match kind {
            b'Q' => Self::Query(body.string()?),
            b'P' => Self::Parse { name: body.string()?, text: body.string()?, types: body.list(Body::u32)? },
            b'B' => Self::Bind(Bind {
                portal: body.string()?,
                statement: body.string()?,
                argument_formats: body.list(Body::u16)?,
                arguments: body.list(Body::value)?,
                result_formats: body.list(Body::u16)?,
            }),
            b'D' => Self::Describe(body.target()?),
            b'E' => Self::Execute { portal: body.string()?, max_rows: body.i32()? },
            b'C' => Self::Close(body.target()?),
            b'H' => Self::Flush,
            b'S' => Self::Sync,
            b'X' => Self::Terminate,
            b'F' => return Ok(Self::FunctionCall),
            b'd' => return Ok(Self::CopyData(bytes)),
            b'c' => Self::CopyDone,
            b'f' => return Ok(Self::CopyFail),
            _ => return Err(malformed()),
        };
        body.end().map(|()| request)
    }
}

/// The unread part of a message.
pub struct Body<'a>(pub &'a [u8]);

impl<'a> Body<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let string = std::ffi::CStr::from_bytes_until_nul(self.0).map_err(|_| malformed())?.to_bytes();
        self.take(string.len() + 1).map(|_| string)
    }

    /// Bytes that follow their length, which is -1 for NULL.
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.i32()? {
            -1 => Ok(None),
            length => self.take(usize::try_from(length).map_err(|_| malformed())?).map(Some),
        }
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u16()?).map(|_| item(self)).collect()
    }

    fn target(&mut self) -> Result<Target<'a>> {
        match self.array()? {
            [b'S'] => self.string().map(Target::Statement),
            [b'P'] => self.string().map(Target::Portal),
            [other] => bail!(PROTOCOL_VIOLATION, "invalid message subtype {other}"),
        }
    }

    pub fn end(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(malformed()) }
    }
}

fn malformed() -> Error {
    error!(PROTOCOL_VIOLATION, "invalid message format")
}
