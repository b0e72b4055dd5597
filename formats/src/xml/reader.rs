//! Reads a document, keeping one subtree at a time.

use std::io::{BufRead, Cursor, Read};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use scrim_types::{Error, Result, bail, error};

use super::reach::Hold;
use super::tree::{Kind, NodeId, ROOT, Tree};
use crate::Encoding;
use crate::text::unreadable;

const MAX_DEPTH: usize = 256;
const MAX_HELD_BYTES: usize = 512 << 20;
/// For one tag or one run of text.
const MAX_TOKEN_BYTES: u64 = 64 << 20;
const MAX_DECLARATION_BYTES: u64 = 1024;

/// The document as UTF-8.
pub fn decode(mut bytes: impl Read, otherwise: Encoding) -> Result<impl BufRead> {
    let mut start = Vec::new();
    bytes.by_ref().take(MAX_DECLARATION_BYTES).read_to_end(&mut start).map_err(|error| unreadable(&error))?;
    let declaration = start.split_inclusive(|&byte| byte == b'>').next().unwrap_or_default();
    let encoding = match Reader::from_reader(declaration).read_event() {
        Ok(Event::Decl(declaration)) if declaration.encoding().is_some() => {
            // A declaration that reads as ASCII is not in UTF-16, whatever it says.
            let declared = declaration.encoder().map(encoding_rs::Encoding::output_encoding);
            Encoding(declared.ok_or_else(|| Error::unsupported("the encoding that the document declares"))?)
        }
        _ => otherwise,
    };
    Ok(encoding.decode(Cursor::new(start).chain(bytes)))
}

/// Calls `each` whenever a subtree that is to be held is complete.
pub fn read(
    utf8: impl BufRead,
    hold: &Hold,
    keeps_comments: bool,
    mut each: impl FnMut(&Tree) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::from_reader(utf8.take(0));
    reader.config_mut().expand_empty_elements = true;
    let held = (*hold == Hold::AtDepth(0)).then_some(ROOT);
    let mut cursor = Position { tree: Tree::new(), open: ROOT, depth: 0, held, has_root: false };
    let (mut buffer, mut line) = (Vec::new(), 1);
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_TOKEN_BYTES);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a tag or text on line {line} is longer than {} MiB", MAX_TOKEN_BYTES >> 20);
        }
        // The parser's own words can quote the document.
        let step = match event {
            Ok(Event::Start(tag)) => cursor.open(&tag, hold),
            Ok(Event::End(_)) => cursor.close(&mut each).map(Ok)?,
            Ok(Event::Text(text)) => cursor.text(&text.xml10_content()),
            Ok(Event::CData(text)) => cursor.text(&text.xml10_content()),
            Ok(Event::GeneralRef(reference)) => match reference.resolve_char_ref() {
                Ok(Some(character)) => cursor.text(character.encode_utf8(&mut [0; 4])),
                _ => resolve_xml_entity(&reference).ok_or(UNKNOWN_ENTITY).and_then(|text| cursor.text(text)),
            },
            Ok(Event::Comment(text)) if keeps_comments && cursor.held.is_some() => {
                cursor.tree.push(Kind::Comment, cursor.open, "", &text.xml10_content());
                Ok(())
            }
            Ok(Event::Eof) if cursor.depth > 0 => Err("an element is never closed"),
            Ok(Event::Eof) if !cursor.has_root => Err("there is no element"),
            Ok(Event::Eof) if cursor.held.is_some() => return each(&cursor.tree),
            Ok(Event::Eof) => return Ok(()),
            Ok(_) => Ok(()),
            Err(quick_xml::Error::Io(error)) => return Err(unreadable(&error)),
            Err(_) => Err("the markup is malformed"),
        };
        step.map_err(|reason| invalid(reason, line))?;
        if cursor.tree.size() > MAX_HELD_BYTES {
            bail!(
                PROGRAM_LIMIT_EXCEEDED,
                "the part of the document that one row reaches is larger than {} MiB",
                MAX_HELD_BYTES >> 20
            );
        }
        line += buffer.iter().filter(|&&byte| byte == b'\n').count();
    }
}

const UNKNOWN_ENTITY: &str = "an entity other than XML's own five is not expanded";

fn invalid(reason: &str, line: usize) -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "the document is not valid XML on line {line}: {reason}")
}

struct Position {
    tree: Tree,
    /// The innermost open element.
    open: NodeId,
    depth: usize,
    /// The top of the subtree that is being kept.
    held: Option<NodeId>,
    has_root: bool,
}

impl Position {
    fn open(&mut self, tag: &BytesStart, hold: &Hold) -> Result<(), &'static str> {
        if self.depth == 0 && std::mem::replace(&mut self.has_root, true) {
            return Err("there is a second root element");
        }
        if self.depth == MAX_DEPTH {
            return Err("elements are nested too deep");
        }
        self.open = self.tree.push(Kind::Element, self.open, tag.name().into_inner(), "");
        self.depth += 1;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|_| "an attribute is malformed")?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| UNKNOWN_ENTITY)?;
            let kind = if attribute.key.as_namespace_binding().is_some() { Kind::Namespace } else { Kind::Attribute };
            self.tree.push(kind, self.open, attribute.key.into_inner(), &value);
        }
        let starts_subtree = || match hold {
            Hold::AtDepth(depth) => *depth == self.depth,
            Hold::Passing(test) => test.admits(&self.tree, self.open, Kind::Element),
        };
        self.held = self.held.or_else(|| starts_subtree().then_some(self.open));
        Ok(())
    }

    /// The parser has checked that an element is open.
    fn close(&mut self, each: impl FnOnce(&Tree) -> Result<()>) -> Result<()> {
        let (closed, Some(parent)) = (self.open, self.tree.parent(self.open)) else { return Ok(()) };
        self.tree.close(closed);
        (self.open, self.depth) = (parent, self.depth - 1);
        if self.held.take_if(|held| *held == closed).is_some() {
            each(&self.tree)?;
        }
        if self.held.is_none() {
            self.tree.truncate(closed);
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), &'static str> {
        // Text before the root, as a badly closed comment leaves it, can change no row. Text after it could be rows.
        if self.depth == 0 && self.has_root && !text.trim().is_empty() {
            return Err("there is text after the root element");
        }
        if self.depth > 0 && self.held.is_some() {
            self.tree.push(Kind::Text, self.open, "", text);
        }
        Ok(())
    }
}
