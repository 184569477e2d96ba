pub mod sizes;

pub fn digits(mut number: i64) -> i64 {
    let mut count = 1;
    while number >= 10 {
        number /= 10;
        count += 1;
    }
    count
}
