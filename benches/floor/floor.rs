//! The floor under `inventory`: the seconds that serde_json takes to print a finished answer.

use std::hint::black_box;
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: floor ANSWER.json")?;
    let answer: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let mut buffer = Vec::new();
    let mut seconds = Vec::new();
    for _ in 0..9 {
        buffer.clear();
        let start = Instant::now();
        serde_json::to_writer(black_box(&mut buffer), &answer)?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("{}", seconds[seconds.len() / 2]);
    Ok(())
}
