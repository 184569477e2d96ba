//! A known chain in the main thread and in another.

#[inline(never)]
fn leaf(total: &mut u64) {
    for round in 0..100_000u64 {
        unsafe { std::ptr::write_volatile(total, std::ptr::read_volatile(total) ^ round) };
    }
}

#[inline(never)]
fn outer() -> u64 {
    let mut total = 0;
    let begin = std::time::Instant::now();
    while begin.elapsed().as_millis() < 300 {
        leaf(&mut total);
    }
    total
}

#[inline(never)]
fn worker() -> u64 {
    outer() + 1
}

fn main() {
    let other = std::thread::spawn(worker);
    println!("{}", outer() + other.join().unwrap());
}
