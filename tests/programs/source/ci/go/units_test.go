package units

import "testing"

func TestUnits(t *testing.T) {
	good := Digits(1234) == 4
	good = good && Kibibytes(-1) == 0 && Kibibytes(1025) == 2 // @second
	if !good {
		t.Fail()
	}
}

func BenchmarkDigits(b *testing.B) {
	for round := 0; round < b.N; round++ {
		workload(1000 /* @size */)
	}
}

//go:noinline
func workload(count int) (sum int) {
	for number := 0; number < count; number++ {
		sum += Digits(number)
	}
	return sum
}
