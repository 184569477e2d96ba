package units

func Kibibytes(bytes int) int {
	if bytes < 0 {
		return 0
	}
	return (bytes + 1023) / 1024
}
