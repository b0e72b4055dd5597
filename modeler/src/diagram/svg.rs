//! The drawing itself. It uses a fixed-width font, so that text can be measured without one at hand.

use std::cmp::Ordering;

use scrim_catalog::Multiplicity;
use unicode_width::UnicodeWidthStr;

use super::route::{Layout, Point};
use super::{Colour, Diagram, Mark, Row, Shape};
use crate::document::{escape, is_xml_character};

const HEADING: usize = 42;
const ROW: usize = 19;
const PADDING: usize = 10;
/// Of one character of the rows and of a heading, in tenths of a pixel.
const ROW_ADVANCE: usize = 73;
const HEADING_ADVANCE: usize = 85;
const MAX_CHARACTERS: usize = 48;
/// Before each row's name, for the key's mark.
const INDENT: usize = 22;
const MASKED: &str = "masked";

const STYLE: &str = "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2933}\
.name{font-size:14px;font-weight:bold}.kind,.key{font-size:10px;font-weight:bold}.key{fill:#a16207}\
.detail{fill:#616e7c;text-anchor:end}.masked{fill:#7e22ce;font-weight:bold;text-anchor:end}\
.line{fill:none;stroke:#52606d;stroke-width:1.3}.flow{stroke-dasharray:5 4}.hidden{stroke-dasharray:6 3}";

/// How far below the top of a box the middle of a row is, or that of the heading.
pub fn row_middle(row: Option<usize>) -> usize {
    row.map_or(HEADING / 2, |row| HEADING + 4 + row * ROW + ROW / 2)
}

pub fn size(shape: &Shape) -> Point {
    let row = |row: &Row| INDENT + (clip(&row.name).width() + 2 + clip(detail(row)).width()) * ROW_ADVANCE / 10;
    let heading = clip(&shape.name).width().max(caption(shape).width()) * HEADING_ADVANCE / 10;
    let width = shape.rows.iter().map(row).fold(heading.max(120), usize::max);
    (width + 2 * PADDING, HEADING + 8 + shape.rows.len() * ROW)
}

pub fn draw(diagram: &Diagram, layout: &Layout) -> String {
    let (width, height) = layout.size;
    let mut parts = vec![format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
         <title>{}</title>\n<style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>",
        label(&diagram.title)
    )];
    for (edge, line) in diagram.edges.iter().zip(&layout.lines) {
        let class = if edge.ends.iter().any(|end| end.mark == Mark::Arrow) { "line flow" } else { "line" };
        let points: Vec<_> = line.iter().map(|(x, y)| format!("{x},{y}")).collect();
        let title =
            if edge.label.is_empty() { String::new() } else { format!("<title>{}</title>", label(&edge.label)) };
        parts.push(format!("<polyline class=\"{class}\" points=\"{}\">{title}</polyline>", points.join(" ")));
    }
    for (edge, line) in diagram.edges.iter().zip(&layout.lines) {
        parts.extend(mark(edge.ends[0].mark, line[0], line[1]));
        parts.extend(mark(edge.ends[1].mark, line[line.len() - 1], line[line.len() - 2]));
    }
    parts.extend(diagram.shapes.iter().zip(&layout.frames).map(|(shape, &(corner, size))| card(shape, corner, size)));
    parts.join("\n") + "\n</svg>\n"
}

fn card(shape: &Shape, (x, y): Point, (width, height): Point) -> String {
    let (strong, pale) = match shape.colour {
        Colour::Blue => ("#1d4ed8", "#dbeafe"),
        Colour::Green => ("#15803d", "#dcfce7"),
        Colour::Amber => ("#b45309", "#fef3c7"),
        Colour::Purple => ("#7e22ce", "#f3e8ff"),
        Colour::Teal => ("#0f766e", "#ccfbf1"),
        Colour::Grey => ("#52606d", "#e4e7eb"),
    };
    let (class, body, pale) =
        if shape.is_hidden { (" class=\"hidden\"", "#f5f7fa", "#e4e7eb") } else { ("", "#fff", pale) };
    let mut parts = vec![format!(
        "<g transform=\"translate({x} {y})\"><title>{}</title>\
         <rect width=\"{width}\" height=\"{height}\" rx=\"4\" fill=\"{body}\"/>\
         <rect width=\"{width}\" height=\"{HEADING}\" rx=\"4\" fill=\"{pale}\"/>\
         <rect{class} width=\"{width}\" height=\"{height}\" rx=\"4\" fill=\"none\" stroke=\"{strong}\" stroke-width=\"1.4\"/>\n\
         <text class=\"kind\" x=\"{PADDING}\" y=\"15\" style=\"fill:{strong}\">{}</text>\
         <text class=\"name\" x=\"{PADDING}\" y=\"33\">{}</text>",
        label(&shape.name),
        label(&caption(shape)),
        label(&clip(&shape.name))
    )];
    for (number, row) in shape.rows.iter().enumerate() {
        let (y, class) = (row_middle(Some(number)) + 4, if row.is_masked { MASKED } else { "detail" });
        let key =
            if row.is_key { format!("<text class=\"key\" x=\"{PADDING}\" y=\"{y}\">PK</text>") } else { String::new() };
        parts.push(format!(
            "{key}<text x=\"{}\" y=\"{y}\">{}</text><text class=\"{class}\" x=\"{}\" y=\"{y}\">{}</text>",
            PADDING + INDENT,
            label(&clip(&row.name)),
            width - PADDING,
            label(&clip(detail(row)))
        ));
    }
    parts.join("\n") + "</g>"
}

/// Drawn at the edge of a box, for a line that goes on towards `next`.
fn mark(mark: Mark, (x, y): Point, next: Point) -> Option<String> {
    const FOOT: &str = "M0 -6L12 0L0 6";
    const RING: &str = r##"<circle cx="19" r="4.5" fill="#fff"/>"##;
    let (path, more) = match mark {
        Mark::Plain | Mark::CrowsFoot(Multiplicity::Unknown) => return None,
        Mark::Arrow => ("", r##"<path d="M1 0L11 -4.5V4.5Z" fill="#52606d"/>"##),
        Mark::CrowsFoot(Multiplicity::One) => ("M9 -6V6M14 -6V6", ""),
        Mark::CrowsFoot(Multiplicity::ZeroOrOne) => ("M9 -6V6", RING),
        Mark::CrowsFoot(Multiplicity::OneOrMany) => (FOOT, r#"<path d="M15 -6V6"/>"#),
        Mark::CrowsFoot(Multiplicity::ZeroOrMany) => (FOOT, RING),
    };
    let angle = match (next.0.cmp(&x), next.1 < y) {
        (Ordering::Greater, _) => 0,
        (Ordering::Equal, false) => 90,
        (Ordering::Less, _) => 180,
        (Ordering::Equal, true) => 270,
    };
    Some(format!("<g class=\"line\" transform=\"translate({x} {y}) rotate({angle})\"><path d=\"{path}\"/>{more}</g>"))
}

fn caption(shape: &Shape) -> String {
    shape.kind.to_uppercase() + if shape.is_hidden { " · HIDDEN" } else { "" }
}

fn detail(row: &Row) -> &str {
    if row.is_masked { MASKED } else { &row.detail }
}

fn clip(text: &str) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(MAX_CHARACTERS).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

fn label(text: &str) -> String {
    escape(&text.replace(|character| !is_xml_character(character), "\u{fffd}"))
}
