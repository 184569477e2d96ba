// A known chain in the main goroutine and in another, with garbage for the collector.
package main

import "time"

var sink int
var garbage []*[64]int

//go:noinline
func leaf(rounds int) int {
	total := 0
	for i := 0; i < rounds; i++ {
		total += i ^ total
	}
	return total
}

//go:noinline
func middle() {
	for i := 0; i < 1000; i++ {
		sink += leaf(100)
		garbage = append(garbage, new([64]int))
	}
	if len(garbage) > 20000 {
		garbage = nil
	}
}

//go:noinline
func outer(rounds int) {
	for i := 0; i < rounds; i++ {
		middle()
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func worker(done chan bool) {
	outer(500)
	done <- true
}

func main() {
	done := make(chan bool)
	outer(500)
	go worker(done)
	<-done
}
