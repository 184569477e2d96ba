package main

import "os"

var sink uint64

func innermost(value uint64) uint64 {
	sink = value
	return sink*2654435761 + 1
}

func middle(value uint64) uint64 {
	return innermost(value) ^ innermost(value+7)
}

//go:noinline
func outer(rounds uint64) (value uint64) {
	for i := uint64(0); i < rounds; i++ {
		value += middle(value + i)
	}
	return value
}

func main() {
	sink = outer(uint64(len(os.Args)) * 100000000)
}
