// Spends its time in inlined standard-library code, two closures and two instances of a generic.
use std::collections::HashMap;
use std::hint::black_box;

#[inline(never)]
fn count_words(text: &str) -> usize {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for word in text.split(' ') {
        *counts.entry(word).or_default() += 1;
    }
    counts.len()
}

#[inline(never)]
fn checksum<T: Copy + Into<u64>>(items: &[T]) -> u64 {
    items.iter().fold(0u64, |sum, &item| sum.rotate_left(5).wrapping_add(item.into()))
}

#[inline(never)]
fn apply(rounds: u64, step: &dyn Fn(u64) -> u64) -> u64 {
    (0..rounds).fold(1, |value, _| step(value))
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).map_or(1, |text| text.parse().unwrap());
    let text: String = (0..2000).map(|i| format!("w{} ", i % 300)).collect();
    for _ in 0..rounds {
        black_box(count_words(black_box(&text)));
        black_box(checksum(black_box(&[1u8; 50000])));
        black_box(checksum(black_box(&[1u32; 20000])));
        black_box(apply(black_box(1000), black_box(&|value| value * 3 + 1)));
        black_box(apply(black_box(2000), black_box(&|value| value ^ (value >> 3))));
    }
}
