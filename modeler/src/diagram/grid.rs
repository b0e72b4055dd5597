//! Gives each box a cell of its own: a column and a row, counted from 0.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};

pub type Cell = (usize, usize);
type Point = (i64, i64);

/// Boxes that are nearer than this on Hop's canvas share a column, or a row.
const SAME_COLUMN: u64 = 150;
const SAME_ROW: u64 = 100;
/// How many rings of cells beyond the nearest free one are searched for a better.
const FURTHER_RINGS: i64 = 1;

pub fn by_position(positions: &[Point]) -> Vec<Cell> {
    let columns = bands(positions.iter().map(|position| position.0).collect(), SAME_COLUMN);
    let rows = bands(positions.iter().map(|position| position.1).collect(), SAME_ROW);
    let (mut taken, mut displaced) = (HashSet::new(), Vec::new());
    let mut points: Vec<Point> = columns.into_iter().zip(rows).collect();
    displaced.extend((0..points.len()).filter(|&shape| !taken.insert(points[shape])));
    for shape in displaced {
        points[shape] = best_free(&[points[shape]], &taken);
        taken.insert(points[shape]);
    }
    compact(&points)
}

/// Each group of linked boxes grows outwards from its busiest, and the groups are then set in rows, largest first.
pub fn by_neighbours(count: usize, links: &[(usize, usize)]) -> Vec<Cell> {
    let mut neighbours = vec![Vec::new(); count];
    for &(a, b) in links {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let mut starts: Vec<_> = (0..count).collect();
    starts.sort_by_key(|&shape| Reverse(neighbours[shape].len()));
    let mut is_seen = vec![false; count];
    let mut groups: Vec<_> = starts.into_iter().filter_map(|start| grow(start, &neighbours, &mut is_seen)).collect();
    groups.sort_by_key(|group| Reverse(group.len()));

    let extent = |group: &[(usize, Cell)]| {
        group.iter().fold((0, 0), |(width, height), (_, cell)| (width.max(cell.0 + 1), height.max(cell.1 + 1)))
    };
    let page_width = groups.iter().map(|group| extent(group).0).fold((count * 3 / 2).isqrt() + 1, usize::max);
    let (mut cells, mut left, mut top, mut bottom) = (vec![(0, 0); count], 0, 0, 0);
    for group in groups {
        let (width, height) = extent(&group);
        if left + width > page_width {
            (left, top) = (0, bottom);
        }
        group.into_iter().for_each(|(shape, (column, row))| cells[shape] = (left + column, top + row));
        (left, bottom) = (left + width, bottom.max(top + height));
    }
    cells
}

/// `None` if `start` is in a group already.
fn grow(start: usize, neighbours: &[Vec<usize>], is_seen: &mut [bool]) -> Option<Vec<(usize, Cell)>> {
    let (mut placed, mut taken, mut queue) = (HashMap::new(), HashSet::new(), VecDeque::from([start]));
    let mut order = Vec::new();
    while let Some(shape) = queue.pop_front() {
        if std::mem::replace(&mut is_seen[shape], true) {
            continue;
        }
        let anchors: Vec<_> = neighbours[shape].iter().filter_map(|other| placed.get(other).copied()).collect();
        let point = best_free(if anchors.is_empty() { &[(0, 0)] } else { &anchors }, &taken);
        placed.insert(shape, point);
        taken.insert(point);
        order.push(shape);
        queue.extend(&neighbours[shape]);
    }
    let cells = compact(&Vec::from_iter(order.iter().map(|shape| placed[shape])));
    (!order.is_empty()).then(|| order.into_iter().zip(cells).collect())
}

/// The free cell from which the lines to `anchors` are shortest. Lines leave at the sides, so a step down costs more.
fn best_free(anchors: &[Point], taken: &HashSet<Point>) -> Point {
    let count = anchors.len() as i64;
    let (x, y) = anchors.iter().fold((0, 0), |sum, anchor| (sum.0 + anchor.0, sum.1 + anchor.1));
    let centre = (x / count, y / count);
    let ring = |radius: i64| {
        let sides = (-radius..=radius).flat_map(move |at| [(radius, at), (-radius, at), (at, radius), (at, -radius)]);
        sides.map(|(x, y)| (centre.0 + x, centre.1 + y)).filter(|point| !taken.contains(point))
    };
    let length = |(x, y): Point, anchor: &Point| 2 * (x - anchor.0).abs().max(1) + 3 * (y - anchor.1).abs();
    let nearest = (0..).find(|&radius| ring(radius).next().is_some()).unwrap_or(0);
    let candidates = (nearest..=nearest + FURTHER_RINGS).flat_map(ring);
    candidates.min_by_key(|&point| anchors.iter().map(|anchor| length(point, anchor)).sum::<i64>()).unwrap_or(centre)
}

/// Numbers the values from 0 up, with one number for those within `reach` of the least among them.
fn bands(values: Vec<i64>, reach: u64) -> Vec<i64> {
    let mut starts = values.clone();
    starts.sort_unstable();
    starts.dedup_by(|next, start| next.abs_diff(*start) <= reach);
    values.into_iter().map(|value| starts.partition_point(|&start| start <= value) as i64 - 1).collect()
}

/// Leaves no column or row empty.
fn compact(points: &[Point]) -> Vec<Cell> {
    let columns = bands(points.iter().map(|point| point.0).collect(), 0);
    let rows = bands(points.iter().map(|point| point.1).collect(), 0);
    columns.into_iter().zip(rows).map(|(column, row)| (column as usize, row as usize)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_boxes_share_a_cell() {
        let links: Vec<_> = (1..150).map(|shape| (shape, shape / 7)).chain([(160, 161), (170, 170)]).collect();
        assert_eq!(HashSet::<_>::from_iter(by_neighbours(200, &links)).len(), 200);
        let crowded: Vec<_> = (0..50).map(|shape| (shape % 3 * 90, i64::MAX - shape)).chain([(0, i64::MIN)]).collect();
        assert_eq!(HashSet::<_>::from_iter(by_position(&crowded)).len(), 51);
    }

    #[test]
    fn positions_keep_their_order() {
        assert_eq!(by_position(&[(900, 40), (50, 700), (60, 50)]), [(1, 0), (0, 1), (0, 0)]);
    }
}
