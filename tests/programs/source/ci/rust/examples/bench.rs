#[inline(never)]
fn workload(count: i64) -> i64 {
    (0..count).map(units::digits).sum()
}

fn main() {
    let count = std::env::args().count() as i64;
    println!("{}", workload(count * 1000 /* @size */));
}
