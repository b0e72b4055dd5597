//! Prints measurements as Markdown tables, a row at a time.

use crate::engines::{LIMIT_SECONDS, Measurement};

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| Work | {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len() + 1));
}

/// Each measurement after the first is also given as a multiple of the first. Gives the least of those.
pub fn row(work: &str, measurements: &[Measurement]) -> f64 {
    let ratio = |other: &Measurement| other.median() / measurements[0].median();
    let others = measurements[1..].iter().map(|other| format!(" {} ({:.2}×) |", cell(other), ratio(other)));
    let rows = match measurements[0].rows_sent {
        [0, 0] => String::new(),
        [first, second] => format!(", {first} + {second} rows"),
    };
    println!("| {work} | {}{rows} |{}", cell(&measurements[0]), others.collect::<String>());
    measurements[1..].iter().map(ratio).fold(f64::INFINITY, f64::min)
}

fn cell(measurement: &Measurement) -> String {
    let time = match measurement.median() {
        seconds if seconds == LIMIT_SECONDS => return format!("over {seconds} s"),
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds if seconds >= 0.01 => format!("{:.0} ms", seconds * 1e3),
        seconds if seconds >= 0.001 => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{:.0} µs", seconds * 1e6),
    };
    if measurement.samples.len() == 1 { time } else { format!("{time} ±{:.0}%", measurement.spread() * 50.0) }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
