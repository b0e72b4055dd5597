//! The part of a document that is in memory: the open elements, and what has been kept beneath them.
//!
//! Nodes lie in document order, each element followed by its attributes and then its content, so a subtree is a
//! range and is dropped by truncating.

use std::ops::Range;

pub type NodeId = usize;
pub const ROOT: NodeId = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Root,
    Element,
    Attribute,
    /// An `xmlns` attribute, which XPath does not count as one.
    Namespace,
    Text,
    Comment,
}

/// Its name starts at `start` in the tree's text, and its value runs from there to the next node's name.
struct Node {
    kind: Kind,
    parent: u32,
    /// One past its last descendant. `MAX` while it is open.
    end: u32,
    start: u32,
    name_length: u32,
}

pub struct Tree {
    nodes: Vec<Node>,
    text: String,
}

impl Tree {
    pub fn new() -> Self {
        let root = Node { kind: Kind::Root, parent: 0, end: u32::MAX, start: 0, name_length: 0 };
        Self { nodes: vec![root], text: String::new() }
    }

    /// The reader keeps this far below what the offsets can hold.
    pub fn size(&self) -> usize {
        self.text.len() + self.nodes.len() * size_of::<Node>()
    }

    /// An element stays open until it is closed. Adjacent texts become one.
    pub fn push(&mut self, kind: Kind, parent: NodeId, name: &str, value: &str) -> NodeId {
        let id = self.nodes.len();
        if kind != Kind::Text || self.kind(id - 1) != Kind::Text || self.parent(id - 1) != Some(parent) {
            let end = if kind == Kind::Element { u32::MAX } else { id as u32 + 1 };
            self.nodes.push(Node {
                kind,
                parent: parent as u32,
                end,
                start: self.text.len() as u32,
                name_length: name.len() as u32,
            });
        }
        self.text.extend([name, value]);
        self.nodes.len() - 1
    }

    pub fn close(&mut self, element: NodeId) {
        self.nodes[element].end = self.nodes.len() as u32;
    }

    /// Drops a node and all that follows it.
    pub fn truncate(&mut self, node: NodeId) {
        self.text.truncate(self.nodes[node].start as usize);
        self.nodes.truncate(node);
    }

    pub fn kind(&self, node: NodeId) -> Kind {
        self.nodes[node].kind
    }

    pub fn is_attribute(&self, node: NodeId) -> bool {
        matches!(self.kind(node), Kind::Attribute | Kind::Namespace)
    }

    pub fn parent(&self, node: NodeId) -> Option<NodeId> {
        (node != ROOT).then(|| self.nodes[node].parent as usize)
    }

    pub fn name(&self, node: NodeId) -> &str {
        let Node { start, name_length, .. } = self.nodes[node];
        &self.text[start as usize..(start + name_length) as usize]
    }

    fn value(&self, node: NodeId) -> &str {
        let Node { start, name_length, .. } = self.nodes[node];
        &self.text[(start + name_length) as usize
            ..self.nodes.get(node + 1).map_or(self.text.len(), |next| next.start as usize)]
    }

    /// The node itself, its attributes and all that it holds.
    pub fn subtree(&self, node: NodeId) -> Range<NodeId> {
        node..self.nodes.len().min(self.nodes[node].end as usize)
    }

    pub fn attributes(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.subtree(node).skip(1).take_while(|&next| self.is_attribute(next))
    }

    pub fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.siblings_from(node + 1, node)
    }

    /// The children of `parent` from the position `first` on.
    pub fn siblings_from(&self, first: NodeId, parent: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.subtree(parent).end;
        let within = move |node: NodeId| (node < end).then_some(node);
        std::iter::successors(within(first), move |&node| within(self.subtree(node).end))
            .filter(|&node| !self.is_attribute(node))
    }

    /// XPath's string value.
    pub fn append_text(&self, node: NodeId, text: &mut String) {
        let counts = |&inner: &NodeId| inner == node || self.kind(inner) == Kind::Text;
        text.extend(self.subtree(node).filter(counts).map(|inner| self.value(inner)));
    }

    pub fn text(&self, node: NodeId) -> String {
        let mut text = String::new();
        self.append_text(node, &mut text);
        text
    }

    /// Recurses no deeper than the reader lets elements nest.
    pub fn append_xml(&self, node: NodeId, xml: &mut String) {
        let (name, value) = (self.name(node), self.value(node));
        let escaped = || quick_xml::escape::partial_escape(value);
        match self.kind(node) {
            Kind::Root => self.children(node).for_each(|child| self.append_xml(child, xml)),
            Kind::Attribute | Kind::Namespace => xml.extend([name, "=\"", &escaped().replace('"', "&quot;"), "\""]),
            Kind::Text => xml.push_str(&escaped()),
            Kind::Comment => xml.extend(["<!--", value, "-->"]),
            Kind::Element => {
                xml.extend(["<", name]);
                for attribute in self.attributes(node) {
                    xml.push(' ');
                    self.append_xml(attribute, xml);
                }
                if self.children(node).next().is_none() {
                    return xml.push_str("/>");
                }
                xml.push('>');
                self.children(node).for_each(|child| self.append_xml(child, xml));
                xml.extend(["</", name, ">"]);
            }
        }
    }
}
