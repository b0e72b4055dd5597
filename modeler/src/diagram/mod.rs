//! Boxes and lines as an SVG.
//!
//! 1. `grid` gives each box a cell: by the modeller's positions if there are any, and else near its neighbours.
//! 2. `route` leads each line through the gutters between the cells, so that none crosses a box.
//! 3. `svg` draws them.

mod cards;
pub(crate) mod grid;
mod route;
mod svg;

pub use cards::of_model;
use scrim_catalog::Multiplicity;

/// A box shows no more rows than this.
const MAX_ROWS: usize = 24;

#[derive(Clone, Debug, Default)]
pub struct Diagram {
    pub title: String,
    pub shapes: Vec<Shape>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub name: String,
    /// Such as `table` or `hub`.
    pub kind: String,
    pub colour: Colour,
    pub is_hidden: bool,
    pub rows: Vec<Row>,
    /// On Hop's canvas. It decides the order of the boxes from left to right and from the top, not their distance.
    pub position: Option<(i64, i64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Colour {
    #[default]
    Blue,
    Green,
    Amber,
    Purple,
    Teal,
    Grey,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    /// Shown at the right, such as the type.
    pub detail: String,
    pub is_key: bool,
    pub is_masked: bool,
}

#[derive(Clone, Debug)]
pub struct Edge {
    /// Shown when the pointer rests on the line.
    pub label: String,
    pub ends: [End; 2],
}

#[derive(Clone, Debug)]
pub struct End {
    /// A position in [`Diagram::shapes`].
    pub shape: usize,
    /// The name of the row at which the line starts. Without one, it starts at the heading.
    pub row: Option<String>,
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Plain,
    /// This box is made from the other. Such a line is dashed.
    Arrow,
    CrowsFoot(Multiplicity),
}

impl Edge {
    /// The rows of `to` are made from those of `from`.
    pub fn flow(from: usize, to: usize) -> Self {
        let end = |shape, mark| End { shape, row: None, mark };
        Self { label: String::new(), ends: [end(from, Mark::Plain), end(to, Mark::Arrow)] }
    }

    fn shapes(&self) -> (usize, usize) {
        (self.ends[0].shape, self.ends[1].shape)
    }
}

impl Diagram {
    /// The boxes within `steps` lines of those called `name`, laid out anew. `None` if no box is called so.
    pub fn around(mut self, name: &str, steps: u32) -> Option<Self> {
        let mut near: Vec<_> = self.shapes.iter().map(|shape| shape.name == name).collect();
        near.contains(&true).then_some(())?;
        for _ in 0..self.shapes.len().min(steps as usize) {
            let reached: Vec<_> = self.edges.iter().map(Edge::shapes).filter(|&(a, b)| near[a] != near[b]).collect();
            reached.into_iter().for_each(|(a, b)| (near[a], near[b]) = (true, true));
        }
        self.shapes.iter_mut().for_each(|shape| shape.position = None);
        Some(self.only(&near))
    }

    pub fn without_hidden(self) -> Self {
        let visible: Vec<_> = self.shapes.iter().map(|shape| !shape.is_hidden).collect();
        self.only(&visible)
    }

    fn only(mut self, is_kept: &[bool]) -> Self {
        let kept: Vec<_> = (0..is_kept.len()).filter(|&shape| is_kept[shape]).collect();
        let renumber = |end: &mut End| kept.binary_search(&end.shape).map(|shape| end.shape = shape).is_ok();
        self.edges.retain_mut(|edge| edge.ends.iter_mut().all(renumber));
        self.shapes = kept.iter().map(|&shape| std::mem::take(&mut self.shapes[shape])).collect();
        self
    }

    pub fn into_svg(mut self) -> String {
        self.shapes.iter_mut().for_each(Shape::shorten);
        let positions: Option<Vec<_>> = self.shapes.iter().map(|shape| shape.position).collect();
        let cells = match positions.filter(|positions| positions.iter().any(|other| *other != positions[0])) {
            Some(positions) => grid::by_position(&positions),
            None => grid::by_neighbours(self.shapes.len(), &Vec::from_iter(self.edges.iter().map(Edge::shapes))),
        };
        let sizes: Vec<_> = self.shapes.iter().map(svg::size).collect();
        svg::draw(&self, &route::lay_out(&self, &cells, &sizes))
    }
}

impl Shape {
    /// Keys and masked rows are the last to go.
    fn shorten(&mut self) {
        let count = self.rows.len();
        if count <= MAX_ROWS {
            return;
        }
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_key(|&row| (!self.rows[row].is_key, !self.rows[row].is_masked));
        order.truncate(MAX_ROWS - 1);
        order.sort_unstable();
        self.rows = order.into_iter().map(|row| std::mem::take(&mut self.rows[row])).collect();
        self.rows.push(Row { detail: format!("and {} more", count - self.rows.len()), ..Row::default() });
    }
}
