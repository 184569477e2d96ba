use units::*;

#[test]
fn converts() {
    assert_eq!(digits(1234), 4);
    assert_eq!([sizes::kibibytes(-1), sizes::kibibytes(1025)], [0, 2]); // @second
}
