//! Prints measurements as Markdown tables, a row at a time.

use crate::engines::{LIMIT_SECONDS, Measurement};

pub fn heading(title: &str, engines: &[&str]) {
    let columns = [&["Work"], engines, &["Best peer ÷ Scrim", "Rows sent to Scrim"]].concat();
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

/// The first measurement is Scrim's, and `peers` are the positions of those that it is compared with. Gives the ratio.
pub fn row(work: &str, measurements: &[Measurement], peers: &[usize]) -> f64 {
    let best = peers.iter().map(|&peer| measurements[peer].median()).fold(f64::INFINITY, f64::min);
    let (ratio, [first, second]) = (best / measurements[0].median(), measurements[0].rows_sent);
    let cells: Vec<_> = measurements.iter().map(cell).collect();
    let rows = if first + second == 0 { String::new() } else { format!("{first} + {second}") };
    println!("| {work} | {} | {ratio:.2} | {rows} |", cells.join(" | "));
    ratio
}

fn cell(measurement: &Measurement) -> String {
    let time = match measurement.median() {
        seconds if seconds == LIMIT_SECONDS => return format!("over {seconds} s"),
        seconds if seconds >= 0.1 => format!("{seconds:.2} s"),
        seconds if seconds >= 0.001 => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{:.0} µs", seconds * 1e6),
    };
    if measurement.samples.len() == 1 { time } else { format!("{time} ±{:.0}%", measurement.spread() * 50.0) }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
