//! Turns cells into pixels, and leads the lines through the gutters.
//!
//! Gutter `n` lies before column or row `n`. Lines that run beside each other in one get a lane each, and the
//! gutter is as wide as its lanes need.

use std::collections::{HashMap, HashSet};

use super::grid::Cell;
use super::svg::row_middle;
use super::{Diagram, Edge, End, Mark};

pub type Point = (usize, usize);

const LANE: usize = 10;
/// Between a box and the nearest lane. At the sides it has room for a crow's foot.
const SIDE_CLEARANCE: usize = 36;
const TOP_CLEARANCE: usize = 22;
/// Lines from the two sides of a gutter would otherwise meet head on, and read as one.
const STAGGER: usize = 4;

pub struct Layout {
    pub size: Point,
    /// The corner and the size of each box.
    pub frames: Vec<(Point, Point)>,
    /// The corners of each edge's line, from its first end to its second.
    pub lines: Vec<Vec<Point>>,
}

/// The gutters in one direction. A lane is the list of the stretches that are taken in it.
struct Gutters(Vec<Vec<Vec<(usize, usize)>>>);

/// A gutter, and a lane in it.
type Track = (usize, usize);

impl Gutters {
    fn take(&mut self, gutter: usize, from: usize, to: usize) -> Track {
        let (lanes, (start, end)) = (&mut self.0[gutter], (from.min(to), from.max(to)));
        let is_free = |lane: &Vec<(usize, usize)>| lane.iter().all(|taken| taken.1 < start || end < taken.0);
        let lane = lanes.iter().position(is_free).unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(lane + 1), Vec::new());
        lanes[lane].push((start, end));
        (gutter, lane)
    }

    /// Where each gutter starts and ends, with columns or rows of these `extents` between them.
    fn spans(&self, extents: &[usize], clearance: usize) -> Vec<(usize, usize)> {
        let mut start = 0;
        let span = |(gutter, lanes): (usize, &Vec<_>)| {
            let is_empty_margin = lanes.is_empty() && (gutter == 0 || gutter == extents.len());
            let width =
                if is_empty_margin { TOP_CLEARANCE } else { 2 * clearance + lanes.len().saturating_sub(1) * LANE };
            let span = (start, start + width);
            start = span.1 + extents.get(gutter).unwrap_or(&0);
            span
        };
        self.0.iter().enumerate().map(span).collect()
    }
}

struct Route {
    /// The gutter that each end opens on, and how far below the top of its box.
    ports: [(usize, usize); 2],
    /// The upright stretch at each end. They are one where the ends share a gutter.
    uprights: [Track; 2],
    across: Option<Track>,
}

pub fn lay_out(diagram: &Diagram, cells: &[Cell], sizes: &[Point]) -> Layout {
    let count = |axis: fn(&Cell) -> usize| cells.iter().map(|cell| axis(cell) + 1).max().unwrap_or(0);
    let (mut widths, mut heights) = (vec![0; count(|cell| cell.0)], vec![0; count(|cell| cell.1)]);
    for (&(column, row), &(width, height)) in cells.iter().zip(sizes) {
        (widths[column], heights[row]) = (widths[column].max(width), heights[row].max(height));
    }
    let mut router = Router {
        diagram,
        cells,
        upright: Gutters(vec![Vec::new(); widths.len() + 1]),
        level: Gutters(vec![Vec::new(); heights.len() + 1]),
        marks: HashMap::new(),
    };
    let routes: Vec<_> =
        diagram.edges.iter().map(|edge| (!is_upright(edge, cells)).then(|| router.route(edge))).collect();
    let (columns, rows) = (router.upright.spans(&widths, SIDE_CLEARANCE), router.level.spans(&heights, TOP_CLEARANCE));

    let frame = |(&(column, row), size): (&Cell, &Point)| ((columns[column].1, rows[row].1), (widths[column], size.1));
    let frames: Vec<_> = cells.iter().zip(sizes).map(frame).collect();
    let ports = |edge: &Edge, route: &Route| {
        [0, 1].map(|end| {
            let ((column, row), (gutter, depth)) = (cells[edge.ends[end].shape], route.ports[end]);
            (if gutter == column { columns[gutter].1 } else { columns[gutter].0 }, rows[row].1 + depth)
        })
    };
    let is_straight = |route: &Route, [a, b]: [Point; 2]| route.across.is_none() && a.1 == b.1 && a.0 != b.0;
    let routed = diagram.edges.iter().zip(&routes).filter_map(|(edge, route)| Some((edge, route.as_ref()?)));
    let straight =
        routed.map(|(edge, route)| (route, ports(edge, route))).filter(|&(route, ends)| is_straight(route, ends));
    let fixed: HashSet<_> = straight.flat_map(|(_, ends)| ends).collect();

    let line = |(edge, route): (&Edge, &Option<Route>)| {
        let Some(route) = route else {
            let [a, b] = [0, 1].map(|end| frames[edge.ends[end].shape]);
            let middle = |((x, y), (width, height)): (Point, Point), is_above| {
                (x + width / 2, if is_above { y + height } else { y })
            };
            return vec![middle(a, a.0.1 < b.0.1), middle(b, b.0.1 < a.0.1)];
        };
        let [mut first, mut last] = ports(edge, route);
        if is_straight(route, [first, last]) {
            return vec![first, last];
        }
        let [near, far] = route.uprights.map(|(gutter, lane)| columns[gutter].0 + SIDE_CLEARANCE + lane * LANE);
        for (point, upright) in [(&mut first, near), (&mut last, far)] {
            point.1 -= if point.0 < upright && !fixed.contains(point) { STAGGER } else { 0 };
        }
        let across = route.across.map(|(gutter, lane)| rows[gutter].0 + TOP_CLEARANCE + lane * LANE);
        let middle = across.into_iter().flat_map(|y| [(near, y), (far, y)]);
        [first, (near, first.1)].into_iter().chain(middle).chain([(far, last.1), last]).collect()
    };
    let lines = diagram.edges.iter().zip(&routes).map(line).collect();
    Layout { size: (columns[widths.len()].1, rows[heights.len()].1), frames, lines }
}

/// An arrow to the box just above or below needs no gutter.
fn is_upright(edge: &Edge, cells: &[Cell]) -> bool {
    let [a, b] = [0, 1].map(|end| cells[edge.ends[end].shape]);
    edge.ends[1].mark == Mark::Arrow && a.0 == b.0 && a.1.abs_diff(b.1) == 1
}

struct Router<'a> {
    diagram: &'a Diagram,
    cells: &'a [Cell],
    upright: Gutters,
    level: Gutters,
    /// By box, gutter and depth.
    marks: HashMap<(usize, usize, usize), Mark>,
}

impl Router<'_> {
    fn route(&mut self, edge: &Edge) -> Route {
        let [a, b] = [0, 1].map(|end| self.cells[edge.ends[end].shape]);
        let gutters = match a.0 == b.0 {
            true => [self.quieter_side(edge, a.0); 2],
            false => [a.0 + usize::from(a.0 < b.0), b.0 + usize::from(b.0 < a.0)],
        };
        let ports = [0, 1].map(|end| (gutters[end], self.depth(&edge.ends[end], gutters[end])));
        // Along an upright gutter, the level gutters have the even numbers and the rows the odd ones.
        let [from, to] = [a, b].map(|(_, row)| 2 * row + 1);
        if gutters[0] == gutters[1] {
            return Route { ports, uprights: [self.upright.take(gutters[0], from, to); 2], across: None };
        }
        let level = b.1 + usize::from(a.1 > b.1);
        let uprights = [self.upright.take(gutters[0], from, 2 * level), self.upright.take(gutters[1], to, 2 * level)];
        Route { ports, uprights, across: Some(self.level.take(level, gutters[0], gutters[1])) }
    }

    /// For a line within one column: the gutter by which fewer other lines leave its boxes.
    fn quieter_side(&self, edge: &Edge, column: usize) -> usize {
        let is_own = |end: &End| edge.ends.iter().any(|own| own.shape == end.shape);
        let touching = self.diagram.edges.iter().filter(|other| other.ends.iter().any(is_own));
        let columns = touching.flat_map(|other| &other.ends).map(|end| self.cells[end.shape].0);
        let rightward: isize = columns.map(|other| other.cmp(&column) as isize).sum();
        column + usize::from(rightward <= 0)
    }

    /// At the end's row, or at the nearest where no other mark would be drawn over its own.
    fn depth(&mut self, end: &End, gutter: usize) -> usize {
        let rows = &self.diagram.shapes[end.shape].rows;
        let wanted = row_middle(rows.iter().position(|row| Some(&row.name) == end.row.as_ref()));
        let depths = (0..rows.len()).map(Some).chain([None]).map(row_middle);
        let is_free = |&depth: &usize| self.marks.get(&(end.shape, gutter, depth)).is_none_or(|it| *it == end.mark);
        let depth = depths.filter(is_free).min_by_key(|depth| depth.abs_diff(wanted)).unwrap_or(wanted);
        self.marks.entry((end.shape, gutter, depth)).or_insert(end.mark);
        depth
    }
}
