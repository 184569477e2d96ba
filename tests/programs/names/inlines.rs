mod shapes {
    #[inline(always)]
    fn square(side: usize) -> usize {
        side.wrapping_mul(side)
    }

    #[inline(never)]
    pub fn area(side: usize) -> usize {
        square(side) ^ 5
    }
}

fn main() {
    println!("{}", shapes::area(std::env::args().count()));
}
