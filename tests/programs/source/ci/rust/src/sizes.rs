pub fn kibibytes(bytes: i64) -> i64 {
    if bytes < 0 {
        return 0;
    }
    (bytes + 1023) / 1024
}
